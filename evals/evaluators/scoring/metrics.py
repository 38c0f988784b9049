"""The value of a named metric for one case, and its mean over a run. An error or a missing verdict counts as 0.

Values are points: scores in whole billionths, so that FULL_POINTS is a score of 1.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from typing import NamedTuple, Self, TypedDict

from evals.evaluators.scoring.outcomes import FULL_POINTS, Grade
from evals.evaluators.scoring.statistics import wilson_interval
from evals.evaluators.scoring.student import Sums
from evals.evaluators.verdicts import StoredVerdict


class Measurement(NamedTuple):
    """One metric for one case. Each figure is a sum over the case's attempts."""

    points: int
    errors: int = 0  # attempts that gave no answer
    ungraded: int = 0  # attempts whose answer got no verdict

    @property
    def missing(self) -> int:
        return self.errors + self.ungraded


def perfect(repeats: int) -> Measurement:
    return Measurement(FULL_POINTS * repeats)


# A case's measurements by the metric's name. The database gives each one back as a list of its three figures.
Measurements = Mapping[str, Sequence[int]]


def measure(names: Iterable[str], grade: Grade) -> dict[str, Measurement]:
    """Measures one attempt by the metrics with these names, which are those that apply to its case.

    If several evaluators report under one name, the lowest of their scores counts.
    """
    measurements = {}
    for name in names:
        verdicts = [verdict for verdict in grade.verdicts if verdict.get("metric") == name]
        if grade.outcome == "error":
            measurements[name] = Measurement(0, errors=1)
        elif not verdicts or any(verdict["outcome"] == "none" for verdict in verdicts):
            measurements[name] = Measurement(0, ungraded=1)
        else:
            measurements[name] = Measurement(min(map(_points_of, verdicts)))
    return measurements


def _points_of(verdict: StoredVerdict) -> int:
    if verdict["score"] is None:
        return FULL_POINTS if verdict["outcome"] == "passed" else 0
    return math.floor(verdict["score"] * FULL_POINTS)


def add_up_attempts(attempts: Sequence[Measurements]) -> dict[str, Measurement]:
    """A case's measurements from those of its attempts.

    An attempt may lack a metric if the case was erased while its run was stopped. It then counts as an error.
    """
    names = dict.fromkeys(name for attempt in attempts for name in attempt)
    measurements = {}
    for name in names:
        parts = [attempt.get(name, Measurement(0, errors=1)) for attempt in attempts]
        measurements[name] = Measurement(*map(sum, zip(*parts, strict=True)))
    return measurements


class StoredTotals(TypedDict):
    planned: int
    values: list[int]
    missing: int
    ungraded_attempts: int


@dataclass
class MetricTotals:
    """One metric over the cases of a run."""

    repeats: int
    planned: int = 0  # how many of the run's cases it applies to
    values: Sums = field(default_factory=Sums)  # of the cases that have a result so far
    missing: int = 0  # cases with an attempt that ended in an error or got no verdict
    ungraded_attempts: int = 0

    @classmethod
    def restored(cls, stored: StoredTotals, repeats: int) -> Self:
        return cls(repeats, stored["planned"], Sums(*stored["values"]), stored["missing"], stored["ungraded_attempts"])

    def as_stored(self) -> StoredTotals:
        values = [self.values.count, self.values.total, self.values.squares]
        return StoredTotals(
            planned=self.planned, values=values, missing=self.missing, ungraded_attempts=self.ungraded_attempts
        )

    def add(self, measurement: Measurement) -> None:
        self.values.add(measurement.points)
        self.missing += bool(measurement.missing)
        self.ungraded_attempts += measurement.ungraded

    @property
    def cases(self) -> int:
        """How many cases the mean is over. Erased cases come on top of those that were planned."""
        return max(self.planned, self.values.count)

    @property
    def mean(self) -> Fraction:
        """The mean from 0 to 1. A case that has not been run counts as 0."""
        return Fraction(self.values.total, self.cases * self._full_value)

    @property
    def mean_at_best(self) -> Fraction:
        """The mean if every missing verdict had been a score of 1."""
        return self.mean + Fraction(self.ungraded_attempts, self.cases * self.repeats)

    @property
    def interval(self) -> tuple[float, float]:
        """The mean's 95% interval: Wilson's if every case has 0 or 1, and else Student's."""
        total = self.values.total
        has_only_0_and_1 = self.values.squares == total * self._full_value
        if has_only_0_and_1:
            return wilson_interval(total // self._full_value, self.cases)
        low, high = Sums(self.cases, total, self.values.squares).interval
        return max(low / self._full_value, 0), min(high / self._full_value, 1)

    @property
    def _full_value(self) -> int:
        return FULL_POINTS * self.repeats
