"""Makes all attempts of an evaluation, several at a time, and adds their outputs to its recording.

A sync task is called in worker threads, which also run the scorers. An async task is called by workers on an event
loop, which pass its answers to threads, so that a slow scorer never holds up the loop.

A thread cannot be ended from outside. So when an attempt's time is up, the calling thread records that and starts
another worker. The old one finds that the attempt is no longer its own, and ends.
"""

import asyncio
import threading
import time
from collections.abc import Callable, Sequence
from contextvars import copy_context
from functools import partial
from queue import SimpleQueue
from typing import Protocol

from setpoint_sdk.attempts import Attempt, Task
from setpoint_sdk.connection import Connection
from setpoint_sdk.event_loops import EventLoop
from setpoint_sdk.outputs import Output
from setpoint_sdk.scorers import Scorer
from setpoint_sdk.values import Case

SECONDS_BETWEEN_LOOKS = 0.05


class Recorder(Protocol):
    """What a runner needs of a `Recording`."""

    connection: Connection  # only for scorers that take the trace

    @property
    def is_stopped(self) -> bool: ...

    def add(self, output: Output) -> None: ...


class Runner:
    def __init__(
        self,
        recording: Recorder,
        task: Task,
        scorers: Sequence[Scorer],
        *,
        concurrency: int,
        timeout: float | None,
        loop: EventLoop,
        stop: threading.Event,
    ) -> None:
        self._recording = recording
        self._task = task
        self._scorers = scorers
        self._concurrency = concurrency
        self._timeout = timeout
        self._loop = loop
        self._stop = stop  # once it is set, no further attempt is begun
        self._lock = threading.RLock()  # for the next four
        self._waiting: list[Attempt] = []  # the next one is the last
        self._answering: dict[Attempt, float] = {}  # with the time at which that began
        self._scoring: dict[Attempt, float | None] = {}  # the same, or None while it waits for a thread
        self._done = 0
        self._total = 0
        self._answered: SimpleQueue[Attempt | None] = SimpleQueue()  # None tells a thread to end
        self._fault: BaseException | None = None  # what ended a worker

    def run(
        self,
        cases: Sequence[Case],
        repeats: int,
        show_progress: Callable[[int], None],
        order: Sequence[int] | None = None,
    ) -> None:
        """Returns when every attempt has its output, or the run was stopped. `order` has the cases' positions."""
        for position in order or range(1, len(cases) + 1):
            self._waiting += [Attempt(cases[position - 1], position, number) for number in range(1, repeats + 1)]
        self._waiting.reverse()
        self._total = len(self._waiting)
        try:
            if self._concurrency == 1 and self._timeout is None and not self._task.is_async:
                self._run_in_this_thread(show_progress)
            else:
                self._run_in_workers(show_progress)
        finally:
            self._end()

    def _run_in_this_thread(self, show_progress: Callable[[int], None]) -> None:
        """For a task that cannot leave its thread, such as one with an SQLite connection, and for debuggers."""
        while self._answer_and_score_next():
            show_progress(self._done)

    def _run_in_workers(self, show_progress: Callable[[int], None]) -> None:
        for _ in range(min(self._concurrency, self._total)):
            self._start_answering()
            if self._task.is_async and self._scorers:
                self._start_scoring()
        while not self._stop.wait(SECONDS_BETWEEN_LOOKS) and not self._recording.is_stopped:
            self._end_overdue_attempts()
            show_progress(self._done)
        if self._fault:
            raise self._fault

    def _start_answering(self) -> None:
        if not self._task.is_async:
            self._start_thread(self._answer_and_score_next)
            return
        # The worker's first attempt begins here, so that its time runs out even if another task blocks the loop.
        self._loop.start(self._keep_answering_async(self._begin_next()))

    def _start_scoring(self) -> None:
        self._start_thread(self._score_next if self._task.is_async else self._answer_and_score_next)

    def _start_thread(self, step: Callable[[], bool]) -> None:
        """Starts a worker that repeats the step until it returns False."""

        def work() -> None:
            try:
                while step():
                    pass
            except BaseException as error:
                self._fail(error)

        threading.Thread(target=copy_context().run, args=[work], name="setpoint-worker", daemon=True).start()

    def _answer_and_score_next(self) -> bool:
        attempt = self._begin_next()
        if attempt is None:
            return False
        # In a context of its own, so that what one attempt sets does not reach the next.
        copy_context().run(attempt.answer, self._task, self._loop.wait_for)
        if not self._end_answering(attempt):
            return False
        return self._score(attempt) if attempt in self._scoring else not self._stop.is_set()

    async def _keep_answering_async(self, attempt: Attempt | None) -> None:
        loop = asyncio.get_running_loop()
        try:
            while attempt and attempt in self._answering:
                answering = loop.create_task(self._answer_async(attempt))
                attempt.cancel = partial(loop.call_soon_threadsafe, answering.cancel)
                await answering
                if not self._end_answering(attempt):
                    return
                if attempt in self._scoring:
                    self._answered.put(attempt)
                attempt = self._begin_next()
        except Exception as error:
            self._fail(error)

    async def _answer_async(self, attempt: Attempt) -> None:
        try:
            await attempt.answer_async(self._task)
        except KeyboardInterrupt as interruption:
            self._fail(interruption)

    def _score_next(self) -> bool:
        attempt = self._answered.get()
        return attempt is not None and self._score(attempt)

    def _begin_next(self) -> Attempt | None:
        with self._lock:
            if not self._waiting or self._stop.is_set() or self._recording.is_stopped:
                return None
            attempt = self._waiting.pop()
            self._answering[attempt] = time.monotonic()
            return attempt

    def _end_answering(self, attempt: Attempt) -> bool:
        """Returns False if the attempt is no longer this worker's. Otherwise it is recorded, or needs its scorers."""
        with self._lock:
            if self._answering.pop(attempt, None) is None or attempt.seconds is None:
                return False
            attempt.cancel = None
            if self._timeout is not None and attempt.seconds > self._timeout:
                self._record(attempt.as_timed_out(self._timeout))
            elif attempt.error is None and self._scorers:
                self._scoring[attempt] = None
            else:
                self._record(attempt.as_output())
            return True

    def _score(self, attempt: Attempt) -> bool:
        """Returns False if the attempt is no longer this worker's."""
        with self._lock:
            if attempt not in self._scoring:
                return False
            self._scoring[attempt] = time.monotonic()
        attempt.score(self._scorers, self._loop.wait_for, self._recording.connection)
        with self._lock:
            if self._scoring.pop(attempt, None) is None:
                return False
            self._record(attempt.as_output())
            return True

    def _end_overdue_attempts(self) -> None:
        if self._timeout is None:
            return
        with self._lock:
            limit = time.monotonic() - self._timeout
            for attempt in [attempt for attempt, began in self._answering.items() if began < limit]:
                del self._answering[attempt]
                self._record(attempt.as_timed_out(self._timeout))
                if attempt.cancel:
                    attempt.cancel()
                self._start_answering()
            for attempt in [attempt for attempt, began in self._scoring.items() if began and began < limit]:
                del self._scoring[attempt]
                self._record(attempt.as_unscored(self._scorers, f"The scorers took more than {self._timeout:g} s."))
                self._start_scoring()

    def _record(self, output: Output) -> None:
        """Call it with the lock held."""
        self._recording.add(output)
        self._done += 1
        if self._done == self._total:
            self._stop.set()

    def _fail(self, error: BaseException) -> None:
        self._fault = error
        self._stop.set()

    def _end(self) -> None:
        """Leaves the attempts that have no answer yet. Answers are kept, even if their scorers have not ended."""
        self._stop.set()
        with self._lock:
            self._answering.clear()
            for attempt in self._scoring:
                self._record(attempt.as_unscored(self._scorers, "The run was stopped before this was scored."))
            self._scoring.clear()
        for _ in range(self._concurrency):
            self._answered.put(None)
        self._loop.close()
