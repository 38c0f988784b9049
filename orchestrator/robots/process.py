"""Runs a robot: a Celery worker, a heartbeat, and a sweeper thread that polls the database for due work.

For each piece of due work, the sweeper sends a wake-up: a Celery message that starts the task for it.

A kind of work is one such as runs or webhook deliveries, and a key names one piece of it. A chore is a function that
every robot calls at intervals. The heartbeat renews the robot's leases.
"""

import gc
import logging
import math
import resource
import threading
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress

from celery import Celery
from django.conf import settings
from django.db import connection

from orchestrator.robots import work
from orchestrator.robots.database_retries import DATABASE_AWAY
from orchestrator.robots.frozen import end_frozen_transactions
from orchestrator.robots.memory import start_returning_memory
from orchestrator.robots.models import Robot
from orchestrator.robots.runtime import drop_expired, this_robot

log = logging.getLogger(__name__)

BROKER_WAIT_SECONDS = 0.9  # for a wake-up to come back through the broker
IDLE_CONNECTION_SECONDS = 60  # a step that repeats less often than this closes its connection in between
MOST_OPEN_FILES = 10_240
_first_woken_at: dict[str, float] = {}  # by the key of work that is due, and has not started here yet


def run_robot(app: Celery) -> None:
    """Work until `this_robot().stop()` is called and the tasks have drained."""
    robot = this_robot()
    _raise_file_limit()
    end_frozen_transactions()  # has PostgreSQL end any of this robot's transactions that stands still for a lease
    connection.close()  # this thread does not use the database again until the robot stops
    # There is a thread for every task that may run, and two spare ones to discard needless wake-ups. So nothing waits
    # for a thread.
    threads = sum(kind.slots.total for kind in work.kinds.values()) + 2
    worker = app.WorkController(
        pool="threads", concurrency=threads, without_mingle=True, without_gossip=True, without_heartbeat=True
    )
    gc.freeze()
    gc.set_threshold(20_000)  # calls make many short-lived objects, and few cycles
    start_returning_memory()
    consumer = threading.Thread(target=worker.start, name="celery", daemon=True)
    consumer.start()
    _repeat(robot.heartbeat, settings.LEASE_SECONDS / 5)
    _repeat(_sweep, 1 if settings.SHARED_BROKER else 0.1)
    _repeat(_recover, 1)
    for chore in work.chores:
        _repeat(chore.run, chore.every_seconds)
    while consumer.is_alive() and not robot.stopping.is_set():
        time.sleep(0.05)
    if not robot.stopping.is_set():
        log.error("The Celery worker ended, so this robot stops.")
        robot.stop()
    while robot.keys_in_progress():
        time.sleep(0.05)
    with suppress(*DATABASE_AWAY):
        Robot.objects.filter(id=robot.id).delete()


def _sweep() -> None:
    """Wakes a task for the work that is due, as far as this robot has room. What has waited longest goes first."""
    robot = this_robot()
    if robot.stopping.is_set():
        return
    all_waiting: set[str] = set()
    for kind in work.kinds.values():
        all_waiting.update(_sweep_kind(kind))
    for key in set(robot.last_served.copy()) - all_waiting:  # a copy, because other threads add to it
        del robot.last_served[key]
    for key in set(_first_woken_at) - all_waiting:
        del _first_woken_at[key]


def _sweep_kind(kind: work.Work) -> list[str]:
    """Wakes the work of one kind for which there are slots. Returns the keys of all that was waiting."""
    robot = this_robot()
    due = kind.due()
    in_progress = robot.lanes_in_progress(kind)
    # `last_served` has the time at which a task here last stopped working on each key.
    waiting = sorted(due.keys() - in_progress.keys(), key=lambda key: (robot.last_served.get(key, 0), key))
    wanted = Counter(due[key] for key in waiting)
    granted = kind.slots.divide(in_progress.values(), wanted)
    held = Counter(in_progress.values())
    # A task takes turns with waiting work, unless that work's lane already has more tasks than its own.
    fewest_held = min((held[lane] for lane in wanted - granted), default=math.inf)
    robot.taking_turns[kind] = {key for key, lane in in_progress.items() if held[lane] >= fewest_held}
    for key in waiting:
        if granted[due[key]]:
            granted[due[key]] -= 1
            _wake(kind, key)
    return waiting


def _raise_file_limit() -> None:
    """Each call in flight holds a socket. With the usual limit of 1,024, hanging calls would make others fail."""
    soft_limit, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = MOST_OPEN_FILES if hard_limit == resource.RLIM_INFINITY else min(MOST_OPEN_FILES, hard_limit)
    if 0 <= soft_limit < wanted:
        with suppress(ValueError, OSError):  # the system may allow less than it states
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard_limit))


def _wake(kind: work.Work, key: str) -> None:
    """Wakes a task through the broker, or starts it in a thread if earlier wake-ups did not arrive here.

    In that case the broker is down, or gave them to another robot.
    """
    now = time.monotonic()
    first_woken_at = _first_woken_at.setdefault(key, now)
    if now - first_woken_at < BROKER_WAIT_SECONDS:
        work.wake(kind, key)
    else:
        del _first_woken_at[key]
        threading.Thread(target=kind.task, args=[key], name=kind.task.name, daemon=True).start()


def _recover() -> None:
    """Deletes expired leases, and frees the work that was held under them."""
    # It may not during an outage of the database or just after one, when no robot could renew its leases.
    if this_robot().may_expire_leases:
        drop_expired()
    for kind in work.kinds.values():
        kind.recover()


def _repeat(step: Callable[[], None], seconds: float) -> None:
    """Calls the step again and again in a thread of its own, with so many seconds in between."""

    def loop() -> None:
        while True:
            try:
                step()
            except DATABASE_AWAY as error:
                log.warning("The database is not available: %s", error)
                connection.close()
                time.sleep(0.5)
                continue
            except Exception:
                log.exception("The robot's %s step failed, and will be tried again.", step.__name__.strip("_"))
                connection.close()
                time.sleep(1)
            if seconds >= IDLE_CONNECTION_SECONDS:
                connection.close()
            time.sleep(seconds)

    threading.Thread(target=loop, name=step.__name__, daemon=True).start()
