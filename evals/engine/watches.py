"""Gives each run its `Watch`, which follows the services that it calls and waits for those that are down.

A run takes turns with others on a busy robot. It keeps its watch in between, so that an outage's time adds up.
"""

import threading
from collections import OrderedDict

from django.conf import settings

from evals.runs.models import Run
from orchestrator.calls.pacing.outages import FEW_CASES, Patience
from orchestrator.calls.pacing.watch import Watch

MOST_CASES_THAT_ARE_FEW = 10
MOST_KEPT = 200

_watches: OrderedDict[object, Watch] = OrderedDict()  # the least recently used first
_lock = threading.Lock()


def watch_of(run: Run) -> Watch:
    key = (run.id, run.running_since)  # a resumed run starts afresh
    with _lock:
        watch = _watches.pop(key, None) or Watch(_patience_of(run))
        _watches[key] = watch
        if len(_watches) > MOST_KEPT:
            _watches.popitem(last=False)
    return watch


def _patience_of(run: Run) -> Patience:
    return Patience(
        seconds=settings.OUTAGE_SECONDS,
        few_cases=max(FEW_CASES, min(run.concurrency, MOST_CASES_THAT_ARE_FEW)),
        has_answers=run.passed + run.failed > 0,
        is_resumed=run.earlier_seconds > 0,
    )
