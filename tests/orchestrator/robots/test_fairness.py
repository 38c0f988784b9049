"""The services here hang until the test ends, so work that waited for them would never be done."""

import threading
import time
from unittest import mock

import pytest

from tests.support.api import numbered
from tests.support.servers import completion
from tests.support.waiting import until


@pytest.fixture
def hanging(serve, release):
    return serve(lambda request: release.wait() and completion('{"pass": true}'))


def live_agent(api, server):
    agent = api.http_agent(server)
    api.publish(agent)
    return agent


def queue_jobs(agent, count):
    from django.db import transaction

    from agents.models import Agent
    from agents.runs.actions import run_in_production
    from orchestrator.jobs.tasks import NewJob

    stored = Agent.objects.get(id=agent["id"])
    with transaction.atomic():
        return [{"id": run_in_production(stored, NewJob(inputs={})).id} for _ in range(count)]


def test_hanging_agents_hold_up_no_other_agents_jobs(api, new_workspace, serve, hanging, release):
    jobs = queue_jobs(live_agent(api, hanging), 200)
    until(lambda: hanging.active == 100)
    for number in (1, 2):
        jobs += queue_jobs(live_agent(api, hanging), 30)
        until(lambda expected=100 + 25 * number: hanging.active == expected)

    for workspace in (api, new_workspace()):
        (job,) = queue_jobs(live_agent(workspace, serve("OK")), 1)
        assert workspace.job(job)["output"] == "OK"
    assert hanging.peak == 150

    release.set()
    assert {api.job(jobs[last])["status"] for last in (199, 229, 259)} == {"completed"}
    until(lambda: len(hanging.requests) == 260)


def test_a_hanging_judge_holds_up_no_other_monitor(api, serve, hanging):
    def monitored(judge):
        agent = live_agent(api, serve("OK"))
        model = f"{api.connection(judge, prices={'input': 0, 'output': 0})['name']}:any"
        evaluators = [{"type": "llm_judge", "rubric": "It is polite.", "model": model}]
        api.put(f"/agents/{agent['key']}/monitor", {"evaluators": evaluators, "sampleRate": 1})
        return agent

    queue_jobs(monitored(hanging), 15)
    until(lambda: hanging.active == 10)
    healthy = monitored(serve(completion('{"pass": true}')))
    queue_jobs(healthy, 1)
    until(lambda: [score["outcome"] for score in api.all(f"/agents/{healthy['key']}/scores")] == ["passed"])


def test_a_hanging_receiver_holds_up_no_other_webhook(api, serve, hanging):
    receiver = serve("OK")
    slow, healthy = (api.post("/webhooks", {"name": "Hook", "url": one.url}) for one in (hanging, receiver))
    for _ in range(55):
        api.post(f"/webhooks/{slow['id']}/test")
    until(lambda: hanging.active == 50)
    api.post(f"/webhooks/{healthy['id']}/test")
    until(lambda: receiver.requests)
    assert len(hanging.requests) == 50


def test_the_runs_of_a_hanging_agent_hold_up_no_other_agents_run(api, serve, hanging, release):
    agent = api.http_agent(hanging)
    runs = [api.start(agent, numbered(1)) for _ in range(17)]
    until(lambda: hanging.active == 16)
    assert api.evaluate(api.http_agent(serve("OK")), numbered(3))["passed"] == 3
    release.set()
    assert {api.finish(run)["status"] for run in runs} == {"completed"}


def test_every_queue_finds_its_lanes_and_their_rows_in_an_index(shared):
    from django.db import connection
    from django.test.utils import CaptureQueriesContext

    from orchestrator.robots.queues import _queues
    from orchestrator.storage.distinct import distinct_values
    from orchestrator.storage.records import new_id

    if connection.vendor != "sqlite":
        pytest.skip("PostgreSQL plans by statistics, which a small database does not have")
    assert len(_queues) >= 4
    for queue in _queues.values():
        with CaptureQueriesContext(connection) as queries:
            distinct_values(queue.waiting(), queue.lane_column)
        lanes_plan = str(connection.cursor().execute(f"EXPLAIN QUERY PLAN {queries[0]['sql']}").fetchall())
        rows_plan = queue._waiting_in(new_id()).explain()
        lane_indexes = [
            index.name
            for index in queue.model._meta.indexes
            if index.condition and queue.model._meta.get_field(index.fields[0]).attname == queue.lane_column
        ]
        for plan in (lanes_plan, rows_plan):
            assert any(f"{name} ({queue.lane_column}" in plan for name in lane_indexes), plan
            assert "TEMP B-TREE" not in plan


def test_a_request_does_not_wait_for_a_broker_that_hangs(shared, settings, release):
    from orchestrator.jobs.tasks import JOBS

    settings.SHARED_BROKER = True
    sending = threading.Event()
    with mock.patch.object(JOBS.work.task, "apply_async") as send:
        send.side_effect = lambda *arguments, **options: sending.set() or release.wait(10)
        for _ in range(20):
            JOBS.wake()
        assert sending.wait(10)
        assert send.call_count == 1


def test_rows_that_are_slow_to_begin_hold_up_another_lane_for_only_one_of_them(shared):
    from orchestrator.jobs.tasks import JOBS
    from orchestrator.robots.queues import TICK_SECONDS, _Claimed, store_only
    from orchestrator.robots.slots import Lane

    begun = []

    def claimed(name, seconds):
        def begin():
            begun.append(name)
            time.sleep(seconds)
            return store_only(lambda: None)

        return _Claimed(None, Lane("workspace", name), begin)

    to_begin = [claimed("slow", TICK_SECONDS) for _ in range(5)]
    JOBS._begin_some(to_begin)
    to_begin.append(claimed("quick", 0))
    JOBS._begin_some(to_begin)
    assert begun[:2] == ["slow", "quick"]
