"""The real retry layer against simulated services, on an event loop whose clock jumps to its next timer."""

import asyncio
import math
import random
import selectors
from collections import deque
from dataclasses import dataclass, field

from orchestrator.calls.call import Call
from orchestrator.calls.failures import ErrorKind, Failure
from orchestrator.calls.pacing.line import now
from orchestrator.calls.pacing.services import PacedService
from orchestrator.calls.tries import RetryPolicy
from orchestrator.outbound.client import Network


class JumpingSelector(selectors.SelectSelector):
    seconds = 0.0

    def select(self, timeout=None):
        assert timeout is not None, "Everything waits, and nothing will wake it."
        self.seconds += timeout
        return []


def on_a_fake_clock(coroutine, seed=0):
    random.seed(seed)
    selector = JumpingSelector()
    loop = asyncio.SelectorEventLoop(selector)
    loop.time = lambda: selector.seconds
    with asyncio.Runner(loop_factory=lambda: loop) as runner:
        return runner.run(coroutine)


def http_failure(status, retry_after=None):
    failure = Failure(
        ErrorKind.OUTAGE, f"HTTP {status}.", transient=True, rate_limited=status == 429, retry_after=retry_after
    )
    failure.http_status = status
    return failure


# Each limiter's `take` returns 0 if it accepts a request, and otherwise the seconds until it would.
class Bucket:
    def __init__(self, rate, burst):
        self.rate = rate
        self.burst = burst
        self.tokens = burst
        self.filled_at = 0

    def take(self, size=1):
        self.tokens = min(self.burst, self.tokens + (now() - self.filled_at) * self.rate)
        self.filled_at = now()
        if self.tokens < size:
            return (size - self.tokens) / self.rate
        self.tokens -= size
        return 0

    def seconds_for(self, requests):
        return (requests - self.burst) / self.rate


class FixedWindow:
    def __init__(self, most, seconds):
        self.most = most
        self.seconds = seconds
        self.window = 0
        self.taken = 0

    def take(self):
        window, into_it = divmod(now(), self.seconds)
        if window != self.window:
            self.window = window
            self.taken = 0
        if self.taken >= self.most:
            return self.seconds - into_it
        self.taken += 1
        return 0

    def seconds_for(self, requests):
        return requests / self.most * self.seconds


class SlidingWindow(FixedWindow):
    def __init__(self, most, seconds):
        super().__init__(most, seconds)
        self.times = deque()

    def take(self):
        while self.times and self.times[0] <= now() - self.seconds:
            self.times.popleft()
        if len(self.times) >= self.most:
            return self.times[0] + self.seconds - now()
        self.times.append(now())
        return 0


@dataclass
class Chance:
    """It refuses a share of the requests, at any rate."""

    share: float

    def take(self):
        return 0.5 if random.random() < self.share else 0


@dataclass
class Provider:
    limiter: object
    latency: float = 0.05
    hint: str = "none"  # its Retry-After: "none", "rounded" up to seconds, or "exact"
    travel: float = 0.002  # the seconds that a request takes to arrive, and a refusal to come back
    accepted: list = field(default_factory=list)
    refused: int = 0

    async def answer(self, span):
        await asyncio.sleep(self.travel * random.uniform(0.8, 1.2))
        wait = self.limiter.take()
        if wait:
            self.refused += 1
            await asyncio.sleep(self.travel)
            raise http_failure(429, {"none": None, "rounded": math.ceil(wait), "exact": wait}[self.hint])
        self.accepted.append(now())
        await asyncio.sleep(self.latency * random.uniform(0.5, 1.5))


def policy(limits=None, network=None, key="model"):
    """The retry layer of one robot."""
    return RetryPolicy(network or Network(), "model", "model", 600, [], PacedService("The model", (key,), limits))


async def send_all(provider, requests, concurrency, robots=1):
    """Returns the seconds that they took. It raises if one fails."""
    left = iter(range(requests))
    policies = [policy() for _ in range(robots)]

    async def work(retries):
        for _ in left:
            await retries.run(Call({}, "evaluation"), provider.answer)

    async def share():
        """What robots do through the database."""
        paces = [retries.service.pace(retries.network) for retries in policies]
        while True:
            await asyncio.sleep(0.5)
            limited = [pace for pace in paces if pace.is_limited and pace.has_a_line]
            rates = [pace.rate for pace in limited]
            for pace in limited:
                pace.rate = sum(rates) / len(rates)

    sharing = asyncio.create_task(share())
    await asyncio.gather(*(work(policies[number % robots]) for number in range(concurrency)))
    sharing.cancel()
    return now()
