"""Says how long, and on what evidence, a run waits for a service that is down."""

from django.conf import settings

from evals.runs.models import Run
from orchestrator.calls.pacing.outages import FEW_CASES, Patience

MOST_CASES_THAT_ARE_FEW = 10


def patience_of(run: Run) -> Patience:
    return Patience(
        seconds=settings.OUTAGE_SECONDS,
        few_cases=max(FEW_CASES, min(run.concurrency, MOST_CASES_THAT_ARE_FEW)),
        has_answers=run.passed + run.failed > 0,
        is_resumed=run.earlier_seconds > 0,
    )
