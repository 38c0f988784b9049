"""Refuses a deletion that would open a gate, or whose content a robot would store again."""

from uuid import UUID

from django.db.models import Exists, OuterRef, Q, QuerySet

from evals.analysis.preferences.models import Preference, PreferenceCase
from evals.datasets.models import Dataset
from evals.deleting.finding import with_linked_runs
from evals.deleting.optimisations import refuse_active_optimisations
from evals.deleting.scope import Scope
from evals.runs.git.columns import SHARED
from evals.runs.models import ACTIVE, MAY_HAVE_BASELINE_LIMITS, NEWEST_FIRST, Run
from orchestrator.errors import Conflict
from orchestrator.jobs.models import Job
from orchestrator.storage.uses import refuse_if_used


def refuse_obstacles(scope: Scope) -> None:
    if scope.dataset_id:
        _refuse_needed_dataset(Dataset.objects.get(id=scope.dataset_id))
    active = Run.objects.filter(status__in=ACTIVE)
    writers = [
        scope.runs().filter(status__in=ACTIVE),
        active.filter(dataset__in=scope.case_names),
        active.filter(id__in=runs_with_answers(scope)),
    ]
    for runs in writers:
        run = runs.first()
        if run:
            raise Conflict(f"{run} is still going. Cancel it, or wait for its end.", code="run_active")
    _refuse_active_preferences(scope)
    refuse_active_optimisations(scope)
    for jobs in scope.production_jobs():
        if jobs.filter(status=Job.Status.RUNNING).exists():
            raise Conflict("One of these jobs is still running. Try again when it has ended.", code="job_running")


def _refuse_active_preferences(scope: Scope) -> None:
    """A judge's reason may quote the answers, and would be stored after they were erased."""
    runs = Run.objects.filter(
        Q(id__in=scope.runs()) | Q(dataset__in=scope.case_names) | Q(id__in=runs_with_answers(scope))
    )
    waiting = PreferenceCase.objects.filter(preference=OuterRef("id"), outcome="waiting")
    preference = Preference.objects.filter(Q(baseline__in=runs) | Q(candidate__in=runs), Exists(waiting)).first()
    if preference:
        compared = f"{preference.baseline} and {preference.candidate}"
        raise Conflict(f"A judge is comparing {compared}. Cancel that, or wait for its end.", code="preference_active")


def runs_with_answers(scope: Scope) -> list[UUID]:
    """Returns the ids of the runs that made or reuse the evaluation jobs which the scope names."""
    sources = Job.objects.filter(id__in=scope.answer_ids).values_list("source_id", flat=True)
    return [run_id for source in set(sources) if source for run_id in with_linked_runs(source)]


def _refuse_needed_dataset(dataset: Dataset) -> None:
    if dataset.gates.exists():
        raise Conflict(f"{dataset} is a publish gate. Remove the gate first.", code="dataset_is_a_gate")
    refuse_if_used(dataset)  # for example by a schedule
    # The suite file would start again without a baseline, and its next run would pass with the same regressions.
    gated = Run.with_deleted.filter(MAY_HAVE_BASELINE_LIMITS, dataset=dataset, from_suite=True, tags__isnull=True)
    _refuse_unmet_limits(dataset, gated)
    _refuse_unmet_limits(dataset, gated.filter(SHARED))  # a branch that passes clears nothing on the default branch


def _refuse_unmet_limits(dataset: Dataset, gated: QuerySet[Run]) -> None:
    newest_first = gated.filter(case_names__isnull=True).defer("breakdown").order_by(*NEWEST_FIRST).iterator(50)
    newest = next((run for run in newest_first if run.baseline_limits), None)
    if newest and not newest.is_active and not all(map(newest.has_met, newest.baseline_limits)):
        message = (
            f"{newest} did not meet its suite’s limit on regressions or on a metric’s drop, and deleting {dataset} "
            "would clear that. Mend or accept them first. Meanwhile you can erase cases and delete runs."
        )
        raise Conflict(message, code="suite_has_regressions")
