"""The registry of the work and the chores that apps give to robots, and the functions that wake a robot."""

import logging
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from celery import Task
from django.conf import settings
from django.db import transaction

from orchestrator.robots.slots import Lane, Slots

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Work:
    """A kind of work, such as runs. `due` returns the key and the lane of each piece that waits. `task` takes a key."""

    name: str
    task: "Task[[str], Any]"
    due: Callable[[], Mapping[str, Lane]]
    recover: Callable[[], None]  # frees what was held under leases that are gone
    slots: Slots  # for its tasks on each robot


@dataclass(frozen=True)
class Chore:
    """A function that every robot calls again and again."""

    run: Callable[[], None]
    every_seconds: float


kinds: dict[str, Work] = {}
chores: list[Chore] = []
_being_sent: set[tuple[Work, str]] = set()
_being_sent_lock = threading.Lock()


def add(work: Work) -> None:
    kinds[work.name] = work


def add_chore(run: Callable[[], None], *, every_seconds: float) -> None:
    chores.append(Chore(run, every_seconds))


def wake(work: Work, key: str) -> None:
    """Sends the work's task to the broker. If the message is lost, robots still find the work in the database."""
    try:
        work.task.apply_async((key,), retry=False, expires=settings.LEASE_SECONDS)
    except Exception as error:  # each transport has errors of its own
        log.warning("Could not reach the broker: %s", error)


def wake_on_commit(name: str, key: str) -> None:
    if settings.SHARED_BROKER or settings.OWN_MACHINE:  # otherwise the broker is in memory, and reaches no robot
        transaction.on_commit(lambda: _wake_in_the_background(kinds[name], key))


def _wake_in_the_background(work: Work, key: str) -> None:
    """Sends a wake-up without waiting for the broker, which may hang. One at a time is enough for each key."""
    with _being_sent_lock:
        if (work, key) in _being_sent:
            return
        _being_sent.add((work, key))

    def send() -> None:
        wake(work, key)
        _being_sent.discard((work, key))

    threading.Thread(target=send, name="wake", daemon=True).start()
