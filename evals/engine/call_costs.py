"""What an attempt's call counts for under a spending cap: the agent's cost, and that of its simulated user."""

from decimal import Decimal

from orchestrator.calls.call import Call


def costs_of(call: Call) -> list[Decimal | None]:
    """None is a cost that is not known. A model that never answered has no entry."""
    was_answered = call.is_unpriced or call.cost is not None
    costs = [call.cost] if was_answered else []
    if call.simulation and call.simulation["cost"] != 0:
        costs.append(call.simulation["cost"])
    return costs


def savings_of(call: Call) -> list[Decimal | None]:
    """What the replies from the cache would have cost."""
    if call.simulation:
        return [call.saved_cost, call.simulation["savedCost"]]
    return [call.saved_cost]
