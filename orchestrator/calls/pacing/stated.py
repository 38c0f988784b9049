"""Holds requests to the limits that a connection states, over all robots.

Each request takes up some seconds of its connection's time: a tenth of a second at 600 requests a minute, or more if
its tokens use a larger share of their limit. Robots book that time in the database, one after another, and send each
request when its time has come.
"""

import asyncio
import math
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from uuid import UUID

from orchestrator.calls.pacing.line import Line, Rank, now

LONGEST_BOOKING_SECONDS = 0.5  # for the requests that wait together; one request alone may need more
FIRST_GUESS_OF_REPLY_TOKENS = 500
WEIGHT_OF_THE_LATEST_REPLY = 0.2


@dataclass(frozen=True)
class StatedLimits:
    connection_id: UUID
    requests_per_minute: int | None
    tokens_per_minute: int | None
    # Books so many seconds of the connection's time, and returns the seconds until they begin.
    book: Callable[[float], Awaitable[float]] = field(compare=False)

    def seconds_for(self, tokens: float) -> float:
        """Returns how much of the connection's time a request with so many tokens takes up."""
        for_the_request = 60 / self.requests_per_minute if self.requests_per_minute else 0
        for_its_tokens = 60 * tokens / self.tokens_per_minute if self.tokens_per_minute else 0
        return max(for_the_request, for_its_tokens)


@dataclass
class Usage:
    """The tokens of one request. The sender fills in `reported`, if the reply has a count."""

    in_the_prompt: int = 0  # estimated from its size
    booked: float = 0
    reported: int | None = None


class Allowance:
    """The time that one event loop has booked on one connection."""

    def __init__(self, limits: StatedLimits) -> None:
        self._limits = limits
        self._line = Line()
        self._seconds_left = 0.0  # negative when requests took more tokens than were booked for them
        self._next_at = -math.inf
        self._further_tokens: float | None = None  # how many more than its prompt's estimate a request takes

    async def take(self, rank: Rank, usage: Usage, requests_waiting: int) -> None:
        """Waits until the request's time has come."""
        async with self._line.front(rank):
            further = FIRST_GUESS_OF_REPLY_TOKENS if self._further_tokens is None else self._further_tokens
            # A huge prompt may well be rejected, and must not have booked hours. If it is answered, `settle` counts it.
            most_tokens = self._limits.tokens_per_minute or math.inf
            usage.booked = min(max(usage.in_the_prompt + further, 1), most_tokens)
            seconds = self._limits.seconds_for(usage.booked)
            if now() > self._next_at + LONGEST_BOOKING_SECONDS:  # time that passed unused cannot be used later
                self._seconds_left = min(self._seconds_left, 0)
            if self._seconds_left < seconds and not math.isclose(self._seconds_left, seconds):
                requests = max(min(requests_waiting, int(LONGEST_BOOKING_SECONDS / seconds)), 1)
                await self._book(requests * seconds - self._seconds_left)
            await asyncio.sleep(self._next_at - now())
            self._seconds_left -= seconds
            self._next_at = max(self._next_at + seconds, now())

    def settle(self, usage: Usage) -> None:
        """Corrects the time that was booked for a request, now that its reply has said how many tokens it took."""
        if usage.reported is None or not self._limits.tokens_per_minute:
            return
        self._seconds_left += self._limits.seconds_for(usage.booked) - self._limits.seconds_for(usage.reported)
        further = usage.reported - usage.in_the_prompt
        if self._further_tokens is None:
            self._further_tokens = further
        self._further_tokens += (further - self._further_tokens) * WEIGHT_OF_THE_LATEST_REPLY

    async def _book(self, seconds: float) -> None:
        # What is owed for earlier requests comes first in the booked time, and what is left over comes before it.
        owed = -self._seconds_left
        begins_in = await self._limits.book(seconds)
        self._next_at = now() + max(begins_in + owed, 0)
        self._seconds_left += seconds
