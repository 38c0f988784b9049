"""The real `sp` and the Python client, in real repositories and in checkouts as CI makes them."""

import json
import re
import subprocess
import sys

import pytest

from tests.setpoint.git.conftest import NAMES, Project
from tests.support.api import numbered
from tests.support.code_hosts import GitLab
from tests.support.repositories import GitLabJobs


def test_main_a_better_branch_and_unchanged_main_are_green_and_a_worse_branch_is_red(project, github):
    origin, jobs = project.origin, project.github
    project.change(failing=["invoice"])
    main = project.run(jobs.push("main"))

    origin.switch("--create", "better", "main")
    project.change(names=[*NAMES, "new"])
    better = project.run(jobs.pull_request("better"), "--pr-comment", **github.variables)
    assert (better["baselineRunId"], better["improvements"], better["notices"]) == (main["id"], 1, [])
    assert "✅ Gate passed" in github.own[0]

    printed = project.terminal(jobs.push("main"))("evals", "run").stdout
    assert ("Against Run 1 (main at " in printed, "Not like for like" in printed) == (True, False)

    origin.switch("--create", "worse", "main")
    commit = project.change(failing=["invoice", "parcel"])
    worse = project.run(jobs.pull_request("worse"), "--pr-comment", status=1, **github.variables)
    assert worse["git"] == {
        "branch": "worse",
        "commit": commit,
        "dirty": False,
        "pullRequest": 7,
        "pullRequestUrl": "https://github.example/team/bot/pull/7",
        "onDefaultBranch": False,
    }
    (comment,) = github.own
    assert f"❌ Gate failed: `Suite triage`\n\nOf `worse at {commit[:7]}, pull request 7`, against `main at " in comment
    assert "### Regressions (1)\n\n| Case | Outcome | Why |\n|---|---|---|\n| `parcel` |" in comment
    assert [line for line in comment.splitlines() if line.startswith("| `accuracy`") and "−0.333" in line]
    assert "add `accept: 4` to the suite's gate" in comment


def test_what_a_pull_request_accepts_is_accepted_on_main_after_a_squash_and_only_then(project):
    origin, jobs = project.origin, project.github
    project.change()
    project.run(jobs.push("main"))
    origin.switch("--create", "feature")
    project.change(failing=["parcel"])
    printed = project.terminal(jobs.pull_request("feature"))("evals", "run", status=1).stdout
    assert "To accept these regressions, add `accept: 2` to the suite's gate." in printed
    project.change(failing=["parcel"], accept=2)
    project.run(jobs.pull_request("feature"))

    origin.switch("main")
    origin.git("merge", "--squash", "feature")
    origin.commit()
    merged = project.run(jobs.push("main"))
    project.change(failing=["parcel", "refund"], accept=2)
    later = project.run(jobs.push("main"), status=1)
    assert (later["baselineRunId"], later["regressions"]) == (merged["id"], 1)


def test_gitlab_with_a_fork_whose_branch_has_the_default_branchs_name(tmp_path, api, serve):
    project, gitlab = Project(tmp_path, api, "trunk"), GitLab(serve)
    jobs = GitLabJobs(project.origin, "trunk")
    project.change()
    trunk = project.run(jobs.push("trunk"))
    project.origin.switch("--create", "of-the-fork")
    project.change(failing=["parcel"])
    for merged_results in (False, True):
        job = jobs.pull_request("of-the-fork", fork_branch="trunk", merged_results=merged_results, depth=1)
        run = project.run(job, "--pr-comment", status=1, **gitlab.variables)
        assert (run["baselineRunId"], run["notices"], run["git"]["onDefaultBranch"]) == (trunk["id"], [], False)
    assert [f"[Run {run['number']}]" in comment for comment in gitlab.own] == [True]


def test_a_job_that_cannot_run_takes_down_the_green_comment(project, github):
    project.change()
    project.origin.switch("--create", "feature")
    for breakage in ({"SETPOINT_TOKEN": ""}, {}):
        project.change()
        project.run(project.github.pull_request("feature"), "--pr-comment", **github.variables)
        assert "✅" in github.own[0]
        project.origin.commit({} if breakage else {"suite.yaml": "name: [broken"})
        sp = project.terminal(project.github.pull_request("feature"), **github.variables | breakage)
        sp("evals", "run", "--pr-comment", status=2)
        assert [("Not completed" in comment, "✅" in comment) for comment in github.own] == [(True, False)]


def test_users_text_stays_text_and_a_token_that_cannot_write_changes_no_verdict(project, github):
    nasty = "@all `` <img src=x> \\| --> /close"
    project.change(names=[nasty])
    project.run()
    project.origin.switch("--create", "@team/`<b>")
    project.change(names=[nasty], failing=[nasty])
    project.origin.commit({"agent.py": "print('No\\n/merge\\n@all <script>`')"})
    job = project.github.pull_request("@team/`<b>")
    project.run(job, "--pr-comment", status=1, **github.variables)
    lines = github.own[0].splitlines()[1:]
    assert "@all" in github.own[0]
    for line in lines:
        outside_code = "".join(line.split("`")[::2])
        assert (line.count("`") % 2, line.startswith("/"), set(outside_code) & set("@<")) == (0, False, set())

    github.may_write = False
    project.change(names=[nasty])
    project.origin.git("checkout", "main", "--", "agent.py")
    project.origin.commit()
    sp = project.terminal(project.github.pull_request("@team/`<b>"), **github.variables)
    assert "its token can only read" in sp("evals", "run", "--pr-comment").stderr


def test_on_a_laptop_uncommitted_changes_are_no_baseline_and_a_branch_can_be_named(project):
    project.change(failing=["invoice"])
    first = project.run()
    (project.origin.folder / "answers.json").write_text("{}")
    assert project.run()["git"]["dirty"]
    project.origin.switch("--create", "better")
    project.origin.commit()
    better = project.run()
    project.origin.switch("main")
    assert project.run()["baselineRunId"] == better["baselineRunId"] == first["id"]
    assert project.run(None, "--baseline", "better", status=1)["baselineRunId"] == better["id"]
    sp = project.terminal()
    assert "no successful run on a branch named main1" in sp("evals", "run", "--baseline", "main1", status=2).stderr
    listed = sp("evals", "runs", "list", "--branch", "better").stdout.splitlines()
    assert [f"better {better['git']['commit'][:7]}" in line for line in listed] == [False, True]
    exported = sp("evals", "runs", "export", 1, "--baseline", "better").stdout
    assert json.loads(exported)["baseline"]["id"] == better["id"]


def test_runs_start_records_its_checkout_and_comments(project, github, api, serve):
    answers = ["OK"]
    first = api.evaluate(api.http_agent(serve(lambda request: answers[0])), numbered(1))
    start = ("evals", "runs", "start", first["datasetId"])
    main = project.terminal(project.github.push("main")).json(*start, "--wait")
    project.origin.switch("--create", "feature")
    project.origin.commit()
    answers[0] = "No"
    sp = project.terminal(project.github.pull_request("feature"), **github.variables)
    run = sp.json(*start, "--pr-comment", "--baseline", "origin/main", status=1)
    assert (run["baselineRunId"], run["git"]["branch"]) == (main["id"], "feature")
    assert "### Regressions (1)" in github.own[0]
    sp(*start, "--pr-comment", "--baseline", "", status=2)
    assert ["Not completed" in comment for comment in github.own] == [True]


EVAL = """
import json
from setpoint_sdk import Eval

def answer(input):
    return json.load(open("answers.json")).get(input["case"], "OK")

def exact(output, expected):
    return output == expected

cases = [{"name": name, "input": {"case": name}, "expectedOutput": "OK"} for name in ("refund", "parcel")]
run = Eval("triage", cases=cases, task=answer, scorers=[exact], gate={"maxRegressions": 0}, pr_comment=True).run()
run.assert_gate()
"""


TESTS = """
import json, pytest

@pytest.mark.setpoint("triage", gate={"maxRegressions": 0})
@pytest.mark.parametrize("case", ["refund", "parcel"])
def test_answer(case):
    assert case not in json.load(open("answers.json"))
"""
PYTEST = ["-m", "pytest", "-p", "setpoint_sdk.pytest_plugin", "--setpoint-pr-comment"]


def python(project, github, job, arguments):
    environment = project.terminal(job, **github.variables, PYTEST_DISABLE_PLUGIN_AUTOLOAD="1").environment
    environment.pop("PYTEST_XDIST_WORKER", None)
    return subprocess.run([sys.executable, *arguments], cwd=job.folder, env=environment, check=False).returncode


@pytest.mark.parametrize(("script", "arguments"), [(EVAL, ["test_it.py"]), (TESTS, PYTEST)], ids=["Eval", "pytest"])
def test_python_runs_follow_the_same_rule_and_comment(project, github, script, arguments):
    project.origin.commit({"test_it.py": script})
    project.change()
    assert python(project, github, project.github.push("main"), arguments) == 0
    project.origin.switch("--create", "worse")
    project.change(failing=["parcel"])
    assert python(project, github, project.github.pull_request("worse"), arguments) == 1
    (comment,) = github.own
    assert "against `main at " in comment
    assert re.search(r"### Regressions \(1\)\n\n.*\n.*\n\| `[^`]*parcel", comment)


def test_pytest_takes_down_the_green_comment_even_if_it_cannot_import_the_tests(project, github):
    project.change()
    project.origin.switch("--create", "feature")
    project.origin.commit({"test_it.py": TESTS})
    assert python(project, github, project.github.pull_request("feature"), PYTEST) == 0
    assert "✅" in github.own[0]
    project.origin.commit({"conftest.py": "import missing"})
    assert python(project, github, project.github.pull_request("feature"), PYTEST) == pytest.ExitCode.USAGE_ERROR
    assert [("No result yet" in comment, "✅" in comment) for comment in github.own] == [(True, False)]
