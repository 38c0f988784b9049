from uuid import UUID

from django.db.models import QuerySet

from orchestrator.api.endpoints import Paging
from orchestrator.jobs.models import PROCESS, Job, Traffic
from orchestrator.traces.ids import is_own
from orchestrator.workspaces.models import Member


class JobFilter(Paging):
    traffic: Traffic | None = None
    status: Job.Status | None = None
    run_id: UUID | None = None


def find_jobs(actor: Member, query: JobFilter, *, of_processes: bool | None = None) -> QuerySet[Job]:
    """A run's jobs are all evaluations. Saying so again would lead SQLite to the wrong index."""
    wanted = {"status": query.status, "source_id": query.run_id}
    jobs = actor.rows(Job).filter(**{column: value for column, value in wanted.items() if value})
    if query.traffic and not (query.run_id and query.traffic == Traffic.EVALUATION):
        jobs = jobs.filter(traffic=query.traffic)
    if of_processes is not None:
        jobs = (jobs.filter if of_processes else jobs.exclude)(target_type=PROCESS)
    return jobs.defer("spans").order_by("-id")


def job_of_trace(actor: Member, trace_id: UUID) -> Job | None:
    return actor.rows(Job).filter(**{"id" if is_own(trace_id) else "external_trace": trace_id}).first()
