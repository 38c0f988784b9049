from xml.etree import ElementTree

import pytest

from tests.support.api import numbered
from tests.support.scripts import OUTAGE, Script, follow_up, rerun
from tests.support.waiting import until

BAD = dict.fromkeys(range(30, 40), "no")
TRACKED = {"evaluators": [{"type": "contains", "value": "OK", "metric": "ok", "trackOnly": True}]}


def export(api, run, kind):
    return api.http.get(f"/evaluations/runs/{run['id']}/export", params={"format": kind}).text


def asked(server):
    return [request.json["n"] for request in server.requests]


@pytest.fixture
def server(serve):
    return serve(Script(BAD))


@pytest.fixture
def earlier(api, server):
    run = api.evaluate(api.http_agent(server), numbered(40))
    server.requests.clear()
    return run


@pytest.fixture
def stopped(api, earlier):
    return rerun(api, earlier, failFast=True, minPassScore=0.9, concurrency=1)


def test_earlier_failures_go_first_and_the_run_stops_once_its_gate_is_lost(api, server, stopped):
    assert asked(server)[:5] == [30, 31, 32, 33, 34]
    assert len(server.requests) <= 7
    assert (stopped["status"], stopped["failedFast"], stopped["succeeded"]) == ("failed", True, False)
    assert stopped["gate"]["status"] == "failed"
    assert stopped["gate"]["reasons"][0].startswith("Even if all other cases pass: The average score 0.8")
    assert "It failed fast after" in api.html(stopped["url"])


def test_it_is_resumed_to_its_end(api, stopped):
    resumed = follow_up(api, stopped, "resume")
    assert (resumed["status"], resumed["failedFast"], resumed["done"]) == ("completed", False, 40)
    assert resumed["gate"]["reasons"] == ["The average score 0.75 is below the minimum of 0.9."]


def test_a_score_that_can_just_be_met_stops_nothing(api, earlier):
    run = rerun(api, earlier, failFast=True, minPassScore=0.75, concurrency=1)
    assert (run["status"], run["succeeded"]) == ("completed", True)


def test_without_a_gate_the_first_case_that_does_not_pass_stops_it(api, server, earlier):
    run = rerun(api, earlier, failFast=True, concurrency=1)
    assert (run["failedFast"], run["gate"]["status"], run["passed"]) == (True, "none", 0)
    assert len(server.requests) <= 2
    assert export(api, run, "markdown").startswith("## ❌ Not all cases passed")


@pytest.mark.parametrize(
    "gate",
    [
        {"maxRegressions": 1},
        {"metricGates": {"ok": {"min": 0.95}}},
        {"metricGates": {"ok": {"maxDrop": 0.05}}},
        {"sliceGates": {"tag=odd": {"minPassScore": 0.9}}},
        {"sliceGates": {"tag=odd": {"maxRegressions": 1}}},
        {"sliceGates": {"tag=odd": {"metricGates": {"ok": {"maxDrop": 0.1}}}}},
    ],
    ids=str,
)
def test_each_kind_of_limit_stops_it(api, serve, gate):
    script = Script()
    cases = [case | {"tags": ["odd" if n % 2 else "even"]} for n, case in enumerate(numbered(40))]
    baseline = api.evaluate(api.http_agent(serve(script)), cases, TRACKED)
    script.answers = dict.fromkeys(range(40), "no")
    run = rerun(api, baseline, failFast=True, baselineRunId=baseline["id"], concurrency=1, **gate)
    assert (run["failedFast"], run["gate"]["status"]) == (True, "failed")
    assert run["done"] <= 8


def test_under_a_limit_on_regressions_alone_known_failures_go_last(api, server, earlier):
    run = rerun(api, earlier, failFast=True, maxRegressions=0, baselineRunId=earlier["id"], concurrency=1)
    assert (run["succeeded"], asked(server)[-10:]) == (True, [*BAD])


def test_a_new_case_goes_between_the_failing_and_the_passing_and_an_outage_is_no_failure(api, serve):
    server = serve(Script({1: [OUTAGE, "OK"], 2: "no"}))
    first = api.evaluate(api.http_agent(server), numbered(3))
    dataset = f"/evaluations/datasets/{first['datasetId']}"
    api.post(f"{dataset}/items", {"items": numbered(4)[3:]})
    api.post(f"{dataset}/versions")
    rerun(api, first, failFast=True, minPassScore=0, concurrency=1)
    assert asked(server)[3:] == [2, 1, 3, 0]


def test_missing_verdicts_stop_it_as_inconclusive(api, serve):
    cases = [{"input": {"n": n}} for n in range(20)]
    run = api.evaluate(api.http_agent(serve("OK")), cases, failFast=True, minPassScore=0.9, concurrency=1)
    assert (run["failedFast"], run["gate"]["status"]) == (True, "inconclusive")


def test_it_is_no_baseline_and_shuts_a_publish_gate(api, serve):
    script = Script()
    agent = api.http_agent(serve(script))
    passing = api.evaluate(agent, numbered(20))
    api.put(f"/agents/{agent['key']}", {"revision": 1, "gate": {"datasetId": passing["datasetId"], "minScore": 0.9}})
    assert api.run(passing)["publishing"]["passed"]
    script.answers = dict.fromkeys(range(20), "no")
    run = rerun(api, passing, failFast=True, minPassScore=0.9, concurrency=1)
    assert not run["publishing"]["passed"]
    assert "failed fast, so it stopped before its end" in run["publishing"]["message"]
    api.post(f"/evaluations/datasets/{run['datasetId']}/runs", {"baselineRunId": run["id"]}, expect=400)


def test_its_reports_say_that_the_gate_failed_and_give_no_rate(api, stopped):
    markdown = export(api, stopped, "markdown")
    assert markdown.startswith("## ❌ Gate failed")
    assert f"| Run 2 | – | – | 0 of {stopped['done']} run |" in markdown
    suite = ElementTree.fromstring(export(api, stopped, "junit"))[0]
    assert suite.find("testcase[@name='CI gate']/failure") is not None
    assert len(suite.findall("testcase/skipped")) == int(suite.get("skipped")) == 40 - stopped["done"]
    assert suite.get("errors") == "0"


def test_compare_and_trends_take_no_figure_from_it(api, earlier, stopped):
    compared = api.get(f"/evaluations/compare?baseline={earlier['id']}&candidate={stopped['id']}")
    assert (compared["passRateChange"], compared["pValue"]) == (None, 1)
    assert "no fair sample" in compared["warnings"][0]["message"]
    assert "75.0% →" not in api.html(compared["url"])
    assert stopped["url"] not in api.html(f"/evaluations/datasets/{stopped['datasetId']}/trends")


def test_the_first_of_several_versions_completes_since_it_is_the_baseline(api, server, earlier):
    versions = [earlier["candidateId"], api.candidate(api.http_agent(server))["id"]]
    body = {"candidateIds": versions, "failFast": True, "minPassScore": 0.9, "concurrency": 1}
    runs = api.post(f"/evaluations/datasets/{earlier['datasetId']}/comparisons", body)["runs"]
    assert [api.finish(run)["failedFast"] for run in runs] == [False, True]


def test_the_run_dialog_offers_both_options(api, earlier):
    fields = {"dataset_version": 1, "candidate_id": "draft", "concurrency": 1, "cache": "on", "fail_fast": "on"}
    api.submit(f"/evaluations/datasets/{earlier['datasetId']}/runs/new", fields).raise_for_status()
    run = api.finish(api.all("/evaluations/runs")[0])
    assert (run["cache"], run["failedFast"]) == (True, True)


def test_a_schedule_may_fail_fast_but_never_uses_the_cache(api, server, earlier):
    api.post(f"/agents/{earlier['agentKey']}/candidates/{earlier['candidateId']}/publish")
    path = f"/evaluations/datasets/{earlier['datasetId']}/schedule"
    api.put(path, {"everyHours": 24, "cache": True}, expect=400)
    api.submit(path, {"every_hours": 24, "min_pass_score": "0.9", "fail_fast": "on"}).raise_for_status()
    run = api.finish(until(lambda: api.all("/evaluations/runs")[:-1])[0])
    assert (run["scheduled"], run["failFast"], run["gate"]["status"]) == (True, True, "failed")


def test_a_recording_is_told_the_order_and_when_to_stop(api, earlier):
    body = {"datasetVersion": 1, "failFast": True, "minPassScore": 0.95}
    run = api.post(f"/evaluations/datasets/{earlier['datasetId']}/recordings", body)
    assert run["order"] == [*range(31, 41), *range(1, 31)]
    path = f"/evaluations/runs/{run['id']}"
    receipts = [api.post(f"{path}/outputs", {"outputs": [{"position": n, "output": "no"}]}) for n in run["order"][:4]]
    assert [receipt["failedFast"] for receipt in receipts] == [False, False, True, True]
    finished = api.post(f"{path}/finish", {})
    assert (finished["failedFast"], finished["done"], finished["errors"]) == (True, 3, 0)
    assert "without failFast" in api.post(f"{path}/resume", expect=409)["message"]
