"""The state that the tasks in one robot process share: an event loop, its connections, and their leases.

A `Work` is a kind of work, such as runs or production jobs.
"""

import asyncio
import os
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from uuid import UUID

import uvloop
from django.conf import settings
from django.db import connection, transaction
from django.db.models.functions import Now

from orchestrator.outbound.client import Network
from orchestrator.robots.clock import REAL_CLOCK, Clock
from orchestrator.robots.models import Lease, Robot, expiry
from orchestrator.robots.slots import Lane
from orchestrator.robots.work import Work
from orchestrator.storage.records import new_id

DRAIN_SECONDS = 10  # how long calls in flight may go on once the robot is told to stop


@dataclass
class HeldLease:
    id: UUID
    renewed: float  # on the monotonic clock
    clock: Clock = REAL_CLOCK

    @property
    def is_fresh(self) -> bool:
        """False in a robot that was frozen or cut off for so long that its work may be another's by now."""
        return self.clock.monotonic() - self.renewed < float(settings.LEASE_SECONDS)


class Runtime:
    """This process's robot. It has at most one task for each key, which names a piece of work such as one run."""

    def __init__(self) -> None:
        self.id = new_id()
        self.name = f"{socket.gethostname()}:{os.getpid()}"
        self.network = Network()
        self.loop: asyncio.AbstractEventLoop = uvloop.new_event_loop()
        self.stopping = threading.Event()
        # For each kind of work, the keys whose tasks should take turns with work that this robot has no room for.
        self.taking_turns: dict[Work, set[str]] = {}
        self.last_served: dict[str, float] = {}  # by key, when a task here last stopped working on it
        self._last_heartbeat_at = time.monotonic()
        self._outage_ended_at = float("-inf")
        self._drain_until = float("inf")
        self._tasks: dict[tuple[Work, str], HeldLease | None] = {}
        self._lanes: dict[tuple[Work, str], Lane] = {}
        self._lock = threading.Lock()
        threading.Thread(target=self.loop.run_forever, name="calls", daemon=True).start()

    def keys_in_progress(self, work: Work | None = None) -> set[str]:
        """Returns the keys that this robot has a task for, of one kind of work or of all kinds."""
        with self._lock:
            return {key for kind, key in self._tasks if work is None or kind is work}

    def lanes_in_progress(self, work: Work) -> dict[str, Lane]:
        """Returns the lane of each key that this robot has a task for."""
        with self._lock:
            return self._lanes_of(work)

    @contextmanager
    def lease(self, work: Work, key: str, lane: Lane) -> Iterator[HeldLease | None]:
        """Yields a lease that is renewed until the block ends, or None if this robot has that work or has no room."""
        if not self._reserve(work, key, lane):
            yield None
            return
        try:
            started = time.monotonic()
            lease = Lease.objects.create(robot_id=self.id)
            held = HeldLease(lease.id, renewed=started)
            self._tasks[work, key] = held
            yield held
            # After an exception the lease runs out instead, which spaces out the next try.
            Lease.objects.filter(id=held.id).delete()
        finally:
            connection.close()
            with self._lock:
                del self._tasks[work, key]
                del self._lanes[work, key]
                self.last_served[key] = time.monotonic()

    def heartbeat(self) -> None:
        """Records that this robot is up, and renews its leases."""
        started = time.monotonic()
        with self._lock:
            held = {lease.id: lease for lease in self._tasks.values() if lease}
        with transaction.atomic():
            if not Robot.objects.filter(id=self.id).update(seen_at=Now()):
                Robot.objects.create(id=self.id, name=self.name)
            Lease.objects.filter(id__in=held).update(renewed_at=Now())
            surviving = list(Lease.objects.filter(id__in=held).values_list("id", flat=True))
        for lease_id in surviving:
            held[lease_id].renewed = started
        if time.monotonic() - self._last_heartbeat_at > settings.LEASE_SECONDS / 2:
            self._outage_ended_at = time.monotonic()
        self._last_heartbeat_at = time.monotonic()

    @property
    def may_expire_leases(self) -> bool:
        """False during an outage of the database and just after one, because no robot could renew a lease then."""
        half_a_lease = float(settings.LEASE_SECONDS) / 2
        now = time.monotonic()
        database_is_up = now - self._last_heartbeat_at < half_a_lease
        others_had_time_to_renew = now - self._outage_ended_at > half_a_lease
        return database_is_up and others_had_time_to_renew

    def stop(self) -> None:
        """Starts nothing new, and gives calls in flight DRAIN_SECONDS to end. A second call ends them at once."""
        self._drain_until = 0 if self.stopping.is_set() else time.monotonic() + DRAIN_SECONDS
        self.stopping.set()

    @property
    def out_of_time(self) -> bool:
        """Whether the robot is stopping, and calls in flight have used up their time to finish."""
        return time.monotonic() > self._drain_until

    def _reserve(self, work: Work, key: str, lane: Lane) -> bool:
        with self._lock:
            lanes = self._lanes_of(work)
            if self.stopping.is_set() or key in lanes or not work.slots.has_room(lanes.values(), lane):
                return False
            self._tasks[work, key] = None
            self._lanes[work, key] = lane
            return True

    def _lanes_of(self, work: Work) -> dict[str, Lane]:
        return {key: lane for (kind, key), lane in self._lanes.items() if kind is work}


def drop_expired() -> None:
    """Deletes the leases and the robots that have not been renewed for as long as a lease lasts."""
    for stale in (Lease.objects.filter(renewed_at__lt=expiry()), Robot.objects.filter(seen_at__lt=expiry())):
        if stale.exists():  # on SQLite even a DELETE of nothing waits for the write lock
            stale.delete()


@cache
def this_robot() -> Runtime:
    return Runtime()
