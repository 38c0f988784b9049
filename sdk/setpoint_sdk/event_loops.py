"""The event loop on which a run's async tasks and scorers run."""

import asyncio
import os
import threading
from collections.abc import Awaitable, Coroutine
from concurrent.futures import Future
from contextlib import suppress
from functools import cache
from typing import Any

_starting = threading.Lock()


@cache
def _background_loop(process_id: int) -> asyncio.AbstractEventLoop:
    """All runs of a process share it, since an async HTTP client breaks when the loop that first used it is closed."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=_keep_running, args=[loop], name="setpoint-loop", daemon=True).start()
    return loop


def _keep_running(loop: asyncio.AbstractEventLoop) -> None:
    while True:
        # asyncio stops its loop if any task raises one of these. Whoever awaits that task gets the exception too.
        with suppress(SystemExit, KeyboardInterrupt):
            loop.run_forever()


class EventLoop:
    """The caller's loop, if one is given. Otherwise one in another thread, which starts when it is first needed.

    So it makes no difference whether the calling thread runs a loop already, as a notebook's does.
    """

    def __init__(self, callers_loop: asyncio.AbstractEventLoop | None = None) -> None:
        self._callers_loop = callers_loop
        self._futures: set[Future[Any]] = set()

    def start(self, coroutine: Coroutine[Any, Any, Any]) -> Future[Any]:
        with _starting:
            loop = self._callers_loop or _background_loop(os.getpid())
        future = asyncio.run_coroutine_threadsafe(coroutine, loop)
        self._futures.add(future)
        future.add_done_callback(self._futures.discard)
        return future

    def wait_for(self, awaitable: Awaitable[Any]) -> Any:
        """Returns the awaitable's result, or raises its exception. It must not be called on the loop itself."""
        result, error = self.start(_result_or_error(awaitable)).result()
        if error:
            raise error
        return result

    def close(self) -> None:
        """Cancels whatever was started through this object and is still going."""
        for future in list(self._futures):
            future.cancel()


async def _result_or_error(awaitable: Awaitable[Any]) -> tuple[Any, BaseException | None]:
    """An exception such as `SystemExit` would otherwise end the whole loop."""
    try:
        return await awaitable, None
    except BaseException as error:
        return None, error
