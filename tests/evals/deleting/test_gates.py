"""Deleting and erasing open no gate, move no baseline and clear no regression."""

import random
import time
from functools import partial

import pytest

from tests.evals.gates.test_publishing import Gated
from tests.evals.runs.test_baselines import change_draft, live_agent
from tests.support.api import numbered
from tests.support.scripts import OUTAGE, Script, edit_case, follow_up, outcomes, rerun
from tests.support.spans import context_of, export, model_span, tool_span
from tests.support.waiting import until


@pytest.fixture
def gated(api, serve):
    return Gated(api, serve)


def delete_run(api, run):
    api.call("DELETE", f"/evaluations/runs/{run['id']}", expect=204)


def erase(api, run, name):
    api.post("/deletions", {"datasetId": run["datasetId"], "caseName": name})


def test_deleting_a_failing_run_leaves_the_gate_shut_until_a_newer_one_passes(api, gated):
    gated.evaluate()
    failing = gated.evaluate({0: "no"})
    delete_run(api, failing)
    assert "Run 2 was deleted. Evaluate again." in gated.refusal()
    assert [run["number"] for run in api.all("/evaluations/runs")] == [1]
    assert gated.evaluate()["number"] == 3
    gated.publish()


def test_deleting_a_cancelled_run_leaves_the_gate_shut(api, gated, release):
    gated.evaluate()
    gated.script.answers = type("Hanging", (dict,), {"get": lambda *_: release.wait() and "OK"})()
    run = gated.start()
    api.post(f"/evaluations/runs/{run['id']}/cancel")
    delete_run(api, run)
    assert "was deleted" in gated.refusal()
    api.post(f"/evaluations/runs/{run['id']}/resume", expect=404)


def test_deleting_a_retry_gives_no_second_try_and_leaves_the_first_runs_answers(api, gated):
    spoiled = gated.evaluate({0: [OUTAGE, "no", "OK"]})
    delete_run(api, follow_up(api, spoiled, "retry"))
    assert api.post(f"/evaluations/runs/{spoiled['id']}/retry", expect=409)["code"] == "already_retried"
    assert api.results(spoiled)[1]["output"] == "OK"
    assert "Run 2 (deleted)" in api.html(f"/evaluations/runs/{spoiled['id']}")


def test_a_run_takes_its_retries_with_it_and_says_so_first(api, gated):
    spoiled = gated.evaluate({0: [OUTAGE, "OK"]})
    follow_up(api, spoiled, "retry")
    assert api.post("/deletions/preview", {"runId": spoiled["id"]})["goes"][0].startswith("Runs 1, 2, with")
    delete_run(api, spoiled)
    assert (api.all("/evaluations/runs"), api.all("/jobs")) == ([], [])


def test_a_failure_whose_trace_was_deleted_is_not_asked_again_by_a_retry(api, gated):
    run = gated.evaluate({0: ["no", "OK"], 1: [OUTAGE, "OK"]})
    trace = api.results(run)[0]["traceId"]
    api.call("DELETE", f"/traces/{trace}", expect=204)
    api.get(f"/traces/{trace}", expect=404)
    assert outcomes(api, follow_up(api, run, "retry")) == ["error", "passed"]
    assert gated.script.calls[0] == 1
    gated.refusal()


def test_deleting_a_trace_with_late_spans_leaves_the_gate_shut(api, serve):
    def answer(request):
        export(api, model_span(*context_of(request)))
        return "OK"

    server = serve(answer)
    agent = api.http_agent(server)
    run = api.evaluate(agent, numbered(1), {"evaluators": [{"type": "forbidden_tools", "names": ["refund"]}]})
    path = f"/agents/{agent['key']}"
    api.put(path, {"revision": 1, "gate": {"datasetId": run["datasetId"], "minScore": 1}})
    export(api, tool_span(*context_of(server.requests[0]), "refund"))
    api.call("DELETE", f"/traces/{run['results'][0]['traceId']}", expect=204)
    assert "spans came for 1" in str(api.post(f"{path}/candidates/{run['candidateId']}/publish", expect=409))


def test_a_deleted_baseline_still_shows_regressions(api, serve):
    agent, script = live_agent(api, serve)
    script.answers = {0: "no"}
    worse = api.evaluate(agent, numbered(2))
    script.answers = {}
    good = rerun(api, worse)
    delete_run(api, good)
    change_draft(api, agent, serve(Script({0: "no"})))
    run = rerun(api, worse, draft=True, maxRegressions=0)
    assert (run["baselineRunId"], run["regressions"], run["gate"]["status"]) == (good["id"], 1, "failed")
    for page in ("", "?case=1", "/compare", "/compare?case=case-0", "/export?format=markdown"):
        assert "Run 2 (deleted)" in api.html(f"/evaluations/runs/{run['id']}{page}")
    compared = api.html(f"/evaluations/runs/{run['id']}/compare?case=case-0")
    assert (f"/runs/{good['id']}" in compared, f"candidate={good['id']}" in compared) == (False, False)  # dead links
    assert api.get(f"/evaluations/compare?baseline={good['id']}&candidate={run['id']}")["baseline"]["number"] == 2
    api.get(f"/evaluations/compare?baseline={run['id']}&candidate={good['id']}", expect=404)


def test_a_deleted_run_that_only_timed_out_stays_the_baseline(api, serve):
    server = serve(lambda request: time.sleep(0.5 * request.json["n"]) or "OK")
    api.publish(agent := api.http_agent(server, timeoutSeconds=0.2))
    timed_out = api.evaluate(agent, numbered(2))
    delete_run(api, timed_out)
    assert rerun(api, timed_out)["baselineRunId"] == timed_out["id"]


def test_deleting_a_run_with_regressions_does_not_let_the_next_one_pass(api, serve):
    agent, script = live_agent(api, serve)
    good = api.evaluate(agent, numbered(2))
    script.answers = {0: "no"}
    regressed = rerun(api, good, maxRegressions=0)
    rerun(api, good)  # by itself, this would be the next baseline
    delete_run(api, regressed)
    assert rerun(api, good, maxRegressions=0)["gate"]["status"] == "failed"


def test_a_deleted_run_still_shows_that_a_case_is_flaky(api, serve):
    failed = api.evaluate(api.http_agent(serve(Script({0: ["no", "OK"]}))), numbered(1))
    delete_run(api, failed)
    assert api.results(rerun(api, failed))[0]["flaky"]


def test_an_erased_case_is_an_error_in_later_runs_and_re_scores_until_it_is_filled_in(api, serve):
    agent, script = live_agent(api, serve)
    script.answers = {0: "no"}
    first = api.evaluate(agent, numbered(2))
    dataset = f"/evaluations/datasets/{first['datasetId']}"
    erase(api, first, "case-0")
    assert api.post(f"{dataset}/versions")["version"] == 1  # the draft still equals its version

    later = rerun(api, first, maxRegressions=0)
    assert (outcomes(api, later), later["gate"]["status"], script.calls[0]) == (["error", "passed"], "inconclusive", 1)
    assert not api.results(later)[0]["flaky"]
    api.post(f"{dataset}/versions/1/restore")
    edit_case(api, first["datasetId"], "case-0", evaluators=[{"type": "contains", "value": "x", "not": True}])
    api.post(f"{dataset}/versions")
    assert outcomes(api, follow_up(api, first, "rescore")) == ["error", "passed"]
    outputs = [{"name": name, "output": "OK"} for name in ("case-0", "case-1")]
    submitted = api.finish(api.post(f"{dataset}/submissions", {"datasetVersion": 2, "outputs": outputs}))
    assert outcomes(api, submitted) == ["error", "passed"]

    edit_case(api, first["datasetId"], "case-0", input={"n": 7})
    api.post(f"{dataset}/versions")
    assert outcomes(api, rerun(api, first)) == ["passed", "passed"]


def test_a_case_is_not_erased_while_a_run_would_store_it_again(api, serve, release):
    server = serve(lambda request: release.wait() and "OK")
    run = api.start(api.http_agent(server), numbered(1))
    until(lambda: server.requests)
    target = {"datasetId": run["datasetId"], "caseName": "case-0"}
    assert "Run 1 is still going" in api.post("/deletions/preview", target)["obstacle"]
    assert api.post("/deletions", target, expect=409)["code"] == "run_active"
    api.post(f"/evaluations/runs/{run['id']}/cancel")
    api.post("/deletions", target)
    assert outcomes(api, follow_up(api, run, "resume")) == ["error"]


def test_a_gates_dataset_is_not_deleted(api, gated):
    assert api.call("DELETE", gated.dataset["path"], expect=409)["code"] == "dataset_is_a_gate"


def test_a_suite_keeps_its_deleted_baseline_and_its_dataset_while_it_has_regressions(api, serve):
    script = Script()
    suite = {"name": "shop", "agent": {"kind": "http", "url": serve(script).url}, "cases": numbered(2)}
    synced = api.post("/evaluations/suites", suite)
    good = rerun(api, synced, draft=True, fromSuite=True)
    delete_run(api, good)
    assert api.post("/evaluations/suites", suite)["baselineRunId"] == good["id"]
    script.answers = {0: "no"}
    delete_run(api, rerun(api, synced, draft=True, fromSuite=True, maxRegressions=0, baselineRunId=good["id"]))
    refusal = api.call("DELETE", f"/evaluations/datasets/{synced['datasetId']}", expect=409)
    assert refusal["code"] == "suite_has_regressions"


class History:
    """Random runs of a live version and of a candidate that has a gate, and random deletions of them."""

    def __init__(self, api, serve, seed):
        self.api = api
        self.random = random.Random(seed)
        self.script = Script()
        server = serve(self.script)
        self.agent = api.http_agent(server)
        self.live = api.publish(self.agent)
        self.path = f"/agents/{self.agent['key']}"
        self.dataset = api.dataset(numbered(3), self.agent)
        change = {"config": {"kind": "http", "url": f"{server.url}/new"}}
        gate = {"datasetId": self.dataset["id"], "minScore": 0.6}
        api.put(self.path, {"revision": api.get(self.path)["revision"], "gate": gate, **change})
        self.candidate = api.candidate(self.agent)
        self.evaluate(self.live, answers={})
        self.evaluate(self.candidate, answers={})  # this opens the gate, for a later run to shut

    def evaluate(self, version, answers, **options):
        self.script.answers = answers
        return self.api.finish(self.api.post(f"{self.dataset['path']}/runs", {"candidateId": version["id"], **options}))

    def add_a_run(self):
        answers = {number: self.random.choice(["OK", "no", "no", OUTAGE]) for number in range(3)}
        version = self.random.choice([self.live, self.candidate, self.candidate])
        run = self.evaluate(version, answers, **self.random.choice([{}, {"maxRegressions": 0}, {"repeats": 2}]))
        if OUTAGE in answers.values() and self.random.random() < 0.5:
            self.script.answers = {number: self.random.choice(["OK", "no"]) for number in range(3)}
            follow_up(self.api, run, "retry")

    def delete_something(self):
        runs = self.api.all("/evaluations/runs")
        traces = [job["traceId"] for job in self.api.all("/jobs") if "setpoint.erased" not in job["inputs"]]
        targets = [{"datasetId": self.dataset["id"], "caseName": f"case-{self.random.randrange(3)}"}]
        if runs:
            targets += [{"runId": runs[0]["id"]}, {"runId": self.random.choice(runs)["id"]}]
        if traces:
            targets.append({"traceId": self.random.choice(traces)})
        self.api.post("/deletions", self.random.choice(targets))

    def is_shut(self):
        checks = self.api.get(f"{self.path}/candidates/{self.candidate['id']}/checks")["items"]
        return not all(check["passed"] for check in checks)

    def ci_gates(self):
        return {run["id"]: (run["gate"], run["regressions"]) for run in self.api.all("/evaluations/runs")}

    def next_baselines(self):
        """The baseline that a new run of each version would get, with the cases that passed in it."""
        from agents.models import Candidate
        from evals.models import Dataset
        from evals.runs.baselines import default_baseline, held_baseline

        dataset = Dataset.objects.get(id=self.dataset["id"])
        versions = Candidate.objects.filter(agent=self.agent["id"]).order_by("version")
        choices = (default_baseline, partial(held_baseline, limits=["Regressions"]))
        runs = [choose(dataset, version, None) for version in versions for choose in choices]
        return [run and (run.id, list(run.results.order_by("name").values_list("name", "standing"))) for run in runs]


@pytest.mark.parametrize("seed", range(4))
def test_no_sequence_of_deletions_opens_a_gate_or_changes_a_baseline(api, serve, seed):
    history = History(api, serve, seed)
    for _ in range(3):
        history.add_a_run()
    while not history.is_shut():
        history.add_a_run()
    baselines = history.next_baselines()
    ci_gates = history.ci_gates()
    for _ in range(5):
        history.delete_something()
        assert history.is_shut()
        assert history.next_baselines() == baselines
        assert history.ci_gates().items() <= ci_gates.items()
