"""Measures work by counts and by memory, which unlike time do not depend on how busy the machine is."""

import sys
import tracemalloc
from contextlib import contextmanager


class TooManyCalls(BaseException):
    """It is no Exception, so that the code under test does not turn it into a refusal."""


@contextmanager
def at_most_calls(limit):
    """Stops the block as soon as it has called functions, also built-in ones, more often than this."""
    calls = 0

    def count(frame, event, argument):
        nonlocal calls
        calls += event in ("call", "c_call")
        if calls > limit:
            raise TooManyCalls

    sys.setprofile(count)
    try:
        yield
    finally:
        sys.setprofile(None)
    assert calls <= limit


@contextmanager
def at_most_megabytes(limit):
    """Fails if the Python objects that the block made ever took more memory than this."""
    tracemalloc.start()
    try:
        yield
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak <= limit * 10**6
