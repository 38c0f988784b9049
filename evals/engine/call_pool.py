"""The half of a run that lives on the event loop. It calls the agent and the judges, and never the database.

The `Budget` keeps the calls under the run's spending cap: `reserve` notes that a call has started, and `settle` notes
what it cost. Workers start calls only while the lease `is_fresh`, which means that it was renewed so recently that no
other robot can have taken over its cases.

The `Watch` holds requests back while a service is down. A call that has failed then steps aside: it gives up its slot,
so that another case can show whether the fault is the service's.
"""

import asyncio
import threading
from collections import deque

from evals.engine.attempts import Attempt, State
from evals.engine.call_costs import costs_of, savings_of
from evals.engine.dropped_costs import DroppedCosts
from evals.judges.budget import Budget
from orchestrator.calls.call import Invoke
from orchestrator.calls.failures import ErrorKind
from orchestrator.calls.pacing.watch import Waiting, Watch, WatchedCall, watched_call
from orchestrator.robots.clock import Clock
from orchestrator.robots.runtime import HeldLease

# Calls that start together also end together, round after round, and their replies then queue up for the event loop.
# So workers start in groups, a moment apart.
WORKERS_IN_A_GROUP = 10
SECONDS_BETWEEN_GROUPS = 0.02
SECONDS_BETWEEN_BUDGET_CHECKS = 0.1
SECONDS_BETWEEN_SLOT_CHECKS = 0.02
# The driver claims more cases within a tick or two. If it has brought none for this many, there are none.
TICKS_WITHOUT_CASES = 4


class CallPool:
    """Makes a run's calls in workers: asyncio tasks that each make one call at a time.

    The public methods are called by the `Driver`, from its own thread. The exceptions are `step_aside` and
    `step_back_in`, which a call uses on the event loop.
    """

    def __init__(
        self, invoke: Invoke, lease: HeldLease, loop: asyncio.AbstractEventLoop, clock: Clock, watch: Watch
    ) -> None:
        self.stop_reason: str | None = None  # why the whole run has to stop
        self.budget = Budget()
        self.dropped_costs = DroppedCosts()
        self.has_an_outage = False
        self._invoke = invoke
        self._lease = lease
        self._loop = loop
        self._clock = clock
        self._watch = watch
        self._slots = 0
        self._waiting: deque[Attempt] = deque()
        self._finished: deque[Attempt] = deque()
        self._workers: set[asyncio.Task[None]] = set()
        self._calls: dict[asyncio.Task[None], WatchedCall] = {}  # of the workers that are making one
        self._in_conversation: set[asyncio.Task[None]] = set()  # the workers whose case has a simulated user
        self._aside: set[asyncio.Task[None]] = set()  # the workers that have given up their slots
        self._stepping_back_in = 0  # how many of those wait for a slot
        self._ticks_without_cases = 0
        self._workers_lock = threading.Lock()
        self._a_worker_ended = threading.Event()

    def add(self, attempts: list[Attempt], slots: int) -> None:
        """Queues the attempts, and sets how many calls may be made at once. Call it in every tick.

        Attempts that need their judges go first, since they are closer to a result. During an outage all go first, so
        that the next probe is one of them.
        """
        for_judges = [attempt for attempt in attempts if attempt.state is State.NEEDS_JUDGES]
        for_the_agent = [attempt for attempt in attempts if attempt.state is State.NEEDS_ANSWER]
        self._slots = slots
        if self.has_an_outage:
            self._waiting.extendleft(for_the_agent)
        else:
            self._waiting.extend(for_the_agent)
        self._waiting.extendleft(reversed(for_judges))
        self._loop.call_soon_threadsafe(self._review)

    def collect(self, wait_seconds: float) -> list[Attempt]:
        """The attempts whose calls have ended. Waits for the given time, unless a worker runs out of work sooner."""
        self._clock.wait(self._a_worker_ended, wait_seconds)
        self._a_worker_ended.clear()
        return [self._finished.popleft() for _ in range(len(self._finished))]

    @property
    def slots_in_use(self) -> int:
        with self._workers_lock:
            return max(self._slots, self._workers_with_a_slot)

    @property
    def calls_aside(self) -> int:
        return len(self._aside)

    @property
    def needs_a_probe(self) -> bool:
        """Whether a service is down, and there is a slot for one more case with which to test it."""
        return self.has_an_outage and self._workers_with_a_slot < self._slots

    @property
    def waiting_for(self) -> Waiting | None:
        return self._watch.waiting

    @property
    def is_idle(self) -> bool:
        """Whether no call is in flight, and no attempt waits to be collected."""
        with self._workers_lock:
            return not self._workers and not self._finished

    def end_waits(self) -> None:
        """Ends the waits for services, since this robot is leaving the run. Call it in every tick from then on."""
        self._loop.call_soon_threadsafe(self._end_waits)

    def cancel_calls(self) -> None:
        self._slots = 0
        self._loop.call_soon_threadsafe(self._cancel_workers)

    def step_aside(self) -> None:
        self._aside.add(_this_worker())
        self.budget.pause(self._calls[_this_worker()].cost_so_far)

    async def step_back_in(self) -> None:
        self._stepping_back_in += 1
        try:
            while not self._has_room_to_step_in():  # noqa: ASYNC110 (another thread sets the slots)
                await asyncio.sleep(SECONDS_BETWEEN_SLOT_CHECKS)
        finally:
            self._stepping_back_in -= 1
        self._aside.remove(_this_worker())
        self.budget.resume(self._calls[_this_worker()].cost_so_far)

    @property
    def _workers_with_a_slot(self) -> int:
        return len(self._workers) - len(self._aside)

    def _cancel_workers(self) -> None:
        for worker in self._workers:
            worker.cancel()

    def _end_waits(self) -> None:
        """Drops the calls that wait for a service, so that their cases stay pending. The others are left to finish."""
        drops_held_calls = self.has_an_outage or bool(self.stop_reason)
        for worker, call in self._calls.items():
            if (call.is_held and drops_held_calls) or call.has_only_waited:
                worker.cancel()
        if not drops_held_calls:
            self._watch.stop_holding()

    def _review(self) -> None:
        self._start_workers()
        has_only_calls_aside = self._workers_with_a_slot == 0 and not self._finished
        self._ticks_without_cases = self._ticks_without_cases + 1 if has_only_calls_aside else 0
        self._watch.review(has_other_cases=self._ticks_without_cases < TICKS_WITHOUT_CASES)
        self.has_an_outage = self._watch.has_an_outage
        self.stop_reason = self.stop_reason or self._watch.stop_reason

    def _start_workers(self) -> None:
        with self._workers_lock:
            free_slots = self._slots - self._workers_with_a_slot - self._stepping_back_in
            for number in range(min(free_slots, len(self._waiting))):
                delay = number // WORKERS_IN_A_GROUP * SECONDS_BETWEEN_GROUPS
                self._workers.add(self._loop.create_task(self._work(delay)))

    async def _work(self, delay: float) -> None:
        try:
            await asyncio.sleep(delay)
            while self._has_work():
                if self._may_spend():
                    await self._make_call(self._waiting.popleft())
                elif not self.stop_reason:  # the calls in flight will show what is left
                    await asyncio.sleep(SECONDS_BETWEEN_BUDGET_CHECKS)
        finally:
            self._remove_worker(_this_worker())

    def _remove_worker(self, worker: "asyncio.Task[None]") -> None:
        self._workers.discard(worker)
        self._aside.discard(worker)
        self._calls.pop(worker, None)
        if self._lease.is_fresh:
            self._a_worker_ended.set()

    def _has_work(self) -> bool:
        has_a_slot = self._workers_with_a_slot + self._stepping_back_in <= self._slots
        return bool(self._waiting) and has_a_slot and not self.stop_reason and self._lease.is_fresh

    def _has_room_to_step_in(self) -> bool:
        slots = max(self._slots, 1)  # a robot that is leaving has none, and finishes these calls one at a time
        return self._workers_with_a_slot < slots and self._may_spend()

    def _may_spend(self) -> bool:
        """Whether the spending cap allows one more call now. If it never will, this stops the run."""
        self.stop_reason = self.stop_reason or self.budget.exhausted
        return self.budget.allows_a_call()

    def _is_cap_reached(self) -> bool:
        """It counts what the simulated conversations in flight have cost so far, since each may make many calls."""
        if self.budget.allowance is None:
            return False
        workers = self._in_conversation - self._aside  # the budget has the costs of those that stepped aside
        unsettled = sum(self._calls[worker].cost_so_far for worker in workers)
        return self.budget.spent + unsettled >= self.budget.allowance

    async def _make_call(self, attempt: Attempt) -> None:
        self.budget.reserve()
        watched = WatchedCall(self._watch, slots=self, case=attempt.case_id)
        self._calls[_this_worker()] = watched
        watched_call.set(watched)  # for this worker alone, since each task has a context of its own
        if attempt.state is State.NEEDS_JUDGES:
            await self._ask_judges(attempt, watched)
        else:
            await self._ask_agent(attempt, watched)

    async def _ask_judges(self, attempt: Attempt, watched: WatchedCall) -> None:
        assert attempt.grading
        try:
            await attempt.ask_judges()
        except asyncio.CancelledError:
            self.dropped_costs.of_judges += watched.cost_so_far
            raise
        self.budget.settle(attempt.grading.costs, attempt.grading.savings)
        self._finished.append(attempt)

    async def _ask_agent(self, attempt: Attempt, watched: WatchedCall) -> None:
        call = attempt.new_call(self._is_cap_reached)
        if call.user:
            self._in_conversation.add(_this_worker())
        try:
            await self._invoke(call)
        except asyncio.CancelledError:
            self.dropped_costs.add_call(call, watched.cost_so_far)
            raise
        finally:
            self._in_conversation.discard(_this_worker())
        self.budget.settle(costs_of(call), savings_of(call))
        if call.error_kind == ErrorKind.SETUP:  # such as a bad key, with which every other call would fail too
            self.stop_reason = call.error  # the case stays pending, for when the run is resumed
            self.dropped_costs.add_call(call, watched.cost_so_far)
        else:
            attempt.take_answer(call)
            self._finished.append(attempt)
        if call.error_kind:
            await asyncio.sleep(0)  # a call that failed before any I/O has not let the others run


def _this_worker() -> "asyncio.Task[None]":
    worker = asyncio.current_task()
    assert worker
    return worker
