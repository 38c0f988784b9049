"""Keeps a queue's calls to a judge under a spending cap that several robots share through one row."""

import asyncio
from decimal import Decimal

from django.db import models

from evals.judges.budget import Budget, Costs
from evals.judges.estimates import cost_of_large_calls
from evals.judges.grading import Grading
from evals.judges.resolution import Default, resolve_judge
from orchestrator.access.workspaces.models import Workspace
from orchestrator.storage.fields import JSONTextField
from orchestrator.storage.records import Record


class JudgeSpending(Record):
    """What a judge has cost in one piece of work, and what it may cost. Lock the row before using its methods."""

    estimate = JSONTextField(holds="number", null=True, help_text="In dollars. Empty if the judge has no known price.")
    max_cost = JSONTextField(holds="number", null=True)
    spent = JSONTextField(holds="number", default=0)
    # `dearest` is the highest cost of one verdict so far, in dollars. To keep to `max_cost`, each call in flight is
    # assumed to cost that much.
    dearest = JSONTextField(holds="number", null=True, help_text="The most that one verdict has cost.")
    is_unpriced = models.BooleanField(default=False, help_text="The cost of some verdict is not known.")

    class Meta:
        abstract = True

    @property
    def cost(self) -> Decimal | None:
        return None if self.is_unpriced else Decimal(self.spent)

    @property
    def budget(self) -> Budget:
        return Budget(
            allowance=None if self.max_cost is None else Decimal(self.max_cost),
            spent=Decimal(self.spent),
            highest_cost=None if self.dearest is None else Decimal(self.dearest),
            has_unknown_cost=self.is_unpriced,
        )

    def has_room_for(self, grading: Grading, in_flight: int, workspace: Workspace, default: Default | None) -> bool:
        """Whether the grading's questions may be asked beside the calls that are in flight."""
        budget = self.budget
        budget.in_flight = in_flight
        if budget.allowance is not None and budget.highest_cost is None:
            names = [question.judge.settings.name for question in grading.questions]
            budget.first_guess = cost_of_large_calls(resolve_judge(name, workspace, default) for name in names)
        return budget.allows_a_call()

    def add_costs(self, costs: Costs, saved: Costs = ()) -> None:
        budget = self.budget
        budget.add_costs(costs, saved)
        # A cost of 0 tells nothing about the next call, so it is not stored as the highest.
        self.change(spent=budget.spent, dearest=budget.highest_cost or None, is_unpriced=budget.has_unknown_cost)


async def wait_for_room() -> None:
    """Gives the calls in flight time to show how much of the cap is left."""
    await asyncio.sleep(0.1)
