"""Whether a completed run meets what a publish gate requires of named metrics.

Each limit must hold on all cases, and also on the approved ones: those that someone who may manage gates has accepted.
"""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache
from uuid import UUID

from django.db.models import Count, F, Sum

from evals.datasets.models import DatasetVersion
from evals.evaluators.scoring.gates import Condition
from evals.evaluators.scoring.metric_changes import MetricChange
from evals.evaluators.scoring.metric_gates import drop_condition, minimum_condition, name_of_drop, vanished
from evals.evaluators.scoring.metrics import MetricTotals
from evals.evaluators.scoring.student import Sums
from evals.gates.models import PublishGate
from evals.runs.baselines import full_runs_of_live
from evals.runs.models import Run, Status
from evals.runs.results.metric_pairs import compare_metrics
from evals.runs.results.models import MetricValue
from orchestrator.text import jsontext


def metric_conditions(gate: PublishGate, run: Run, approved: DatasetVersion | None) -> Iterator[Condition]:
    """Yields a condition for each limit. `approved` is None if all of the run's cases are approved."""
    for metric, limits in (gate.metric_gates or {}).items():
        if "min" in limits:
            yield _minimum(metric, Decimal(limits["min"]), run, approved)
        if "maxDrop" in limits:
            yield _drop(metric, Decimal(limits["maxDrop"]), run, approved)


def on_all_and_approved(on_all: Condition, on_approved: Condition, approved: DatasetVersion) -> Condition:
    """The condition on all cases, unless it is not met on the approved ones."""
    if on_approved.status == "passed":
        return on_all
    note = f"That is on the approved cases, those of {approved}. Added cases cannot make up for it."
    return replace(on_approved, reason=f"{on_approved.reason} {note}")


def _minimum(metric: str, minimum: Decimal, run: Run, approved: DatasetVersion | None) -> Condition:
    on_all = minimum_condition(metric, minimum, run.metrics.get(metric))
    if on_all.status != "passed" or approved is None:
        return on_all
    on_approved = minimum_condition(metric, minimum, _totals_on(approved, metric, run))
    return on_all_and_approved(on_all, on_approved, approved)


def _totals_on(version: DatasetVersion, metric: str, run: Run) -> MetricTotals | None:
    """The totals that a mean needs, over the cases of this version. None if the metric applies to none of them."""
    values = run.metric_values.filter(metric=metric, result__name__in=version.cases.values("name"))
    sums = values.aggregate(cases=Count("id"), total=Sum("points"), without_verdict=Sum("ungraded"))
    if not sums["cases"]:
        return None
    points = Sums(sums["cases"], int(sums["total"]))
    return MetricTotals(run.repeats, values=points, ungraded_attempts=sums["without_verdict"])


def _drop(metric: str, most: Decimal, run: Run, approved: DatasetVersion | None) -> Condition:
    name = name_of_drop(metric)
    if metric not in run.metrics:
        return vanished(name, metric)
    assert run.candidate, "Only an agent has a publish gate."
    if run.candidate.agent.live_id in (None, run.candidate_id):
        return Condition(name, "passed", f"No other version is live, from which {metric} could drop.")
    best_runs = _best_live_runs(metric, run)
    if not best_runs:
        reason = f"The drop in {metric} is not known: evaluate the live version on {run.dataset_version}."
        return Condition(name, "inconclusive", reason)

    def against_best_of(version_number: int, only_cases_of: UUID | None) -> Condition:
        baseline = Run.with_deleted.defer("breakdown").get(id=best_runs[version_number])
        changes = _changes(baseline, run, (baseline.finished_at, run.finished_at), only_cases_of)
        condition = drop_condition(metric, most, changes[metric])
        reason = f"{condition.reason} That is against the live version’s {baseline}."
        if condition.status == "inconclusive" and baseline.spoiled and not baseline.deleted_at:
            reason += f" Retry {baseline} to fill in what it lacks."
        return replace(condition, reason=reason)

    newest = max(best_runs)
    on_all = against_best_of(newest, None)
    if on_all.status != "passed" or approved is None:
        return on_all
    # Otherwise, adding a case and evaluating the live version again would set the bar anew.
    version_number = approved.version if approved.version in best_runs else newest
    return on_all_and_approved(on_all, against_best_of(version_number, approved.id), approved)


def _best_live_runs(metric: str, run: Run) -> dict[int, UUID]:
    """For each version of the dataset, the live version's full run with the highest mean. Its id is given.

    The run's own baseline will not do, since whoever starts a run may choose it. Nor will the newest run, since the
    live version could be run until it has a bad day. Runs with another judge or profile than this one's are left out.
    A run that was retried gives way to its retry, which has all of its values and fewer gaps.
    """
    runs = full_runs_of_live(run.dataset, run.evaluated_version).exclude(retry__status=Status.COMPLETED)
    columns = ("id", "dataset_version__version", "invocation", "default_judge", "repeats", "metric_totals")
    overrides = jsontext.dumps(run.overrides)
    uses_default_judge = run.dataset_version.uses_default_judge
    best: dict[int, tuple[Fraction, int, UUID]] = {}
    for run_id, version_number, invocation, judge, repeats, stored in runs.values_list(*columns):
        if metric not in stored or (uses_default_judge and judge != run.default_judge):
            continue
        if jsontext.dumps(invocation["overrides"] if invocation else {}) != overrides:
            continue
        totals = MetricTotals.restored(stored[metric], repeats)
        rank = (_highest_possible_mean(run_id, metric, totals), -totals.missing, run_id)
        best[version_number] = max(rank, best.get(version_number, rank))
    return {version_number: run_id for version_number, (_, _, run_id) in best.items()}


def _highest_possible_mean(run_id: UUID, metric: str, totals: MetricTotals) -> Fraction:
    """The mean with 1 for each error and missing verdict. With 0, an outage would hand the bar to a worse run."""
    missing_attempts = totals.missing
    if totals.missing and totals.repeats > 1:  # `missing` counts cases
        values = MetricValue.objects.filter(run=run_id, metric=metric)
        missing_attempts = values.aggregate(attempts=Sum(F("errors") + F("ungraded"), default=0))["attempts"]
    return totals.mean + Fraction(missing_attempts, totals.cases * totals.repeats)


@lru_cache(maxsize=32)
def _changes(
    baseline: Run, run: Run, end_times: tuple[datetime | None, ...], version_id: UUID | None
) -> dict[str, MetricChange]:
    """The metrics' changes on all cases, or on those of one version. They are kept, since a run's page shows the gate.

    The end times are in the key, because a run that is restored from a backup can complete a second time.
    """
    if version_id is None:
        return compare_metrics(baseline, run)
    names = DatasetVersion.objects.get(id=version_id).cases.values_list("name", flat=True)
    return compare_metrics(baseline, run, set(names))
