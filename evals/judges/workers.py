"""Runs a check in a process of its own if it needs one, so that a hang or a crash costs only one verdict.

A step is one call of an evaluator's own code. It returns a verdict or, as text, the question for a judge model. A
verdict with the outcome "none" means that the check could not judge. The child process runs the module `worker`.
A Python check starts its own child process, the sandbox, so it only needs a thread to wait in.
"""

import asyncio
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from functools import partial
from multiprocessing import Pipe
from queue import Empty, LifoQueue
from uuid import UUID

from evals.evaluators import worker
from evals.evaluators.base import Cause, Evaluator, Verdict
from evals.evaluators.python.check import PythonCheck
from evals.evaluators.steps import Step
from orchestrator.robots.slots import Lane, Slots
from orchestrator.robots.threads import FairThreads

WORKER_SLOTS = Slots(shared=8, assured=2, spare=16)  # for each robot or web server
SANDBOX_SLOTS = Slots(shared=4, assured=1, spare=8)  # fewer, since users' code can only compute, and never waits
# A worker ends itself with SIGALRM at its check's time limit. A check can turn that alarm off, so the worker is killed
# if it has not replied this much later.
GRACE_SECONDS = 2

_threads = FairThreads(WORKER_SLOTS, "check")  # each waits for one worker
_sandbox_threads = FairThreads(SANDBOX_SLOTS, "sandbox")
_idle: LifoQueue["Worker"] = LifoQueue()


async def run_step(evaluator: Evaluator, step: Step, workspace_id: UUID) -> Verdict | str:
    """Runs a step of the evaluator's code, in a worker process if the evaluator needs one."""
    if not evaluator.needs_own_process:
        return step.run(evaluator)
    if type(evaluator) is PythonCheck:
        lane = Lane(workspace_id, evaluator.code)
        return await asyncio.wrap_future(_sandbox_threads.submit(lane, partial(step.run, evaluator)))
    cancelled = threading.Event()
    lane = Lane(workspace_id, type(evaluator))
    try:
        return await asyncio.wrap_future(_threads.submit(lane, partial(_run_in_a_worker, evaluator, step, cancelled)))
    finally:
        cancelled.set()


def _run_in_a_worker(evaluator: Evaluator, step: Step, cancelled: threading.Event) -> Verdict | str:
    process = _idle_worker() or Worker()
    try:
        result = process.run(evaluator, step, cancelled)
    except (EOFError, OSError):  # TimeoutError is an OSError
        status = process.end()
        if status == -signal.SIGALRM or process.is_overdue:
            return Verdict("none", f"The check took more than {evaluator.time_limit:g} s.", cause=Cause.TIME_LIMIT)
        return Verdict("none", f"The check crashed, with exit status {status}.", cause=Cause.CRASH)
    except BaseException:
        process.end()
        raise
    _idle.put(process)
    return result


def _idle_worker() -> "Worker | None":
    with suppress(Empty):
        while True:
            candidate = _idle.get_nowait()
            if candidate.is_usable:
                return candidate
            candidate.end()
    return None


class Worker:
    """A child process that runs evaluators' steps, one at a time."""

    def __init__(self) -> None:
        self._connection, workers_end = Pipe()
        with workers_end:
            self._process = subprocess.Popen(
                # With -P, a folder named `evals` in the current directory is not taken for Setpoint's.
                [sys.executable, "-P", "-m", worker.__name__, str(workers_end.fileno())],
                env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},  # in this process's order
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                pass_fds=[workers_end.fileno()],
                start_new_session=True,
            )
        self._is_ready = False
        self._deadline = float("inf")
        self._last_used = time.monotonic()

    @property
    def is_usable(self) -> bool:
        """Whether the worker can take more work. It ends itself after `IDLE_SECONDS`, so it is dropped at half that."""
        return self._process.poll() is None and time.monotonic() - self._last_used < worker.IDLE_SECONDS / 2

    @property
    def is_overdue(self) -> bool:
        return time.monotonic() > self._deadline

    def run(self, evaluator: Evaluator, step: Step, cancelled: threading.Event) -> Verdict | str:
        """Runs the step and returns its result.

        Raises EOFError or OSError if the worker ends or does not reply in time.
        """
        if not self._is_ready:
            self._is_ready = self._receive(worker.START_SECONDS, cancelled) == worker.READY
        self._connection.send((evaluator.as_json(), step))
        result = self._receive(evaluator.time_limit, cancelled)
        assert isinstance(result, Verdict | str)
        self._last_used = time.monotonic()
        return result

    def end(self) -> int:
        """Kills the process and whatever it started. Returns its exit status."""
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._connection.close()
        return self._process.wait()

    def _receive(self, seconds: float, cancelled: threading.Event) -> object:
        self._deadline = time.monotonic() + seconds + GRACE_SECONDS
        while not self._connection.poll(0.1):
            if self.is_overdue or cancelled.is_set() or not threading.main_thread().is_alive():
                raise TimeoutError
        return self._connection.recv()
