"""The half of a run that lives in a Celery task's thread. It claims cases, checks answers and stores results.

The `CallPool` is the other half, which calls the agent and the judges. The `RunStore` reads and writes the database,
and `SpanWaits` holds the attempts that wait for their agent's spans. A tick is one round of the driver's loop.
"""

import threading
from collections import deque
from collections.abc import Callable
from functools import partial

from django.db import transaction

from evals.engine.attempts import Attempt, State
from evals.engine.call_pool import CallPool
from evals.engine.span_waits import SpanWaits
from evals.engine.store import RunStore, ShareLost
from evals.judges.grading import JudgeModels
from orchestrator.robots.clock import Clock
from orchestrator.robots.database_retries import with_database_retries
from orchestrator.robots.runtime import this_robot

TICK_SECONDS = 0.07  # how long a tick waits for calls to end, if it has nothing else to do
# How long one tick may spend on checks. The answers that they have not reached by then are stored, and checked later.
CHECKING_SECONDS = 0.1
MOST_HELD = 3000  # attempts that are claimed and have no stored result

# A case that several robots died holding is tried alone. A robot tries one such case at a time, over all of its runs,
# so that its death can be blamed on that case.
_trying_a_case_alone = threading.Lock()


class Driver:
    """Passes each attempt to the call pool, the checks or the store, until the run ends or this robot leaves it."""

    def __init__(
        self,
        *,
        store: RunStore,
        pool: CallPool,
        span_waits: SpanWaits,
        judge_models: JudgeModels,
        clock: Clock,
        should_leave: Callable[[], bool],
    ) -> None:
        self._store = store
        self._pool = pool
        self._span_waits = span_waits
        self._judge_models = judge_models
        self._clock = clock
        self._should_leave = should_leave
        self._to_call: list[Attempt] = []
        self._to_check: deque[Attempt] = deque()
        self._to_store: list[Attempt] = []
        self._held = 0  # claimed attempts without a stored result
        self._slots = 0
        self._is_trying_a_case_alone = False
        self._is_leaving = False

    def drive(self) -> None:
        """Works on the run until this robot leaves it.

        The store raises ShareLost when the run is completed or cancelled, or this robot's share was given to others.
        """
        try:
            self._save([])
            self._feed_the_pool()
            while not self._is_finished():
                self._tick()
            with_database_retries(lambda: self._store.leave(self._pool.stop_reason, self._pool.dropped_costs))
        finally:
            self._pool.cancel_calls()
            self._stop_trying_alone()

    def _is_finished(self) -> bool:
        if not self._is_leaving and (self._pool.stop_reason or self._should_leave()):
            self._is_leaving = True
            self._feed_the_pool()
        if self._is_leaving:
            has_no_work_left = self._pool.is_idle and not self._to_check and not self._to_store
            # A robot that is shutting down is `out_of_time` once its calls have had their time to finish.
            return has_no_work_left or this_robot().out_of_time
        return not self._held and not with_database_retries(self._store.has_unclaimed)

    def _tick(self) -> None:
        is_busy = bool(self._to_check or self._to_store)
        called = self._pool.collect(0 if is_busy else TICK_SECONDS)
        self._route(called)
        self._route(with_database_retries(self._span_waits.collect))
        checked = self._check_until_deadline()
        self._route(checked)
        answered = [attempt for attempt in dict.fromkeys([*called, *checked]) if attempt.has_unstored_call]
        has_something_to_store = bool(answered or self._to_store)
        if has_something_to_store or with_database_retries(self._needs_to_sync):
            self._save(answered)
        self._feed_the_pool()  # after saving, so that an answer is stored before its judges are asked

    def _route(self, attempts: list[Attempt]) -> None:
        for attempt in attempts:
            match attempt.state:
                case State.NEEDS_ANSWER:
                    if attempt.simulate:
                        with_database_retries(partial(attempt.prepare_call, self._judge_models))
                    self._to_call.append(attempt)
                case State.NEEDS_JUDGES:
                    self._to_call.append(attempt)
                case State.NEEDS_CHECKS:
                    self._to_check.append(attempt)
                case State.NEEDS_SPANS:
                    self._span_waits.add(attempt)
                case State.GRADED:
                    self._to_store.append(attempt)

    def _feed_the_pool(self) -> None:
        """Hands the waiting attempts to the pool, and tells it how much this robot may spend (the `allowance`).

        It is called even with no attempts: the pool's workers end if the lease was not renewed in time, and this starts
        them again.
        """
        self._pool.budget.allowance = self._store.allowance
        self._pool.add(self._to_call, 0 if self._is_leaving else self._slots)
        self._to_call = []
        if self._is_leaving:
            self._pool.end_waits()

    def _check_until_deadline(self) -> list[Attempt]:
        checked = []
        deadline = self._clock.monotonic() + CHECKING_SECONDS
        while self._to_check and self._clock.monotonic() < deadline:
            attempt = self._to_check.popleft()
            attempt.check(self._store.plan, self._judge_models)
            checked.append(attempt)
        return checked

    def _needs_to_sync(self) -> bool:
        """Whether the robots' shares of the run have changed, or there are cases that this robot has room to claim.

        It is also true when the run has begun or ceased to wait for a service.
        """
        if self._pool.waiting_for != self._store.waiting_for:
            return True
        return self._store.shares_changed() or (
            self._room_for_cases(just_finished=0) > 0 and self._store.has_unclaimed()
        )

    def _save(self, answered: list[Attempt]) -> None:
        """Stores answers and results, and claims more cases."""
        graded = self._to_store
        self._to_store = []
        self._held -= len(graded)
        claimed = with_database_retries(lambda: self._store_and_claim(answered, graded))
        for attempt in answered:
            attempt.call_is_stored = True
        for attempt in graded:
            attempt.mark_stored()
        if self._store.has_ended:
            raise ShareLost  # which drops the calls in flight
        self._held += len(claimed)
        self._route(claimed)

    @transaction.atomic
    def _store_and_claim(self, answered: list[Attempt], graded: list[Attempt]) -> list[Attempt]:
        """Stores answers and results in one transaction, and returns the attempts that it newly claimed.

        If the commit took effect but the database's reply was lost, repeating it breaks a unique constraint. This
        robot's lease then runs out, and nothing is stored twice.
        """
        if not self._held:
            self._stop_trying_alone()  # that case has its result, or its claim was rolled back
        self._store.lock()
        self._store.store(answered, graded)
        if self._store.has_ended:
            return []
        self._store.note_waiting(self._pool.waiting_for)
        self._slots = self._store.take_slots(self._pool.slots_in_use)
        return self._claim(self._room_for_cases(just_finished=max(len(answered), len(graded))))

    def _room_for_cases(self, just_finished: int) -> int:
        """How many cases to claim: enough to keep every slot busy until the tick after next, and no more."""
        if self._is_leaving or self._is_trying_a_case_alone or not self._slots:
            return 0
        ahead = self._store.cases_ahead(self._slots + 2 * just_finished)
        wanted = self._slots + ahead + len(self._span_waits) + self._pool.calls_aside
        if self._pool.needs_a_probe:
            wanted = max(wanted, self._held + 1)
        return max(min(wanted, MOST_HELD) - self._held, 0)

    def _claim(self, count: int) -> list[Attempt]:
        if not count:
            return []
        # Neighbouring cases often fail alike, so an outage is probed with cases from all over the dataset.
        claimed = self._store.claim_anywhere(count) if self._pool.has_an_outage else []
        claimed = claimed or self._store.claim(count)
        if not claimed and not self._held and _trying_a_case_alone.acquire(blocking=False):
            self._is_trying_a_case_alone = True
            claimed = self._store.claim_one_to_try_alone()
            if not claimed:
                self._stop_trying_alone()
        return claimed

    def _stop_trying_alone(self) -> None:
        if self._is_trying_a_case_alone:
            self._is_trying_a_case_alone = False
            _trying_a_case_alone.release()
