import time
from unittest import mock

import pytest

from tests.support.api import agent_node
from tests.support.servers import Reply, completion
from tests.support.waiting import until


def queue(api, agent, say, kind="runs", **more):
    return api.post(f"/agents/{agent['key']}/{kind}", {"inputs": {"say": say}, **more})


def echo(request):
    return completion(f"Re: {request.prompt}")


def test_jobs_of_one_session_run_in_order_and_hold_up_no_others(api, new_workspace, serve, release):
    model = serve(lambda request: (request.prompt != "first" or release.wait()) and echo(request))
    other = new_workspace()
    agent, theirs = (one.prompt_agent(model, prompt="{{ say }}") for one in (api, other))
    api.publish(agent)
    other.publish(theirs)
    process = api.process(agent_node(agent))
    queue(api, agent, "first", sessionId="chat")
    in_process = api.post(f"/processes/{process['id']}/jobs", {"inputs": {"say": "aside"}, "sessionId": "chat"})
    second = queue(api, agent, "second", sessionId="chat")

    api.job(queue(api, agent, "another session", sessionId="other"))
    api.job(queue(api, agent, "no session"))
    api.job(queue(api, agent, "a trial", "trials", sessionId="chat"))
    other.job(queue(other, theirs, "another workspace", sessionId="chat"))
    assert [api.get(f"/jobs/{job['id']}")["status"] for job in (in_process, second)] == ["queued", "queued"]

    release.set()
    api.job(second)
    assert model.requests[-2].prompt == "aside"
    assert [message["content"] for message in model.requests[-1].json["messages"]] == ["first", "Re: first", "second"]


def test_a_job_behind_another_is_not_searched_and_still_runs_if_that_one_is_deleted(api, serve, release):
    from orchestrator.models import Job

    service = serve(lambda request: release.wait() and "OK")
    api.publish(agent := api.http_agent(service))
    first, second, third = (queue(api, agent, say, sessionId="chat")["id"] for say in ("first", "second", "third"))
    waiting = Job.objects.filter(workspace=api.id).order_by("id").values_list("waits_for_id", flat=True)
    assert [job_id and str(job_id) for job_id in waiting] == [None, first, second]

    Job.objects.filter(id=second).delete()
    until(lambda: not any(waiting.all()))
    assert api.get(f"/jobs/{third}")["status"] == "queued"
    release.set()
    api.job({"id": third})
    assert [request.json["say"] for request in service.requests] == ["first", "third"]


def test_looking_for_earlier_turns_reads_only_that_sessions_jobs(shared):
    from django.db import connection

    from orchestrator.jobs.tasks import JOBS

    if connection.vendor != "sqlite":
        pytest.skip("PostgreSQL plans by statistics, which a small database does not have")
    assert "job_by_session (workspace_id=? AND session=? AND status=?" in JOBS.waiting().explain()


def test_a_server_whose_clock_is_behind_keeps_the_order(api, serve, release):
    from agents.models import Agent
    from agents.runs.actions import run_in_production
    from orchestrator.jobs.tasks import NewJob

    service = serve(lambda request: release.wait() and "OK")
    api.publish(agent := api.http_agent(service))
    queue(api, agent, "first", sessionId="chat")
    queue(api, agent, "second", sessionId="chat")
    with mock.patch("time.time_ns", return_value=time.time_ns() - 60 * 10**9):
        late = NewJob.parse({"inputs": {"say": "third"}, "sessionId": "chat"})
        third = run_in_production(Agent.objects.get(id=agent["id"]), late)
    release.set()
    api.job({"id": third.id})
    assert [request.json["say"] for request in service.requests] == ["first", "second", "third"]


def test_the_order_holds_across_robots_and_outlasts_a_dead_one(installation, serve, release):
    installation.environment["SETPOINT_LEASE_SECONDS"] = "2"
    installation.serve("--no-robot")
    api, doomed = installation.workspace(), installation.robot()
    model = serve(lambda request: (request.prompt != "lost" or release.wait()) and echo(request))
    api.publish(agent := api.prompt_agent(model, prompt="{{ say }}"))
    lost = queue(api, agent, "lost", sessionId="chat")
    until(lambda: model.active)
    installation.robot()
    installation.robot()
    jobs = [queue(api, agent, str(number), sessionId="chat") for number in range(12)]
    api.job(queue(api, agent, "no session"))
    assert [request.prompt for request in model.requests] == ["lost", "no session"]

    doomed.kill()
    api.job(jobs[-1])
    questions = [message["content"] for message in model.requests[-1].json["messages"] if message["role"] == "user"]
    assert questions == [str(number) for number in range(12)]
    assert api.job(lost)["errorKind"] == "robot_lost"


def test_a_result_that_cannot_be_stored_fails_its_job_alone(installation, serve, release):
    installation.serve("--no-robot")
    api = installation.workspace()
    service = serve(lambda request: (request.json["say"] != "slow" or release.wait()) and request.json["say"])
    api.publish(agent := api.http_agent(service))
    # The database refuses the second of two such answers.
    installation.change("""CREATE UNIQUE INDEX once ON orchestrator_job (output) WHERE output = '"twice"'""")
    slow = queue(api, agent, "slow")
    jobs = [queue(api, agent, say) for say in ("a", "twice", "b", "twice", "c")]
    installation.robot()

    ended = [api.job(job) for job in jobs]
    assert sorted(job["output"] for job in ended if job["status"] == "completed") == ["a", "b", "c", "twice"]
    assert [job["errorKind"] for job in ended if job["status"] == "failed"] == ["internal"]
    release.set()
    assert api.job(slow)["output"] == "slow"


def test_work_that_raises_anything_ends_in_a_failed_job(shared):
    from concurrent.futures import Future

    from orchestrator.jobs.tasks import JOBS
    from orchestrator.models import Job

    cancelled, broken, job = Future(), Future(), Job()
    cancelled.cancel()
    broken.set_exception(RuntimeError())
    assert [JOBS._store_from(job, future).func for future in (cancelled, broken)] == [JOBS.fail, JOBS.fail]


def test_jobs_that_only_wait_for_a_rate_limit_outlive_their_robot(installation, serve, release):
    installation.serve("--no-robot")
    first = installation.robot()
    api = installation.workspace()
    service = serve(lambda request: "OK" if release.is_set() else Reply("Wait", 429, {"Retry_After": 30}))
    api.publish(agent := api.http_agent(service))
    jobs = [queue(api, agent, str(number)) for number in range(3)]
    until(lambda: service.requests and all(api.get(f"/jobs/{job['id']}")["status"] == "running" for job in jobs))
    first.terminate()
    first.wait(20)
    release.set()
    installation.robot()
    assert [api.job(job)["output"] for job in jobs] == ["OK"] * 3
