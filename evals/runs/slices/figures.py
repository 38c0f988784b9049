"""A run's pass rate, score and named metrics in each slice, as pages, the API and reports show them."""

from collections.abc import Sequence
from typing import TypedDict

from evals.datasets.groupings.index import groupings_of, groups_with_members
from evals.datasets.groupings.models import Group, Grouping
from evals.evaluators.scoring.metrics import MetricTotals
from evals.evaluators.scoring.slice_names import METADATA
from evals.evaluators.scoring.slices import SliceTotals
from evals.evaluators.scoring.statistics import wilson_interval
from evals.runs.models import Run
from evals.runs.slices.cases import RunCases
from evals.runs.slices.keeping import keep, kept_figures
from evals.runs.slices.models import GroupedFigures
from orchestrator.errors import Invalid


class MetricFigures(TypedDict):
    mean: float
    missing: int
    cases: int
    interval: tuple[float, float]


class SliceFigures(TypedDict):
    name: str
    label: str
    cases: int
    passed: int
    failed: int
    errors: int
    ungraded: int
    noVerdict: int
    passRate: float
    passRateInterval: tuple[float, float]
    avgScore: float
    avgScoreInterval: tuple[float, float]
    metrics: dict[str, MetricFigures]


def slicings_of(run: Run) -> list[Grouping]:
    """The ways to slice the run: by tag, and by each metadata key. Only those that are offered have slices."""
    return groupings_of(run.dataset_version, Grouping.Kind.SLICES)


def offered(groupings: Sequence[Grouping]) -> list[Grouping]:
    return [grouping for grouping in groupings if grouping.is_offered]


def find_slicing(slicings: Sequence[Grouping], by: str) -> Grouping:
    """The slicing by "tag" or "metadata.KEY". The key alone will do too."""
    for wanted in (by, METADATA + by):
        for slicing in slicings:
            if slicing.by == wanted:
                return slicing
    choices = ", ".join(slicing.by for slicing in offered(slicings))
    advice = f"Choose from {choices}." if choices else "Give the cases tags or metadata."
    raise Invalid.at("by", f"No case has the metadata key {by.removeprefix(METADATA)}. {advice}")


def slice_figures(
    run: Run, slicings: Sequence[Grouping], cases: RunCases | None = None
) -> dict[str, list[SliceFigures]]:
    """The slices of each of these slicings, the lowest score first. `cases` saves reading the results again."""
    slicings = offered(slicings)
    by_id = dict(kept_figures(run).filter(grouping__in=slicings).values_list("grouping", "figures"))
    missing = [slicing for slicing in slicings if slicing.id not in by_id]
    if missing:
        cases = cases or RunCases(run)
        rows = [_work_out(cases, slicing) for slicing in missing]
        keep(run, rows)
        by_id |= {row.grouping_id: row.figures for row in rows}
    return {slicing.by: by_id[slicing.id] for slicing in slicings}


def _work_out(cases: RunCases, slicing: Grouping) -> GroupedFigures:
    slices = []
    for group, members in groups_with_members(slicing):
        totals = cases.totals_at(members)
        if totals:
            slices.append(_figures(group, totals))
    slices.sort(key=lambda figures: (figures["avgScore"], -figures["cases"]))
    return GroupedFigures.of(cases.run, slicing, slices)


def _figures(group: Group, totals: SliceTotals) -> SliceFigures:
    passed = totals.outcomes["passed"]
    return SliceFigures(
        name=group["name"],
        label=group["label"],
        cases=totals.cases,
        passed=passed,
        failed=totals.outcomes["failed"],
        errors=totals.outcomes["error"],
        ungraded=totals.outcomes["ungraded"],
        noVerdict=totals.no_verdict,
        passRate=passed / totals.cases,
        passRateInterval=wilson_interval(passed, totals.cases),
        avgScore=float(totals.score.mean),
        avgScoreInterval=totals.score.interval,
        metrics={name: _metric_figures(of_metric) for name, of_metric in totals.metrics.items()},
    )


def _metric_figures(totals: MetricTotals) -> MetricFigures:
    return MetricFigures(mean=float(totals.mean), missing=totals.missing, cases=totals.cases, interval=totals.interval)
