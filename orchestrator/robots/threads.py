"""A pool of threads that workspaces share fairly. Any thread or event loop can give it work."""

import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple, TypeVar

from orchestrator.robots.slots import Lane, Slots

Result = TypeVar("Result")


class _Task(NamedTuple):
    function: Callable[[], Any]
    result: Future[Any]


class FairThreads:
    """Calls each function in a thread, once its lane has a slot. A lane's functions start in the order given."""

    def __init__(self, slots: Slots, name: str) -> None:
        self._slots = slots
        self._threads = ThreadPoolExecutor(slots.total, name)
        self._waiting: dict[Lane, deque[_Task]] = {}
        self._running: list[Lane] = []
        self._lock = threading.Lock()

    def submit(self, lane: Lane, function: Callable[[], Result]) -> Future[Result]:
        """Returns the function's future result. If that is cancelled in time, the function is never called."""
        result: Future[Result] = Future()
        with self._lock:
            self._waiting.setdefault(lane, deque()).append(_Task(function, result))
            self._start_what_fits()
        return result

    def _start_what_fits(self) -> None:
        wanted = {lane: len(tasks) for lane, tasks in self._waiting.items()}
        for lane in self._slots.divide(self._running, wanted).elements():
            tasks = self._waiting.pop(lane)
            task = tasks.popleft()
            if tasks:
                self._waiting[lane] = tasks  # it is now last among equals
            self._running.append(lane)
            self._threads.submit(self._run, lane, task)

    def _run(self, lane: Lane, task: _Task) -> None:
        try:
            if task.result.set_running_or_notify_cancel():
                task.result.set_result(task.function())
        except BaseException as error:
            task.result.set_exception(error)
        finally:
            with self._lock:
                self._running.remove(lane)
                self._start_what_fits()
