"""Lets a run end in good order when its process is asked to stop."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


class Terminated(KeyboardInterrupt):
    """The process got SIGTERM, as from a CI job that is cancelled."""


@contextmanager
def sigterm_as_an_exception() -> Iterator[None]:
    """Within it, SIGTERM raises `Terminated`, and then ends the process. A program's own handler is left alone."""
    if threading.current_thread() is not threading.main_thread() or signal.getsignal(signal.SIGTERM) != signal.SIG_DFL:
        yield
        return
    signal.signal(signal.SIGTERM, _raise_terminated)
    try:
        yield
    except Terminated:
        raise SystemExit(128 + signal.SIGTERM) from None
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)


def _raise_terminated(number: int, frame: object) -> None:
    raise Terminated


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
