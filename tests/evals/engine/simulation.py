"""The real engine and database in one thread, with time that passes only while the driver waits."""

import asyncio
import contextlib
from decimal import Decimal
from uuid import uuid4

from django.test import TestCase

from evals.engine.call_pool import CallPool
from evals.engine.driver import Driver
from evals.engine.span_waits import SpanWaits
from evals.engine.store import RunStore, ShareLost
from evals.engine.watches import watch_of
from evals.judges.grading import JudgeModels
from orchestrator.calls.conversation import as_invoke
from orchestrator.outbound.client import Network
from orchestrator.robots.clock import REAL_CLOCK, Clock
from orchestrator.robots.runtime import HeldLease

STEP_SECONDS = 0.01
MOST_SECONDS = 200


class FakeClock(Clock):
    def __init__(self):
        self.now = 0.0
        self.loop = asyncio.new_event_loop()
        self.loop.time = self.monotonic
        self._started = REAL_CLOCK.unix_time()
        self._events = []

    def monotonic(self):
        return self.now

    def unix_time(self):
        return self._started + self.now

    def at(self, seconds, action):
        """The action runs between two steps of the driver, outside the event loop."""
        self._events = sorted([*self._events, (seconds, action)], key=lambda event: event[0])

    def wait(self, event, seconds):
        end = self.now + seconds
        self.run_the_loop()
        while self.now < end and not event.is_set():
            self.now += STEP_SECONDS
            assert self.now < MOST_SECONDS, "The run does not end."
            self.run_the_loop()

    def run_the_loop(self):
        while self._events and self._events[0][0] <= self.now:
            self._events.pop(0)[1]()
        for _ in range(5):  # a call takes a few turns of the loop to start or to end
            self.loop.call_soon(self.loop.stop)
            self.loop.run_forever()


class CommittingStore(RunStore):
    """The test's transaction is never committed, which keeps real robots away. This runs what waits for a commit."""

    def store(self, answered, graded):
        with TestCase.captureOnCommitCallbacks(execute=True):
            super().store(answered, graded)

    def note_waiting(self, waiting):
        with TestCase.captureOnCommitCallbacks(execute=True):
            super().note_waiting(waiting)


class Simulation:
    """The agent takes a second for each case, and answers "OK" unless the test says otherwise."""

    def __init__(self, run):
        self.run = run
        self.clock = FakeClock()
        self.started = []  # each call's case, and when it began
        self.cancelled = []
        self.calls = {}
        self.answers = {}
        self.agent = self._answer
        self.cost = Decimal("0.1")
        self.span_wait = None  # in seconds, for an agent that sends spans
        self.lease = None
        self.is_frozen = False
        self.should_leave = False

    def drive(self):
        """As one robot would. Returns the run as it is stored afterwards."""
        self.lease = HeldLease(uuid4(), self.clock.now, self.clock)
        run = type(self.run).objects.get(id=self.run.id)
        store = CommittingStore(run, self.lease.id)
        assert store.join()
        driver = Driver(
            store=store,
            pool=CallPool(as_invoke(self.agent), self.lease, self.clock.loop, self.clock, watch_of(run)),
            span_waits=SpanWaits(run.workspace_id, self.clock),
            judge_models=JudgeModels(run.workspace, None, Network()),
            clock=self.clock,
            should_leave=self._between_ticks,
        )
        with contextlib.suppress(ShareLost):
            driver.drive()
        self.clock.run_the_loop()
        return type(self.run).objects.get(id=self.run.id)

    def outcomes(self):
        return list(self.run.results.order_by("position").values_list("outcome", flat=True))

    def _between_ticks(self):
        if not self.is_frozen:
            self.lease.renewed = self.clock.now
        return self.should_leave

    async def _answer(self, call, inputs):
        number = inputs["n"]
        self.started.append((number, self.clock.now))
        self.calls[number] = call
        with call.span("agent", "Agent") as span:
            try:
                await asyncio.sleep(1)
            except asyncio.CancelledError:
                self.cancelled.append(number)
                raise
        span["end"] = int(self.clock.unix_time() * 1e6)
        if self.span_wait is not None:
            span.update(kind="http", traceWait=self.span_wait)
        call.add_usage((1, 1), self.cost)
        answer = self.answers.get(number, "OK")
        if isinstance(answer, Exception):
            raise answer
        return answer
