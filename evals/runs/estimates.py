"""Estimates a run's duration and cost from the dataset's last run that called its agent."""

from dataclasses import dataclass
from decimal import Decimal

from django.db.models import Avg, Count

from evals.datasets.models import Dataset
from evals.runs.models import Run, Status
from evals.runs.results.models import attempts_of

RUNS_CONSIDERED = 10


@dataclass(frozen=True)
class Estimate:
    basis: Run  # the earlier run that it is worked out from
    seconds: float
    cost: Decimal | None


def estimate_run(dataset: Dataset, attempts: int, concurrency: int) -> Estimate | None:
    """The estimate for so many attempts (cases times repeats), or None if no recent run can serve as its basis.

    Retries, re-scores and runs of submitted or cached answers cannot, since they do not make every call.
    """
    runs = dataset.runs.filter(status=Status.COMPLETED, retry_of=None, rescore_of=None, submitted=False)
    runs = runs.filter(saved_calls=0)
    at_once = max(min(concurrency, attempts), 1)
    for basis in runs.order_by("-number")[:RUNS_CONSIDERED]:
        answered, seconds_each = _answered(basis)
        if answered:
            return Estimate(basis, seconds_each * attempts / at_once, _cost(basis, answered, attempts))
    return None


def _answered(run: Run) -> tuple[int, float]:
    """How many attempts met no outage, and the seconds for which each took up a slot."""
    attempts = run.items * run.repeats  # `items` is the number of cases
    if not run.spoiled:
        return attempts, run.duration_seconds * min(run.concurrency, attempts) / attempts
    totals = attempts_of(run).exclude(outcome="error", spoiled=True).aggregate(count=Count("id"), mean=Avg("seconds"))
    return totals["count"], totals["mean"] or 0


def _cost(run: Run, answered: int, attempts: int) -> Decimal | None:
    """Scales the run's cost for each answer, and its judges' cost for each judged answer, to so many attempts."""
    if run.agent_cost is None or run.judge_cost is None or run.simulator_cost is None:
        return None
    judged = attempts_of(run).filter(spoiled=False).count() if run.spoiled and run.judge_models else answered
    if not judged:
        return None
    return ((run.agent_cost + run.simulator_cost) / answered + run.judge_cost / judged) * attempts
