"""The plugin, in real pytest processes."""

import json
import re
import subprocess
import sys
from textwrap import dedent

import pytest

import setpoint_sdk
from tests.support.cli import clean_environment
from tests.support.code_hosts import GitHub
from tests.support.paths import ROOT
from tests.support.repositories import GitHubJobs, Repository

TRIAGE = """
import os
import pytest

CASES = {"a": "A", "b": "B", "c": "C", "d": "D"}
pytestmark = pytest.mark.setpoint("triage", gate={"minPassScore": 0.5, "maxRegressions": 0})


@pytest.mark.parametrize("word", CASES)
def test_label(setpoint, word):
    trouble = dict(pair.split("=") for pair in os.environ.get("TROUBLE", "").split()).get(word)
    if trouble == "crash":
        os._exit(1)
    if trouble == "skip":
        pytest.skip("no key")
    if trouble == "raise":
        raise ValueError("The agent broke")
    answer = "?" if trouble == "wrong" else word.upper()
    setpoint.record(input={"text": word}, output=answer, expected=CASES[word])
    assert answer == CASES[word]
    setpoint.score("short", 0.75)
"""


class Project:
    def __init__(self, folder, api):
        self.folder = folder
        self.api = api
        self.environment = clean_environment(folder / "home") | {
            "SETPOINT_URL": api.url,
            "SETPOINT_TOKEN": api.token,
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
            "PYTEST_PLUGINS": "setpoint_sdk.pytest_plugin,xdist.plugin,anyio.pytest_plugin",
        }
        self.environment.pop("PYTEST_XDIST_WORKER", None)

    def write(self, name, source):
        (self.folder / name).write_text(dedent(source))

    def pytest(self, *arguments, status=0, **variables):
        command = [sys.executable, "-m", "pytest", "--strict-markers", *arguments]
        options = {"cwd": self.folder, "env": self.environment | variables, "capture_output": True, "text": True}
        result = subprocess.run(command, check=False, **options)
        printed = result.stdout + result.stderr
        assert (result.returncode, "INTERNALERROR" in printed) == (status, False), printed
        return printed

    @property
    def runs(self):
        return sorted(self.api.all("/evaluations/runs"), key=lambda run: run["number"])

    @property
    def last(self):
        return self.api.run(self.runs[-1])

    @property
    def results(self):
        return {result["name"]: result for result in self.api.results(self.last)}

    @property
    def outcomes(self):
        return {name: result["outcome"] for name, result in self.results.items()}

    @property
    def stored_cases(self):
        return self.api.all(f"/evaluations/datasets/{self.last['datasetId']}/items")


@pytest.fixture
def project(api, tmp_path):
    project = Project(tmp_path, api)
    project.write("test_triage.py", TRIAGE)
    return project


def test_the_gate_sets_the_exit_status_and_the_comparison_is_printed(project):
    assert "The gate allows the cases that failed" in project.pytest(TROUBLE="d=wrong")
    assert list(project.outcomes.values()) == ["passed", "passed", "passed", "failed"]
    failed = project.results["test_label[d]"]
    assert (failed["output"], "assert '?' == 'D'" in failed["verdicts"][0]["reason"]) == ("?", True)
    assert (project.last["metrics"]["short"]["mean"], project.last["metrics"]["short"]["missing"]) == (0.5625, 1)

    reports = ["--setpoint-junit", "out/{name}.xml", "--setpoint-markdown", "report.md"]
    printed = project.pytest(*reports, status=1, TROUBLE="a=raise d=wrong")
    assert "test_label[a]" in printed.partition("Setpoint: triage")[2]
    assert "--setpoint-baseline 2" in printed
    assert (project.last["regressions"], project.last["errors"], project.last["datasetVersion"]) == (1, 1, 1)
    assert "The agent broke" in (project.folder / "out/triage.xml").read_text()
    assert "test_label[a]" in (project.folder / "report.md").read_text()
    project.pytest(status=1, TROUBLE="a=wrong")
    project.pytest("--setpoint-baseline", "3", TROUBLE="a=wrong")


def test_skipped_and_crashed_cases_are_errors_also_with_xdist(project):
    project.pytest("-n", "2", status=1, TROUBLE="a=crash b=skip c=wrong")
    assert len(project.runs) == 1
    assert list(project.outcomes.values()) == ["error", "error", "failed", "passed"]
    assert "crashed" in project.results["test_label[a]"]["error"]
    assert "skipped. no key" in project.results["test_label[b]"]["error"]
    project.pytest("-n", "2", TROUBLE="a=crash")
    assert project.last["passed"] == 3


def test_a_run_of_some_tests_removes_no_cases_and_is_no_baseline(project):
    project.write("test_more.py", 'import pytest\n@pytest.mark.setpoint("triage")\ndef test_more(): pass')
    project.pytest(TROUBLE="d=wrong")
    whole = project.last["id"]
    for selection, items in [
        (["--lf"], 1),
        (["-k", "label and not d]"], 3),
        (["test_triage.py::test_label[b]"], 1),
        (["test_triage.py"], 4),
    ]:
        assert "will be no baseline" in project.pytest(*selection)
        assert (project.last["items"], len(project.stored_cases), project.last["baselineRunId"]) == (items, 5, whole)
    project.pytest("-x", status=1, TROUBLE="b=wrong")
    assert (project.last["status"], project.last["done"], len(project.stored_cases)) == ("cancelled", 3, 5)

    (project.folder / "test_more.py").unlink()
    project.pytest(status=1)  # a case that passed is gone
    assert (project.last["baselineRunId"], len(project.stored_cases)) == (whole, 4)


def test_the_cases_of_a_skipped_file_are_errors(project):
    more = 'import pytest\n@pytest.mark.setpoint("triage")\ndef test_more(): pass\n'
    project.write("test_more.py", more)
    project.pytest()
    project.write("test_more.py", f"{more}pytest.importorskip('not_installed')")
    project.pytest(status=1)
    assert project.outcomes["test_more"] == "error"


def test_an_evaluation_that_is_skipped_as_a_whole_fails_the_command(project):
    project.write("test_triage.py", f"import pytest\npytest.importorskip('not_installed')\n{TRIAGE}")
    project.write("test_unit.py", "def test_unit(): pass")
    assert "test_triage.py was skipped as a whole" in project.pytest(status=1)
    project.pytest("-n", "1", status=1)
    project.pytest("-m", "not setpoint")


def test_what_a_branch_has_synced_does_not_shrink_a_run_of_main(project):
    origin = Repository.create(project.folder / "origin")
    more = 'import os, pytest\nif "SKIP" in os.environ: pytest.importorskip("not_installed")\n'
    more += '@pytest.mark.setpoint("triage")\ndef test_more(): pass\n'
    origin.commit({"test_triage.py": TRIAGE, "test_more.py": more})
    project.folder = origin.folder
    project.environment.pop("SETPOINT_GIT", None)
    project.pytest()

    def run_a_branch_without_the_file():
        origin.switch("--force-create", "fewer")
        origin.git("rm", "test_more.py")
        origin.commit()
        project.pytest(status=1)
        origin.switch("main")

    run_a_branch_without_the_file()
    assert "skipped evaluations" not in project.pytest(status=1, SKIP="1")
    assert project.outcomes["test_more"] == "error"
    run_a_branch_without_the_file()
    assert "will be no baseline" in project.pytest("test_triage.py")


def test_other_failures_still_fail_the_command(project):
    project.write("test_unit.py", "def test_unit(): assert False")
    project.pytest(status=1, TROUBLE="d=wrong")
    assert project.last["succeeded"]
    project.write("test_unit.py", "import missing")
    project.pytest(status=2)
    project.pytest("--continue-on-collection-errors", status=1, TROUBLE="d=wrong")
    assert len(project.runs) == 2
    project.pytest("-n", "1", status=1, TROUBLE="d=wrong")


def test_nothing_is_paid_for_if_the_run_could_not_be_stored(project, serve):
    away = serve(lambda request: "Not Setpoint")
    printed = project.pytest(status=2, SETPOINT_URL=away.url, TROUBLE="a=crash")
    assert "--setpoint-off" in printed
    (project.folder / "old.xml").write_text("green")
    project.pytest("-n", "1", "--setpoint-junit=old.xml", status=2, SETPOINT_URL=away.url)
    assert (project.folder / "old.xml").read_text() == ""
    assert "There is no run 7" in project.pytest("--setpoint-baseline", "7", status=2, TROUBLE="a=crash")
    project.write("test_more.py", 'import pytest\n@pytest.mark.setpoint("triage", gates={})\ndef test_more(): pass')
    assert "unexpected keyword argument 'gates'" in project.pytest(status=4, TROUBLE="a=crash")
    for wrong, place in [('gate={"minScore": 1}', "gate.minScore"), ('evaluators=[{"type": "x"}]', "evaluators.0")]:
        project.write("test_more.py", f'import pytest\n@pytest.mark.setpoint("more", {wrong})\ndef test_more(): pass')
        assert f"A mark of more is wrong. {place}" in project.pytest(status=4, TROUBLE="a=crash")
    project.pytest("--setpoint-off", status=1, SETPOINT_URL=away.url, TROUBLE="d=wrong")
    assert project.runs == []


def test_a_parameter_that_holds_a_secret_is_stored_without_it(project):
    mark = '@pytest.mark.setpoint("keys")\n@pytest.mark.parametrize("key", [os.environ["SHOP_KEY"]])'
    project.write("test_triage.py", f"import os, pytest\n{mark}\ndef test_it(key): pass")
    project.pytest(SHOP_KEY="sk-0123456789abcdefgh")
    assert [(case["name"], case["input"]) for case in project.stored_cases] == [
        ("test_it[[redacted]]", {"key": "[redacted]"})
    ]


def test_a_worse_branch_is_red_and_its_comment_names_the_case(project, serve):
    origin = Repository.create(project.folder / "origin")
    origin.commit({"test_triage.py": TRIAGE})
    host = GitHub(serve)
    project.environment.pop("SETPOINT_GIT", None)

    def in_job(job, *arguments, **options):
        project.folder = job.folder
        project.pytest(*arguments, **options, **job.variables | host.variables)

    in_job(GitHubJobs(origin).push("main"))
    origin.switch("--create", "feature")
    origin.commit({"agent.py": ""})
    in_job(GitHubJobs(origin).pull_request("feature"), "--setpoint-pr-comment", status=1, TROUBLE="b=wrong")
    (comment,) = host.own
    assert ("Gate failed" in comment, "test_label[b]" in comment) == (True, True)
    assert (project.last["baselineRunId"], project.last["regressions"]) == (project.runs[0]["id"], 1)


def test_the_example_in_the_docs_passes(project):
    example = re.search(r"```python\n(.*?)```", (ROOT / "docs/pytest.md").read_text(), re.DOTALL)[1]
    project.write("test_triage.py", f"{example}\nclassify = dict(CASES).get")
    project.pytest()
    assert project.outcomes == {"test_triage[parcel]": "passed", "test_triage[charged-twice]": "passed"}


def test_each_public_name_of_the_client_can_be_imported():
    assert [getattr(setpoint_sdk, name).__name__ for name in setpoint_sdk.__all__] == setpoint_sdk.__all__


def test_a_project_without_the_mark_loads_no_client(project):
    project.write("test_triage.py", "import sys\ndef test_it(): print(*sys.modules)")
    loaded = set(project.pytest("-s", SETPOINT_URL="not a URL").split())
    assert not {"httpx2", "opentelemetry", "setpoint_sdk.recording", "setpoint_sdk.pytest_plugin.planning"} & loaded


KINDS = """
import asyncio
import unittest

import pytest

from setpoint_sdk import tracing


def polite(output):
    return "please" in output


def one_call(trace):
    return len(trace["tool_calls"]) == 1


@tracing.tool
async def refund(order):
    await asyncio.sleep(0)


@pytest.fixture(scope="session")
def anyio_backend():
    return "asyncio"


@pytest.fixture(scope="session")
async def client():
    yield


@pytest.fixture
def broken():
    raise RuntimeError("no database")


@pytest.fixture
def breaks_later():
    yield
    assert False


@pytest.mark.anyio
@pytest.mark.setpoint("kinds", scorers=[polite, one_call], evaluators=[{"type": "tool_called", "name": "refund"}])
@pytest.mark.parametrize("case", [{"name": "large", "order": 1}, {"order": 2}])
async def test_async(setpoint, client, case):
    await refund(case["order"])
    setpoint.record(output="please" if case["order"] == 1 else "no")


@pytest.mark.setpoint("kinds", evaluators=[{"type": "contains", "value": "sorry", "not": True}])
def test_no_output():
    pass


@pytest.mark.setpoint("kinds")
class TestOthers:
    def test_set_up(self, broken):
        pass

    def test_teardown(self, breaks_later):
        pass

    @pytest.mark.xfail
    def test_known(self):
        assert False

    def test_in_parts(self, subtests):
        with subtests.test():
            assert False

    @pytest.mark.parametrize("scores", [True, False])
    def test_some_score(self, setpoint, scores):
        if scores:
            setpoint.score("depth", 0.1, track_only=True)


@pytest.mark.setpoint("kinds")
class Old(unittest.TestCase):
    def test_equal(self):
        self.assertEqual(1, 2)
"""


def test_each_way_in_which_a_test_can_end(project):
    project.write("test_triage.py", KINDS)
    project.pytest(status=1)
    assert project.outcomes == {
        "test_async[large]": "passed",
        "test_async[e43851f9c777]": "failed",
        "test_no_output": "error",
        "TestOthers::test_set_up": "error",
        "TestOthers::test_teardown": "error",
        "TestOthers::test_known": "failed",
        "TestOthers::test_in_parts": "failed",
        "TestOthers::test_some_score[True]": "passed",
        "TestOthers::test_some_score[False]": "passed",
        "Old::test_equal": "failed",
    }
    metrics = {name: metric["mean"] for name, metric in project.last["metrics"].items()}
    assert metrics == {"test": 0.4, "polite": 0.5, "one_call": 1, "depth": 0.05}
    assert json.dumps(project.stored_cases[0]["input"]) == '{"case": {"name": "large", "order": 1}}'
