"""The conditions of a gate: a minimum score, and a limit on regressions. What is not known counts against the run."""

import math
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from typing import Literal

# "inconclusive" means that what is not known could decide it either way. A gate without conditions has "none".
GateStatus = Literal["passed", "failed", "inconclusive", "none"]
REGRESSIONS = "Regressions"
PLACES_KEPT = 9  # a score is stored with so many decimal places, rounded down
_WORST_FIRST: tuple[GateStatus, ...] = ("failed", "inconclusive", "passed")


@dataclass(frozen=True)
class Condition:
    name: str
    status: GateStatus
    reason: str


@dataclass(frozen=True)
class Gate:
    conditions: list[Condition]

    @property
    def status(self) -> GateStatus:
        """The worst status of its conditions."""
        statuses = {condition.status for condition in self.conditions}
        for status in _WORST_FIRST:
            if status in statuses:
                return status
        return "none"

    @property
    def reasons(self) -> list[str]:
        """The reasons of the conditions that did not pass or, if all passed, of all."""
        if self.status == "passed":
            return [condition.reason for condition in self.conditions]
        return [condition.reason for condition in self.conditions if condition.status != "passed"]


UNFINISHED = Gate([Condition("Completion", "inconclusive", "The run has not completed.")])
# This is for a re-score that has no baseline which was scored by the same version of the dataset.
NO_LIKE_BASELINE = Condition(
    REGRESSIONS,
    "inconclusive",
    "Regressions cannot be counted: this version of the dataset had not scored the baseline.",
)


def as_compared(mean: Fraction | Decimal) -> Fraction:
    """A mean of stored scores, rounded up to the places that they were rounded down to.

    That gives back what storing them may have cost, so that 1/3 and 2/3 meet a minimum of 0.5. Nothing is lifted to 1,
    since a score of 1 is stored exactly.
    """
    rounded_up = Fraction(math.ceil(Fraction(mean) * 10**PLACES_KEPT), 10**PLACES_KEPT)
    return Fraction(mean) if rounded_up == 1 else rounded_up


def meets(mean: Fraction, minimum: Decimal) -> bool:
    return as_compared(mean) >= Fraction(minimum)


def show_score(value: Fraction | Decimal, mark: Decimal | None = None, fewest_digits: int = 2) -> str:
    """The score as text, rounded down, with enough digits to show on which side of `mark`, the minimum, it lies."""
    digits_of_mark = -int(mark.normalize().as_tuple().exponent) if mark else 0
    digits = max(fewest_digits, digits_of_mark)
    rounded_down = Decimal(math.floor(as_compared(value) * 10**digits)).scaleb(-digits)
    return f"{rounded_down:f}"


def score_condition(minimum: Decimal, average: Fraction, at_best: Fraction) -> Condition:
    """Whether the average score meets the minimum. `at_best` is the average if every ungraded case had scored 1."""
    name = "Average score"
    figure = f"The average score {show_score(average, minimum)}"
    if meets(average, minimum):
        return Condition(name, "passed", f"{figure} meets the minimum of {minimum:f}.")
    below = f"{figure} is below the minimum of {minimum:f}."
    if meets(at_best, minimum):
        return Condition(name, "inconclusive", f"{below} Ungraded cases count as 0, and could have made it up.")
    return Condition(name, "failed", below)


def regression_condition(most: int, regressions: int, *, ungraded: int, unproven: int, gone: int) -> Condition:
    """Whether there are at most `most` regressions. It is inconclusive if cases in doubt could exceed that.

    Those are the `ungraded` ones, the `unproven` ones (not passing, and not graded in the baseline), and those that
    passed in the baseline and are `gone` from this run.
    """
    name = REGRESSIONS
    figure = f"Regressions: {regressions:,}, with at most {most:,} allowed."
    if regressions > most:
        return Condition(name, "failed", figure)
    if regressions + ungraded + unproven + gone <= most:
        return Condition(name, "passed", figure)
    doubts = {
        "ungraded": ungraded,
        "not passing, and not graded in the baseline": unproven,
        "passed in the baseline, and gone": gone,
    }
    listed = "; ".join(f"{count:,} {kind}" for kind, count in doubts.items() if count)
    return Condition(name, "inconclusive", f"{figure} These cases could be more: {listed}.")
