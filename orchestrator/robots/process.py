"""A robot: a Celery worker, a heartbeat, and a sweeper that queues whatever the database says is due."""

import gc
import logging
import threading
import time
from collections.abc import Callable

from celery import Celery
from django.conf import settings
from django.db import connection

from orchestrator.robots import work
from orchestrator.robots.models import Robot
from orchestrator.robots.runtime import drop_expired, this_robot

log = logging.getLogger(__name__)


def run_robot(app: Celery) -> None:
    """Work until `this_robot().stop()` is called and the tasks have drained."""
    robot = this_robot()
    # A thread for every task that may run, and spare ones to discard needless wake-ups: nothing waits for a thread.
    threads = sum(kind.tasks_per_robot for kind in work.kinds) + 2
    worker = app.WorkController(
        pool="threads", concurrency=threads, without_mingle=True, without_gossip=True, without_heartbeat=True
    )
    gc.freeze()
    gc.set_threshold(20_000)  # calls make many short-lived objects, and few cycles
    consumer = threading.Thread(target=worker.start, name="celery", daemon=True)
    consumer.start()
    _repeat(robot.heartbeat, settings.LEASE_SECONDS / 5)
    _repeat(_sweep, 1 if settings.SHARED_BROKER else 0.1)
    _repeat(_recover, 1)
    for chore in work.chores:
        _repeat(chore, 0.5)
    while consumer.is_alive() and not robot.stopping.is_set():
        time.sleep(0.05)
    if not robot.stopping.is_set():
        log.error("The Celery worker ended, so this robot stops.")
        robot.stop()
    while robot.driving():
        time.sleep(0.05)
    Robot.objects.filter(id=robot.id).delete()


def _sweep() -> None:
    robot = this_robot()
    if robot.stopping.is_set():
        return
    all_due: set[str] = set()
    for kind in work.kinds:
        driving = robot.driving(kind)
        waiting = sorted(set(kind.due()) - driving, key=lambda key: (robot.last_served.get(key, 0), key))
        room = kind.tasks_per_robot - len(driving)
        (robot.crowded.add if len(waiting) > room else robot.crowded.discard)(kind)
        for key in waiting[:room]:
            work.wake(kind, key)
        all_due.update(waiting)
    for key in set(robot.last_served.copy()) - all_due:
        del robot.last_served[key]


def _recover() -> None:
    drop_expired()
    for kind in work.kinds:
        kind.recover()


def _repeat(step: Callable[[], None], seconds: float) -> None:
    def loop() -> None:
        while True:
            try:
                step()
            except Exception:
                log.exception("The robot's %s step failed, and will be tried again.", step.__name__.strip("_"))
                connection.close()
                time.sleep(1)
            time.sleep(seconds)

    threading.Thread(target=loop, name=step.__name__, daemon=True).start()
