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


def metric_conditions_without(
    names: frozenset[str], gate: PublishGate, run: Run, version: DatasetVersion
) -> Iterator[Condition]:
    """Yields a condition for each limit, on the version's other cases. The run must meet the limits on all cases."""
    for metric, limits in (gate.metric_gates or {}).items():
        totals = _totals_on(version, metric, run, names)
        if totals is None:
            yield Condition(metric, "inconclusive", f"No case measures {metric}.")
            continue
        if "min" in limits:
            yield minimum_condition(metric, Decimal(limits["min"]), totals)
        if "maxDrop" in limits and _has_another_live_version(run):
            best_runs = _best_live_runs(metric, run)
            baseline_id = best_runs.get(version.version) or best_runs[max(best_runs)]
            yield _drop_from(baseline_id, metric, Decimal(limits["maxDrop"]), run, version.id, names)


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


def _totals_on(
    version: DatasetVersion, metric: str, run: Run, without: frozenset[str] = frozenset()
) -> MetricTotals | None:
    """The totals that a mean needs, over the cases of this version. None if the metric applies to none of them."""
    names = version.cases.exclude(name__in=without).values("name")
    values = run.metric_values.filter(metric=metric, result__name__in=names)
    sums = values.aggregate(cases=Count("id"), total=Sum("points"), without_verdict=Sum("ungraded"))
    if not sums["cases"]:
        return None
    points = Sums(sums["cases"], int(sums["total"]))
    return MetricTotals(run.repeats, values=points, ungraded_attempts=sums["without_verdict"])


def _drop(metric: str, most: Decimal, run: Run, approved: DatasetVersion | None) -> Condition:
    name = name_of_drop(metric)
    if metric not in run.metrics:
        return vanished(name, metric)
    if not _has_another_live_version(run):
        return Condition(name, "passed", f"No other version is live, from which {metric} could drop.")
    best_runs = _best_live_runs(metric, run)
    if not best_runs:
        reason = f"The drop in {metric} is not known: evaluate the live version on {run.dataset_version}."
        return Condition(name, "inconclusive", reason)
    newest = max(best_runs)
    on_all = _drop_from(best_runs[newest], metric, most, run, None)
    if on_all.status != "passed" or approved is None:
        return on_all
    # Otherwise, adding a case and evaluating the live version again would set the bar anew.
    version_number = approved.version if approved.version in best_runs else newest
    on_approved = _drop_from(best_runs[version_number], metric, most, run, approved.id)
    return on_all_and_approved(on_all, on_approved, approved)


def _has_another_live_version(run: Run) -> bool:
    assert run.candidate, "Only an agent has a publish gate."
    return run.candidate.agent.live_id not in (None, run.candidate_id)


def _drop_from(
    baseline_id: UUID,
    metric: str,
    most: Decimal,
    run: Run,
    version_id: UUID | None,
    without: frozenset[str] = frozenset(),
) -> Condition:
    baseline = Run.with_deleted.defer("breakdown").get(id=baseline_id)
    changes = _changes(baseline, run, (baseline.finished_at, run.finished_at), version_id, without)
    condition = drop_condition(metric, most, changes[metric])
    reason = f"{condition.reason} That is against the live version’s {baseline}."
    if condition.status == "inconclusive" and baseline.spoiled and not baseline.deleted_at:
        reason += f" Retry {baseline} to fill in what it lacks."
    return replace(condition, reason=reason)


def _best_live_runs(metric: str, run: Run) -> dict[int, UUID]:
    """For each version of the dataset, the live version's full run with the highest mean. Its id is given.

    The run's own baseline will not do, since whoever starts a run may choose it. Nor will the newest run, since the
    live version could be run until it has a bad day. Runs with another judge or profile than this one's are left out.
    A run that was retried gives way to its retry, which has all of its values and fewer gaps.
    A run with a cached answer or verdict counts for no publish gate, so it neither sets the bar nor replaces a run.
    """
    runs = full_runs_of_live(run.dataset, run.evaluated_version).filter(cached=0, cached_verdicts=0)
    runs = runs.exclude(retry__status=Status.COMPLETED, retry__cached=0, retry__cached_verdicts=0)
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
    baseline: Run, run: Run, end_times: tuple[datetime | None, ...], version_id: UUID | None, without: frozenset[str]
) -> dict[str, MetricChange]:
    """The metrics' changes on all cases, or on those of one version. They are kept, since a run's page shows the gate.

    The end times are in the key, because a run that is restored from a backup can complete a second time.
    """
    if version_id is None:
        return compare_metrics(baseline, run)
    names = DatasetVersion.objects.get(id=version_id).cases.values_list("name", flat=True)
    return compare_metrics(baseline, run, set(names) - without)
