"""Guesses what one call of a run may cost, for its spending cap, before any reply has shown that."""

from decimal import Decimal

from evals.judges.estimates import cost_of_large_calls
from evals.runs.models import Run
from evals.runs.options import billed_models_of
from orchestrator.errors import Refusal


def guess_highest_cost(run: Run) -> Decimal | None:
    """Returns the price of a very large call to each of the run's models. None without a cap or sure prices."""
    if run.max_cost is None:
        return None
    try:
        return cost_of_large_calls(billed_models_of(run))
    except Refusal:
        return None
