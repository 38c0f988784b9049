"""Chooses a run's baseline, the earlier run that it is compared with, when nobody names one.

`invocation` holds the run's profile: the settings that a process's node lays over the agent's own, if the dataset is
bound to one.

A run with `tags` covers only the cases that have one of them. A `submitted` run scored answers that were made
elsewhere. A regression is a case that passed in the baseline and no longer does, and a run's gate may allow
`max_regressions` of them. That gate is inconclusive if the run did not complete, or if only cases that may have
regressed stand in its way. A limit is the name of such a condition: on regressions, or on the drop in one metric.

A run from a git checkout counts only if it is of the default branch: `SHARED` leaves out the others.

Deleted runs count here like any other. Otherwise, deleting a good run would make a worse one the baseline.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain

from django.db.models import Q, QuerySet

from agents.candidates.models import Candidate
from evals.datasets.bindings.invocation import Invocation
from evals.datasets.models import Dataset, DatasetVersion
from evals.runs.git.columns import SHARED
from evals.runs.models import MAY_HAVE_BASELINE_LIMITS, NEWEST_FIRST, EvaluatedVersion, Run, Status
from evals.runs.results.models import attempts_of
from orchestrator.calls.failures import ErrorKind
from orchestrator.text import jsontext


@dataclass(frozen=True)
class Choice:
    run: Run | None
    notices: list[str] = field(default_factory=list)  # why there is no baseline, or not the usual one
    allows_no_regression: bool = False  # whatever the run's own limit on regressions is


def default_baseline(dataset: Dataset, evaluated: EvaluatedVersion, invocation: Invocation | None) -> Run | None:
    return first_unspoiled(live_runs(dataset, evaluated, invocation))


def live_runs(
    dataset: Dataset, evaluated: EvaluatedVersion, invocation: Invocation | None, among: Q = SHARED
) -> Iterator[Run]:
    """The completed runs of the agent's live version, or of the process, over the whole dataset. Newest first."""
    return _with_profile(full_runs_of_live(dataset, evaluated).filter(among), invocation)


def full_runs_of_live(dataset: Dataset, evaluated: EvaluatedVersion) -> QuerySet[Run]:
    """The same runs as `live_runs`, but of any branch, with any profile and in no order."""
    return whole_runs(dataset).filter(_of_live(evaluated), submitted=False, rescore_of=None)


def whole_runs(dataset: Dataset) -> QuerySet[Run]:
    """The completed runs over all cases."""
    runs = Run.with_deleted.filter(dataset=dataset, status=Status.COMPLETED)
    return runs.filter(tags__isnull=True, case_names__isnull=True)


def first_unspoiled(runs: Iterable[Run]) -> Run | None:
    """The first run that has no outage and lacks no verdict.

    An agent that always times out on some case has no such run, so one with only time-outs is the next best.
    """
    spoiled = []
    for run in runs:
        if not run.spoiled:
            return run
        spoiled.append(run)
    return next(filter(only_timed_out, spoiled), None)


def best_to_compare_with(runs: Iterator[Run]) -> Run | None:
    """The first run that is not spoiled, or else the first.

    A spoiled run is better than none: without a baseline, a suite runs with no gate on regressions.
    """
    first = next(runs, None)
    if first is None:
        return None
    return first_unspoiled(chain([first], runs)) or first


def successful(runs: Iterable[Run]) -> Iterator[Run]:
    return (run for run in runs if run.succeeded)


def held_baseline(
    dataset: Dataset,
    evaluated: EvaluatedVersion,
    invocation: Invocation | None,
    limits: Iterable[str],
    among: Q = SHARED,
) -> Run | None:
    """The baseline that a run with these limits must keep, because an earlier run did not meet one of them. Or None.

    If a newer run took its place, simply running again would hide what got worse, and open the gate. Where the limits
    hold on to different baselines, the oldest is kept.
    """
    held = [_held_for(limit, dataset, evaluated, invocation, among) for limit in limits]
    return min(filter(None, held), key=lambda run: run.origin, default=None)


def _held_for(
    limit: str, dataset: Dataset, evaluated: EvaluatedVersion, invocation: Invocation | None, among: Q
) -> Run | None:
    gated = Run.with_deleted.filter(MAY_HAVE_BASELINE_LIMITS, among, dataset=dataset)
    gated = gated.filter(scheduled=False, submitted=False, rescore_of=None)
    gated = gated.filter(baseline__status=Status.COMPLETED).select_related("baseline")
    live_id = evaluated.agent.live_id if isinstance(evaluated, Candidate) else None
    own_gate = None
    if isinstance(evaluated, Candidate) and evaluated.id != live_id:
        # A version that is not live keeps its own earlier baseline only after it really got worse. If its gate was only
        # inconclusive, a new run of the live version can settle the cases in doubt.
        own_gate = _unmet_gate(limit, _with_profile(gated.filter(candidate=evaluated), invocation))
        if own_gate and not own_gate.has_exceeded(limit):
            own_gate = None
        # What the live version lost against an earlier version says nothing about this one.
        gated = gated.filter(baseline__candidate__in=[live_id])
    unmet = own_gate or _unmet_gate(limit, _with_profile(gated.filter(_of_live(evaluated)), invocation))
    return newest_retry(unmet.baseline) if unmet and unmet.baseline else None


def rescored_baseline(run: Run, version: DatasetVersion) -> Run | None:
    """The run's baseline as scored by this version of the dataset, or None if it was not scored by that version."""
    baseline = run.baseline
    if baseline is None or baseline.dataset_version_id == version.id:
        return baseline
    rescores = Run.with_deleted.filter(dataset=run.dataset_id, dataset_version=version, status=Status.COMPLETED)
    sources = [baseline.id, *filter(None, [baseline.rescore_of_id])]
    return rescores.filter(rescore_of__in=sources).order_by(*NEWEST_FIRST).first()


def newest_retry(run: Run) -> Run:
    """The newest completed retry of the run, or the run itself if there is none."""
    # A run and all of its retries have the same `origin`, which is the number of the first.
    return Run.with_deleted.filter(dataset=run.dataset_id, origin=run.origin, status=Status.COMPLETED).latest("number")


def _unmet_gate(limit: str, newest_first: Iterable[Run]) -> Run | None:
    """The newest run that had this limit and did not meet it, unless a later run over the same cases met it.

    A run that was stopped has not met its gate.
    """
    cleared: list[set[str]] = []  # the tags of each later run that met its gate
    for run in newest_first:
        if limit not in run.baseline_limits:
            continue
        if run.tags and any(set(run.tags) <= subset for subset in cleared):
            continue
        if not run.has_met(limit):
            return run
        if not run.tags:
            return None
        cleared.append(set(run.tags))
    return None


def _of_live(evaluated: EvaluatedVersion) -> Q:
    """A filter for the runs of the agent's live version, or of any version of the process."""
    if isinstance(evaluated, Candidate):
        return Q(candidate__in=[evaluated.agent.live_id])
    return Q(process_version__process=evaluated.process_id)


def _with_profile(runs: QuerySet[Run], invocation: Invocation | None) -> Iterator[Run]:
    """The runs that used the same profile, newest first."""
    return having_profile(runs.defer("breakdown").order_by(*NEWEST_FIRST).iterator(50), invocation)


def having_profile(runs: Iterable[Run], invocation: Invocation | None) -> Iterator[Run]:
    """Keeps the runs that used this profile. Against another, cases that failed there anyway would hide regressions."""
    wanted = jsontext.dumps(invocation["overrides"] if invocation else {})
    return (run for run in runs if jsontext.dumps(run.overrides) == wanted)


def only_timed_out(run: Run) -> bool:
    """Whether time-outs alone spoiled the run, and not in all of its cases."""
    if run.deleted_at:
        return run.had_only_timeouts
    spoiled = attempts_of(run).filter(spoiled=True)
    # `run.spoiled` counts the spoiled cases, and `run.items` all cases.
    return run.spoiled < run.items and not spoiled.exclude(job__error_kind=ErrorKind.TIMEOUT.value).exists()
