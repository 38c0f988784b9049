"""Evaluators from an installed package. One that hangs or crashes costs one verdict, never a run or a robot."""

import psutil
import pytest

from tests.support.api import fields, numbered
from tests.support.scripts import Script, edit_case, follow_up
from tests.support.servers import completion
from tests.support.waiting import until

PACKAGE = """
import asyncio, ctypes, os, re, signal, sys, time
from pathlib import Path
from typing import Literal

from evals.evaluators.base import Evaluator, ModelCheck, NoVerdict, Verdict
from evals.evaluators.judge import LlmJudge


def sleep_without_an_alarm():
    signal.signal(signal.SIGALRM, signal.SIG_IGN)
    time.sleep(600)


FAULTS = {
    1: lambda: time.sleep(600),
    2: lambda: re.match(r"(a+)+$", "a" * 99 + "b"),
    3: sleep_without_an_alarm,
    4: lambda: ctypes.string_at(0),
    5: lambda: os._exit(0),
    6: sys.exit,
    7: lambda: 1 / 0,
}


class Faulty(Evaluator):
    type: Literal["faulty"]
    label = "Faulty"
    time_limit = 2

    def judge(self, sample):
        print("A line on standard output")
        FAULTS.get(sample.inputs["n"], str)()
        return Verdict("passed", "Fine.", 0.9)


class Patient(Evaluator):
    type: Literal["patient"]
    label = "Patient"
    time_limit = 600
    pid_file: str

    def judge(self, sample):
        Path(self.pid_file).write_text(str(os.getpid()))
        time.sleep(600)


class OddJudge(LlmJudge):
    type: Literal["odd_judge"]

    def read_reply(self, reply, question):
        if "case 1" in question:
            raise GeneratorExit
        return None if "case 2" in question else super().read_reply(reply, question)


class Polite(ModelCheck):
    type: Literal["polite"]
    label = "Polite"
    instructions = "Is this answer polite? Reply yes or no."
    time_limit = 2

    def write_question(self, sample):
        if sample.answer.text == "hang":
            time.sleep(600)
        return f"The answer: {sample.answer.text}"

    async def read_reply(self, reply, question):
        if "crash" in question:
            ctypes.string_at(0)
        if reply not in ("yes", "no"):
            raise NoVerdict("The model said neither yes nor no.")
        return Verdict("passed" if reply == "yes" else "failed", f"The model said {reply}.")


class Stuck(Polite):
    type: Literal["stuck"]
    time_limit = 600
    folder: str

    def write_question(self, sample):
        Path(self.folder, str(os.getpid())).touch()
        while Path(self.folder).exists():
            time.sleep(0.1)
        return "The answer: OK"


class Slow(Evaluator):
    type: Literal["slow"]
    label = "Slow"
    tab = "policy"
    time_limit = 1

    async def judge(self, sample):
        await asyncio.sleep(600 if sample.inputs["n"] == 1 else 0)
        return Verdict("passed", "Fine.")
"""


@pytest.fixture
def api(installation, tmp_path):
    site = tmp_path / "site"
    info = site / "faulty-1.0.dist-info"
    info.mkdir(parents=True)
    (site / "faulty.py").write_text(PACKAGE)
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: faulty\nVersion: 1.0\n")
    names = ("Faulty", "Patient", "OddJudge", "Polite", "Stuck", "Slow")
    entries = "".join(f"{name} = faulty:{name}\n" for name in names)
    (info / "entry_points.txt").write_text(f"[setpoint.evaluators]\n{entries}")
    installation.environment["PYTHONPATH"] = str(site)
    installation.serve()
    return installation.workspace()


def test_each_kind_of_fault_costs_one_verdict(api, serve):
    agent = api.http_agent(serve(lambda request: f"case {request.json['n']}"))
    run = api.finish(api.start(agent, numbered(20), {"evaluators": [{"type": "faulty"}]}), seconds=90)
    verdicts = [result["verdicts"][0] for result in api.results(run)]
    assert [verdict.get("cause") for verdict in verdicts[1:8]] == ["time_limit"] * 3 + ["crash"] * 4
    assert verdicts[1]["reason"] == "The check took more than 2 s."
    assert (run["status"], run["passed"], run["ungraded"], verdicts[0]["score"]) == ("completed", 13, 7, 0.9)

    model = api.connection(serve(completion('{"pass": true}')))["name"]
    judge = {"type": "odd_judge", "rubric": "Right?", "model": f"{model}:any"}
    run = api.evaluate(agent, numbered(4), {"evaluators": [judge]})
    assert [result["outcome"] for result in run["results"]] == ["passed", "ungraded", "ungraded", "passed"]


def test_cancel_ends_a_check_that_hangs(api, serve, tmp_path):
    pid_file = tmp_path / "pid"
    scoring = {"evaluators": [{"type": "patient", "pidFile": str(pid_file)}]}
    run = api.start(api.http_agent(serve("OK")), numbered(1), scoring)
    worker = int(until(lambda: pid_file.exists() and pid_file.read_text()))
    api.post(f"/evaluations/runs/{run['id']}/cancel")
    until(lambda: not psutil.pid_exists(worker))
    assert api.evaluate(api.http_agent(serve("OK")), numbered(1))["passed"] == 1


def test_an_async_check_has_a_deadline_and_another_tab_keeps_the_automatic_comparison(api, serve):
    agent = api.http_agent(serve(Script({2: "Wrong"})))
    run = api.evaluate(agent, numbered(3), {"evaluators": [{"type": "slow"}]})
    assert [result["outcome"] for result in run["results"]] == ["passed", "ungraded", "failed"]
    assert run["results"][1]["cause"] == "The check “Slow” took too long."


@pytest.fixture
def model(api, serve):
    """The default judge. A call costs one cent."""

    def reply(request):
        question = request.json["messages"][-1]["content"]
        return completion({"The answer: Go away": "no", "The answer: Hm": "maybe"}.get(question, "yes"))

    server = serve(reply)
    server.name = f"{api.connection(server, prices={'input': 80, 'output': 100})['name']}:any"
    api.call("PATCH", f"{api.url}/api/v1/tenants/{api.tenant_id}/settings", {"defaultJudgeModel": server.name})
    return server


POLITE = {"type": "polite"}


def test_a_check_that_asks_a_model_loses_one_verdict_to_each_fault(api, serve, model):
    agent = api.http_agent(serve(Script({1: "Go away", 2: "hang", 3: "crash", 4: "Hm"})))
    run = api.evaluate(agent, numbered(5), {"evaluators": [POLITE]})
    verdicts = [result["verdicts"][0] for result in run["results"]]
    assert [verdict["outcome"] for verdict in verdicts] == ["passed", "failed", "none", "none", "none"]
    assert [verdict["cause"] for verdict in verdicts[2:]] == ["time_limit", "crash", "judge"]
    record = verdicts[0]["judge"]
    assert (record["model"], record["prompt"], record["cost"]) == (model.name, "The answer: OK", 0.01)
    assert model.requests[0].json["messages"][0]["content"] == "Is this answer polite? Reply yes or no."
    assert verdicts[3]["judge"]["cost"] == 0.01  # it was paid for before the crash
    assert verdicts[4]["judge"]["replies"] == ["maybe", "maybe"]


def test_a_check_that_asks_a_model_works_in_re_scores_and_replays(api, serve, model):
    run = api.evaluate(api.http_agent(serve("OK")), numbered(6), {"evaluators": [POLITE]})
    edit_case(api, run["datasetId"], "case-0", expectedOutput="Other")
    api.post(f"/evaluations/datasets/{run['datasetId']}/versions")
    assert follow_up(api, run, "rescore")["passed"] == 6
    assert len(model.requests) == 6 + 1

    labels = [{"name": result["name"], "label": "right"} for result in run["results"]]
    api.post(f"/evaluations/runs/{run['id']}/labels", {"labels": labels})
    (check,) = api.all("/review/checks")
    assert check["model"] == model.name
    path = f"/review/checks/{check['id']}/replay"
    other = {"evaluator": POLITE | {"model": f"{model.name}-other"}}
    assert api.post(f"{path}/estimate", other)["estimate"] == pytest.approx(6 * 0.03, rel=0.1)
    new = api.post(path, other | {"maxCost": 0.02})
    until(lambda: not api.get(f"/review/checks/{new['id']}")["waiting"], 60)
    assert api.get(f"/review/checks/{new['id']}")["agreement"]["noVerdict"] == 4
    assert len(model.requests) == 7 + 2


def test_a_check_that_asks_a_model_keeps_to_the_caps_of_runs_and_monitors(api, serve, model):
    free = api.connection(serve(completion("OK")), prices={"input": 0, "output": 0})
    agent = api.prompt_agent(None, connection=free)
    run = api.finish(api.start(agent, numbered(6), {"evaluators": [POLITE]}, maxCost=0.02, concurrency=1))
    assert (run["passed"], len(model.requests)) == (2, 2)

    api.publish(agent)
    path = f"/agents/{agent['key']}"
    unknown_model = {"evaluators": [POLITE | {"model": "no:such"}]}
    assert fields(api.put(f"{path}/monitor", unknown_model, expect=400)) == ["evaluators.0.model"]
    api.put(f"{path}/monitor", {"evaluators": [POLITE], "sampleRate": 1, "dailyCap": 0.035})

    def outcomes():
        return [score["outcome"] for score in api.all(f"{path}/scores") if score["outcome"] != "waiting"]

    for n in range(2):
        api.job(api.post(f"{path}/runs", {"inputs": {"n": n}}))
    until(lambda: len(outcomes()) == 2, 60)
    assert (sorted(outcomes()), len(model.requests)) == (["passed", "skipped"], 3)


def test_a_check_that_hangs_while_writing_its_question_holds_up_no_other_monitor(api, serve, model, tmp_path):
    def monitor_and_call(evaluator, calls):
        agent = api.http_agent(serve("OK"))
        api.publish(agent)
        path = f"/agents/{agent['key']}"
        api.put(f"{path}/monitor", {"evaluators": [evaluator], "sampleRate": 1})
        for _ in range(calls):
            api.post(f"{path}/runs", {"inputs": {}})
        return lambda: [score["outcome"] for score in api.all(f"{path}/scores")] == ["passed"] * calls

    folder = tmp_path / "stuck"
    folder.mkdir()
    stuck_have_passed = monitor_and_call({"type": "stuck", "folder": str(folder)}, calls=8)
    until(lambda: len(list(folder.iterdir())) == 8, 60)  # they hold all of the shared worker processes
    until(monitor_and_call(POLITE, calls=1), 60)
    folder.rename(tmp_path / "released")
    until(stuck_have_passed, 60)
