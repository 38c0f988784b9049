"""Follows the services that one run calls on one robot, and says what the run is waiting for.

The retry layer finds the run through `watched_call`, which the run sets around each call of its agent or its judges.
Calls outside a run have none. They are paced too, but do not wait for an outage to end.
"""

import asyncio
import math
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Literal, Protocol, TypedDict
from uuid import UUID

from orchestrator.calls.call import Call
from orchestrator.calls.pacing.line import now
from orchestrator.calls.pacing.outages import Health, Patience, Request
from orchestrator.calls.pacing.services import PacedService

SHOWN_FOR_SECONDS = 3  # after a wait for a rate limit, so that the notice does not flicker
SHORTEST_SHOWN_WAIT = 0.1  # seconds
SHORTEST_SHOWN_OUTAGE = 1


class Waiting(TypedDict):
    reason: Literal["outage", "throttled"]
    service: str
    message: str


class Slots(Protocol):
    """A run's room for calls. A call that waits for another to be answered must leave room for that one."""

    def step_aside(self) -> None: ...

    async def step_back_in(self) -> None: ...


@dataclass
class Throttling:
    """The waits of a run's calls for one service's rate limit."""

    is_stated: bool = False  # by the connection's own limits, and not by refusals
    waiting_since: dict["WatchedCall", float] = field(default_factory=dict)  # oldest first
    last_wait_ended_at: float = -math.inf

    @property
    def is_shown(self) -> bool:
        longest_wait = now() - next(iter(self.waiting_since.values()), math.inf)
        return longest_wait > SHORTEST_SHOWN_WAIT or now() - self.last_wait_ended_at < SHOWN_FOR_SECONDS


class Watch:
    def __init__(self, patience: Patience) -> None:
        self.waiting: Waiting | None = None  # as of the last review, for another thread to read
        self.stop_reason: str | None = None
        self.patience = patience
        self._health: dict[PacedService, Health] = {}
        self._throttling: dict[PacedService, Throttling] = {}

    def health_of(self, service: PacedService) -> Health:
        if service not in self._health:
            self._health[service] = Health(self.patience)
        return self._health[service]

    def throttling_of(self, service: PacedService) -> Throttling:
        if service not in self._throttling:
            self._throttling[service] = Throttling()
        return self._throttling[service]

    @property
    def has_an_outage(self) -> bool:
        return any(health.is_down for health in self._health.values())

    def review(self, *, has_other_cases: bool) -> None:
        """Sends the probes that are due, and updates `waiting` and `stop_reason`. Call it several times a second."""
        for service, health in self._health.items():
            if health.is_given_up and health.last_failure:
                waited = in_words(health.seconds_waited)
                self.stop_reason = f"{service.name} was unavailable for {waited}. {health.last_failure.summary}"
            else:
                health.review(has_other_cases=has_other_cases)
        self.waiting = self._outage() or self._rate_limit()

    def stop_holding(self) -> None:
        for health in self._health.values():
            health.stop_holding()

    def _outage(self) -> Waiting | None:
        for service, health in self._health.items():
            failure = health.last_failure
            if not failure or not health.is_down:
                continue
            if max(health.seconds_waited, failure.retry_after or 0) >= SHORTEST_SHOWN_OUTAGE:
                message = f"{service.name} is unavailable, and the run goes on when it answers. {failure.summary}"
                return Waiting(reason="outage", service=service.name, message=message)
        return None

    def _rate_limit(self) -> Waiting | None:
        for service, throttling in self._throttling.items():
            if not throttling.is_shown:
                continue
            if throttling.is_stated:
                message = f"{service.name} is called no faster than the limits on its connection allow."
            else:
                message = f"{service.name} limits its rate (HTTP 429), so calls wait their turn."
            return Waiting(reason="throttled", service=service.name, message=message)
        return None


@dataclass(eq=False)
class WatchedCall:
    """One call of a run's agent, or one attempt's calls of its judges."""

    watch: Watch
    slots: Slots
    case: object  # the same for the repeats of a case
    calls: dict[UUID, Call] = field(default_factory=dict)  # by id: the agent's call, or one for each question so far
    is_held: bool = False  # by an outage

    @property
    def has_only_waited(self) -> bool:
        return bool(self.calls) and all(call.has_only_waited for call in self.calls.values())

    @property
    def cost_so_far(self) -> Decimal:
        return sum((call.cost or Decimal(0) for call in self.calls.values()), Decimal(0))

    @contextmanager
    def throttled(self, service: PacedService, *, is_stated: bool) -> Iterator[None]:
        """Notes that the call waits for a rate limit until the block ends."""
        throttling = self.watch.throttling_of(service)
        throttling.is_stated = is_stated
        throttling.waiting_since[self] = now()
        try:
            yield
        finally:
            if now() - throttling.waiting_since.pop(self) > SHORTEST_SHOWN_WAIT:
                throttling.last_wait_ended_at = now()

    async def wait_out_an_outage(self, service: PacedService, request: Request) -> bool:
        """Waits until the request may be sent. Returns whether a long outage ended meanwhile.

        A request that has failed gives up its slot meanwhile. One that has not keeps it, so the run starts no more.
        """
        health = self.watch.health_of(service)
        if not health.must_hold(request):
            return False
        long_outages_before = health.long_outages
        self.is_held = True
        if request.failed_at is None:
            await health.hold(request)
        else:
            self.slots.step_aside()
            await self._hold_without_a_slot(health, request)
        self.is_held = False
        return health.long_outages > long_outages_before

    async def stop_the_run(self, reason: str) -> None:
        """Never returns. The run stops and cancels this call, whose case stays pending."""
        self.watch.stop_reason = reason
        self.is_held = True
        await asyncio.Event().wait()

    async def _hold_without_a_slot(self, health: Health, request: Request) -> None:
        while True:
            await health.hold(request)
            await self.slots.step_back_in()
            if request.is_spare_probe or not health.must_hold(request):
                return
            self.slots.step_aside()  # the service went down again while the request waited for a slot


watched_call: ContextVar[WatchedCall | None] = ContextVar("watched_call", default=None)


def in_words(seconds: float) -> str:
    return f"{seconds:.0f} s" if seconds < 120 else f"{seconds / 60:,.0f} minutes"
