"""Finds the rate at which a service takes requests, from its refusals (HTTP 429), and spaces requests out to that rate.

Requests are not spaced until one is refused. From then on, each request that had to wait raises the rate a little, and
each refusal lowers it by more. The rate settles just above the service's limit, where a few requests in a hundred are
refused and none of the allowance is left unused. Robots that share a limit even out their rates, in `sharing.py`.

Some services refuse a share of the requests at any rate, as when all of their users together overload them. Slowing
down would then never end. So refusals that go on well below a rate that was accepted are put down to chance, and lower
the rate again only when their share grows.

Headers such as `x-ratelimit-reset` are not read. Services disagree on their units and their meaning, and they tell
nothing about the other users of a key.
"""

import asyncio
import math
import random
from collections import deque
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from uuid import uuid4

from orchestrator.calls.pacing.line import Line, Rank, now

UNLIMITED = math.inf
HIGHEST_RATE = 10_000  # requests a second, above which they are no longer spaced
LOWEST_RATE = 1 / 60
FORGOTTEN_AFTER_SECONDS = 300  # without a refusal or a wait
WINDOW_SECONDS = 65  # a little longer than the usual window of a limit

# A request that had to wait raises the rate by a share of it. That share keeps doubling until the next refusal: after
# so many requests, or sooner if they are far apart.
LEAST_RISE = 0.0015
REQUESTS_TO_DOUBLE_THE_RISE = 12
SECONDS_TO_DOUBLE_THE_RISE = 0.5
FEWEST_REQUESTS_TO_DOUBLE_THE_RISE = 2
# The rate rises by at most this share with one request, within the given time, and while a refusal is on its way back.
MOST_RISE = 0.3
SECONDS_FOR_THE_MOST_RISE = 0.07

CUT = 0.95
CUT_FOR_REFUSALS_IN_A_ROW = 0.8
DEEPEST_CUT = 0.5
# More refusals in a row mean that the service takes nothing for now, as at the end of a window. That says nothing more
# about its rate.
MOST_CUTS_IN_A_ROW = 3
RISES_TAKEN_BACK = 7  # by a refusal, since a burst allowance hides that the rate has passed the limit
LONGEST_BACKOFF_SECONDS = 4
# Retry-After counts whole seconds, so 1 may stand for a few milliseconds. Only the refused request waits for that.
LONGEST_ROUNDED_WAIT = 1
# A request that is refused more often than this, while others are accepted, no longer makes the others pause.
REFUSALS_THAT_SINGLE_OUT = 2

WELL_BELOW = 0.5  # of the highest rate that the service has accepted
MOST_TOLERATED_AT_FIRST = 0.45  # of the requests. A limit that refuses every other one must still count as a limit.
MOST_REFUSED_BY_CHANCE = 0.9  # a larger share means that a limit has fallen, so earlier accepted rates are forgotten
MARGIN_FOR_CHANCE = 0.15  # a share of refusals is tolerated up to twice its size plus this

REMEMBERED_REQUESTS = 1000
MEASURED_REQUESTS = 30  # from which the accepted rate is worked out
FEWEST_MEASURED_REQUESTS = 6  # so that a refusal or two do not pass for a large share
MOST_CATCHING_UP_SECONDS = 0.05  # a request that the busy event loop sent late does not delay the next ones
LONGEST_SLEEP = 0.5  # seconds, after which the rate may have changed


@dataclass(slots=True, eq=False)
class Sent:
    """One request that was sent. It counts as accepted unless it is refused, since an answer may take minutes."""

    at: float
    rate: float  # at which it was sent
    refusals_before: int  # how many requests in a row were known to be refused when it was sent
    is_refused: bool = False


class Pace:
    """The rate of one event loop's requests to one service."""

    def __init__(self) -> None:
        self.id = uuid4()
        self.rate = UNLIMITED  # requests a second
        self._line = Line()
        self._recent: deque[Sent] = deque(maxlen=REMEMBERED_REQUESTS)
        self._last_turn_at = -math.inf
        self._paused_until = -math.inf
        self._last_limited_at = -math.inf
        self._last_cure_at = -math.inf
        self._rise = LEAST_RISE
        self._last_rise = 0.0
        self._highest_accepted_rate = 0.0
        self._tolerated_share = 0.0  # of refusals, while they are put down to chance
        self._most_tolerated = MOST_TOLERATED_AT_FIRST
        self._highest_rate_of_chance = 0.0  # at which refusals were put down to chance
        self._seconds_to_refuse = 0.0  # how long the last refusal took to come back

    @property
    def is_limited(self) -> bool:
        """Whether requests are being spaced out."""
        return self.rate != UNLIMITED

    @property
    def is_cured_by_waiting(self) -> bool:
        """Whether the service has lately answered a request that it had refused before."""
        return now() - self._last_cure_at < WINDOW_SECONDS

    @property
    def has_a_line(self) -> bool:
        return len(self._line) > 0

    @property
    def is_unused(self) -> bool:
        """Whether nothing was sent for so long that all of this can be forgotten."""
        return bool(self._recent) and not self.has_a_line and now() - self._recent[-1].at > FORGOTTEN_AFTER_SECONDS

    async def take_turn(self, rank: Rank, also_wait: Callable[[int], Awaitable[None]] | None = None) -> Sent:
        """Waits until a request may be sent.

        `also_wait` is a further wait at the front of the line. It is given the number of requests in the line.
        """
        if now() - self._last_limited_at > FORGOTTEN_AFTER_SECONDS or self.rate > HIGHEST_RATE:
            self.rate = UNLIMITED
        if not self.is_limited and not self.has_a_line and not also_wait and now() >= self._paused_until:
            return self._note_sent()
        async with self._line.front(rank):
            await self._wait_for_the_rate()
            if also_wait:
                await also_wait(len(self._line))
            return self._note_sent()

    def note_cure(self) -> None:
        """Notes that a request was answered which had been refused."""
        self._last_cure_at = now()

    def note_refusal(self, sent: Sent, retry_after: float | None, *, times: int) -> None:
        """Slows down after a refusal. `times` says how often this request has now been refused."""
        sent.is_refused = True
        self._last_limited_at = now()
        self._seconds_to_refuse = now() - sent.at
        earlier = self._sent_before(sent)
        follows_a_refusal = not earlier or earlier[-1].is_refused
        if _refused_share(earlier) >= self._tolerated_share:
            self._tolerated_share = 0
            if sent.rate == UNLIMITED:
                self._guess_the_rate(sent)
            elif sent.refusals_before < MOST_CUTS_IN_A_ROW:
                self._cut_the_rate(sent, earlier, follows_a_refusal=follows_a_refusal)
        if times <= REFUSALS_THAT_SINGLE_OUT or follows_a_refusal:
            self._pause_after(sent, retry_after or 0)

    async def _wait_for_the_rate(self) -> None:
        had_to_wait = False
        while (seconds := self._next_turn_at - now()) > 0:
            had_to_wait = True
            await asyncio.sleep(min(max(seconds, 0.001), LONGEST_SLEEP))
        is_held_back = had_to_wait or len(self._line) > 1
        catching_up = min(1 / self.rate, MOST_CATCHING_UP_SECONDS) if is_held_back else 0
        self._last_turn_at = max(self._next_turn_at, now() - catching_up)
        if is_held_back and self.is_limited:
            self._last_limited_at = now()
            self._raise_the_rate()

    @property
    def _next_turn_at(self) -> float:
        return max(self._last_turn_at + 1 / self.rate, self._paused_until)

    def _note_sent(self) -> Sent:
        refusals_before = 0
        if self._recent and self._recent[-1].is_refused and self._recent[-1].rate != UNLIMITED:
            refusals_before = self._recent[-1].refusals_before + 1
        self._recent.append(Sent(now(), self.rate, refusals_before))
        return self._recent[-1]

    def _sent_before(self, sent: Sent) -> list[Sent]:
        """Returns the last few requests before this one."""
        recent = list(self._recent)
        return recent[: recent.index(sent)][-MEASURED_REQUESTS:] if sent in recent else []

    def _raise_the_rate(self) -> None:
        gap = 1 / self.rate
        requests_to_double = min(REQUESTS_TO_DOUBLE_THE_RISE, SECONDS_TO_DOUBLE_THE_RISE / gap)
        requests_to_double = max(requests_to_double, FEWEST_REQUESTS_TO_DOUBLE_THE_RISE)
        self._rise = min(self._rise * 2 ** (1 / requests_to_double), MOST_RISE)
        most_for_this_gap = MOST_RISE * gap / max(self._seconds_to_refuse, SECONDS_FOR_THE_MOST_RISE)
        self._last_rise = min(self._rise, most_for_this_gap)
        self.rate *= 1 + self._last_rise

    def _guess_the_rate(self, refused: Sent) -> None:
        """Starts from the number of requests that the service took in the second before, and rises quickly."""
        accepted = sum(not sent.is_refused and sent.at > refused.at - 1 for sent in self._recent)
        self.rate = max(accepted, 1)
        self._highest_accepted_rate = self.rate
        self._rise = MOST_RISE
        self._last_turn_at = now()

    def _cut_the_rate(self, refused: Sent, earlier: list[Sent], *, follows_a_refusal: bool) -> None:
        """Lowers the rate, but not below what the service has lately accepted.

        The cut is from the rate at which the request was sent, so that refusals which arrive together count once.
        """
        lowered = refused.rate * (CUT_FOR_REFUSALS_IN_A_ROW if follows_a_refusal else CUT)
        before_the_last_rises = refused.rate / (1 + self._last_rise) ** RISES_TAKEN_BACK
        lowered = max(min(lowered, before_the_last_rises), refused.rate * DEEPEST_CUT)
        spaced_out = [sent for sent in earlier if sent.rate != UNLIMITED]
        accepted_rate = _accepted_rate(spaced_out, until=refused.at)
        self.rate = min(self.rate, max(lowered, accepted_rate, LOWEST_RATE))
        self._rise = LEAST_RISE
        self._look_for_chance(refused, accepted_rate, _refused_share(spaced_out))

    def _look_for_chance(self, refused: Sent, accepted_rate: float, refused_share: float) -> None:
        """Lets the rate rise quickly again if slowing down has not ended the refusals.

        If the limit has fallen instead, the share of refusals soon grows, and they count again.
        """
        if refused_share >= MOST_REFUSED_BY_CHANCE:
            self._highest_accepted_rate = accepted_rate
        elif refused.rate < self._highest_accepted_rate * WELL_BELOW and not refused.refusals_before:
            self._put_down_to_chance(refused, refused_share)
        else:
            self._highest_accepted_rate = max(self._highest_accepted_rate, accepted_rate)

    def _put_down_to_chance(self, refused: Sent, refused_share: float) -> None:
        """Tolerates a share of refusals. If the rate has gone on falling since that was last done, it may be larger."""
        if refused.rate < self._highest_rate_of_chance * WELL_BELOW:
            self._most_tolerated = MOST_REFUSED_BY_CHANCE
        self._highest_rate_of_chance = max(self._highest_rate_of_chance, refused.rate)
        self._highest_accepted_rate = 0
        self._tolerated_share = min(2 * refused_share + MARGIN_FOR_CHANCE, self._most_tolerated)
        self._rise = MOST_RISE

    def _pause_after(self, refused: Sent, retry_after: float) -> None:
        """Holds all requests back if the service asks for that, or has refused several in a row and not by chance."""
        seconds = 0.0
        if retry_after > LONGEST_ROUNDED_WAIT:
            seconds = min(retry_after, WINDOW_SECONDS)
        elif refused.refusals_before and self._tolerated_share <= MOST_TOLERATED_AT_FIRST:
            doubled_gap = 2 ** min(refused.refusals_before, 20) / refused.rate
            seconds = min(doubled_gap, LONGEST_BACKOFF_SECONDS)
            # Without this, one robot could keep coming just after another had taken the last of the allowance.
            seconds += random.uniform(0, 1 / refused.rate)
        self._paused_until = max(self._paused_until, now() + seconds)


def _refused_share(requests: list[Sent]) -> float:
    return sum(sent.is_refused for sent in requests) / max(len(requests), FEWEST_MEASURED_REQUESTS)


def _accepted_rate(requests: list[Sent], until: float) -> float:
    if not requests or requests[0].at == until:
        return 0
    return sum(not sent.is_refused for sent in requests[1:]) / (until - requests[0].at)
