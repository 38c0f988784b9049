"""Erases evaluations' answers, their traces and their verdicts' reasons. Outcomes, scores, times and costs stay.

An answer is the job of an evaluation. Each function that yields does so after each of its transactions.
"""

import secrets
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from uuid import UUID

from django.db import transaction
from django.db.models import Case, Exists, F, OuterRef, Q, Value, When

from evals.analysis.preferences.models import PreferenceCase
from evals.deleting.finding import with_linked_runs
from evals.deleting.jobs import delete_review_items, forget_shared_facts
from evals.deleting.runs import delete_deliveries
from evals.deleting.scope import Scope
from evals.evaluators.verdicts import StoredVerdict
from evals.review.diagnoses.models import Diagnosis
from evals.review.models import ReviewItem
from evals.runs.models import PendingCase, Run
from evals.runs.results.metric_pairs import ERASED_DIGEST
from evals.runs.results.models import AttemptResult, Result
from orchestrator.access.workspaces.models import Workspace
from orchestrator.calls.failure_groups import WAS_ERASED
from orchestrator.calls.failures import ErrorKind
from orchestrator.jobs.erased import ERASED_INPUTS, ERASED_TEXT
from orchestrator.jobs.models import Job
from orchestrator.storage.batches import in_batches
from orchestrator.storage.bulk import update_rows
from orchestrator.text import jsontext
from orchestrator.traces.deleting import delete_spans
from orchestrator.traces.models import ReceivedTrace


def erase_answers(workspace: Workspace, scope: Scope) -> Iterator[None]:
    """Erases the answers that the scope names, and all answers to its cases."""
    yield from _erase_traces(workspace, scope.answer_ids)
    selections = [Q(case__in=cases) for cases in scope.published_cases()]
    if scope.answer_ids:
        selections.append(Q(job_id__in=scope.answer_ids))
    for selection in selections:
        for table in (AttemptResult, Result):
            for batch in in_batches(table.objects.filter(selection).values_list("id", "job_id")):
                yield from _erase_traces(workspace, [job_id for _, job_id in batch if job_id])
                _erase_results(workspace, table, [row_id for row_id, _ in batch])
                yield
        # The queue comes last, because a retry that starts meanwhile copies verdicts from results into it.
        queued = PendingCase.objects.filter(selection, run__workspace=workspace)
        for batch in in_batches(queued.values_list("id", "job_id")):
            yield from _erase_traces(workspace, [job_id for _, job_id in batch if job_id])
            PendingCase.objects.filter(id__in=[row_id for row_id, _ in batch]).update(verdicts=None)
            yield
    _erase_errors_of_runs(scope)


def erase_jobs(job_ids: Collection[UUID]) -> None:
    """Overwrites the jobs' own content. From then on, a run that would reuse one of them records an error."""
    Job.objects.filter(id__in=job_ids).update(
        inputs=ERASED_INPUTS, output=_erased_if_set("output"), error=_erased_if_set("error"), spans=[]
    )


def _erased_if_set(column: str) -> Case:
    erased = When(**{f"{column}__isnull": False}, then=Value(jsontext.dumps(ERASED_TEXT)))
    return Case(erased, default=None)


def _erase_traces(workspace: Workspace, job_ids: Collection[UUID]) -> Iterator[None]:
    if not job_ids:
        return
    job_ids = [*job_ids, *_answers_that_were_replaced(workspace, job_ids)]
    forget_shared_facts(workspace.id, Job.objects.filter(id__in=job_ids))
    yield from delete_spans(workspace.id, job_ids)
    with transaction.atomic():
        workspace.lock()  # so that no retry starts between the two steps below
        received = ReceivedTrace.objects.filter(workspace=workspace, trace_id__in=job_ids)
        late = list(received.filter(has_late_spans=True).values_list("trace_id", flat=True))
        received.only("id").delete()
        erase_jobs(job_ids)
        _keep_gates_shut(late)
        delete_review_items(ReviewItem.objects.filter(job__in=job_ids))
        Diagnosis.objects.filter(failures__job__in=job_ids).delete()  # its causes may quote any of its failures
    yield
    yield from _erase_reasons_of_preferences(job_ids)


def _erase_reasons_of_preferences(job_ids: Collection[UUID]) -> Iterator[None]:
    """The judge was shown both answers, so erasing either takes its prompts and reasons."""
    cases = PreferenceCase.objects.filter(Q(baseline_job__in=job_ids) | Q(candidate_job__in=job_ids))
    for batch in in_batches(cases.values_list("id", "verdicts"), size=20):
        rows = [{"id": row_id, "verdicts": list(map(_without_text, verdicts))} for row_id, verdicts in batch]
        with transaction.atomic():
            update_rows(PreferenceCase, rows)
        yield


def _answers_that_were_replaced(workspace: Workspace, job_ids: Collection[UUID]) -> list[UUID]:
    """When robots keep dying on a case, an error replaces its answer, to which no result then refers."""
    run_ids = set(
        Job.objects.filter(id__in=job_ids, error_kind=ErrorKind.ROBOT_LOST).values_list("source_id", flat=True)
    )
    unused = Job.objects.filter(workspace=workspace, source_id__in=run_ids)
    for table in (Result, AttemptResult):
        unused = unused.exclude(Exists(table.objects.filter(job=OuterRef("id"))))
    queued = PendingCase.objects.filter(run__in=run_ids, job_id__isnull=False).values("job_id")
    return list(unused.exclude(id__in=queued).values_list("id", flat=True))


def _keep_gates_shut(job_ids: Collection[UUID]) -> None:
    """Notes on their runs that these jobs' traces gained spans after they were judged, which shuts a publish gate."""
    sources = Counter(Job.objects.filter(id__in=job_ids).values_list("source_id", flat=True))
    for run_id, traces in sources.items():
        if run_id:
            runs = Run.objects.filter(id__in=with_linked_runs(run_id))
            runs.update(erased_late_traces=F("erased_late_traces") + traces)


@transaction.atomic
def _erase_results(workspace: Workspace, table: type[Result] | type[AttemptResult], ids: list[int]) -> None:
    workspace.lock()  # so that a retry which has copied these verdicts has committed before its queue is erased
    results = table.objects.filter(id__in=ids)
    runs = (
        Run.with_deleted.filter(id__in=results.values_list("run_id", flat=True))
        .select_for_update(no_key=True)
        .order_by("id")
    )
    runs_by_id = {run.id: run for run in runs.only("breakdown")}
    rows = []
    causes_by_run = defaultdict[UUID, list[str]](list)
    for row_id, run_id, verdicts, cause in results.values_list("id", "run", "verdicts", "cause").iterator(10):
        # A digest would let someone confirm a guess of the text. A random one is equal to no other.
        row = {"id": row_id, "verdicts": list(map(_without_text, verdicts)), "output_digest": secrets.token_hex(8)}
        rows.append(row | {"cause": WAS_ERASED if cause else "", "wrong_fields": ""})
        if cause:
            causes_by_run[run_id].append(cause)
    if rows:
        update_rows(table, rows)
    if table is Result:
        Result.objects.filter(id__in=ids, case__inputs=ERASED_INPUTS).update(case_digest=ERASED_DIGEST)
        for run_id, causes in causes_by_run.items():
            _recount_causes(runs_by_id[run_id], causes)


def _without_text(verdict: StoredVerdict) -> StoredVerdict:
    erased = verdict.copy()
    erased["reason"] = ERASED_TEXT
    if "judge" in verdict:
        erased["judge"] = verdict["judge"].copy()
        erased["judge"].update({"instructions": ERASED_TEXT, "prompt": ERASED_TEXT, "replies": []})
    return erased


def _recount_causes(run: Run, erased_causes: list[str]) -> None:
    """A cause may quote an answer, such as an error that was submitted for it. The run keeps a count of each."""
    causes = Counter(run.breakdown.get("causes", {}))
    causes.subtract(erased_causes)
    causes[WAS_ERASED] += len(erased_causes)
    run.change(breakdown=run.breakdown | {"causes": {cause: cases for cause, cases in causes.items() if cases > 0}})


def _erase_errors_of_runs(scope: Scope) -> None:
    """The error that stopped a run may quote a request, and it is not known for which case."""
    for dataset_id in scope.case_names:
        stopped = Run.objects.filter(dataset=dataset_id, error__isnull=False)
        stopped.update(error="Its error was erased together with a case.")
        delete_deliveries(scope.workspace_id, Q(body__contains=str(dataset_id)) & Q(body__contains='"error": "'))
