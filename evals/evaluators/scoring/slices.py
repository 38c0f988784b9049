"""A run's totals over the cases of one slice. An error, a missing verdict and a case that was not run count as 0."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import NamedTuple, Self, TypedDict

from evals.evaluators.scoring.metrics import Measurement, MetricTotals, StoredTotals, perfect


class CaseFigures(NamedTuple):
    """What a slice needs of one case's result."""

    outcome: str
    no_verdict: bool
    score: Measurement
    metrics: dict[str, Measurement]


def as_an_error(metrics: Collection[str], repeats: int) -> CaseFigures:
    """How an erased case counts in a slice that it may have been in. Leaving it out could lift the slice."""
    nothing = Measurement(0, errors=repeats)
    return CaseFigures("error", False, nothing, dict.fromkeys(metrics, nothing))


def as_perfect(metrics: Collection[str], repeats: int) -> CaseFigures:
    """The best that a case which has not been run can do."""
    return CaseFigures("passed", False, perfect(repeats), dict.fromkeys(metrics, perfect(repeats)))


class StoredSlice(TypedDict):
    outcomes: dict[str, int]
    no_verdict: int
    score: StoredTotals
    metrics: dict[str, StoredTotals]


@dataclass
class SliceTotals:
    outcomes: dict[str, int]  # how many cases have each
    no_verdict: int
    score: MetricTotals
    metrics: dict[str, MetricTotals]  # of those that apply to any of its cases

    @classmethod
    def of(cls, results: Iterable[CaseFigures], repeats: int, not_run: int = 0) -> Self:
        totals = cls(dict.fromkeys(("passed", "failed", "error", "ungraded"), 0), 0, MetricTotals(repeats), {})
        for result in results:
            totals.outcomes[result.outcome] += 1
            totals.no_verdict += result.no_verdict
            totals.score.add(result.score)
            for name, measurement in result.metrics.items():
                if name not in totals.metrics:
                    totals.metrics[name] = MetricTotals(repeats)
                totals.metrics[name].add(measurement)
        for measured in (totals.score, *totals.metrics.values()):
            measured.planned = measured.values.count + not_run
        return totals

    @classmethod
    def restored(cls, stored: StoredSlice, repeats: int) -> Self:
        metrics = {name: MetricTotals.restored(totals, repeats) for name, totals in stored["metrics"].items()}
        return cls(stored["outcomes"], stored["no_verdict"], MetricTotals.restored(stored["score"], repeats), metrics)

    def as_stored(self) -> StoredSlice:
        metrics = {name: totals.as_stored() for name, totals in self.metrics.items()}
        score = self.score.as_stored()
        return StoredSlice(outcomes=self.outcomes, no_verdict=self.no_verdict, score=score, metrics=metrics)

    @property
    def cases(self) -> int:
        return self.score.cases
