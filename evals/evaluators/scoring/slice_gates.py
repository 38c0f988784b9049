"""The conditions of a gate on a slice. They are those of a run's own gate, applied to the slice's cases alone."""

from collections.abc import Iterator, Mapping
from decimal import Decimal
from typing import TypedDict

from evals.evaluators.scoring import gates, metric_gates
from evals.evaluators.scoring.gates import Condition
from evals.evaluators.scoring.metric_changes import MetricChange, StoredChange
from evals.evaluators.scoring.metric_wording import StoredGate
from evals.evaluators.scoring.slices import SliceTotals, StoredSlice

MOST_SLICE_GATES = 50


class StoredSliceGate(TypedDict, total=False):
    minPassScore: Decimal | int
    maxRegressions: int
    metricGates: dict[str, StoredGate]


class AgainstBaseline(TypedDict):
    """It covers the cases that are in the slice in either run, so that moving a case out of it hides nothing."""

    regressed: int
    ungraded: int
    unproven: int
    gone: int
    metrics: dict[str, StoredChange]


class GatedSlice(TypedDict):
    """What a completed run keeps of a slice that its gate limits."""

    totals: StoredSlice | None  # None if it has no cases
    against_baseline: AgainstBaseline | None


def name_in(slice_name: str, condition_name: str) -> str:
    return f"{condition_name} ({slice_name})"


def baseline_limits(slice_gates: Mapping[str, StoredSliceGate] | None) -> Iterator[str]:
    """The names of the conditions that need a baseline."""
    for name, gate in (slice_gates or {}).items():
        if "maxRegressions" in gate:
            yield name_in(name, gates.REGRESSIONS)
        for metric, limits in gate.get("metricGates", {}).items():
            if "maxDrop" in limits:
                yield name_in(name, metric_gates.name_of_drop(metric))


def slice_conditions(name: str, gate: StoredSliceGate, figures: GatedSlice | None, repeats: int) -> list[Condition]:
    if figures is None or figures["totals"] is None:
        return [Condition(name_in(name, "Cases"), "failed", f"In the slice {name}: There are no cases.")]
    totals = SliceTotals.restored(figures["totals"], repeats)
    conditions = _conditions(gate, totals, figures["against_baseline"])
    return [
        Condition(name_in(name, each.name), each.status, f"In the slice {name}: {each.reason}") for each in conditions
    ]


def _conditions(gate: StoredSliceGate, totals: SliceTotals, against: AgainstBaseline | None) -> Iterator[Condition]:
    if "minPassScore" in gate:
        yield gates.score_condition(Decimal(gate["minPassScore"]), totals.score.mean, totals.score.mean_at_best)
    if "maxRegressions" in gate:
        yield _regression_condition(gate["maxRegressions"], against)
    for metric, limits in gate.get("metricGates", {}).items():
        if "min" in limits:
            yield metric_gates.minimum_condition(metric, Decimal(limits["min"]), totals.metrics.get(metric))
        if "maxDrop" in limits:
            stored = against["metrics"].get(metric) if against else None
            change = MetricChange.restored(stored) if stored else None
            yield metric_gates.drop_condition_of_run(metric, Decimal(limits["maxDrop"]), totals.metrics, change)


def _regression_condition(most: int, against: AgainstBaseline | None) -> Condition:
    if against is None:
        return gates.NO_LIKE_BASELINE
    return gates.regression_condition(
        most, against["regressed"], ungraded=against["ungraded"], unproven=against["unproven"], gone=against["gone"]
    )
