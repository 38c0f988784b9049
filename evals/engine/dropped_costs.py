"""Counts the money of calls that a run drops half-way, as when their tool is down, towards its cost and its cap."""

from dataclasses import dataclass
from decimal import Decimal

from evals.runs.models import Run
from orchestrator.calls.call import Call


@dataclass
class DroppedCosts:
    """The dollars that dropped calls had already cost. Their cases stay pending, so no job or result has them."""

    of_the_agent: Decimal = Decimal(0)
    of_judges: Decimal = Decimal(0)
    of_simulators: Decimal = Decimal(0)

    def add_call(self, call: Call, cost_so_far: Decimal) -> None:
        """`cost_so_far` is of the agent's call and its simulated user's calls together."""
        of_the_agent = call.cost or Decimal(0)
        self.of_the_agent += of_the_agent
        self.of_simulators += cost_so_far - of_the_agent

    def add_to(self, run: Run) -> None:
        """Stores them on the run, which the caller has locked."""
        if self.of_the_agent:
            run.change(known_cost=(run.known_cost or 0) + self.of_the_agent)
        if self.of_judges:
            run.change(known_judge_cost=run.known_judge_cost + self.of_judges)
        if self.of_simulators:
            run.change(known_simulator_cost=run.known_simulator_cost + self.of_simulators)
