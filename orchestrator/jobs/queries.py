from uuid import UUID

from django.db.models import QuerySet

from orchestrator.api.endpoints import Paging
from orchestrator.jobs.models import Job, Traffic
from orchestrator.workspaces.models import Member


class JobFilter(Paging):
    traffic: Traffic | None = None
    status: Job.Status | None = None
    run_id: UUID | None = None


def find_jobs(actor: Member, query: JobFilter) -> QuerySet[Job]:
    wanted = {"traffic": query.traffic, "status": query.status, "source_id": query.run_id}
    jobs = actor.rows(Job).filter(**{column: value for column, value in wanted.items() if value})
    return jobs.defer("spans").order_by("-id")
