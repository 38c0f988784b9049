"""A run's figures and its CI gate. Every rate is over all of its cases, finished or not."""

import math
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from typing import Literal

from evals.scoring.outcomes import FULL_POINTS

Z_95 = 1.959964


@dataclass(frozen=True)
class Gate:
    status: Literal["passed", "failed", "inconclusive", "none"]
    reasons: list[str]


def average(points: int, cases: int) -> Fraction:
    return Fraction(points, cases * FULL_POINTS)


def wilson_interval(passed: int, cases: int) -> tuple[float, float]:
    rate, spread = passed / cases, Z_95**2 / cases
    centre, margin = rate + spread / 2, Z_95 * math.sqrt(rate * (1 - rate) / cases + spread / (4 * cases))
    low, high = (centre - margin) / (1 + spread), (centre + margin) / (1 + spread)
    return low if passed else 0, high if passed < cases else 1


def show_score(value: Fraction | Decimal, mark: Decimal | None = None) -> str:
    """Rounded down, with as many digits as it takes to show on which side of the mark it lies."""
    digits = max(2, -int(mark.normalize().as_tuple().exponent)) if mark else 2
    return f"{Decimal(math.floor(value * 10**digits)).scaleb(-digits):f}"


def ci_gate(minimum: Decimal | None, *, completed: bool, points: int, cases: int, ungraded: int) -> Gate:
    if minimum is None:
        return Gate("none", [])
    if not completed:
        return Gate("inconclusive", ["The run has not completed."])
    shown = show_score(average(points, cases), minimum)
    if average(points, cases) >= Fraction(minimum):
        return Gate("passed", [f"The average score {shown} meets the minimum of {minimum:f}."])
    below = f"The average score {shown} is below the minimum of {minimum:f}."
    if average(points + ungraded * FULL_POINTS, cases) >= Fraction(minimum):
        return Gate("inconclusive", [below, f"Ungraded cases ({ungraded:,}) count as 0, and could have made it up."])
    return Gate("failed", [below])
