"""Schedules: running a dataset on its agent's live version at intervals, to notice when a model's answers change."""

import logging
from datetime import timedelta
from itertools import islice
from typing import Annotated

from django.db import transaction
from django.db.models import F, Sum
from django.utils import timezone
from pydantic import AwareDatetime, Field, StrictBool

from agents.candidates.models import Candidate
from evals.datasets.bindings.profiles import invocation_of
from evals.datasets.groupings.index import members_of_slices
from evals.datasets.metrics import require_metrics
from evals.datasets.models import Dataset
from evals.production.schedules.models import Schedule
from evals.runs.actions import DatasetRun, published_version, run_dataset
from evals.runs.baselines import first_unspoiled, live_runs
from evals.runs.models import ACTIVE, Run
from evals.runs.options import Attempts, GateOptions
from evals.runs.slices.checks import require_slices
from orchestrator.access.audit.changes import describe_values
from orchestrator.access.audit.models import audit
from orchestrator.access.workspaces.models import Member
from orchestrator.errors import Conflict, Invalid, Refusal
from orchestrator.robots.database_retries import DATABASE_AWAY
from orchestrator.schemas import Count
from orchestrator.storage.positions import at_positions
from orchestrator.webhooks.events import announce
from orchestrator.webhooks.models import Event

log = logging.getLogger(__name__)
YEAR = timedelta(days=366)
RUNS_CONSIDERED = 20  # a baseline is chosen among this many of the latest runs


# The base classes add the options of each run, such as its gate, its repeats and its spending cap.
class ScheduleSetting(GateOptions, Attempts):
    every_hours: Annotated[Count, Field(le=24 * 366)]
    next_run_at: AwareDatetime | None = Field(None, description="By default, now. Later runs keep to its time.")
    max_regressions: Annotated[int, Field(strict=True, ge=0, lt=2**31)] | None = 0
    accept_drift: StrictBool = Field(False, description="The live version's newest unspoiled run becomes the baseline.")


@transaction.atomic
def set_schedule(actor: Member, dataset: Dataset, data: ScheduleSetting) -> Schedule:
    now = timezone.now()
    if data.next_run_at and not now - YEAR < data.next_run_at < now + YEAR:
        raise Invalid.at("nextRunAt", "Choose a time within a year.")
    setting = data.as_json() | {"maxRegressions": data.max_regressions}
    run_options = {name: setting[name] for name in setting if name not in ("everyHours", "nextRunAt", "acceptDrift")}
    columns = {
        "member": actor,
        "every_hours": data.every_hours,
        "next_run_at": data.next_run_at or now,
        "options": run_options,
        "problem": None,
    }
    if data.accept_drift:
        columns["baseline"] = None
    actor.workspace.lock()
    schedule, _ = Schedule.objects.update_or_create(dataset=dataset, defaults=columns)
    # A run is started and rolled back, so that whatever would refuse the scheduled runs is reported now.
    with transaction.atomic():
        _start(actor, schedule)
        transaction.set_rollback(True)
    audit(actor, "schedule.set", schedule, describe_values(**setting))
    return schedule


@transaction.atomic
def remove_schedule(actor: Member, schedule: Schedule) -> None:
    audit(actor, "schedule.removed", schedule)
    schedule.delete()


def start_due_runs() -> None:
    for schedule in Schedule.objects.filter(next_run_at__lte=timezone.now()):
        _start_due_run(schedule)


@transaction.atomic
def _start_due_run(schedule: Schedule) -> None:
    """Starts one run, however many were missed while no robot was up."""
    dataset = schedule.dataset
    dataset.workspace.lock()
    interval = timedelta(hours=schedule.every_hours)
    missed = (timezone.now() - schedule.next_run_at) // interval
    next_run_at = schedule.next_run_at + interval * (missed + 1)
    row = Schedule.objects.filter(id=schedule.id)
    if not row.filter(next_run_at=schedule.next_run_at).update(next_run_at=next_run_at, problem=None):
        return  # another robot was first
    try:
        with transaction.atomic():
            if schedule.obstacle:  # whoever set the schedule may no longer start runs
                raise Conflict(schedule.obstacle)
            active_run = dataset.runs.filter(scheduled=True, status__in=ACTIVE).first()
            if active_run:
                raise Conflict(f"{active_run} was still going.")
            assert schedule.member, "A schedule without a member has an obstacle."
            _start(schedule.member, schedule)
    except DATABASE_AWAY:  # the database cannot be reached, which is no problem of this schedule
        raise
    except Refusal as refusal:
        _report_problem(schedule, refusal.message)
    except Exception:  # a fault in one schedule must not keep the others from starting
        log.exception("The schedule of %s broke.", dataset.id)
        _report_problem(schedule, "Something went wrong. A robot's log has the details.")


def _report_problem(schedule: Schedule, problem: str) -> None:
    dataset = schedule.dataset
    Schedule.objects.filter(id=schedule.id).update(problem=problem)
    summary = f"The scheduled run of {dataset} could not start. {problem}"
    data = {"datasetId": str(dataset.id), "error": problem}
    announce(dataset.workspace_id, Event.SCHEDULE_FAILED, summary, dataset.get_absolute_url(), data)


def _start(actor: Member, schedule: Schedule) -> None:
    dataset = schedule.dataset
    live = dataset.agent.live if dataset.agent else None
    if live is None:
        raise Conflict(f"A schedule runs the live version of the dataset's agent, and {dataset} has none.")
    baseline = _baseline(schedule, live)
    options = DatasetRun.parse(schedule.options | {"baselineRunId": baseline.id if baseline else None})
    if baseline is None:
        version = published_version(dataset, None)
        require_metrics(options.metric_gates or (), version.metrics, str(version))  # also those with only a maxDrop
        require_slices(options.slice_gates, version, version.cases.all())
        options = options.without_baseline_limits()
    run = run_dataset(actor, dataset, options)
    run.change(scheduled=True)


def _baseline(schedule: Schedule, live: Candidate) -> Run | None:
    """Chooses and saves the run that the next scheduled run is compared with.

    It stays the same while the version is live. If it moved with each run, a slow decline would go unnoticed.
    """
    dataset = schedule.dataset
    # The live version's completed runs over the whole dataset, with the profile that the dataset has now.
    newest_first = list(islice(live_runs(dataset, live, invocation_of(dataset, live.agent)), RUNS_CONSIDERED))
    baseline = schedule.baseline
    if baseline is None or baseline.candidate_id != live.id:
        # A run with outages is better than no baseline. A later run may replace it: see `_fills_gaps`.
        baseline = first_unspoiled(newest_first) or next(iter(newest_first), None)
    watched = _watched_metrics(schedule)
    for run in reversed(newest_first):
        if baseline is None or run.number <= baseline.number:
            continue
        if _fills_gaps(run, baseline) and not any(
            _has_dropped(metric, name, run, baseline) for metric, name in watched
        ):
            baseline = run
    Schedule.objects.filter(id=schedule.id).update(baseline=baseline)
    return baseline


def _watched_metrics(schedule: Schedule) -> list[tuple[str, str | None]]:
    """Each metric that has a `maxDrop`, with the slice in which it has one, or None for all cases."""
    gates = {None: schedule.options, **(schedule.options.get("sliceGates") or {})}
    watched = []
    for slice_name, gate in gates.items():
        on_metrics = gate.get("metricGates") or {}
        watched += [(metric, slice_name) for metric, limits in on_metrics.items() if limits.get("maxDrop") is not None]
    return watched


def _fills_gaps(run: Run, baseline: Run) -> bool:
    """Whether the run should replace the baseline.

    It must pass every case that passed there. It must also have something to add: the baseline lost cases to outages
    or missing verdicts, or the run has a newer version of the dataset or another judge.
    """
    versions_ahead = run.dataset_version.version - baseline.dataset_version.version
    has_another_judge = versions_ahead == 0 and not run.is_judged_like(baseline)
    if not (baseline.spoiled or versions_ahead > 0 or has_another_judge):
        return False
    still_passing = run.results.filter(outcome="passed").values("name")
    return not baseline.results.filter(outcome="passed").exclude(name__in=still_passing).exists()


def _has_dropped(metric: str, slice_name: str | None, run: Run, baseline: Run) -> bool:
    """Whether the run has less of the metric than the baseline, on the cases that the baseline has values for."""
    before = baseline.metric_values.filter(metric=metric, errors__lt=baseline.repeats - F("ungraded"))
    if slice_name:
        members = members_of_slices(baseline.dataset_version, [slice_name])[slice_name]
        before = before.filter(at_positions(members.known))
    now = run.metric_values.filter(metric=metric, result__name__in=before.values("result__name"))
    points_before = before.aggregate(total=Sum("points", default=0))["total"]
    points_now = now.aggregate(total=Sum("points", default=0))["total"]
    return bool(points_now * baseline.repeats < points_before * run.repeats)
