"""Named metrics' values, changes and limits as text. The `sp` command uses this too, so it imports nothing slow."""

from collections.abc import Mapping
from decimal import Decimal
from fractions import Fraction
from typing import TypedDict

from evals.evaluators.scoring.gates import show_score

METRIC_DIGITS = 3  # the fewest decimal places with which a metric is shown


class StoredGate(TypedDict, total=False):
    min: Decimal | int
    maxDrop: Decimal | int


def describe_limits(gates: Mapping[str, StoredGate]) -> list[str]:
    """Each limit in words, such as "mrr is at least 0.8"."""
    limits = []
    for metric, gate in gates.items():
        if "min" in gate:
            limits.append(f"{metric} is at least {Decimal(gate['min']):f}")
        if "maxDrop" in gate:
            limits.append(f"{metric} drops by at most {Decimal(gate['maxDrop']):f}")
    return limits


def show_metric(value: Fraction | Decimal) -> str:
    """A metric's value as text, rounded down."""
    return show_score(value, fewest_digits=METRIC_DIGITS)


def show_returned(score: Decimal, threshold: Decimal) -> str:
    """A score as a user's function returned it, unless it has many digits. It stays on its side of the threshold."""
    if -int(score.as_tuple().exponent) <= METRIC_DIGITS:
        return str(score)
    return show_score(score, threshold, METRIC_DIGITS)


def show_change(change: Fraction | Decimal | float) -> str:
    """A change in a metric as text, with its sign."""
    return f"{float(change):+.{METRIC_DIGITS}f}".replace("-", "−")
