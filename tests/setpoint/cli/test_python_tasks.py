"""Suite files whose agent is a Python function, run by `sp` in the project's own interpreter."""

import json
import signal
import subprocess
import sys
import textwrap

import psutil
import pytest

from setpoint.cli.python_tasks import project_interpreter
from tests.support.waiting import until

BOT = """
    import os, time

    def answer(inputs):
        print("Thinking")
        if inputs["q"] == "raise":
            raise ValueError(f"Refused with {os.environ['LOADED_KEY']}")
        if inputs["q"] == "crash":
            os._exit(7)
        if inputs["q"] == "hang":
            open("hanging", "w").write(str(os.getpid()))
            time.sleep(600)
        return {"process": os.getpid(), "token": os.environ.get("SETPOINT_TOKEN"), "said": inputs["q"]}

    async def echoes(output, expected):
        return output["said"] == expected

    os.environ["LOADED_KEY"] = "loaded-while-importing-1234"
"""


def write(sp, questions, **keys):
    (sp.folder / "evals").mkdir(exist_ok=True)
    (sp.folder / "evals" / "__init__.py").write_text("")
    (sp.folder / "evals" / "bot.py").write_text(textwrap.dedent(BOT))
    cases = [{"name": f"case-{n}", "input": {"q": q}, "expectedOutput": "yes"} for n, q in enumerate(questions)]
    suite = {"name": "bot", "agent": {"task": "evals.bot:answer"}, "scorers": ["evals.bot:echoes"], "cases": cases}
    (sp.folder / "suite.yaml").write_text(json.dumps(suite | keys))


def test_one_process_of_an_environment_without_the_client_answers_and_scores(api, sp):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", sp.folder / ".venv"], check=True)
    sp.environment.pop("VIRTUAL_ENV", None)
    write(sp, ["yes", "no", "raise"])
    run = sp.json("evals", "run", status=1)
    passed, failed, error = api.results(run)
    assert [result["outcome"] for result in (passed, failed, error)] == ["passed", "failed", "error"]
    first, second = json.loads(passed["output"]), json.loads(failed["output"])
    assert (first["process"], first["token"]) == (second["process"], None)
    assert error["error"].startswith("ValueError: Refused with [redacted]")
    assert run["metrics"]["echoes"]["missing"] == 1


def test_a_scorer_takes_settings_and_a_task_its_time_limit(api, sp):
    scorers = [{"function": "evals.bot:echoes", "name": "echo", "trackOnly": True}]
    agent = {"task": "evals.bot:answer", "timeoutSeconds": 0.5}
    evaluators = [{"type": "contains", "value": "said"}]
    write(sp, ["no", "hang"], agent=agent, scorers=scorers, evaluators=evaluators)
    answered, hung = api.results(sp.json("evals", "run", status=1))
    assert (answered["outcome"], answered["metrics"], hung["errorKind"]) == ("passed", {"echo": 0}, "timeout")


def test_a_process_that_dies_leaves_a_stopped_run_with_its_earlier_results(api, sp):
    write(sp, ["yes", "crash", "yes"], concurrency=1)
    assert "ended with status 7" in sp("evals", "run", status=2).stderr
    (run,) = api.all("/evaluations/runs")
    assert (run["status"], run["passed"], run["succeeded"]) == ("cancelled", 1, False)


def test_stopping_the_command_ends_the_task_and_keeps_the_results(api, sp):
    write(sp, ["yes", "hang"], concurrency=1)
    command = sp.start("evals", "run")
    process_id = until(lambda: (sp.folder / "hanging").exists() and (sp.folder / "hanging").read_text())
    command.send_signal(signal.SIGTERM)
    assert command.wait(30) == 2
    (run,) = api.all("/evaluations/runs")
    assert (run["status"], run["passed"], psutil.pid_exists(int(process_id))) == ("cancelled", 1, False)


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"agent": {"task": "evals/bot.py:answer"}}, "agent.task: Write evals/bot.py:answer as module:function"),
        ({"agent": {"task": "evals.bots:answer"}}, "No module named 'evals.bots'"),
        ({"scorers": ["evals.bot:echos"]}, "bot.py has no echos"),
        ({"scorers": ["evals.bot:answer"]}, "scorers.0: The scorer answer needs inputs"),
        ({"scorers": [{"function": "evals.bot:echoes", "treshold": 1}]}, "scorers.0: Give"),
        ({"agent": {"command": "true"}}, "scorers: These need a Python task"),
    ],
)
def test_a_mistake_is_named_and_starts_no_run(api, sp, keys, said):
    write(sp, ["yes"], **keys)
    assert said in sp("evals", "run", status=2).stderr
    assert api.all("/evaluations/runs") == []


def test_the_interpreter_is_the_active_environments_or_else_the_repositorys(tmp_path, monkeypatch):
    for folder in ("active", ".venv", "project/.venv"):
        (tmp_path / folder / "bin").mkdir(parents=True)
        (tmp_path / folder / "bin" / "python").touch()
    suites = tmp_path / "project" / "evals"
    suites.mkdir()
    (tmp_path / "project" / ".git").mkdir()
    monkeypatch.setenv("VIRTUAL_ENV", str(tmp_path / "active"))
    assert project_interpreter(suites) == str(tmp_path / "active/bin/python")
    monkeypatch.delenv("VIRTUAL_ENV")
    assert project_interpreter(suites) == str(tmp_path / "project/.venv/bin/python")
    (tmp_path / "project/.venv/bin/python").unlink()
    assert not project_interpreter(suites).startswith(str(tmp_path))
