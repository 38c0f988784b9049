"""The commands and examples in the docs do what they say."""

import json
import re
import shutil
import subprocess
import sys
import threading

import pytest
import yaml

from setpoint.demo import invoice_agent
from tests.support.api import numbered
from tests.support.cli import Terminal
from tests.support.files import scanned_pdf
from tests.support.paths import ROOT
from tests.support.servers import completion


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


@pytest.fixture
def shell(api, tmp_path):
    with invoice_agent.Server(("127.0.0.1", 0), invoice_agent.Handler) as agent:
        threading.Thread(target=agent.serve_forever, daemon=True).start()
        names = {
            "URL": api.url,
            "BASE": api.base,
            "TOKEN": api.token,
            "AGENT_URL": f"http://127.0.0.1:{agent.server_port}/v1",
        }
        environment = Terminal(tmp_path).environment | names
        yield lambda script, **more: subprocess.run(
            ["sh", "-ec", script], env=environment | more, cwd=tmp_path, check=True
        )
        agent.shutdown()


@pytest.mark.skipif(not shutil.which("curl"), reason="The example uses curl")
def test_the_api_example_passes_its_gate(api, shell):
    shell(blocks("api.md", "sh")[0])
    assert api.finish(api.all("/evaluations/runs")[0])["gate"]["status"] == "passed"


def test_the_command_line_examples_publish_an_agent(api, shell, tmp_path):
    shell("\n".join(blocks("cli.md", "sh")))
    assert api.get("/agents/triage")["liveVersion"] == 1
    assert all((tmp_path / name).stat().st_size for name in ("results.xml", "summary.md", "results.csv"))


def test_the_metrics_example_passes_its_gate(api, shell, tmp_path):
    (tmp_path / "suite.yaml").write_text(blocks("metrics.md", "yaml")[0])
    shell("sp evals run suite.yaml; sp evals run suite.yaml", SETPOINT_URL=api.url, SETPOINT_TOKEN=api.token)
    assert api.all("/evaluations/runs")[0]["gate"]["reasons"][1] == "The metric closeness did not drop."


def test_the_python_example_passes(api, shell, tmp_path):
    (tmp_path / "suite.yaml").write_text(blocks("python.md", "yaml")[0])
    shell("sp evals run suite.yaml", SETPOINT_URL=api.url, SETPOINT_TOKEN=api.token)
    assert api.all("/evaluations/runs")[0]["metrics"]["total"]["mean"] == 1


def test_the_example_with_an_invoice_passes(api, shell, serve, tmp_path):
    api.connection(serve(completion('{"total": 98.50}')), name="models")
    (tmp_path / "scans").mkdir()
    (tmp_path / "scans" / "17.pdf").write_bytes(scanned_pdf())
    (tmp_path / "suite.yaml").write_text(blocks("files.md", "yaml")[0])
    shell("sp evals run suite.yaml", SETPOINT_URL=api.url, SETPOINT_TOKEN=api.token)
    assert api.all("/evaluations/runs")[0]["passed"] == 1


def test_the_suite_examples_and_the_ci_jobs_run(api, shell, tmp_path):
    server = {"SETPOINT_URL": api.url, "SETPOINT_TOKEN": api.token}
    shell(blocks("suites.md", "sh")[0], **server)
    shutil.copy(tmp_path / "evals" / "agent.py", tmp_path)
    (tmp_path / "suite.yaml").write_text(blocks("suites.md", "yaml")[0])
    github, gitlab = map(yaml.safe_load, blocks("git.md", "yaml")[-2:])
    for step in (github["jobs"]["evals"]["steps"][-1]["run"], gitlab["evals"]["script"][-1]):
        shell(step, **server, GITHUB_STEP_SUMMARY="step.md", GITHUB_SHA="abc")
    assert [run["passed"] for run in api.all("/evaluations/runs")] == [1, 1, 3]
    assert all(
        "All cases passed" in (tmp_path / name).read_text()
        for name in ("step.md", *gitlab["evals"]["artifacts"]["paths"])
    )


def test_the_python_clients_examples_run(api, shell, tmp_path):
    first, *others = blocks("client.md", "python")
    (tmp_path / "examples.py").write_text("\n".join([first, first, *others]))
    shell(f"{sys.executable} examples.py", SETPOINT_URL=api.url, SETPOINT_TOKEN=api.token)
    assert [list(run["metrics"]) for run in api.all("/evaluations/runs")] == [["routed"], ["mrr"], ["mrr"]]


def test_the_example_of_a_task_in_a_suite_runs(api, shell, tmp_path):
    (tmp_path / "bot.py").write_text(blocks("client.md", "python")[0].partition("cases = ")[0])
    (tmp_path / "suite.yaml").write_text(blocks("client.md", "yaml")[0])
    shell("sp evals run", SETPOINT_URL=api.url, SETPOINT_TOKEN=api.token)
    assert list(api.all("/evaluations/runs")[0]["metrics"]) == ["mrr", "first_place"]


def test_the_json_examples_are_accepted(api, serve):
    tools, responses, body = map(json.loads, blocks("tools.md", "json"))
    for key in ("triage", "billing"):
        api.post(
            "/agents", {"key": key, "name": key, "config": {"model": f"{api.connection(serve('OK'))['name']}:any"}}
        )
    assert api.process(*json.loads(blocks("processes.md", "json")[0])["nodes"])["version"] == 1
    dataset = api.dataset(
        [item | {"toolResponses": responses} for item in numbered(2)], api.prompt_agent(serve("OK"), tools=tools[:2])
    )
    api.post(f"{dataset['path']}/versions")
    api.post(f"/agents/billing/candidates/{api.candidate({'key': 'billing'})['id']}/publish")
    run = api.finish(api.post(f"{dataset['path']}/submissions", blocks("suites.md", "json")[0]))
    assert (run["failed"], run["errors"]) == (1, 1)
    service = serve("OK")
    api.evaluate(api.http_agent(service, body=body), [{"input": {"question": "Where?"}, "toolResponses": responses}])
    assert service.requests[0].json == {"question": "Where?", "stubs": responses}


def test_every_link_leads_somewhere():
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text()) if anchor else []
            assert target.exists(), (page.name, path)
            assert not anchor or anchor in [
                re.sub(r"[^\w -]", "", one).lower().replace(" ", "-") for one in headings
            ], (page.name, anchor)
