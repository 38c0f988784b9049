"""Guesses what one call of a run may cost, for its spending cap, before any reply has shown that."""

from decimal import Decimal

from evals.runs.models import Run
from evals.runs.options import billed_models_of
from orchestrator.errors import Refusal

# Far more than most calls take, so that the first calls can only start together if the cap is far away.
INPUT_TOKENS = 200_000
OUTPUT_TOKENS = 30_000


def guess_highest_cost(run: Run) -> Decimal | None:
    """Returns the price of a very large call to each of the run's models. None without a cap, or without prices."""
    if run.max_cost is None:
        return None
    from genai_prices import Usage  # slow to import

    from agents.providers.prices import find_prices

    try:
        models = billed_models_of(run)
    except Refusal:
        return None
    total = Decimal(0)
    for name, endpoint in models:
        prices = find_prices(endpoint, name.partition(":")[2])
        cost = prices.cost(Usage(input_tokens=INPUT_TOKENS, output_tokens=OUTPUT_TOKENS)) if prices else None
        if cost is None:
            return None
        total += cost
    return total
