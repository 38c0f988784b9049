import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

from django.db import connection
from django.utils import timezone

from orchestrator.access.workspaces.models import Workspace
from orchestrator.calls.cache import storage
from orchestrator.calls.cache.caching import Caching
from orchestrator.calls.cache.models import CachedReply
from orchestrator.calls.call import Call
from orchestrator.storage.batching_thread import BatchingThread


def write(api, names, days_ago=0):
    asked_at = timezone.now() - timedelta(days=days_ago)
    replies = [
        CachedReply(workspace_id=api.id, key=f"{api.id}{name}", asked_at=asked_at, size=1000, text=str(name))
        for name in names
    ]
    storage.write_replies([replies])


def read(api, names):
    return storage.read_replies([f"{api.id}{name}" for name in names])


def test_a_full_cache_drops_its_oldest_replies_and_no_other_workspaces(api, new_workspace, settings):
    settings.CACHE_MB = 10_000 / 2**20
    other = new_workspace()
    write(other, ["theirs"])
    for name in range(11):
        write(api, [name])
    assert read(api, range(4)) == [None, None, "2", "3"]
    assert read(other, ["theirs"]) == ["theirs"]


def test_an_old_reply_is_not_used_and_outlasts_no_run(api):
    for days in (31, 29, 6):
        write(api, [days], days_ago=days)
    assert read(api, [31, 29, 6]) == [None, "29", "6"]
    Workspace.objects.filter(id=api.id).update(run_retention_days=7)
    assert read(api, [29, 6]) == [None, "6"]
    storage.drop_old_replies()
    assert [reply.text for reply in CachedReply.objects.filter(workspace=api.id)] == ["6"]


def test_several_robots_can_store_the_same_replies_at_once(api):
    def robot(number):
        try:
            for _ in range(5):
                write(api, range(20) if number % 2 else range(19, -1, -1))
        finally:
            connection.close()

    with ThreadPoolExecutor(4) as robots:
        list(robots.map(robot, range(4)))
    assert read(api, range(20)) == [str(name) for name in range(20)]


def test_a_production_call_cannot_be_given_the_cache(api):
    assert Call({}, "production", caching=Caching(api.id)).caching is None


def test_requests_are_answered_away_from_the_loop_and_a_failure_ends_only_its_batch():
    def answer_all(numbers):
        return [(1 / number, threading.current_thread().name) for number in numbers]

    async def ask():
        thread = BatchingThread("answers", answer_all)
        [failure] = await asyncio.gather(thread.ask(0), return_exceptions=True)
        return type(failure), await asyncio.gather(thread.ask(1), thread.ask(2))

    assert asyncio.run(ask()) == (ZeroDivisionError, [(1, "answers"), (0.5, "answers")])
