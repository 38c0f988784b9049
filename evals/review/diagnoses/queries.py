"""Finds diagnoses, and their failures with all that is known of what went wrong."""

from collections.abc import Iterable
from dataclasses import dataclass
from uuid import UUID

from django.db.models import Q, QuerySet
from pydantic import Field

from evals.evaluators.failure_causes import MOST_CAUSES
from evals.evaluators.scoring.cases import NOT_PASSING
from evals.review.diagnoses.models import DiagnosedFailure, Diagnosis
from evals.review.models import Label, title_of
from evals.runs.results.models import Result
from orchestrator.access.workspaces.models import Member
from orchestrator.errors import Conflict, NotFound
from orchestrator.jobs.models import Job
from orchestrator.text import jsontext
from orchestrator.web.api.endpoints import Paging

NOT_GROUPED = 0  # stands for a cause's number in a filter


class DiagnosisFilter(Paging):
    run_id: UUID | None = None


class FailureFilter(Paging):
    cause: int | None = Field(None, ge=0, le=MOST_CAUSES, description="A cause's number, or 0 for those not grouped.")


@dataclass(frozen=True)
class Failure:
    id: int
    cause: int | None
    cause_name: str | None
    job: Job
    result: Result | None  # None for a trace

    @property
    def name(self) -> str:
        return self.result.name if self.result else title_of(self.job)

    @property
    def url(self) -> str:
        return (self.result or self.job).get_absolute_url()

    @property
    def reason(self) -> str:
        if self.result:
            return self.result.reason
        return " ".join(_complaints_about(self.job))


def find_diagnoses(actor: Member, query: DiagnosisFilter) -> QuerySet[Diagnosis]:
    diagnoses = actor.rows(Diagnosis).filter(Q(run=None) | Q(run__deleted_at=None))
    if query.run_id:
        diagnoses = diagnoses.filter(run=query.run_id)
    return diagnoses.select_related("run").defer("run__breakdown").order_by("-id")


def fetch_diagnosis(actor: Member, diagnosis_id: UUID) -> Diagnosis:
    diagnosis = actor.fetch(Diagnosis, id=diagnosis_id)
    if diagnosis.run and diagnosis.run.deleted_at:  # its rows are about to go
        raise NotFound("No such diagnosis.")
    return diagnosis


@dataclass(frozen=True)
class FailureList:
    """A diagnosis's failures, for paging: in the order of the run's cases, or the newest traces first."""

    diagnosis: Diagnosis
    cause: int | None

    def __getitem__(self, page: slice) -> list[Failure]:
        return with_details(self.diagnosis, self._rows[page])

    def __len__(self) -> int:
        return self._rows.count()

    @property
    def _rows(self) -> QuerySet[DiagnosedFailure]:
        rows = self.diagnosis.failures.order_by("position", "-job_id")
        if self.cause is None:
            return rows
        return rows.filter(cause=None if self.cause == NOT_GROUPED else self.cause)


def with_details(diagnosis: Diagnosis, rows: Iterable[DiagnosedFailure]) -> list[Failure]:
    rows = list(rows)
    jobs = Job.objects.defer("spans").select_related("score", "review").prefetch_related("feedback")
    jobs_by_id = jobs.in_bulk([row.job_id for row in rows])
    results: dict[int | None, Result] = {}
    if diagnosis.run:
        positions = [row.position for row in rows if row.position is not None]
        of_rows = diagnosis.run.results.filter(position__in=positions)
        results = {result.position: result for result in of_rows.select_related("case")}
    names = {number: cause["name"] for number, cause in enumerate(diagnosis.causes, start=1)}
    failures = []
    for row in rows:
        if row.job_id not in jobs_by_id:
            raise Conflict("One of these failures was deleted just now, and the diagnosis with it.")
        job = jobs_by_id[row.job_id]
        result = results.get(row.position)
        if result:
            result.job = job  # so that it is not read again
        cause = row.cause if row.cause in names else None  # a robot may have named it after the diagnosis was read
        failures.append(Failure(row.id, cause, names[cause] if cause else None, job, result))
    return failures


def _complaints_about(job: Job) -> Iterable[str]:
    score = getattr(job, "score", None)
    review = getattr(job, "review", None)
    if job.error:
        yield job.error
    elif score and score.outcome in NOT_PASSING:
        yield score.reason
    if review and review.label == Label.WRONG:
        yield f"A reviewer called it wrong. {review.note}".strip()
    for feedback in job.feedback.all():
        if feedback.is_negative:
            yield f"An end user gave {feedback.name}: {jsontext.as_text(feedback.value)}. {feedback.comment}".strip()
