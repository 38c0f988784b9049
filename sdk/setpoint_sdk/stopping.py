"""Lets a run end in good order when its process is asked to stop."""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class Terminated(KeyboardInterrupt):
    """The process got SIGTERM, as from a CI job that is cancelled."""


class Cancelled(KeyboardInterrupt):
    """The asyncio task that awaited the run was cancelled."""


class Interruption:
    """Passes a request to stop to a run that is going in another thread."""

    def __init__(self) -> None:
        self.stop = threading.Event()  # for the run's `Runner`
        self._cause: KeyboardInterrupt | None = None

    def request(self, cause: KeyboardInterrupt) -> None:
        self._cause = cause
        self.stop.set()

    def raise_if_requested(self) -> None:
        if self._cause:
            raise self._cause


@contextmanager
def sigterm_as_an_exception(interruption: Interruption | None = None) -> Iterator[None]:
    """Within it, SIGTERM raises `Terminated`, here or through `interruption`, and then ends the process.

    A program's own handler is left alone.
    """
    if threading.current_thread() is not threading.main_thread() or signal.getsignal(signal.SIGTERM) != signal.SIG_DFL:
        yield
        return
    process_id = os.getpid()

    def handle(number: int, frame: object) -> None:
        if os.getpid() != process_id:  # a task has forked, as `multiprocessing` does, and the fork is to end as usual
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
            signal.raise_signal(signal.SIGTERM)
        elif interruption:
            interruption.request(Terminated())
        else:
            raise Terminated

    signal.signal(signal.SIGTERM, handle)
    try:
        yield
    except Terminated:
        raise SystemExit(128 + signal.SIGTERM) from None
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)


def why_stopped(error: BaseException) -> str:
    if isinstance(error, Terminated):
        return "Its client was told to stop (SIGTERM)."
    if isinstance(error, KeyboardInterrupt):
        return "Its client was interrupted."
    return f"Its client stopped with {described(error).rstrip('.')}."


def described(error: BaseException) -> str:
    """The exception's type and message. For a group, those of its first exception, since its own says nothing."""
    if isinstance(error, BaseExceptionGroup):
        return described(error.exceptions[0])
    try:
        message = str(error)
    except Exception:
        message = ""
    return f"{type(error).__name__}: {message}" if message else type(error).__name__


def described_with_its_place(error: BaseException) -> str:
    """Adds a line with the last place in the user's own code that the exception passed, if there is one."""
    import traceback

    others = (str(Path(__file__).parent), str(Path(os.__file__).parent))  # this package, and the standard library
    for frame, line in reversed(list(traceback.walk_tb(error.__traceback__))):
        file = frame.f_code.co_filename
        if not file.startswith(others) and "-packages" not in file:
            return f"{described(error)}\n(in {Path(file).name}, line {line})"
    return described(error)
