"""A line of requests on one event loop, of which one at a time is at the front."""

import asyncio
import heapq
import itertools
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

# A request's place in a line, lowest first: whether it is for an evaluation, and when it was first ready to be sent.
# So production goes ahead of evaluations, and a request that was refused does not go to the back again.
Rank = tuple[bool, float]


def now() -> float:
    """Returns the seconds on the event loop's clock, which tests replace."""
    return asyncio.get_running_loop().time()


class Line:
    def __init__(self) -> None:
        self._behind: list[tuple[Rank, int, asyncio.Future[None]]] = []  # a heap
        self._arrivals = itertools.count()
        self._front_is_taken = False

    def __len__(self) -> int:
        return len(self._behind) + self._front_is_taken

    @asynccontextmanager
    async def front(self, rank: Rank) -> AsyncIterator[None]:
        """Waits until the request is at the front, and keeps it there until the block ends."""
        if self._front_is_taken:
            await self._wait_behind(rank)
        self._front_is_taken = True
        try:
            yield
        finally:
            self._call_the_next()

    async def _wait_behind(self, rank: Rank) -> None:
        called = asyncio.get_running_loop().create_future()
        heapq.heappush(self._behind, (rank, next(self._arrivals), called))
        try:
            await called
        except asyncio.CancelledError:
            if not called.cancelled():  # it was cancelled just after it had been given the front
                self._call_the_next()
            raise

    def _call_the_next(self) -> None:
        while self._behind:
            _, _, called = heapq.heappop(self._behind)
            if not called.cancelled():
                called.set_result(None)
                return
        self._front_is_taken = False
