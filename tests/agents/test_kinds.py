"""A new kind of agent is one module and one registration. These tests make that change to a copy of the app."""

import shutil
from pathlib import Path

import pytest

from tests.support.api import agent_node, fields
from tests.support.environment import isolated_environment
from tests.support.installation import Installation
from tests.support.paths import ROOT

CONFIG = {"kind": "shouting", "inputName": "greeting"}
CASES = [
    {"name": "right", "input": {"greeting": "hello"}, "expectedOutput": "HELLO"},
    {"name": "wrong", "input": {"greeting": "goodbye"}, "expectedOutput": "HELLO"},
]


def add_the_kind(app):
    shutil.copy(Path(__file__).with_name("shouting_kind.py"), app / "kinds" / "shouting.py")
    wiring = app / "wiring.py"
    last_kind = "    add_kind(CommandKind())\n"
    registered = wiring.read_text().replace(last_kind, f"{last_kind}    add_kind(ShoutingKind())\n")
    wiring.write_text(f"from agents.kinds.shouting import ShoutingKind\n{registered}")


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    """A workspace on a server and a robot that import the changed copy."""
    source = tmp_path_factory.mktemp("source")
    for package in ("agents", "setpoint"):  # `sp` prefers the packages that lie beside its own
        shutil.copytree(ROOT / package, source / package)
    for assets in ("templates", "static"):
        (source / assets).symlink_to(ROOT / assets)
    add_the_kind(source / "agents")
    environment = isolated_environment(tmp_path_factory.mktemp("home")) | {"PYTHONPATH": str(source)}
    installation = Installation(environment, folder=source)
    try:
        installation.serve()
        yield installation.workspace()
    finally:
        installation.close()
    assert "Traceback" not in installation.output()


def test_an_agent_of_the_new_kind_is_created_shown_and_edited_in_the_pages(api):
    assert 'name="input_name"' in api.html("/agents/~new?kind=shouting")
    created = api.submit("/agents/~new?kind=shouting", {"name": "Town crier", "input_name": "news"})
    assert created.url.path == f"{api.pages}/agents/town-crier"
    assert "Shouts the news" in api.html("/agents")

    assert 'value="news"' in api.html("/agents/town-crier/edit")
    api.submit("/agents/town-crier/edit", {"name": "Town crier", "input_name": "greeting", "revision": 1})
    agent = api.get("/agents/town-crier")
    assert (agent["kind"], agent["config"]) == ("shouting", CONFIG)


def test_the_api_validates_and_documents_its_config(api):
    refusal = api.post("/agents", {"key": "mute", "name": "Mute", "config": {"kind": "shouting"}}, expect=400)
    assert fields(refusal) == ["config.inputName"]
    assert "ShoutingConfig" in api.get(f"{api.url}/api/v1/openapi.json")["components"]["schemas"]


def test_a_robot_tries_it(api):
    job = api.trial(api.agent(CONFIG), {"greeting": "hello"})
    assert job["output"] == "HELLO"
    assert [span["kind"] for span in api.spans(job)] == ["agent"]


def test_a_robot_evaluates_it(api):
    run = api.evaluate(api.agent(CONFIG), CASES)
    assert [(result["output"], result["score"]) for result in run["results"]] == [("HELLO", 1), ("GOODBYE", 0)]


def test_a_process_calls_it_once_it_is_published(api):
    agent = api.agent(CONFIG)
    api.publish(agent)
    process = api.process(agent_node(agent))
    job = api.post(f"/processes/{process['id']}/jobs", {"inputs": {"greeting": "hello"}})
    assert api.job(job)["output"] == "HELLO"


def test_a_kind_that_does_not_say_it_takes_a_nodes_settings_is_refused_them(api):
    node = agent_node(api.agent(CONFIG), temperature=1)
    refusal = api.post("/processes", {"name": "Warm", "nodes": [node]}, expect=400)
    assert refusal["code"] == "profile_not_passed_on"


def refusal_to_run(api, cases, options):
    dataset = api.dataset(cases, api.agent(CONFIG))
    api.post(f"{dataset['path']}/versions")
    return api.post(f"{dataset['path']}/runs", options, expect=(400, 409))


def test_a_kind_that_does_not_say_what_it_costs_is_refused_a_cap(api):
    assert fields(refusal_to_run(api, CASES, {"maxCost": 1})) == ["maxCost"]


def test_a_kind_that_does_not_say_it_takes_tool_responses_is_refused_such_cases(api):
    case = CASES[0] | {"toolResponses": [{"tool": "refund", "response": "done"}]}
    assert refusal_to_run(api, [case], {})["code"] == "tool_responses_not_sent"
