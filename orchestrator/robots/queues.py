"""Tables whose rows robots work through, many at once. Each table has its own task, so none holds another up.

A robot claims rows by writing its lease's id into them, and calls `begin` for each. That returns a Step, which runs on
the event loop. The Step returns a Store, which the robot calls in a transaction if it still holds the row.

Each row is in a lane, such as that of its agent. Lanes share the queue's slots, so a slow one holds up no other.
"""

import asyncio
import logging
import random
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Collection, Coroutine, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, Generic, TypeVar
from uuid import UUID

from celery import shared_task
from django.db import models, transaction

from orchestrator.robots import work
from orchestrator.robots.database_retries import DATABASE_AWAY, with_database_retries
from orchestrator.robots.models import abandoned
from orchestrator.robots.runtime import HeldLease, this_robot
from orchestrator.robots.slots import Lane, Slots
from orchestrator.storage.distinct import distinct_values

log = logging.getLogger(__name__)

Row = TypeVar("Row", bound=models.Model)
Store = Callable[[], object]
Step = Coroutine[Any, Any, "Store | NextStep"]
StepFuture = Future["Store | NextStep"]
TICK_SECONDS = 0.05  # how long a busy queue goes without looking for new rows
INTERNAL_ERROR = "Something went wrong in Setpoint. A robot's log has the details."
_queues: dict[str, "Queue[Any]"] = {}


@dataclass(frozen=True)
class NextStep:
    """A Step returns this in place of a Store if it needs the database before it can go on."""

    begin: Callable[[], Step]  # is called like `Queue.begin`, if the row is still held


@dataclass(frozen=True)
class _Claimed(Generic[Row]):
    row: Row
    lane: Lane
    begin: Callable[[], Step]  # returns the row's next Step


class Queue(Generic[Row]):
    """The base class for a table that robots work through. A row has a `lease_id` while a robot holds it."""

    model: type[Row]
    # The column with the id that names a row's lane. An index of the waiting rows must start with it.
    lane_column: ClassVar[str]
    slots: ClassVar[Slots] = Slots(shared=10, assured=5, spare=100)  # for the rows in progress on each robot
    idle_seconds: ClassVar[float] = 0.5  # between checks of an empty queue

    def __init__(self) -> None:
        self._key = type(self).__name__
        self._next_check_at = 0.0
        self._known_lanes: dict[object, Lane] = {}  # by their value in `lane_column`
        # This describes the queue to the robots: which Celery task works on it, how to tell that work is waiting, and
        # how to free the rows of a robot that died.
        self._task_lane = Lane(workspace=None, name=self._key)  # the queue's one task serves all workspaces
        self.work = work.Work(self._key, drive_queue, due=self._due, recover=self._recover, slots=Slots(shared=1))
        _queues[self._key] = self

    def waiting(self) -> models.QuerySet[Row]:
        """Returns the rows that are due and that nobody holds, in the order in which to take a lane's."""
        raise NotImplementedError

    def held(self) -> models.QuerySet[Row]:
        return self.model._base_manager.filter(lease_id__isnull=False)

    def when_claimed(self) -> dict[str, object]:
        """Further columns to set on a row when it is claimed."""
        return {}

    def begin(self, row: Row) -> Step:
        """Reads what the row needs from the database, and returns the Step, which must not use the database.

        It must not wait for anything else, such as a worker process, since all of the queue's rows would wait with it.
        The Store that the Step returns is called only if the row is still held, and again after a rollback.
        """
        raise NotImplementedError

    def store_progress(self, lease_id: UUID) -> None:
        """Called many times a second while rows are in progress. A queue may store how far they have come."""

    def give_up(self, row: Row) -> None:
        """Called when the row's robot died. The row must change, or it could crash one robot after another."""
        raise NotImplementedError

    def fail(self, row: Row) -> None:
        """Called when working on the row, or storing its result, raised an exception."""
        self.give_up(row)

    def wake(self) -> None:
        """Tells the robots to look at this queue, once the current transaction has committed."""
        work.wake_on_commit(self.work.name, self._key)

    def drive(self) -> None:
        with this_robot().lease(self.work, self._key, self._task_lane) as lease:
            if lease:
                self._drive(lease)

    def _drive(self, lease: HeldLease) -> None:
        """Claims rows, runs their Steps and stores the results, until there are no more.

        A robot that is stopping claims nothing new, and is `out_of_time` once its calls have had their time to finish.
        A lease `is_fresh` if it was renewed so recently that no other robot can have taken its rows.
        """
        robot = this_robot()
        to_begin: list[_Claimed[Row]] = []
        running: dict[StepFuture, _Claimed[Row]] = {}
        try:
            while not robot.out_of_time:
                if lease.is_fresh and not robot.stopping.is_set():
                    in_progress = [claimed.lane for claimed in (*to_begin, *running.values())]
                    to_begin += with_database_retries(partial(self._claim, lease.id, in_progress))
                if not to_begin and not running:
                    return
                running.update(self._begin_some(to_begin))
                done = []
                for future in _wait_for_some(running, seconds=0 if to_begin else TICK_SECONDS):
                    claimed = running.pop(future)
                    result = self._store_from(claimed.row, future)
                    if not isinstance(result, NextStep):
                        done.append((claimed.row, result))
                    elif with_database_retries(self.held().filter(pk=claimed.row.pk, lease_id=lease.id).exists):
                        to_begin.append(replace(claimed, begin=result.begin))
                if done:
                    with_database_retries(partial(self._store_all, lease.id, done))
                self._try_to_store_progress(lease.id)
        finally:
            for future in running:
                future.cancel()

    def _begin_some(self, to_begin: list[_Claimed[Row]]) -> dict[StepFuture, _Claimed[Row]]:
        """Takes rows off the list and starts their Steps, for about a tick. Lanes with few rows on it go first.

        Beginning a row can be slow, as with a monitor's regular expression, and others must not wait for many such.
        """
        counts = Counter(claimed.lane for claimed in to_begin)
        to_begin.sort(key=lambda claimed: counts[claimed.lane])
        started = {}
        deadline = time.monotonic() + TICK_SECONDS
        while to_begin and time.monotonic() < deadline:
            claimed = to_begin.pop(0)
            step = self._step(claimed.row, claimed.begin)
            started[asyncio.run_coroutine_threadsafe(step, this_robot().loop)] = claimed
        return started

    def _try_to_store_progress(self, lease_id: UUID) -> None:
        try:
            with_database_retries(partial(self.store_progress, lease_id))
        except Exception:  # the rows' work goes on, and their results are stored in any case
            log.exception("The progress of %s could not be stored.", self._key)

    def _claim(self, lease_id: UUID, in_progress: Iterable[Lane]) -> list[_Claimed[Row]]:
        """Claims as many rows of each lane as it has slots for. A lane's unused slots go to others the next time."""
        lanes = self._waiting_lanes()
        random.shuffle(lanes)  # if there are more lanes than slots, the same ones do not always come last
        granted = self.slots.divide(in_progress, dict.fromkeys(lanes, self.slots.shared))
        if not granted:
            return []
        claimed = []
        with transaction.atomic():
            for lane, count in granted.items():
                rows = self._waiting_in(lane.name).select_for_update(skip_locked=True, of=["self"])
                claimed += [_Claimed(row, lane, partial(self.begin, row)) for row in rows[:count]]
            claimed_rows = self.model._base_manager.filter(pk__in=[one.row.pk for one in claimed])
            claimed_rows.update(lease_id=lease_id, **self.when_claimed())
        return claimed

    def _waiting_lanes(self) -> list[Lane]:
        """Returns the lanes that have a waiting row. The time that it takes does not depend on how many they have."""
        lanes = {}
        for name in distinct_values(self.waiting(), self.lane_column):
            if name in self._known_lanes:
                lanes[name] = self._known_lanes[name]
                continue
            workspace_path = getattr(self.model, "workspace_path", "workspace")
            for workspace_id in self._waiting_in(name).values_list(workspace_path, flat=True)[:1]:
                lanes[name] = Lane(workspace_id, name)
        self._known_lanes = lanes
        return list(lanes.values())

    def _waiting_in(self, lane_name: object) -> models.QuerySet[Row]:
        return self.waiting().filter(**{self.lane_column: lane_name})

    def _step(self, row: Row, begin: Callable[[], Step]) -> Step:
        try:
            return with_database_retries(begin)
        except Exception:  # one row's fault must not end the others
            still_exists = with_database_retries(self.model._base_manager.filter(pk=row.pk).exists)
            if still_exists:  # an owner may have deleted it, which is no fault
                log.exception("Work on %s %s could not begin.", row._meta.verbose_name, row.pk)
            return store_only(partial(self.fail, row))

    def _store_from(self, row: Row, future: StepFuture) -> Store | NextStep:
        try:
            return future.result()
        except Exception:  # which includes the future's CancelledError
            log.exception("Work on %s %s failed.", row._meta.verbose_name, row.pk)
            return partial(self.fail, row)

    def _store_all(self, lease_id: UUID, done: list[tuple[Row, Store]]) -> None:
        """Stores the results in one transaction. If that fails, one by one, so that only the row at fault fails."""
        if len(done) > 1 and self._try_to_store(lease_id, done):
            return
        for row, store in done:
            if not self._try_to_store(lease_id, [(row, store)]):
                # If this fails too, the row stays held, and `_recover` takes it up when the lease ends.
                self._try_to_store(lease_id, [(row, partial(self.fail, row))])

    def _try_to_store(self, lease_id: UUID, done: list[tuple[Row, Store]]) -> bool:
        try:
            with transaction.atomic():
                for row, store in done:
                    was_still_held = self.held().filter(pk=row.pk, lease_id=lease_id).update(lease_id=None)
                    if was_still_held:
                        store()
        except DATABASE_AWAY:  # the database is unavailable, which is no fault of these rows
            raise
        except Exception:
            if len(done) == 1:
                row = done[0][0]
                log.exception("The result of %s %s could not be stored.", row._meta.verbose_name, row.pk)
            return False
        return True

    def _due(self) -> dict[str, Lane]:
        if time.monotonic() < self._next_check_at or this_robot().keys_in_progress(self.work):
            return {}
        if self.waiting().exists():
            return {self._key: self._task_lane}
        self._next_check_at = time.monotonic() + self.idle_seconds
        return {}

    def _recover(self) -> None:
        """Gives up the rows that are held under a lease that no longer exists."""
        for row in abandoned(self.held()):
            lost_lease_id = row.serializable_value("lease_id")
            self._try_to_store(lost_lease_id, [(row, partial(self.give_up, row))])


def _wait_for_some(futures: Collection[StepFuture], seconds: float) -> set[StepFuture]:
    """Returns the futures that are done within about so many seconds. There may be none."""
    if not wait(futures, timeout=seconds, return_when=FIRST_COMPLETED).done:
        return set()
    # A moment longer, so that those that end together share a transaction.
    return wait(futures, timeout=0.002).done


async def store_only(store: Store) -> Store:
    """Returns `store` at once. It is the Step of a row that needs no call."""
    return store


async def wait_then(first: Callable[[], Awaitable[None]], begin: Callable[[], Step]) -> NextStep:
    """Awaits `first`. It is the Step of a row that must wait for something before its real work can begin."""
    await first()
    return NextStep(begin)


@shared_task
def drive_queue(key: str) -> None:
    _queues[key].drive()
