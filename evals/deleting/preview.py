"""Says in words what a deletion removes and what it leaves. The dialog, `sp` and the audit log show this."""

from collections.abc import Iterator
from dataclasses import dataclass

from django.db.models import Q, Sum

from evals.analysis.preferences.models import Preference
from evals.datasets.models import Dataset
from evals.deleting.finding import Found
from evals.deleting.generations import generations_in
from evals.deleting.names import stems_made_of_inputs
from evals.deleting.obstacles import refuse_obstacles
from evals.deleting.optimisations import is_in_use, optimisations_in
from evals.deleting.scope import Scope
from evals.gates.models import PublishGate
from evals.review.diagnoses.models import DiagnosedFailure
from evals.review.models import ReviewItem
from evals.runs.results.models import Result
from orchestrator.errors import Conflict
from orchestrator.files.models import StoredFile
from orchestrator.text.figures import count

MOST_NAMED = 10


@dataclass(frozen=True)
class Preview:
    title: str  # such as "Delete Run 12"
    goes: list[str]
    stays: list[str]
    obstacle: str | None  # why it cannot be done now


def preview(found: Found) -> Preview:
    verb = "Erase" if found.action == "case.erased" else "Delete"
    obstacle = None
    try:
        refuse_obstacles(found.scope)
    except Conflict as refusal:
        obstacle = refusal.message
    return Preview(f"{verb} {found.subject}", what_goes(found.scope), list(_what_stays(found.scope)), obstacle)


def what_goes(scope: Scope) -> list[str]:
    lines = [*_dataset(scope), *_runs(scope), *_production_jobs(scope), *_cases(scope), *_optimisations(scope)]
    if generations_in(scope).exists():
        lines.append("The generated cases that nobody has accepted, since they may quote the cases.")
    if scope.answer_ids:
        lines.append(f"The content of {count(len(scope.answer_ids), 'answer')} in evaluations, and verdicts’ reasons.")
    if (
        lines
        and (scope.dataset_id or not scope.run_ids)
        and StoredFile.objects.filter(workspace=scope.workspace_id).exists()
    ):
        lines.append("Any images and PDFs in these inputs, unless something else refers to them too.")
    diagnoses = _count_diagnoses(scope)
    if diagnoses:
        lines.append(f"{count(diagnoses, 'grouping')} of failures by a model, whose causes may quote what goes.")
    labels = _count_labels(scope)
    if labels:
        lines.append(f"{count(labels, 'label')} from the review queue, with notes and corrections.")
    return lines


def _dataset(scope: Scope) -> Iterator[str]:
    if scope.dataset_id is None:
        return
    dataset = Dataset.objects.get(id=scope.dataset_id)
    yield f"The draft with {count(dataset.case_count, 'case')}, and {count(dataset.versions.count(), 'version')}."
    if hasattr(dataset, "suite"):
        advice = " To go on with its file, give the suite another name." if dataset.suite.agent_id else ""
        yield f"The baseline of the suite {dataset.suite}.{advice}"


def _runs(scope: Scope) -> Iterator[str]:
    runs = scope.runs().filter(deleted_at=None)
    numbers = [str(number) for number in runs.order_by("number").values_list("number", flat=True)]
    if not numbers:
        return
    results = runs.aggregate(total=Sum("passed") + Sum("failed") + Sum("errors") + Sum("ungraded"))["total"]
    named = f"Run {numbers[0]}" if len(numbers) == 1 else f"Runs {_listed(numbers)}"
    yield f"{named}, with the answers, verdicts and traces of {count(results, 'result')}."
    preferences = Preference.objects.filter(Q(baseline__in=runs) | Q(candidate__in=runs)).count()
    if preferences:
        yield f"{count(preferences, 'preference')}, in which a judge compared these answers with another run’s."
    if scope.run_ids and len(numbers) > 1:
        yield "Retries and re-scores go with a run, because they reuse its answers."


def _production_jobs(scope: Scope) -> Iterator[str]:
    jobs = sum(some.count() for some in scope.production_jobs())
    if jobs:
        yield f"{count(jobs, 'production run')}, with traces, feedback, calls of other agents, and monitors’ scores."
    if jobs > 1 and any(scope.sessions.values()):
        yield "Later turns of the session go with a trace, because their own traces quote it."
    sessions = scope.memories().values("session").distinct().count()
    if sessions:
        yield f"What agents remember of {count(sessions, 'session')}."


def _cases(scope: Scope) -> Iterator[str]:
    for dataset in Dataset.objects.filter(id__in=scope.case_names).order_by("name"):
        names = sorted(scope.case_names[dataset.id])
        cases = f"the case {names[0]}" if len(names) == 1 else f"the cases {_listed(names)}"
        yield f"The content of {cases} in {dataset}: in the draft and in every version."
    if sum(map(len, scope.case_names.values())) > 1:
        yield "Cases go together if they have the same inputs, or were made from a trace or an answer that goes."
    results = sum(Result.objects.filter(case__in=cases).count() for cases in scope.published_cases())
    if results:
        yield f"The answers, traces and verdicts’ reasons of {count(results, 'result')} in evaluations."


def _optimisations(scope: Scope) -> Iterator[str]:
    optimisations = optimisations_in(scope)
    if optimisations:
        yield f"{count(len(optimisations), 'optimisation')}, whose proposed instructions may quote the cases."
    for optimisation in optimisations:
        if optimisation.candidate and not is_in_use(optimisation.candidate, scope):
            yield f"The optimised instructions of {optimisation.candidate}."


def _count_diagnoses(scope: Scope) -> int:
    failures = DiagnosedFailure.objects.filter(diagnosis__workspace=scope.workspace_id)
    groups = [failures.filter(diagnosis__run__in=scope.runs()), failures.filter(job__in=scope.answer_ids)]
    for cases in scope.published_cases():
        groups.append(failures.filter(job__in=Result.objects.filter(case__in=cases).values("job")))
    for jobs in scope.production_jobs():
        groups += [failures.filter(job__in=jobs), failures.filter(job__parent_job_id__in=jobs.values("id"))]
    return len({diagnosis_id for some in groups for diagnosis_id in some.values_list("diagnosis", flat=True)})


def _count_labels(scope: Scope) -> int:
    labelled = ReviewItem.objects.filter(workspace=scope.workspace_id, label__isnull=False)
    groups = [labelled.filter(result__run__in=scope.runs()), labelled.filter(job__in=scope.answer_ids)]
    groups += [labelled.filter(result__case__in=cases) for cases in scope.published_cases()]
    for jobs in scope.production_jobs():
        groups += [labelled.filter(job__in=jobs), labelled.filter(job__parent_job_id__in=jobs.values("id"))]
    return len({item_id for items in groups for item_id in items.values_list("id", flat=True)})


def _what_stays(scope: Scope) -> Iterator[str]:
    if scope.run_ids:
        yield "Each case’s outcome stays, so the run still serves as a baseline, and no regression is cleared."
        yield "The dataset’s cases stay, and so do cases that were made from these answers."
        gates = PublishGate.objects.filter(dataset__runs__in=scope.run_ids, agent__candidates__runs__in=scope.run_ids)
        if gates.exists():
            yield "If the publish gate rests on this run, it stays shut until a newer evaluation passes."
    if scope.dataset_id:
        yield "Production runs that its cases were made from stay, and so do cases in other datasets."
    if scope.answer_ids or scope.case_names:
        yield "Names, tags, outcomes and scores stay."
    if any(stems_made_of_inputs(dataset_id, names) for dataset_id, names in scope.batches_of_names()):
        yield "A name that was made of a case’s inputs is replaced."
    if scope.case_names:
        yield "An erased case is an error in later runs, until you fill it in again or remove it."
    if Dataset.objects.filter(id__in=scope.case_names, suite__isnull=False).exists():
        yield "The suite file still has the case, and would bring it back. Remove it there too."
    for optimisation in optimisations_in(scope):
        if optimisation.candidate and is_in_use(optimisation.candidate, scope):
            yield f"{optimisation.candidate} stays, as it is in use. Its optimised instructions may quote the cases."
    yield "Earlier backups and exports are not changed."


def _listed(names: list[str]) -> str:
    shown = ", ".join(names[:MOST_NAMED])
    return shown if len(names) <= MOST_NAMED else f"{shown} and {len(names) - MOST_NAMED:,} more"
