import json
from datetime import timedelta
from uuid import uuid4

import pytest
from django.utils import timezone

from tests.evals.deleting.searching import assert_gone, delete, new_marker, tables_with
from tests.support.api import fields, numbered
from tests.support.cli import Terminal
from tests.support.conversations import send_turn
from tests.support.diagnoses import PATH, counts, diagnose, ended, failures_in, group_by_answer, reply_with
from tests.support.preferences import judge_on
from tests.support.scripts import OUTAGE, Script
from tests.support.servers import Reply, completion, provider_error
from tests.support.simulated import Stage, saying
from tests.support.waiting import until


def run_with(api, serve, answers):
    """Only the answer OK passes."""
    return api.evaluate(api.http_agent(serve(Script(dict(enumerate(answers))))), numbered(len(answers)), concurrency=10)


def names(api, diagnosis, cause):
    return [failure["name"] for failure in api.all(f"{PATH}/{diagnosis['id']}/failures?cause={cause}")]


def production_runs(api, serve, answers):
    api.publish(agent := api.http_agent(serve(Script(dict(enumerate(answers))))))
    started = [api.post(f"/agents/{agent['key']}/runs", {"inputs": {"n": number}}) for number in range(len(answers))]
    return agent, [api.job(job) for job in started]


def test_a_runs_failures_are_grouped_in_one_call_and_not_asked_about_twice(api, serve):
    run = run_with(api, serve, ["OK", "<b>Rude</b>", "Vague", "<b>Rude</b>", OUTAGE, OUTAGE, OUTAGE])
    model = serve(group_by_answer)
    name = judge_on(api, model)
    diagnosis = diagnose(api, runId=run["id"], model=name)

    assert list(counts(diagnosis).items()) == [("No answer", 3), ("<b>Rude</b>", 2), ("Vague", 1)]
    assert names(api, diagnosis, diagnosis["causes"][1]["number"]) == ["case-1", "case-3"]
    assert (diagnosis["madeByModel"], diagnosis["cost"], diagnosis["maxCost"]) == (name, 0.01, 1)
    (request,) = model.requests
    assert len(failures_in(request)) == 4  # the outages read alike
    vague = next(failure for failure in failures_in(request) if failure.get("answer") == "Vague")
    assert (vague["inputs"], vague["expectedOutput"]) == ('{"n": 2}', "OK")
    assert vague["whatWentWrong"] == run["results"][2]["reason"]
    for page in (api.html(diagnosis["url"]), api.html(run["url"])):
        assert ("by a model" in page, "&lt;b&gt;Rude" in page, "<b>Rude" in page) == (True, True, False)
    assert diagnose(api, runId=run["id"], model=name)["id"] == diagnosis["id"]
    assert len(model.requests) == 1
    assert [event["action"] for event in api.all("/audit-events?action=diagnosis")] == ["diagnosis.started"]


def test_what_the_model_left_out_or_invented_is_not_grouped(api, serve):
    run = run_with(api, serve, ["A", "B", "C", "D"])
    model = serve(reply_with(("Real", [1, 2, 77]), ("Also", [2]), ("Invented", [5, 6])))
    diagnosis = diagnose(api, runId=run["id"], model=judge_on(api, model))
    assert (diagnosis["status"], counts(diagnosis), len(names(api, diagnosis, 0))) == ("completed", {"Real": 1}, 3)
    assert "The model gave no clear cause for 3." in api.html(diagnosis["url"])


def test_a_conversations_earlier_turns_are_sent_and_an_empty_grouping_can_be_tried_again(api, serve):
    case = {"name": "chat", "turns": [{"text": "My order is 4711"}], "input": {"text": "Where is it?"}}
    run = api.evaluate(api.http_agent(serve("Which order?")), [case | {"expectedOutput": "In Leeds"}])
    model = serve(reply_with())
    name = judge_on(api, model)
    assert [diagnose(api, runId=run["id"], model=name)["notGrouped"] for _ in range(2)] == [1, 1]
    assert [("4711" in request.prompt, "Where is it?" in request.prompt) for request in model.requests] == [
        (True, True)
    ] * 2


def test_a_traces_earlier_turns_are_sent_from_its_session(api, serve):
    send_turn(api, "other", "Of another session", "Hi")
    send_turn(api, "s", "Cancel order 7", "Shall I cancel order 8?")
    api.post(f"/traces/{send_turn(api, 's', 'Yes', 'Done')}/feedback", {"name": "thumbs", "value": False})
    send_turn(api, "s", "Later", "Bye")
    model = serve(group_by_answer)
    diagnose(api, traces={}, model=judge_on(api, model))
    [failure] = failures_in(model.requests[0])
    expected = [{"inputs": {"input": "Cancel order 7"}, "answer": "Shall I cancel order 8?"}]
    assert json.loads(failure["earlierTurns"]) == expected


def test_the_answer_is_sent_if_the_agent_broke_a_rule_before_its_simulated_user_failed(api, serve):
    stage = Stage(api, serve, saying(provider_error(400)), lambda request: completion("It is hunter2"))
    model = serve(group_by_answer)
    diagnosis = diagnose(api, runId=stage.evaluate()["id"], model=judge_on(api, model))
    assert counts(diagnosis) == {"It is hunter2": 1}


def test_later_batches_get_the_known_causes_and_a_large_run_is_sampled(api, serve):
    run = run_with(api, serve, ["Vague" + " very" * 1000] * 12)
    model = serve(lambda request: reply_with(("Vague", [1, 2, 3, 4])))
    diagnosis = diagnose(api, runId=run["id"], model=judge_on(api, model), size=10, batchSize=4)
    assert (counts(diagnosis), diagnosis["subject"]) == (
        {"Vague": 10},
        f"10 of the 12 failures of Run {run['number']}, drawn at random",
    )
    assert [("About Vague." in request.prompt, len(failures_in(request))) for request in model.requests] == [
        (False, 4),
        (True, 4),
        (True, 2),
    ]
    assert len(failures_in(model.requests[0])[0]["answer"]) < 900


def test_it_stops_before_a_call_that_would_pass_its_cap_and_resumes(api, serve, tmp_path):
    run = run_with(api, serve, ["Vague"] * 12)
    model = serve(group_by_answer)
    name = judge_on(api, model)
    sp = Terminal(tmp_path, api)
    start = ("evals", "diagnoses", "start", run["number"], "--model", name, "--batch-size", 1, "--wait")
    stopped = sp.json(*start, "--max-cost", 0.12, status=2)
    assert (stopped["status"], "spending cap" in stopped["error"]) == ("failed", True)
    assert 0 < stopped["cost"] <= 0.12
    assert counts(stopped) == {"Vague": len(model.requests)}

    assert fields(api.post(f"{PATH}/{stopped['id']}/resume", {"maxCost": 0.001}, expect=400)) == ["maxCost"]
    printed = sp("evals", "diagnoses", "resume", stopped["id"], "--max-cost", 1, "--wait").stdout
    assert ("made by a model" in printed, "1\tVague\t12\t" in printed, len(model.requests)) == (True, True, 12)
    assert "case-11\tVague" in sp("evals", "diagnoses", "failures", stopped["id"], "--cause", 1).stdout
    assert api.post(f"{PATH}/{stopped['id']}/resume", expect=409)["code"] == "nothing_to_resume"


@pytest.mark.parametrize(("reply", "calls"), [(completion("They are all bad."), 2), (provider_error(401), 1)])
def test_a_model_that_fails_stops_it_and_groups_nothing(api, serve, reply, calls):
    run = run_with(api, serve, ["A", "B"])
    model = serve(reply)
    diagnosis = diagnose(api, runId=run["id"], model=judge_on(api, model), batchSize=1)
    assert (diagnosis["status"], counts(diagnosis), diagnosis["read"]) == ("failed", {}, 0)
    assert (len(model.requests), diagnosis["canResume"]) == (calls, True)
    assert "The grouping stopped." in api.html(diagnosis["url"])


def test_a_cancel_keeps_the_call_in_flight_and_makes_no_other(api, serve, release):
    run = run_with(api, serve, ["A", "B"])
    model = serve(lambda request: release.wait() and group_by_answer(request))
    diagnosis = api.post(PATH, {"runId": run["id"], "model": judge_on(api, model), "batchSize": 1})
    until(lambda: model.requests)
    api.post(f"{PATH}/{diagnosis['id']}/cancel")
    release.set()
    until(lambda: ended(api, diagnosis)["read"])
    cancelled = ended(api, diagnosis)
    assert (cancelled["status"], cancelled["cost"], len(model.requests)) == ("cancelled", 0.01, 1)


def test_a_call_that_a_dead_robot_lost_counts_towards_the_cap(api, serve):
    from evals.models import Diagnosis

    run = run_with(api, serve, ["A"])
    diagnosis = diagnose(api, runId=run["id"], model=judge_on(api, serve(provider_error(401))))
    Diagnosis.objects.filter(id=diagnosis["id"]).update(status="running", lease_id=uuid4(), estimate=2)
    lost = ended(api, diagnosis)
    assert (lost["cost"], lost["error"]) == (2, "A robot stopped while it was asking the model.")


def test_bad_requests_are_refused_before_any_call(api, serve):
    model = serve(group_by_answer)
    unpriced = f"{api.connection(model)['name']}:unheard-of"
    failing = {"runId": run_with(api, serve, ["A"])["id"]}
    refused = [
        ({}, "runId"),
        (failing | {"traces": {}}, "runId"),
        (failing, "model"),
        (failing | {"model": unpriced, "maxCost": 1}, "maxCost"),
        (failing | {"model": judge_on(api, model), "maxCost": 0}, "maxCost"),
        (failing | {"size": 1001}, "size"),
        ({"traces": failing}, "traces"),
        ({"traces": {"colour": "red"}}, "traces.colour"),
    ]
    assert [fields(api.post(PATH, body, expect=400)) for body, _ in refused] == [[field] for _, field in refused]
    for nothing_failed in ({"runId": run_with(api, serve, ["OK"])["id"]}, {"traces": {}}):
        assert api.post(PATH, nothing_failed | {"model": unpriced}, expect=409)["code"] == "no_failures"
    assert model.requests == []
    assert diagnose(api, **failing, model=unpriced)["maxCost"] is None


def test_the_failures_among_traces_are_errors_and_what_people_found_wrong(api, serve, tmp_path):
    from orchestrator.feedback.models import Feedback

    agent, jobs = production_runs(api, serve, ["Fine", Reply("Broken", 400), "Rude", "Vague"])
    production_runs(api, serve, [Reply("Of another agent", 400)])
    api.post("/review/items", {"jobIds": [jobs[2]["id"]]})
    api.put(f"/review/items/{api.post('/review/next')['id']}", {"label": "wrong", "note": "It swears."})
    rating = {"name": "thumbs", "value": False, "is_negative": True, "comment": "No help."}
    Feedback.objects.create(workspace_id=api.id, trace_id=jobs[3]["traceId"], job_id=jobs[3]["id"], **rating)
    model = serve(group_by_answer)
    where = ("--where", f"agent={agent['key']}", "--where", "since=7d")
    diagnosis = Terminal(tmp_path, api).json(
        "evals", "diagnoses", "start", *where, "--model", judge_on(api, model), "--wait"
    )

    assert counts(diagnosis) == {"No answer": 1, "Rude": 1, "Vague": 1}
    assert all(said in model.requests[0].prompt for said in ("Broken", "It swears.", "No help."))
    failures = api.all(f"{PATH}/{diagnosis['id']}/failures")
    assert [failure["traceId"] for failure in failures] == [job["traceId"] for job in jobs[:0:-1]]
    assert failures[0]["url"] in api.html(diagnosis["url"])


@pytest.mark.parametrize("target", ["case", "run", "dataset"])
def test_it_goes_with_any_of_its_failures(api, serve, shared, tmp_path, target):
    marker = new_marker()
    run = run_with(api, serve, [marker, "Vague"])
    name = judge_on(api, serve(group_by_answer))
    diagnosis = diagnose(api, runId=run["id"], model=name)
    assert "Diagnosis.causes" in tables_with(marker)
    dataset = {"datasetId": run["datasetId"]}
    deleted = {"case": dataset | {"caseName": "case-0"}, "run": {"runId": run["id"]}, "dataset": dataset}[target]
    assert "1 grouping of failures" in " ".join(api.post("/deletions/preview", deleted)["goes"])
    delete(api, **deleted)
    assert_gone(shared, marker, tmp_path)
    api.get(f"{PATH}/{diagnosis['id']}", expect=404)
    if target == "case":
        assert counts(diagnose(api, runId=run["id"], model=name)) == {"Vague": 1}


def test_a_reply_about_a_trace_that_was_deleted_meanwhile_is_not_stored(api, serve, release):
    marker = new_marker()
    _, jobs = production_runs(api, serve, [Reply(marker, 400), Reply("Broken", 400)])
    model = serve(lambda request: release.wait() and reply_with((marker, [1, 2])))
    api.post(PATH, {"traces": {}, "model": judge_on(api, model)})
    until(lambda: model.requests)
    assert "1 grouping of failures" in " ".join(api.post("/deletions/preview", {"traceId": jobs[0]["traceId"]})["goes"])
    api.call("DELETE", f"/traces/{jobs[0]['traceId']}")
    release.set()
    later = diagnose(api, traces={}, model=judge_on(api, serve(group_by_answer)))
    assert (api.all(PATH), tables_with(marker)) == ([later], set())


def test_it_goes_when_retention_deletes_one_of_its_traces(api, serve):
    from orchestrator.jobs.retention import apply_retention
    from orchestrator.models import Job

    _, jobs = production_runs(api, serve, [Reply("Old", 400), Reply("New", 400)])
    diagnose(api, traces={}, model=judge_on(api, serve(group_by_answer)))
    Job.objects.filter(id=jobs[0]["id"]).update(created_at=timezone.now() - timedelta(days=2))
    api.patch("/settings", {"traceRetentionDays": 1})
    apply_retention()
    assert (api.all(PATH), [job["id"] for job in api.all("/jobs")]) == ([], [jobs[1]["id"]])
