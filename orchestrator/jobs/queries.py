"""Finds the jobs that pages and the API list.

A job is nested if it stands for a call of an agent that another job's node or hand-off made. Its cost is already part
of its parent's.
"""

from collections.abc import Callable
from dataclasses import dataclass
from uuid import UUID

from django.db.models import Q, QuerySet
from pydantic import Field

from orchestrator.access.workspaces.models import Member
from orchestrator.jobs.models import PROCESS, Job, Traffic
from orchestrator.traces.ids import is_own
from orchestrator.web.api.endpoints import Paging

# A run that reuses another run's answers also owns that run's jobs. Higher apps register functions that give the
# filter for such a run's jobs, and None for any other run.
linked_run_filters: list[Callable[[Member, UUID], Q | None]] = []


class JobFilter(Paging):
    traffic: Traffic | None = None
    status: Job.Status | None = None
    run_id: UUID | None = None
    parent_job_id: UUID | None = Field(None, description="The calls that this job's nodes and hand-offs made.")


def find_jobs(actor: Member, query: JobFilter, *, of_processes: bool | None = None) -> QuerySet[Job]:
    jobs = actor.rows(Job)
    if query.status:
        jobs = jobs.filter(status=query.status)
    if query.parent_job_id:
        jobs = jobs.filter(parent_job_id=query.parent_job_id)
    if query.run_id:
        jobs = jobs.filter(_of_run(actor, query.run_id))
    # A run's jobs are all evaluations. Filtering by that again would lead SQLite to the wrong index.
    traffic_is_implied = query.run_id is not None and query.traffic == Traffic.EVALUATION
    if query.traffic and not traffic_is_implied:
        jobs = jobs.filter(traffic=query.traffic)
    if of_processes is True:
        jobs = jobs.filter(target_type=PROCESS)
    elif of_processes is False:
        jobs = jobs.exclude(target_type=PROCESS)
    # Ordering a job's nested jobs by id would lead SQLite to the index of all jobs.
    newest_first = ("-created_at", "-id") if query.parent_job_id else ("-id",)
    return jobs.defer("spans").order_by(*newest_first)


@dataclass
class OutermostJobs:
    """A list of jobs for paging. It leaves out those that are nested in another, so their costs can be added up."""

    actor: Member
    query: JobFilter

    def __getitem__(self, page: slice) -> QuerySet[Job]:
        outermost: QuerySet[Job] = find_jobs(self.actor, self.query).filter(parent_job_id=None)[page]
        return outermost

    def __len__(self) -> int:
        """Subtracts two counts that indexes answer. Counting with the filter would read every job's row."""
        total = find_jobs(self.actor, self.query).count()
        if self.query.run_id or self.query.traffic not in (None, Traffic.PRODUCTION):
            return total  # only production jobs are nested
        nested = self.actor.rows(Job).filter(parent_job_id__isnull=False)
        if self.query.status:
            nested = nested.filter(status=self.query.status)
        return max(total - nested.count(), 0)


def _of_run(actor: Member, run_id: UUID) -> Q:
    for find in linked_run_filters:
        condition = find(actor, run_id)
        if condition is not None:
            return condition
    return Q(source_id=run_id)  # `source_id` is the evaluation run that started the job


def job_of_trace(actor: Member, trace_id: UUID) -> Job | None:
    """Returns the trace's job, or None.

    A trace that Setpoint started has the same id as its job. For one that began elsewhere, the job has the trace's id
    in `external_trace`.
    """
    if is_own(trace_id):
        return actor.rows(Job).filter(id=trace_id).first()
    return actor.rows(Job).filter(external_trace=trace_id).first()
