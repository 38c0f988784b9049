from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal

# What some calls to models cost, in dollars. None is a cost that is not known.
# A call that was never answered has no entry.
Costs = Sequence[Decimal | None]


def known_total(costs: Costs) -> Decimal:
    return sum((cost for cost in costs if cost is not None), Decimal(0))


def total_if_known(costs: Costs) -> Decimal | None:
    return None if None in costs else known_total(costs)


@dataclass
class Budget:
    """Keeps the model calls of a run, or of a judge's replay over labelled answers, under a spending cap.

    Each call in flight is assumed to cost as much as the most expensive call so far. Until one cost is known, it is
    assumed to cost `first_guess`. Without a guess, only one call is in flight until then.
    """

    allowance: Decimal | None = None  # None without a cap
    spent: Decimal = Decimal(0)
    highest_cost: Decimal | None = None
    first_guess: Decimal | None = None
    in_flight: int = 0
    has_unknown_cost: bool = False

    @property
    def exhausted(self) -> str | None:
        """The reason why nothing more may be spent, if there is one."""
        if self.allowance is None:
            return None
        if self.has_unknown_cost:
            return "A model did not report its usage or has no known price, so the spending cap cannot be kept."
        if self.spent >= self.allowance:
            return "It reached its spending cap."
        return None

    def allows_a_call(self) -> bool:
        if self.allowance is None:
            return True
        if self.exhausted:
            return False
        assumed_cost = self.first_guess if self.highest_cost is None else self.highest_cost
        if assumed_cost is None:
            return self.in_flight == 0
        return self.spent + self.in_flight * assumed_cost < self.allowance

    def reserve(self) -> None:
        """Notes that a model call has started."""
        self.in_flight += 1

    def pause(self, cost_so_far: Decimal) -> None:
        """Notes that a reserved call waits for a service. Until it goes on, only what it has cost so far counts."""
        self.in_flight -= 1
        self.spent += cost_so_far

    def resume(self, cost_so_far: Decimal) -> None:
        """Reserves for a paused call again. `settle` will count all of its cost."""
        self.in_flight += 1
        self.spent -= cost_so_far

    def settle(self, costs: Costs, saved: Costs = ()) -> None:
        """Notes that a reserved call has ended, and what it cost."""
        self.in_flight -= 1
        self.add_costs(costs, saved)

    def add_costs(self, costs: Costs, saved: Costs = ()) -> None:
        """`saved` is what the cache saved. The next call may not be cached, so it may cost that much more."""
        if None in costs:
            self.has_unknown_cost = True
        if any(cost is not None for cost in costs):
            total = known_total(costs)
            self.spent += total
            if None not in saved:
                self.highest_cost = max(self.highest_cost or Decimal(0), total + known_total(saved))
