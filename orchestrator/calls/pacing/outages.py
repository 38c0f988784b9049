"""Tells an outage of a service from cases that fail by themselves, and holds a run's requests back during one.

A request has three tries, and waiting gives it no more. Its last try is held back until the service has answered some
other request. If that try fails too, the fault lies with the case, which ends as an error.

A service is down when several cases in a row have failed. All requests are then held back, but for a probe now and
then. A probe is a request that has not failed yet, if there is one, since the others may be cases that always fail.
"""

import asyncio
import math
from dataclasses import dataclass

from orchestrator.calls.failures import Failure
from orchestrator.calls.pacing.line import now

TRIES = 3
FEW_CASES = 5  # that may fail in a row without the service being taken to be down
LONG_OUTAGE_SECONDS = 3
SHORTEST_PROBE_GAP = 0.25  # seconds
LONGEST_PROBE_GAP = 5
LONGEST_REQUESTED_GAP = 60  # the most of a Retry-After that is waited between two tries
# How long a run waits for a service that has never answered it, which more likely has a wrong address.
SECONDS_FOR_A_MISSING_SERVICE = 10
SECONDS_FOR_A_BUSY_SERVICE = 150

_BUSY = (429, 498, 503, 529)  # HTTP statuses. 498 is Groq's and 529 is Anthropic's.
_BAD_GATEWAY = 502


@dataclass(frozen=True)
class Patience:
    """What a run knows when it starts on a robot, and how long it waits for a service."""

    seconds: float
    # When only so many cases are left and all of them fail, they are taken to fail by themselves.
    few_cases: int = FEW_CASES
    has_answers: bool = False  # the run already has results that are no errors
    is_resumed: bool = False


@dataclass(eq=False)
class Request:
    """One request of a call, over all of its tries."""

    case: object = None  # the same for the repeats of a case
    failures: int = 0  # the tries that it has used up
    failed_at: float | None = None
    is_spare_probe: bool = False  # its next try is not used up if it fails
    waits_no_more: bool = False


class Health:
    """What one run, on one robot, has seen of one service."""

    def __init__(self, patience: Patience) -> None:
        self.last_failure: Failure | None = None
        self.seconds_waited = 0.0  # in this outage: the sum of the gaps between its probes
        self.long_outages = 0  # that have ended
        self._patience = patience
        self._answered_try_began_at = -math.inf  # of the newest try that was answered
        self._failing_cases: set[object] = set()  # since the last answer
        self._last_probe_at = -math.inf
        self._held: dict[Request, asyncio.Future[None]] = {}  # oldest first

    @property
    def is_down(self) -> bool:
        if not self._is_worth_waiting:
            return False
        return len(self._failing_cases) > FEW_CASES or self._went_out_of_reach

    @property
    def is_given_up(self) -> bool:
        """Whether the outage has lasted so long that the run should stop."""
        if not self.last_failure or not self.is_down:
            return False
        limit = self._patience.seconds
        if not self._has_answered:
            is_busy = self.last_failure.http_status in _BUSY
            limit = min(limit, SECONDS_FOR_A_BUSY_SERVICE if is_busy else SECONDS_FOR_A_MISSING_SERVICE)
        return self.seconds_waited >= limit

    def note_answer(self, began_at: float) -> None:
        """Notes that a try which began at that time got a reply, whether or not that is of any use."""
        self._answered_try_began_at = max(self._answered_try_began_at, began_at)
        if self.seconds_waited >= LONG_OUTAGE_SECONDS:
            self.long_outages += 1
        self.last_failure = None
        self.seconds_waited = 0
        self._failing_cases.clear()
        for request in list(self._held):
            if not self.must_hold(request):
                self._release(request)

    def note_failure(self, request: Request, failure: Failure) -> bool:
        """Notes a failed try. Returns whether that uses up one of the request's tries."""
        was_down = self.is_down
        self.last_failure = failure
        self._failing_cases.add(request.case)
        if not was_down:
            self._last_probe_at = now()
        is_used_up = not request.is_spare_probe and not self._went_out_of_reach
        request.is_spare_probe = False
        if not is_used_up:  # it has to be held again, or it would be sent over and over without a pause
            request.waits_no_more = False
        request.failed_at = now()
        return is_used_up

    def must_hold(self, request: Request) -> bool:
        if request.waits_no_more:
            return False
        if self.is_down:
            return True
        if request.failed_at is None or request.failures < TRIES - 1:
            return False
        return self._answered_try_began_at < request.failed_at and self._is_worth_waiting

    async def hold(self, request: Request) -> None:
        """Waits until the request may be sent, as a probe or because the service has answered."""
        released = asyncio.get_running_loop().create_future()
        self._held[request] = released
        try:
            await released
        finally:
            self._held.pop(request, None)

    def review(self, *, has_other_cases: bool) -> None:
        """Lets a probe go if one is due. `has_other_cases` is false once the run has nothing left but held requests."""
        untried = [request for request in self._held if request.failed_at is None]
        if untried:
            self._probe_if_due(untried[-1])  # the newest, which the run took from another part of its dataset
        elif not self._held:
            return
        elif self._cannot_be_the_cases and (self._went_out_of_reach or not has_other_cases):
            longest_held = next(iter(self._held))
            longest_held.is_spare_probe = self._probe_if_due(longest_held)
        elif not has_other_cases:
            self.stop_holding()

    def stop_holding(self) -> None:
        """Lets the held requests use the tries that they have left."""
        for request in list(self._held):
            request.waits_no_more = True
            self._release(request)

    @property
    def _has_answered(self) -> bool:
        return self._answered_try_began_at > -math.inf or self._patience.has_answers

    @property
    def _went_out_of_reach(self) -> bool:
        """Whether a service that used to answer cannot be connected to. No case's content can be the cause of that."""
        return self.last_failure is not None and not self.last_failure.delivered and self._has_answered

    @property
    def _is_unavailable(self) -> bool:
        failure = self.last_failure
        return failure is not None and (not failure.delivered or failure.http_status in (*_BUSY, _BAD_GATEWAY))

    @property
    def _is_worth_waiting(self) -> bool:
        """False for a service that has only ever failed in its own way, as with HTTP 500. It is broken, not down."""
        return self._has_answered or self._is_unavailable

    @property
    def _cannot_be_the_cases(self) -> bool:
        """Whether this is an outage, though no untried case is left to show it.

        A resumed run needs a new answer for that, or cases that always fail could stop it again and again.
        """
        if self._went_out_of_reach:
            return True
        has_answered_since_the_start = self._answered_try_began_at > -math.inf or not self._patience.is_resumed
        is_more_than_a_few = len(self._failing_cases) > self._patience.few_cases
        return self._has_answered and has_answered_since_the_start and self._is_unavailable and is_more_than_a_few

    def _probe_if_due(self, request: Request) -> bool:
        requested = self.last_failure.retry_after if self.last_failure else None
        gap = min(max(self.seconds_waited / 2, SHORTEST_PROBE_GAP), LONGEST_PROBE_GAP)
        gap = max(gap, min(requested or 0, LONGEST_REQUESTED_GAP))
        if now() < self._last_probe_at + gap:
            return False
        self._last_probe_at = now()
        self.seconds_waited += gap
        self._release(request)
        return True

    def _release(self, request: Request) -> None:
        released = self._held.pop(request)
        if not released.cancelled():
            released.set_result(None)
