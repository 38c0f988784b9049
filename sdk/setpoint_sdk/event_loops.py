"""The event loop on which a run's async tasks and scorers run."""

import asyncio
import threading
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import Future
from typing import Any

SECONDS_TO_STOP = 2  # a task that blocks the loop or ignores its cancellation is left behind after this


class EventLoop:
    """The caller's loop, if one is given. Otherwise one in a thread of its own, which starts when it is first needed.

    So it makes no difference whether the calling thread runs a loop already, as a notebook's does.
    """

    def __init__(self, callers_loop: asyncio.AbstractEventLoop | None = None) -> None:
        self._loop = callers_loop
        self._lock = threading.Lock()
        self._thread: threading.Thread | None = None
        self._stop: Callable[[], object] | None = None
        self._futures: set[Future[Any]] = set()

    def start(self, coroutine: Coroutine[Any, Any, Any]) -> Future[Any]:
        with self._lock:
            if self._loop is None:
                self._loop = self._start_own_loop()
        future = asyncio.run_coroutine_threadsafe(coroutine, self._loop)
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
        for future in list(self._futures):
            future.cancel()
        if self._thread and self._stop:
            self._stop()
            self._thread.join(SECONDS_TO_STOP)

    def _start_own_loop(self) -> asyncio.AbstractEventLoop:
        started: Future[asyncio.AbstractEventLoop] = Future()

        async def until_stopped() -> None:
            loop = asyncio.get_running_loop()
            stopped = asyncio.Event()
            self._stop = lambda: loop.call_soon_threadsafe(stopped.set)
            started.set_result(loop)
            await stopped.wait()

        self._thread = threading.Thread(target=asyncio.run, args=[until_stopped()], name="setpoint-loop", daemon=True)
        self._thread.start()
        return started.result()


async def _result_or_error(awaitable: Awaitable[Any]) -> tuple[Any, BaseException | None]:
    """An exception such as `SystemExit` would otherwise end the whole loop."""
    try:
        return await awaitable, None
    except BaseException as error:
        return None, error
