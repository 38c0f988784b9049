"""Reads what a choice needs of completed runs: each case's score, and the cost of an answer.

Points are scores in whole billionths. A gap is an attempt that ended in an error or lacks a verdict.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from typing import NamedTuple

from django.db.models import Count, F, Max, Q, Sum
from django.db.models.functions import Coalesce

from evals.evaluators.scoring.choice import Leads, Scores, leads_of
from evals.evaluators.scoring.metrics import Measurement, MetricTotals
from evals.evaluators.scoring.outcomes import FULL_POINTS
from evals.runs.models import Run
from evals.runs.results.models import Outcome, attempts_of
from orchestrator.calls.failures import ErrorKind

HAS_A_GAP = Q(outcome__in=[Outcome.ERROR, Outcome.UNGRADED]) | Q(outcome=Outcome.FAILED, no_verdict=True)


class CasePoints(NamedTuple):
    """Each figure is a sum over the case's attempts."""

    points: int
    gaps: int


@dataclass(frozen=True)
class Figures:
    """One run's score or metric, and its cost."""

    mean: Fraction
    interval: tuple[float, float]
    cases_with_gaps: int
    cost: Decimal | None  # of one answer
    errors: int  # attempts that gave no answer


@dataclass(frozen=True)
class Evidence:
    figures: list[Figures]  # in the order of the runs
    cases: int
    leads: Leads


def read_evidence(runs: Sequence[Run], metric: str | None) -> Evidence:
    """The runs have the same cases. A metric is taken over those to which it applies in any of them."""
    by_run = [_metric_points(run, metric) if metric else _score_points(run) for run in runs]
    names = list({name: None for cases in by_run for name in cases})
    figures = []
    scores = []
    for run, by_name in zip(runs, by_run, strict=True):
        unmeasured = CasePoints(0, gaps=run.repeats)
        cases = [by_name.get(name, unmeasured) for name in names]
        figures.append(_figures(run, cases))
        scores.append(_scores(cases, run.repeats))
    return Evidence(figures, len(names), leads_of(scores))


def _score_points(run: Run) -> dict[str, CasePoints]:
    gaps = Counter(attempts_of(run).filter(HAS_A_GAP).values_list("position", flat=True))
    rows = run.results.values_list("name", "position", "points")
    return {name: CasePoints(points or 0, gaps[position]) for name, position, points in rows}


def _metric_points(run: Run, metric: str) -> dict[str, CasePoints]:
    rows = run.metric_values.filter(metric=metric).values_list("result__name", "points", "errors", "ungraded")
    return {name: CasePoints(points, errors + ungraded) for name, points, errors, ungraded in rows}


def _scores(cases: Sequence[CasePoints], repeats: int) -> Scores:
    full = FULL_POINTS * repeats
    at_worst = [case.points / full for case in cases]
    at_best = [(case.points + case.gaps * FULL_POINTS) / full for case in cases]
    return Scores(at_worst, at_best)


def _figures(run: Run, cases: Sequence[CasePoints]) -> Figures:
    totals = MetricTotals(run.repeats)
    for case in cases:
        totals.add(Measurement(case.points, errors=case.gaps))
    cost, errors = _cost_and_errors(run)
    return Figures(totals.mean, totals.interval, totals.missing, cost, errors)


def _cost_and_errors(run: Run) -> tuple[Decimal | None, int]:
    """The agent's mean cost for one answer, which is None unless every answer's is known, and the number of errors.

    It is read from the jobs, so that answers which a retry or a re-score took over count. A cached answer counts with
    what it would have cost. An error counts as the run's dearest call, since the cases that fail may be the long ones.
    """
    full_cost = F("job__cost") + Coalesce("job__saved_cost", Decimal(0))
    is_error = Q(outcome=Outcome.ERROR) | Q(job__error_kind=ErrorKind.SIMULATOR.value)  # cut short too
    is_priced = Q(job__cost__isnull=False) & (Q(job__cached_calls=None) | Q(job__saved_cost__isnull=False))
    totals = attempts_of(run).aggregate(
        attempts=Count("id"),
        errors=Count("id", filter=is_error),
        priced=Count("id", filter=is_priced & ~is_error),
        of_answers=Sum(full_cost, filter=~is_error),
        dearest=Max(full_cost),
    )
    errors = totals["errors"]
    if not totals["priced"] or totals["priced"] + errors < totals["attempts"]:
        return None, errors
    dollars = round(totals["of_answers"] + errors * totals["dearest"], 9)  # SQLite sums floats
    return dollars / totals["attempts"], errors
