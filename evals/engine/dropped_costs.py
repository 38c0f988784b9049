"""Counts the money of calls that a run drops half-way, as when their tool is down, towards its cost and its cap."""

from dataclasses import dataclass
from decimal import Decimal

from evals.runs.models import Run


@dataclass
class DroppedCosts:
    """The dollars that dropped calls had already cost. Their cases stay pending, so no job or result has them."""

    of_the_agent: Decimal = Decimal(0)
    of_judges: Decimal = Decimal(0)

    def add_to(self, run: Run) -> None:
        """Stores them on the run, which the caller has locked."""
        if self.of_the_agent:
            run.change(known_cost=(run.known_cost or 0) + self.of_the_agent)
        if self.of_judges:
            run.change(known_judge_cost=run.known_judge_cost + self.of_judges)
