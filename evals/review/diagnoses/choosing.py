"""Chooses the failures of a run, or of a set of traces, that a diagnosis is about."""

from dataclasses import dataclass
from hashlib import blake2b
from uuid import UUID

from django.db.models import Exists, OuterRef, Q

from evals.evaluators.scoring.cases import NOT_PASSING
from evals.review.models import Label
from evals.runs.models import Run
from orchestrator.access.workspaces.models import Member
from orchestrator.feedback.models import Feedback
from orchestrator.jobs.erased import ERASED_INPUTS
from orchestrator.jobs.models import Job, Traffic
from orchestrator.jobs.queries import JobFilter, find_jobs

CHECKED_AT_ONCE = 1000


@dataclass(frozen=True)
class Chosen:
    positions_by_job: dict[UUID, int | None]  # in the order in which they are sent. A trace has no position.
    has_more: bool


def failures_of_run(run: Run, most: int) -> Chosen:
    """The cases that failed or were errors, in an order that is random but always the same.

    So the first batch, from which most causes get their names, is a fair sample.
    """
    results = run.results.filter(outcome__in=NOT_PASSING, job__isnull=False)
    failures = sorted(results.values_list("job", "position"), key=lambda failure: _lot_of(failure[0]))
    kept: list[tuple[UUID, int | None]] = []
    for start in range(0, len(failures), CHECKED_AT_ONCE):
        batch = failures[start : start + CHECKED_AT_ONCE]
        jobs = Job.objects.filter(id__in=[job_id for job_id, _ in batch])
        erased = set(jobs.filter(inputs=ERASED_INPUTS).values_list("id", flat=True))
        kept += [(job_id, position) for job_id, position in batch if job_id not in erased]
        if len(kept) > most:
            break
    return Chosen(dict(kept[:most]), has_more=len(kept) > most)


def failures_among_traces(actor: Member, filters: JobFilter, most: int) -> Chosen:
    """The newest agent runs that ended in an error, or that a monitor, a reviewer or an end user found wrong."""
    is_failure = (
        Q(status=Job.Status.FAILED)
        | Q(score__outcome__in=NOT_PASSING)
        | Q(review__label=Label.WRONG)
        | Exists(Feedback.objects.filter(job=OuterRef("id"), is_negative=True))
    )
    jobs = find_jobs(actor, filters, of_processes=False).exclude(traffic=Traffic.EVALUATION).filter(is_failure)
    newest = list(jobs.values_list("id", flat=True)[: most + 1])
    return Chosen(dict.fromkeys(sorted(newest[:most], key=_lot_of)), has_more=len(newest) > most)


def _lot_of(job_id: UUID) -> bytes:
    return blake2b(job_id.bytes, digest_size=8).digest()
