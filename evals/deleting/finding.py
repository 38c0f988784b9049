"""Works out what goes with the thing that someone wants to delete: all that holds a copy of its content.

An answer is the job of an evaluation. A case's source is the job that it was made from. A linked run is a retry or a
re-score, which reuses another run's answers.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self
from uuid import UUID

from django.db.models import Q, QuerySet
from pydantic import Field, model_validator

from evals.datasets.capture import as_trace_id
from evals.datasets.models import QUESTION, Case, Dataset, ReplacedCase, VersionCase
from evals.deleting.scope import Scope
from evals.runs.models import PendingCase, Run
from evals.runs.results.models import AttemptResult, Result
from orchestrator.access.workspaces.models import Member
from orchestrator.errors import NotFound
from orchestrator.jobs.erased import ERASED_INPUTS
from orchestrator.jobs.models import Job, Traffic
from orchestrator.jobs.queries import job_of_trace
from orchestrator.schemas import Name, Schema
from orchestrator.storage.content.fields import AsStored
from orchestrator.traces.summaries import catch_up_briefly, with_latest_spans

# The tables that hold cases, each with the lookup from a row to its dataset.
CASE_TABLES: dict[type[Case] | type[VersionCase] | type[ReplacedCase], str] = {
    Case: "dataset",
    VersionCase: "version__dataset",
    ReplacedCase: "draft__dataset",
}
_JOB_COLUMNS = ("traffic", "source_id", "parent_job_id", "external_trace", "session", "end_user", "created_at")

CaseKey = tuple[UUID, str]  # the id of its dataset, and its name


class Target(Schema):
    """What to delete. Give one of these, or `datasetId` with `caseName` to erase that case."""

    run_id: UUID | None = None
    dataset_id: UUID | None = None
    case_name: Name | None = None
    trace_id: UUID | None = None
    session_id: Name | None = None
    user_id: Name | None = Field(None, description="An end user.")

    @model_validator(mode="after")
    def _names_one_thing(self) -> Self:
        given = [self.run_id, self.dataset_id, self.trace_id, self.session_id, self.user_id]
        if sum(value is not None for value in given) != 1:
            raise ValueError("Give exactly one of runId, datasetId, traceId, sessionId and userId")
        if "case_name" in self.model_fields_set and not (self.case_name and self.dataset_id):
            raise ValueError("To erase a case, give its caseName and the datasetId")  # and never delete the dataset
        return self


@dataclass(frozen=True)
class Found:
    subject: str  # such as "Run 12". It holds nothing that is deleted, and no id of a session or an end user.
    action: str  # for the audit log
    scope: Scope


def find(actor: Member, target: Target) -> Found:
    scope = Scope(workspace_id=actor.workspace_id)
    if target.run_id:
        run = actor.fetch(Run, id=target.run_id)
        scope.run_ids = with_linked_runs(run.id)
        return Found(str(run), "run.deleted", scope)
    if target.dataset_id:
        dataset = actor.fetch(Dataset, id=target.dataset_id)
        if target.case_name:
            return _find_case(scope, dataset, target.case_name)
        scope.dataset_id = dataset.id
        return Found(f"the dataset {dataset}", "dataset.deleted", scope)
    if target.trace_id:
        return _find_trace(actor, scope, target.trace_id)
    return _find_conversations(actor, scope, target)


def with_linked_runs(run_id: UUID) -> list[UUID]:
    """Returns the run's id, and those of its retries and re-scores, and of theirs.

    Deleted ones count, because they refer to its answers until their own deletion has ended.
    """
    ids = [run_id]
    newly_found = [run_id]
    while newly_found:
        linked = Run.with_deleted.filter(Q(retry_of__in=newly_found) | Q(rescore_of__in=newly_found))
        newly_found = list(linked.exclude(id__in=ids).values_list("id", flat=True))
        ids += newly_found
    return ids


def _find_case(scope: Scope, dataset: Dataset, name: str) -> Found:
    if not any(cases.filter(name=name).exists() for cases in _cases_of(dataset.id)):
        raise NotFound(f"Neither the draft of {dataset} nor any of its versions has a case named {name}.")
    _Copies(scope).add_case((dataset.id, name))
    return Found(f"a case of {dataset}", "case.erased", scope)


def _find_trace(actor: Member, scope: Scope, trace_id: UUID) -> Found:
    job = job_of_trace(actor, trace_id)
    if job is None or job.is_erased:
        raise NotFound("No such trace.")
    _Copies(scope).add_job(with_latest_spans(job))  # they may say which session it belongs to, and when it began
    return Found(f"the trace {trace_id.hex}", "trace.deleted", scope)


def _find_conversations(actor: Member, scope: Scope, target: Target) -> Found:
    """Finds everything of a session, or of an end user."""
    catch_up_briefly(actor.workspace_id)  # spans that have only just arrived may say whose trace it is
    if target.session_id:
        scope.sessions[target.session_id] = None
        found = Found("a session", "session.deleted", scope)
    else:
        scope.end_user = target.user_id
        found = Found("an end user’s data", "end_user.deleted", scope)
    if not scope.memories().exists() and not any(jobs.exists() for jobs in scope.production_jobs()):
        raise NotFound(f"Nothing is stored of this {'session' if target.session_id else 'end user'}.")
    _Copies(scope).add_cases_made_from_its_jobs()
    return found


class _Copies:
    """Adds cases and jobs to a scope, each with whatever was made from it, and with what an erased case came from."""

    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self._sources = _sources_of_cases(scope.workspace_id)

    def add_job(self, job: Job) -> None:
        self._add_job(_outermost(job), whole_session=False)
        self.add_cases_made_from_its_jobs()

    def add_case(self, case: CaseKey) -> None:
        dataset_id, _ = case
        names = _names_of_copies(case)
        self._scope.case_names[dataset_id] = names
        for name in names:
            for job in self._sources.get((dataset_id, name), []):
                self._add_job(job, whole_session=True)  # the case holds the earlier turns too
        self.add_cases_made_from_its_jobs()

    def add_cases_made_from_its_jobs(self) -> None:
        """It goes on until none is new, since a case may have been made from an answer to another."""
        while True:
            others = [case for case in self._sources if not self._has_case(case)]
            made = [case for case in others if any(map(self._has_job, self._sources[case]))]
            if not made:
                return
            for dataset_id, name in made:
                self._scope.case_names.setdefault(dataset_id, set()).add(name)

    def _add_job(self, job: Job, *, whole_session: bool) -> None:
        scope = self._scope
        if job.traffic == Traffic.EVALUATION:
            scope.answer_ids.add(job.id)
        elif job.session:
            # The later turns go too, because their traces hold the conversation so far.
            scope.sessions[job.session] = None if whole_session else job.created_at
        else:
            scope.job_ids.add(job.id)

    def _has_case(self, case: CaseKey) -> bool:
        dataset_id, name = case
        return name in self._scope.case_names.get(dataset_id, ())

    def _has_job(self, job: Job) -> bool:
        if job.traffic != Traffic.EVALUATION:
            return self._scope.covers(job)
        if job.id in self._scope.answer_ids:
            return True
        return bool(self._scope.case_names) and any(map(self._has_case, _cases_answered_by(job)))


def _cases_of(dataset_id: UUID) -> Iterator[QuerySet[Case | VersionCase | ReplacedCase]]:
    for table, path in CASE_TABLES.items():
        yield table._default_manager.filter(**{path: dataset_id})


def _names_of_copies(case: CaseKey) -> set[str]:
    """Returns the names under which the dataset has or had the same question: duplicates, and the case's old names.

    Columns are compared as they are stored, which spares reading the dataset's large values.
    """
    dataset_id, name = case
    stored = {f"stored_{column}": AsStored(column) for column in QUESTION}
    tables = [cases.annotate(**stored) for cases in _cases_of(dataset_id)]
    same_question = Q(pk__in=[])
    for cases in tables:
        with_content = cases.filter(name=name).exclude(inputs={}).exclude(inputs=ERASED_INPUTS)
        for question in with_content.values(*stored).distinct():
            same_question |= Q(**question)
    names = {name}
    for cases in tables:
        names.update(cases.filter(same_question).values_list("name", flat=True).distinct())
    return names


def _sources_of_cases(workspace_id: UUID) -> dict[CaseKey, list[Job]]:
    """Returns the jobs that the workspace's cases were made from. A nested job is replaced by its parent."""
    cases_by_trace = defaultdict[UUID, set[CaseKey]](set)
    for table, path in CASE_TABLES.items():
        cases = table._default_manager.filter(source_trace_id__isnull=False, **{f"{path}__workspace": workspace_id})
        for source, dataset_id, name in cases.values_list("source_trace_id", path, "name").distinct():
            trace_id = as_trace_id(source)
            if trace_id:
                cases_by_trace[trace_id].add((dataset_id, name))
    sources = defaultdict[CaseKey, list[Job]](list)
    jobs = Job.objects.filter(workspace=workspace_id).only(*_JOB_COLUMNS)
    trace_ids = list(cases_by_trace)
    for start in range(0, len(trace_ids), 500):
        batch = trace_ids[start : start + 500]
        for job in [*jobs.filter(id__in=batch), *jobs.filter(external_trace__in=batch)]:
            for case in cases_by_trace[UUID(job.trace_id)]:
                sources[case].append(_outermost(job))
    return dict(sources)


def _outermost(job: Job) -> Job:
    """Returns the job's parent if it has one, since a nested job is only a copy of a part of that."""
    if job.parent_job_id is None:
        return job
    return Job.objects.only(*_JOB_COLUMNS).filter(id=job.parent_job_id).first() or job


def _cases_answered_by(job: Job) -> Iterator[CaseKey]:
    columns = ("run__dataset", "case__name")
    yield from Result.objects.filter(job=job).values_list(*columns)
    yield from AttemptResult.objects.filter(job=job).values_list(*columns)
    yield from PendingCase.objects.filter(run__in=[job.source_id], job_id=job.id).values_list(*columns)
