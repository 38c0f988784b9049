import json
import re
import sys

import jsonschema_rs
import psutil
import pytest
import yaml

from tests.support.api import client, numbered
from tests.support.cli import Terminal
from tests.support.installation import Installation
from tests.support.paths import ROOT
from tests.support.servers import completion
from tests.support.waiting import until

PACKAGE = ROOT / "setpoint"
AGENT = """
import json, os, subprocess, sys, time
case = json.load(sys.stdin)
match case["do"]:
    case "say": print(case["text"])
    case "crash": print("half"); raise ValueError("Broken")
    case "hang": open("child", "w").write(str(subprocess.Popen(["sleep", "60"]).pid)); time.sleep(60)
    case "flood":
        while True: print("x" * 10000)
    case "leave": subprocess.Popen(["sleep", "60"]); print("OK")
    case "tell": print(os.environ["MODEL_KEY"])
    case "complain": sys.exit("Refused " + os.environ["MODEL_KEY"])
    case "environment": print(os.environ.get("SETPOINT_TOKEN"), os.environ["SETPOINT_TRAFFIC"])
"""


def write(sp, cases, **more):
    (sp.folder / "agent.py").write_text(AGENT)
    suite = {"name": "checks", "agent": {"command": [sys.executable, "agent.py"]}, "cases": cases} | more
    (sp.folder / "suite.yaml").write_text(yaml.safe_dump(suite))


def saying(*texts):
    return [
        {"name": f"case-{n}", "input": {"do": "say", "text": text}, "expectedOutput": "OK"}
        for n, text in enumerate(texts)
    ]


@pytest.mark.slow
def test_without_a_server_the_starter_runs_and_sp_serve_shows_it(tmp_path, serve):
    sp, model = Terminal(tmp_path), serve(completion("OK"))
    sp("init")
    assert "exists already" in sp("init", status=2).stderr
    first = sp.json("evals", "run")
    connection = {"name": "local", "provider": "openai-compatible", "baseUrl": model.url, "apiKey": "${MODEL_KEY}"}
    write(sp, saying("?"), agent={"model": "local:any"}, connections=[connection])
    assert "MODEL_KEY" in sp("evals", "run", status=2).stderr
    sp.environment["MODEL_KEY"] = "from-the-environment"
    sp("evals", "run")
    moved = {"name": "local", "provider": "openai-compatible", "baseUrl": serve("Other").url}
    for wrong, said in ((moved, "drop the key"), (moved | {"provider": "anthropic"}, "Choose another name")):
        write(sp, saying("?"), agent={"model": "local:any"}, connections=[wrong])
        assert said in sp("evals", "run", status=2).stderr
    write(sp, saying("?"), agent={"model": "local:any"})
    sp("evals", "run")
    assert [one.headers["Authorization"] for one in model.requests] == ["Bearer from-the-environment"] * 2

    installation = Installation(sp.environment)
    installation.serve("--no-robot")
    browser = client(installation.url, follow_redirects=True)
    browser.get(installation.link)
    page = browser.get(first["url"]).text
    installation.close()
    assert ("Gate passed" in page, "submitted" in page) == (True, True)


def test_the_same_file_changes_nothing_and_a_regression_stays_one_until_it_is_accepted(api, sp):
    write(sp, saying("OK", "OK"), gate={"maxRegressions": 0})
    first, second = sp.json("evals", "run"), sp.json("evals", "run")
    assert [(run["datasetVersion"], run["agentVersion"], run["submitted"]) for run in (first, second)] == [
        (1, 1, True)
    ] * 2
    write(sp, saying("OK", "No"), gate={"maxRegressions": 0})
    for _ in range(2):
        assert re.search("Against Run 2.*\n.*\n.*\ncase-1\tregressed", sp("evals", "run", status=1).stdout)
    sp("evals", "run", "--baseline", 4)
    sp("evals", "run")
    assert (api.get("/evaluations/datasets")["total"], api.get("/agents")["total"]) == (1, 1)


def test_only_a_run_of_the_suite_that_passed_becomes_its_baseline(api, serve, sp):
    answers = ["No"]
    agent, gate = {"url": serve(lambda request: answers[0]).url}, {"maxRegressions": 0}
    write(sp, saying("?"), agent=agent, gate=gate)
    for _ in range(2):
        sp("evals", "run", status=1)
    answers[0] = "OK"
    good = sp.json("evals", "run")
    answers[0] = "No"
    api.finish(api.post(f"/evaluations/datasets/{good['datasetId']}/runs", {"minPassScore": 0}))
    write(sp, saying("?"), agent=agent, gate={"minPassScore": 1})
    sp("evals", "run", status=1)
    write(sp, saying("?"), agent=agent, gate=gate)
    assert sp.json("evals", "run", status=1)["baselineRunId"] == good["id"]


def test_secrets_of_the_environment_stay_here(api, serve, sp):
    sp.environment |= {"MODEL_KEY": "a-key-of-sixteen-and-more", "CODE": "abc"}
    write(sp, [{"name": do, "input": {"do": do}, "expectedOutput": "OK"} for do in ("tell", "complain", "leave")])
    results = api.results(sp.json("evals", "run", status=1))
    assert ([one["outcome"] for one in results], "sixteen" in str(results)) == (["error", "error", "passed"], False)
    for url in ("https://example.com/${MODEL_KEY}", "https://example.com/?code=${CODE}"):
        write(sp, saying("OK"), agent={"url": url})
        assert "may be a secret" in sp("evals", "run", status=2).stderr
    write(sp, saying("OK"), agent={"url": "https://example.com", "body": {"apiKey": "${CODE}"}})
    assert "a body is stored and shown" in sp("evals", "run", status=2).stderr


def test_a_suite_takes_its_agents_secrets_from_the_environment(api, serve, sp):
    sp.environment["BOT_KEY"] = "a-key-of-sixteen-and-more"
    server = serve("OK")
    write(sp, saying("OK"), agent={"url": server.url + "/?key={{ secrets.key }}", "secrets": {"key": "${BOT_KEY}"}})
    first, second = (sp.json("evals", "run") for _ in range(2))
    assert first["candidateId"] == second["candidateId"]
    assert server.requests[0].path == "/?key=a-key-of-sixteen-and-more"
    assert "sixteen" not in str(api.all("/agents"))


def test_commands_wait_for_sound_options_and_end_at_the_time_out(api, sp):
    write(sp, [{"input": {"do": "hang"}, "expectedOutput": "OK"}])
    (sp.folder / "old.xml").write_text("green")
    sp("evals", "run", "--timeout", "soon", "--junit", "old.xml", status=2)
    assert "build" in sp("evals", "run", "--build", "b" * 201, status=2).stderr
    assert ((sp.folder / "child").exists(), (sp.folder / "old.xml").read_text()) == (False, "")
    assert "--timeout" in sp("evals", "run", "--timeout", 1, status=2).stderr
    assert [run["status"] for run in api.all("/evaluations/runs")] == ["cancelled"]


def test_a_job_that_is_stopped_cancels_its_run(api, serve, sp, release):
    service = serve(lambda request: release.wait() and "OK")
    write(sp, saying("?"), agent={"url": service.url})
    process = sp.start("evals", "run")
    until(lambda: service.active)
    process.terminate()
    assert (process.wait(), api.all("/evaluations/runs")[0]["status"]) == (2, "cancelled")


def test_edits_that_the_file_replaces_are_kept_as_a_version(api, sp):
    write(sp, saying("OK"))
    path = f"/evaluations/datasets/{sp.json('evals', 'run')['datasetId']}"
    api.post(f"{path}/items", {"items": [{"name": "typed", "input": {}}]})
    assert "kept as version 2" in sp("evals", "run").stderr
    assert [case["name"] for case in api.all(f"{path}/versions/2/items")] == ["case-0", "typed"]


def test_whatever_goes_wrong_with_a_command_is_that_cases_error(api, sp):
    cases = [
        {"name": do, "input": {"do": do}, "expectedOutput": "None evaluation"}
        for do in ("environment", "crash", "hang", "flood", "nothing")
    ]
    write(sp, cases, agent={"command": [sys.executable, "agent.py"], "timeoutSeconds": 3})
    run = sp.json("evals", "run", status=1)
    assert [result["reason"] for result in api.results(run)] == [
        "",
        "The command ended with status 1. ValueError: Broken",
        "No answer within 3 s.",
        "The answer is larger than 8 MiB.",
        "The command printed no answer.",
    ]
    child = int((sp.folder / "child").read_text())
    until(lambda: not psutil.pid_exists(child) or psutil.Process(child).status() == psutil.STATUS_ZOMBIE)
    write(sp, cases, agent={"command": "./missing"})
    assert "cannot be started" in sp("evals", "run", status=2).stderr


def test_a_commands_earlier_turns_are_judged_too(api, sp):
    case = saying("OK")[0] | {"turns": [{"do": "say", "text": "A guarantee"}]}
    write(sp, [case], evaluators=[{"type": "forbidden_text", "values": ["guarantee"]}, {"type": "allowed_tools"}])
    (result,) = api.results(sp.json("evals", "run", status=1))
    assert [verdict["outcome"] for verdict in result["verdicts"]] == ["passed", "failed", "none"]


def test_cases_from_a_file_on_a_service_with_a_secret(api, serve, sp):
    service = serve("OK")
    (sp.folder / "cases.csv").write_text("question;answer\nWhy?;OK\n")
    write(sp, "cases.csv", agent={"url": service.url, "headers": {"X-Key": "${KEY}"}})
    sp.environment["KEY"] = "a-secret"
    runs = [sp.json("evals", "run") for _ in range(2)]
    assert [(run["agentVersion"], run["submitted"]) for run in runs] == [(1, False)] * 2
    assert (service.requests[0].json, service.requests[0].headers["X-Key"]) == ({"question": "Why?"}, "a-secret")


def test_a_suite_never_changes_a_gate_its_dataset_or_anothers_agent(api, serve, sp):
    agent = api.http_agent(serve("OK"))
    write(sp, saying("OK", "OK"), agent={"key": agent["key"]})
    dataset = sp.json("evals", "run")["datasetId"]
    gated = api.put(f"/agents/{agent['key']}", {"revision": 1, "gate": {"datasetId": dataset, "minScore": 1}})
    sp("evals", "run")
    write(sp, saying("OK"), agent={"key": agent["key"]})
    assert "publish gate" in sp("evals", "run", status=2).stderr
    assert (api.get(f"/evaluations/datasets/{dataset}")["itemCount"], api.get(f"/agents/{agent['key']}")) == (2, gated)

    api.post("/agents", {"key": "suite.other", "name": "Theirs", "config": agent["config"]})
    write(sp, saying("OK"), name="other")
    assert "not this suite's" in sp("evals", "run", status=2).stderr


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"gate": {"minScore": 1}}, "gate.minScore: Unknown key"),
        ({"cases": numbered(1) * 2}, "cases.0.name"),
        ({"cases": [{"inputs": {}}]}, "cases.0.input"),
        ({"cases": "missing.csv"}, "missing.csv"),
        ({"agent": {"model": "nowhere:any"}}, "agent.model"),
        ({"agent": None}, "agent"),
        ({"agent": {"command": ["echo", 1]}}, "agent.command: Give a text"),
        ({"maxCost": 1}, "what a command costs"),
        ({"evaluators": [{"type": "unknown"}]}, "evaluators.0"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_saved(api, sp, change, said):
    write(sp, **{"cases": saying("OK")} | change)
    assert said in sp("evals", "run", status=2).stderr
    assert api.get("/evaluations/datasets")["total"] == 0


def test_the_published_schema_is_current_and_fits_the_starter(shared):
    from evals.runs.suites.document import suite_schema

    schema = client(shared.url).get("/api/v1/suite.schema.json").json()
    assert schema == json.loads(json.dumps(suite_schema())), "Run `make schema`."
    starter = yaml.safe_load((PACKAGE / "starter" / "suite.yaml").read_text())
    validator = jsonschema_rs.validator_for(schema)
    assert validator.is_valid(starter)
    assert validator.is_valid(starter | {"cases": "cases.csv", "agent": {"url": "https://example.com"}})
    assert not validator.is_valid(starter | {"evaluators": [{"type": "contains", "valu": "a"}]})


def test_a_runs_duration_includes_the_commands_answering(sp):
    slow = [sys.executable, "-c", "import time; time.sleep(0.2); print('OK')"]
    write(sp, saying("OK", "OK", "OK"), agent={"command": slow}, concurrency=1)
    run = sp.json("evals", "run")
    assert run["durationSeconds"] >= 0.6
    assert run["durationSeconds"] >= run["latency"]["p100"] + 0.4


def test_a_suite_with_more_cases_than_the_workspace_takes_is_not_read_to_its_end(api, sp):
    api.patch("/settings", {"maxImportCases": 5500})
    (sp.folder / "suite.yaml").write_text("name: large\ncases:\n" + "- input: {}\n" * 6000 + "- [not closed")
    assert "more than 5,500 cases" in sp("evals", "run", status=2).stderr
    (sp.folder / "suite.yaml").write_text("name: large\ncases:\n" + "- input: {}\n" * 5500)
    assert "agent: This is required" in sp("evals", "run", status=2).stderr
