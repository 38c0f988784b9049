"""Submitted runs that stay open, through the API."""

from datetime import timedelta

import pytest
from django.utils import timezone

from evals.runs.models import Run
from evals.runs.submitted.actions import WENT_SILENT
from tests.evals.deleting.searching import delete
from tests.support.api import fields, numbered
from tests.support.scripts import follow_up
from tests.support.servers import completion
from tests.support.waiting import until

SCORER = {"type": "scorer", "name": "right", "version": "1"}
RUN_BY_A_ROBOT = {"type": "python", "code": "def evaluate(output): return True"}


def sync(api, cases=3, **suite):
    cases = numbered(cases) if isinstance(cases, int) else cases
    suite = {"name": "suite", "agent": {"task": "app:answer"}, "cases": cases, "evaluators": [SCORER], **suite}
    return api.post("/evaluations/suites", suite)


def open_run(api, synced=None, expect=201, **options):
    synced = synced or sync(api)
    body = {"datasetVersion": synced["datasetVersion"], "fromSuite": True, **options}
    return api.post(f"/evaluations/datasets/{synced['datasetId']}/recordings", body, expect=expect)


def output(number, value=True, **more):
    return {"name": f"case-{number}", "output": "OK", "verdicts": {"right": {"value": value}}, **more}


def add(api, run, *outputs, expect=200):
    return api.post(f"/evaluations/runs/{run['id']}/outputs", {"outputs": outputs}, expect=expect)


def finish(api, run, **body):
    return api.finish(api.post(f"/evaluations/runs/{run['id']}/finish", body))


def whole_run(api, synced=None, values=(True, True, True), **options):
    run = open_run(api, synced, **options)
    add(api, run, *[output(number, value) for number, value in enumerate(values)])
    return finish(api, run)


def fall_silent(api, run):
    Run.objects.filter(id=run["id"]).update(heard_at=timezone.now() - timedelta(minutes=2))
    return api.finish(run)


def outcomes(api, run):
    return [result["outcome"] for result in api.results(run)]


@pytest.mark.parametrize("others", [[], [RUN_BY_A_ROBOT]])
@pytest.mark.parametrize("repeats", [1, 2])
def test_results_are_live_and_a_repeated_output_changes_nothing(api, others, repeats):
    run = open_run(api, sync(api, evaluators=[SCORER, *others]), repeats=repeats)
    for value in (False, True):
        add(api, run, *[output(0, value, attempt=attempt + 1) for attempt in range(repeats)])
    until(lambda: api.run(run)["failed"])
    until(lambda: not Run.objects.get(id=run["id"]).shares.exists())  # an open run holds no robot
    assert "Its answers are arriving" in api.html(run["url"])
    add(api, run, output(0), output(1))
    run = finish(api, run)
    assert outcomes(api, run) == ["failed", "passed" if repeats == 1 else "failed", "error"]
    assert api.results(run)[0]["verdicts"][0]["reason"] == "right returned False."
    assert add(api, run, output(2)) == {"status": "completed", "failedFast": False}
    assert finish(api, run) == run


def test_a_verdict_that_is_missing_or_out_of_range_is_none_and_only_scorers_take_one(api):
    run = open_run(api, sync(api, evaluators=[SCORER, {"type": "contains", "value": "X", "metric": "x"}]))
    add(api, run, output(0, verdicts={"x": {"value": True}}), output(1, 1.01), output(2, 0.5))
    run = finish(api, run)
    verdicts = [[verdict["outcome"] for verdict in result["verdicts"]] for result in api.results(run)]
    assert verdicts == [["none", "failed"], ["none", "failed"], ["passed", "failed"]]
    assert (run["metrics"]["right"]["missing"], run["spoiled"]) == (2, 0)


def test_robots_get_no_verdict_from_a_scorer(api, serve):
    run = api.evaluate(api.http_agent(serve("OK")), numbered(1), {"evaluators": [SCORER]})
    assert (run["ungraded"], run["succeeded"], run["metrics"]["right"]["mean"]) == (1, False, 0)


def test_a_scorer_may_belong_to_one_case(api):
    cases = numbered(2)
    cases[0]["evaluators"] = [SCORER]
    run = whole_run(api, sync(api, cases, evaluators=[]), [0.75, 0])
    assert (run["passed"], run["metrics"]["right"]["cases"], run["metrics"]["right"]["mean"]) == (2, 1, 0.75)


def test_a_rescore_keeps_the_verdicts_of_an_unchanged_scorer_only(api):
    run = whole_run(api, values=[True, 0.25, None])
    sync(api, evaluators=[{"type": "contains", "value": "O"}, SCORER])
    assert outcomes(api, follow_up(api, run, "rescore")) == ["passed", "failed", "ungraded"]
    sync(api, evaluators=[SCORER | {"version": "2"}])
    assert outcomes(api, follow_up(api, run, "rescore")) == ["ungraded"] * 3


def test_an_interrupted_run_scores_what_it_has_and_never_passes(api, serve, release):
    judge = api.connection(serve(lambda request: release.wait() and completion('{"pass": true}')))
    synced = sync(api, evaluators=[SCORER, {"type": "llm_judge", "model": f"{judge['name']}:m"}])
    run = open_run(api, synced, minPassScore=0)
    add(api, run, output(0))
    assert api.post(f"/evaluations/runs/{run['id']}/finish", {"interrupted": "Ctrl-C."})["status"] == "running"
    assert add(api, run, output(1), expect=409)["code"] == "run_takes_no_outputs"
    release.set()
    run = finish(api, run)
    assert (run["status"], run["error"], run["passed"], run["succeeded"]) == ("cancelled", "Ctrl-C.", 1, False)
    assert api.post(f"/evaluations/runs/{run['id']}/resume", expect=409)["code"] == "run_lacks_outputs"
    assert "Ctrl-C. The results so far are kept." in api.html(run["url"])
    assert open_run(api, synced)["baselineRunId"] is None


def test_a_silent_client_fails_its_run_which_goes_on_if_the_client_comes_back(api):
    run = open_run(api, minPassScore=0)
    add(api, run, output(0))
    run = fall_silent(api, run)
    assert (run["status"], run["error"], run["passed"], run["succeeded"]) == ("failed", WENT_SILENT, 1, False)
    assert fields(open_run(api, baselineRunId=run["id"], expect=400)) == ["baselineRunId"]
    assert add(api, run, output(1)) == {"status": "running", "failedFast": False}
    run = finish(api, run)
    assert (outcomes(api, run), run["error"]) == (["passed", "passed", "error"], None)


def test_an_interruption_that_is_reported_after_the_silence_cancels_the_run(api):
    run = finish(api, fall_silent(api, open_run(api)), interrupted="Ctrl-C.")
    assert (run["status"], run["error"]) == ("cancelled", "Ctrl-C.")


def test_a_run_that_is_cancelled_and_resumed_keeps_what_came_meanwhile(api):
    run = open_run(api)
    api.post(f"/evaluations/runs/{run['id']}/cancel")
    assert add(api, run, output(0), output(1), output(2, False)) == {"status": "cancelled", "failedFast": False}
    assert finish(api, run)["done"] == 0
    assert outcomes(api, follow_up(api, run, "resume")) == ["passed", "passed", "failed"]


@pytest.mark.parametrize("stop", ["interrupted", "silent", "cancelled"])
def test_a_run_that_has_every_result_does_not_pass_unless_its_client_finished_it(api, stop):
    run = open_run(api)
    assert add(api, run, output(0), output(1), output(2)) == {"status": "running", "failedFast": False}
    if stop == "cancelled":
        api.post(f"/evaluations/runs/{run['id']}/cancel")
        run = finish(api, run)
    else:
        run = fall_silent(api, run) if stop == "silent" else finish(api, run, interrupted="Ctrl-C.")
    assert (run["passed"], run["succeeded"]) == (3, False)
    api.post(f"/evaluations/runs/{run['id']}/resume", expect=409)


def test_a_resumed_run_whose_client_is_gone_ends_again(api):
    run = open_run(api)
    api.post(f"/evaluations/runs/{run['id']}/cancel")
    api.post(f"/evaluations/runs/{run['id']}/resume")
    assert fall_silent(api, run)["error"] == WENT_SILENT


def test_only_the_member_who_opened_a_run_gives_it_outputs(api, new_member, serve):
    other = new_member(api, "owner")
    run = open_run(api)
    add(other, run, output(0), expect=409)
    other.post(f"/evaluations/runs/{run['id']}/finish", {}, expect=409)
    by_robots = api.evaluate(api.http_agent(serve("No")), numbered(1))
    add(api, by_robots, output(0), expect=409)


@pytest.mark.parametrize(
    "wrong",
    [
        output(7),
        output(0),
        output(1, attempt=2),
        output(1, position=2),
        output(1, "yes"),
        {"position": 4, "output": ""},
    ],
)
def test_a_batch_with_an_output_that_does_not_fit_is_refused_whole(api, wrong):
    run = open_run(api)
    assert fields(add(api, run, output(0), wrong, expect=400))[0].startswith("outputs.1")
    assert api.run(run)["done"] == 0


def test_a_run_of_some_cases_removes_none_and_is_no_baseline(api):
    whole = whole_run(api)
    chosen = [numbered(2)[1] | {"expectedOutput": "Edited"}, numbered(4)[3]]
    synced = sync(api, chosen, partial=True)
    items = api.all(f"/evaluations/datasets/{synced['datasetId']}/items")
    assert [item["expectedOutput"] for item in items] == ["OK", "Edited", "OK", "OK"]
    assert sync(api, chosen, partial=True)["datasetVersion"] == synced["datasetVersion"]

    gate = {"maxRegressions": 0, "metricGates": {"right": {"min": 1}}}
    some = open_run(api, synced, cases=["case-1", "case-3"], **gate)
    add(api, some, output(0), expect=400)
    add(api, some, {"position": 1, "output": "OK"}, expect=400)
    add(api, some, output(1), output(3))
    some = finish(api, some)
    assert (some["items"], some["baselineRunId"], some["succeeded"]) == (2, whole["id"], True)
    assert open_run(api, synced, **gate)["baselineRunId"] == whole["id"]
    assert "only some" in open_run(api, synced, baselineRunId=some["id"], expect=400)["message"]
    assert fields(open_run(api, synced, cases=["case-9"], expect=400)) == ["cases.0"]


def test_the_answer_to_a_case_that_was_erased_meanwhile_is_not_stored(api):
    run = fall_silent(api, open_run(api))
    delete(api, datasetId=run["datasetId"], caseName="case-0")
    add(api, run, output(0, output="A secret"))
    result = api.results(finish(api, run))[0]
    assert (result["outcome"], result["output"]) == ("error", None)


def test_the_dataset_of_a_python_agent_opens_in_the_editor_and_robots_refuse_it(api):
    synced = sync(api)
    path = f"/evaluations/datasets/{synced['datasetId']}"
    assert "Scorer" in api.html(api.get(path)["url"])
    assert api.post(f"{path}/runs", expect=409)["code"] == "agent_is_a_function"
