"""The conditions of a gate on a named metric: a minimum for its mean, and a largest drop against a baseline."""

from collections.abc import Collection, Mapping
from decimal import Decimal
from fractions import Fraction
from typing import Annotated, Self

from pydantic import Field, model_validator

from evals.evaluators.metric_names import MOST_METRICS, MetricName
from evals.evaluators.scoring.gates import Condition, meets, show_score
from evals.evaluators.scoring.metric_changes import MetricChange
from evals.evaluators.scoring.metric_wording import METRIC_DIGITS, StoredGate
from evals.evaluators.scoring.metrics import MetricTotals
from orchestrator.schemas import Number, Schema


class MetricGate(Schema):
    min: Annotated[Number, Field(le=1)] | None = Field(None, description="The lowest mean.")
    max_drop: Annotated[Number, Field(le=1)] | None = Field(
        None, description="How far the mean may fall below the baseline's."
    )

    @model_validator(mode="after")
    def _has_a_limit(self) -> Self:
        if self.min is None and self.max_drop is None:
            raise ValueError("Give a min, a maxDrop or both")
        return self


MetricGates = Annotated[dict[MetricName, MetricGate], Field(max_length=MOST_METRICS)]


def as_stored(gates: Mapping[str, MetricGate] | None) -> dict[str, StoredGate] | None:
    """The gates as the database and the API have them. None if there are none."""
    stored = {}
    for name, gate in (gates or {}).items():
        stored[name] = StoredGate()
        if gate.min is not None:
            stored[name]["min"] = gate.min
        if gate.max_drop is not None:
            stored[name]["maxDrop"] = gate.max_drop
    return stored or None


def name_of_minimum(metric: str) -> str:
    return f"Mean of {metric}"


def name_of_drop(metric: str) -> str:
    return f"Drop in {metric}"


def minimum_condition(metric: str, minimum: Decimal, totals: MetricTotals | None) -> Condition:
    """Whether the metric's mean meets the minimum. `totals` is None if the metric applied to no case."""
    name = name_of_minimum(metric)
    if totals is None:
        return vanished(name, metric)
    figure = f"The mean of {metric}, {show_score(totals.mean, minimum, METRIC_DIGITS)},"
    if meets(totals.mean, minimum):
        return Condition(name, "passed", f"{figure} meets the minimum of {minimum:f}.")
    below = f"{figure} is below the minimum of {minimum:f}."
    if meets(totals.mean_at_best, minimum):
        return Condition(name, "inconclusive", f"{below} Missing verdicts count as 0, and could have made it up.")
    return Condition(name, "failed", below)


def drop_condition(metric: str, most: Decimal, change: MetricChange) -> Condition:
    """Whether the metric dropped by at most `most`. It is inconclusive if cases in doubt could exceed that."""
    name = name_of_drop(metric)
    allowed = f"with at most {most:f} allowed."
    largest = _show_drop(change.largest_drop, most)
    doubts = _describe_doubts(change)
    if _is_within(change.largest_drop, Decimal(0)):
        return Condition(name, "passed", f"The metric {metric} did not drop.")
    if _is_within(change.largest_drop, most):
        amount = f"no more than {largest}" if doubts else largest
        return Condition(name, "passed", f"The metric {metric} dropped by {amount}, {allowed}")
    if change.mean is not None and not _is_within(change.proven_drop, most):
        return Condition(name, "failed", f"The metric {metric} dropped by {_show_drop(-change.mean, most)}, {allowed}")
    reason = f"The metric {metric} may have dropped by up to {largest}, {allowed} In doubt: {doubts}."
    return Condition(name, "inconclusive", reason)


def drop_condition_of_run(
    metric: str, most: Decimal, measured: Collection[str], change: MetricChange | None
) -> Condition:
    """The same for a run that may lack the metric among those that it `measured`, or a change against a baseline."""
    name = name_of_drop(metric)
    if metric not in measured:
        return vanished(name, metric)
    if change is None:  # as in a re-score that has no baseline
        reason = f"The drop in {metric} is not known: this version of the dataset had not scored the baseline."
        return Condition(name, "inconclusive", reason)
    return drop_condition(metric, most, change)


def vanished(condition_name: str, metric: str) -> Condition:
    return Condition(condition_name, "failed", f"The metric {metric} applies to none of the cases.")


def _is_within(drop: Fraction, most: Decimal) -> bool:
    return meets(-drop, -most)


def _show_drop(drop: Fraction, most: Decimal) -> str:
    """The drop as text, rounded up."""
    return show_score(-drop, most, METRIC_DIGITS).removeprefix("-")


def _describe_doubts(change: MetricChange) -> str:
    doubts = {
        "without a verdict": change.ungraded_attempts,
        "missing or measured otherwise in the baseline": change.doubtful.count,
        "measured only in the baseline": change.gone.count,
        "not measured in the baseline": change.added.count,
    }
    return "; ".join(f"{count:,} {kind}" for kind, count in doubts.items() if count)
