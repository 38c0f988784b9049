"""Lets a run try a Python check in its own thread, since handing it to another takes longer than most checks do.

Code that does not end at once is stopped, and the caller runs it anew with its full time limit. That is safe, because
code in the sandbox has no effects.
"""

import time
from dataclasses import dataclass
from functools import lru_cache

from evals.evaluators.base import Cause, Sample, Verdict
from evals.evaluators.python.check import PythonCheck
from evals.evaluators.verdicts import verdict_from

QUICK_SECONDS = 0.01
PAUSE_SECONDS = 2  # for so long, code that was too slow is not tried here again


@dataclass
class _Pause:
    ends_at: float = 0


@lru_cache(maxsize=512)
def _pause_for(code: str) -> _Pause:
    return _Pause()


def quick_verdict(check: PythonCheck, sample: Sample) -> Verdict | None:
    """The check's verdict, or None if the code needs more than a moment."""
    pause = _pause_for(check.code)
    if check.needs_trace or time.monotonic() < pause.ends_at:
        return None
    verdict = verdict_from(lambda: check.judge_within(QUICK_SECONDS, sample))
    if verdict.cause == Cause.TIME_LIMIT:
        pause.ends_at = time.monotonic() + PAUSE_SECONDS
        return None
    return verdict
