"""Asking first, the audit log, interruptions and retention."""

import os
import pty
import re
import secrets
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.db import connection, transaction
from django.utils import timezone

from tests.support.api import numbered
from tests.support.cli import Terminal
from tests.support.scripts import OUTAGE, Script, follow_up, rerun
from tests.support.servers import completion
from tests.support.spans import export, model_span
from tests.support.waiting import until


@pytest.fixture
def run(api, serve):
    return api.evaluate(api.http_agent(serve(Script({1: "no"}))), numbered(2), repeats=2)


def numbers(api):
    return [run["number"] for run in api.all("/evaluations/runs")]


def test_a_preview_changes_nothing_and_the_audit_log_has_what_went(api, run):
    api.post(f"/evaluations/runs/{run['id']}/labels", {"labels": [{"name": "case-0", "label": "right"}]})
    preview = api.post("/deletions/preview", {"runId": run["id"]})
    assert preview["goes"] == [
        "Run 1, with the answers, verdicts and traces of 2 results.",
        "1 label from the review queue, with notes and corrections.",
    ]
    assert (preview["title"], preview["obstacle"], numbers(api)) == ("Delete Run 1", None, [1])
    api.post("/deletions", {"runId": run["id"]})
    event = api.all("/audit-events")[0]
    assert (event["action"], event["subject"], event["email"]) == ("run.deleted", "Run 1", api.email)
    assert event["details"].splitlines() == preview["goes"]
    assert api.all("/review/items") == []


@pytest.mark.parametrize("name", [None, "", "unknown"])
def test_a_missing_case_name_never_deletes_the_dataset(api, run, name):
    api.post("/deletions", {"datasetId": run["datasetId"], "caseName": name}, expect=(400, 404))
    api.post("/deletions", {"datasetId": run["datasetId"], "runId": run["id"]}, expect=400)
    assert numbers(api) == [1]


def test_another_workspaces_things_are_not_found(api, run, serve, new_workspace):
    agent = api.http_agent(serve("OK"))
    api.publish(agent)
    job = api.job(api.post(f"/agents/{agent['key']}/runs", {"inputs": {}, "sessionId": "chat", "userId": "one"}))
    outsider = new_workspace()
    for target in ({"runId": run["id"]}, *({key: job[key]} for key in ("traceId", "sessionId", "userId"))):
        outsider.post("/deletions", target, expect=404)


def test_a_trace_takes_the_later_turns_and_leaves_the_earlier_ones(api, serve, release):
    agent = api.http_agent(serve(lambda request: (request.json["n"] < 3 or release.wait()) and "OK"))
    api.publish(agent)
    jobs = [api.post(f"/agents/{agent['key']}/runs", {"inputs": {"n": n}, "sessionId": "chat"}) for n in range(4)]
    until(lambda: api.get(f"/jobs/{jobs[3]['id']}")["status"] == "running")
    assert api.call("DELETE", f"/traces/{jobs[1]['traceId']}", expect=409)["code"] == "job_running"
    release.set()
    api.job(jobs[3])
    api.call("DELETE", f"/traces/{jobs[1]['traceId']}", expect=204)
    assert [job["id"] for job in api.all("/jobs")] == [jobs[0]["id"]]


def test_the_dialog_deletes_nothing_if_more_would_go_than_it_showed(api, run):
    path = f"/settings/deletions/new?datasetId={run['datasetId']}"

    def what_it_showed(html):
        return dict(re.findall(r'<input type="hidden" name="([^"]+)" value="([^"]+)" data-not-kept>', html))

    opened = api.browser.get(api.pages + path).text
    rerun(api, run)
    refused = api.submit(path, what_it_showed(opened)).text
    assert ("has changed since" in refused, "Runs 1, 2" in refused, numbers(api)) == (True, True, [2, 1])
    assert "Deleted the dataset" in api.submit(path, what_it_showed(refused)).text
    assert api.all("/evaluations/datasets") == []


def test_the_api_deletes_nothing_if_more_would_go_than_the_given_preview_said(api, run):
    target = {"datasetId": run["datasetId"]}
    goes = api.post("/deletions/preview", target)["goes"]
    rerun(api, run)
    assert api.post("/deletions", target | {"goes": goes}, expect=409)["code"] == "changed_meanwhile"
    assert numbers(api) == [2, 1]
    api.post("/deletions", target | {"goes": api.post("/deletions/preview", target)["goes"]})
    assert numbers(api) == []


def only_start(api, **target):
    """Starts a deletion, and leaves its rows in place, as a large one does for a while."""
    from evals.deleting.actions import start_deletion
    from evals.deleting.finding import Target, find
    from orchestrator.models import Member

    owner = Member.objects.get(workspace=api.id)
    return start_deletion(owner, find(owner, Target.parse(target)), [])


def test_a_run_can_be_deleted_while_its_retry_is_still_being_deleted(api, serve):
    spoiled = api.evaluate(api.http_agent(serve(Script({0: [OUTAGE, "OK"]}))), numbered(2))
    only_start(api, runId=follow_up(api, spoiled, "retry")["id"])
    assert len(api.post("/deletions/preview", {"runId": spoiled["id"]})["goes"]) == 1
    api.post("/deletions", {"runId": spoiled["id"]})
    assert api.all("/jobs") == []


@pytest.mark.parametrize("by", ["sessionId", "userId"])
def test_a_turn_that_begins_during_a_deletion_is_not_told_the_deleted_ones(api, serve, by):
    model = serve(completion("OK"))
    agent = api.prompt_agent(model, prompt="{{ say }}")
    api.publish(agent)
    who = {"sessionId": "chat", "userId": "one"}
    api.job(api.post(f"/agents/{agent['key']}/runs", {"inputs": {"say": "A secret"}, **who}))
    only_start(api, **{by: who[by]})
    api.job(api.post(f"/agents/{agent['key']}/runs", {"inputs": {"say": "Hello"}, **who}))
    assert "A secret" not in model.requests[-1].body.decode()


def test_a_trace_takes_the_later_turns_of_a_session_that_only_its_latest_span_names(api):
    trace, later = secrets.token_hex(16), secrets.token_hex(16)
    root = model_span(trace, None)
    export(api, root, *[model_span(trace, root) for _ in range(60)])
    export(api, model_span(later, None, session__id="chat"))
    export(api, model_span(trace, root, session__id="chat"))
    api.post("/deletions", {"traceId": trace})
    assert api.all("/jobs") == []


@pytest.mark.parametrize("user", [" padded ", "no-break\u00a0space", "non\u200cjoiner", 4711])
def test_an_end_user_is_found_by_the_id_that_their_spans_gave(api, user):
    export(api, model_span(secrets.token_hex(16), None, user__id=user))
    api.post("/deletions", {"userId": str(user)})
    assert api.all("/jobs") == []


def test_a_job_is_deleted_though_it_is_queued_for_review_at_that_moment(api, serve, shared):
    from evals.models import ReviewItem
    from orchestrator.models import Job

    if connection.vendor != "postgresql":
        pytest.skip("SQLite has only one writer at a time")
    job = api.trial(api.http_agent(serve("OK")))
    with ThreadPoolExecutor(1) as pool:
        with transaction.atomic():
            Job.objects.select_for_update().get(id=job["id"])
            deletion = pool.submit(api.post, "/deletions", {"traceId": job["traceId"]})
            until(lambda: shared.query("SELECT 1 FROM pg_locks WHERE NOT granted"))
            ReviewItem.objects.create(workspace_id=api.id, job_id=job["id"], chosen_by_verdict=True)
        deletion.result()
    assert (api.all("/jobs"), api.all("/review/items")) == ([], [])


def test_only_owners_are_offered_to_erase_a_case_of_a_version(api, run, new_member):
    path = f"/evaluations/datasets/{run['datasetId']}/versions/1/cases"
    link = f"deletions/new?datasetId={run['datasetId']}&amp;caseName=case-0"
    assert (link in api.html(path), link in new_member(api, "editor").html(path)) == (True, False)


def test_the_command_says_what_goes_and_asks(api, run, tmp_path):
    sp = Terminal(tmp_path, api)
    refused = sp("delete", "run", "1", status=2, input="y\n").stderr
    assert ("traces of 2 results" in refused, "Add --yes" in refused) == (True, True)
    for answer, status, left in (("n", 2, [1]), ("y", 0, [])):
        keyboard, terminal = pty.openpty()
        os.write(keyboard, f"{answer}\n".encode())
        sp("delete", "run", "1", status=status, stdin=terminal)
        os.close(keyboard)
        os.close(terminal)
        assert numbers(api) == left
    assert "Erased a case of" in sp("delete", "case", run["datasetId"], "case-0", "--yes").stdout
    assert sp.json("delete", "dataset", run["datasetId"], "--yes")["subject"].startswith("the dataset")


@pytest.mark.parametrize("erases_a_case", [False, True])
def test_a_deletion_that_is_cut_off_at_every_step_is_finished_by_a_robot(api, run, erases_a_case):
    from itertools import islice

    from evals.deleting.progress import steps_of
    from evals.models import Result

    target = {"datasetId": run["datasetId"]} | ({"caseName": "case-1"} if erases_a_case else {})
    deletion = only_start(api, **target)
    for steps in range(7):
        list(islice(steps_of(deletion), steps))
        assert numbers(api) == ([1] if erases_a_case else [])
    deletion.change(held_until=timezone.now())
    until(lambda: api.get(f"/deletions/{deletion.id}")["status"] != "deleting")
    if erases_a_case:
        assert [result["output"] for result in api.results(run)] == ["OK", "(erased)"]
        assert Result.objects.filter(run=run["id"])[0].run.breakdown["causes"] == {
            "The case or its answer was erased.": 1
        }
    else:
        assert (api.all("/jobs"), Result.objects.filter(run=run["id"]).count()) == ([], 0)


def test_retention_is_off_by_default_and_keeps_labelled_runs_and_recent_runs_baselines(api, run):
    from evals.deleting.retention import clear_away_leftovers, delete_old_runs
    from evals.models import Run

    labelled = rerun(api, run)
    api.post(f"/evaluations/runs/{labelled['id']}/labels", {"labels": [{"name": "case-0", "label": "right"}]})
    baseline = rerun(api, run)
    Run.objects.filter(workspace=api.id).update(finished_at=timezone.now() - timedelta(days=31))
    rerun(api, run, baselineRunId=baseline["id"])
    delete_old_runs()
    assert numbers(api) == [4, 3, 2, 1]
    api.patch("/settings", {"runRetentionDays": 30})
    delete_old_runs()
    clear_away_leftovers()
    assert (numbers(api), api.all(f"/jobs?runId={run['id']}")) == ([4, 3, 2], [])
    event = api.all("/audit-events")[0]
    assert (event["subject"], event["details"]) == ("Run 1", "It was older than 30 days.")
    assert api.results(baseline)[0]["output"] == "OK"
