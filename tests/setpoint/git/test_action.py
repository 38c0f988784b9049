"""The GitHub Action: its scripts are run as a runner would run them, and actionlint checks the rest."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.support.code_hosts import TOKEN
from tests.support.paths import ROOT

ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
SCRIPTS = {step["name"]: step for step in ACTION["runs"]["steps"] if "run" in step}


@pytest.fixture
def run_action(project, github, tmp_path):
    """Runs the action's scripts in a job. It returns the process of the last, and the job's summary."""

    def run(job, **inputs):
        given = {"url": project.api.url, "token": project.api.token, "github-token": TOKEN} | inputs
        context = {f"inputs.{name}": given.get(name, spec.get("default")) for name, spec in ACTION["inputs"].items()}
        context["steps.python.outputs.python-path"] = sys.executable
        summary = job.folder.with_suffix(".md")
        summary.touch()
        inherited = project.terminal(job, **github.variables).environment
        environment = {name: value for name, value in inherited.items() if not name.endswith("_TOKEN")}
        environment |= {"RUNNER_TEMP": tmp_path, "GITHUB_ACTION_PATH": ROOT, "GITHUB_STEP_SUMMARY": summary}
        for step in SCRIPTS.values():
            own = {name: context[value.strip("${ }")] for name, value in step["env"].items()}
            command = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]]
            finished = subprocess.run(
                command, cwd=job.folder, env=environment | own, capture_output=True, text=True, check=False
            )
            if finished.returncode:
                break
        return finished, summary.read_text()

    return run


@pytest.fixture
def installed(tmp_path):
    """As after an earlier use of the action in the same job."""
    (tmp_path / "setpoint").symlink_to(Path(sys.executable).parents[1])


def test_no_script_has_an_expression_in_its_text():
    assert [name for name, step in SCRIPTS.items() if "${{" in step["run"]] == []


@pytest.mark.usefixtures("installed")
def test_it_runs_the_suite_and_its_inputs_stay_text(project, github, run_action):
    name = "-a $(touch hacked) 'suite'.yaml"
    project.change()
    project.origin.git("mv", "--", "suite.yaml", name)
    project.origin.commit()
    finished, summary = run_action(project.github.push("main"), suite=name)
    assert (finished.returncode, "Gate passed" in summary, github.own) == (0, True, [])

    project.origin.switch("--create", "worse")
    project.origin.commit({"answers.json": '{"parcel": "No"}'})
    job = project.github.pull_request("worse")
    finished, summary = run_action(job, suite=name, baseline="main", junit="`touch hacked`.xml", timeout="60")
    assert (finished.returncode, "Gate failed" in summary, "`parcel`" in github.own[0]) == (1, True, True)
    assert [(job.folder / file).exists() for file in ("`touch hacked`.xml", "hacked")] == [True, False]


@pytest.mark.usefixtures("installed")
def test_without_its_secrets_it_fails_and_does_not_run_without_a_baseline(project, run_action):
    project.change()
    job = project.github.push("main")
    for inputs, said in (({"url": "", "token": ""}, "SETPOINT_URL is empty"), ({"comment": "yes"}, "true or false")):
        finished, _ = run_action(job, **inputs)
        assert (finished.returncode, said in finished.stderr) == (2, True)


@pytest.mark.install
def test_it_installs_setpoint_from_its_own_checkout(project, run_action):
    project.change()
    finished, summary = run_action(project.github.push("main"))
    assert (finished.returncode, "Gate passed" in summary) == (0, True), finished.stderr


@pytest.mark.install
def test_actionlint_accepts_the_action_and_the_workflows_of_the_docs(tmp_path):
    tools = os.pathsep.join([str(ROOT / ".venv-actionlint" / "bin"), os.environ["PATH"]])
    if not shutil.which("actionlint", path=tools) and not os.environ.get("CI"):
        pytest.skip("actionlint is not installed")
    assert shutil.which("shellcheck", path=tools), "Without shellcheck, actionlint does not check scripts."
    workflows = tmp_path / ".github" / "workflows"
    workflows.mkdir(parents=True)
    (tmp_path / ".git").mkdir()
    shutil.copy(ROOT / "action.yml", tmp_path)
    # actionlint checks an action's inputs where a workflow uses it, and steps only within a workflow.
    examples = re.findall(r"(?s)```yaml\n(name: .*?)```", (ROOT / "docs" / "git.md").read_text())
    assert any("uses: YOUR-ORG/setpoint@" in example for example in examples)
    for number, example in enumerate(examples):
        (workflows / f"docs-{number}.yml").write_text(re.sub(r"YOUR-ORG/setpoint@\S+", "./", example))
    inputs = {name: {"type": "string"} for name in ACTION["inputs"]}
    job = {"runs-on": "ubuntu-latest", "steps": ACTION["runs"]["steps"]}
    (workflows / "steps.yml").write_text(
        yaml.safe_dump({"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"a": job}})
    )

    def lint():
        environment = os.environ | {"PATH": tools}
        return subprocess.run(
            ["actionlint"], cwd=tmp_path, env=environment, capture_output=True, text=True, check=False
        )

    checked = lint()
    assert checked.returncode == 0, checked.stdout + checked.stderr
    (tmp_path / "action.yml").write_text((ROOT / "action.yml").read_text().replace("  token:", "  key:"))
    assert '"token" is not defined' in lint().stdout
