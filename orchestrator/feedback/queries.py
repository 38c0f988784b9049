"""Finds stored feedback."""

from collections import defaultdict
from collections.abc import Sequence
from uuid import UUID

from django.db.models import QuerySet
from pydantic import Field

from orchestrator.access.workspaces.models import Member
from orchestrator.feedback.models import Feedback
from orchestrator.jobs.models import Job
from orchestrator.schemas import Name, Schema


class FeedbackFilter(Schema):
    agent_id: UUID | None = None
    name: Name | None = None
    negative: bool | None = None
    trace_id: UUID | None = Field(None, description="This also finds feedback whose trace has not arrived.")


def find_feedback(actor: Member, query: FeedbackFilter) -> QuerySet[Feedback]:
    """Newest first."""
    feedback = actor.rows(Feedback)
    if query.agent_id:
        feedback = feedback.filter(job__target_id=query.agent_id)
    if query.name:
        feedback = feedback.filter(name=query.name)
    if query.negative is not None:
        feedback = feedback.filter(is_negative=query.negative)
    if query.trace_id:
        feedback = feedback.filter(trace_id=query.trace_id)
    return feedback.order_by("-created_at", "-id")


def feedback_by_job(jobs: Sequence[Job]) -> dict[UUID, list[Feedback]]:
    """Each job's feedback, oldest first, also if it is not attached yet. The jobs must be of one workspace."""
    job_ids = {UUID(job.trace_id): job.id for job in jobs}
    by_job = defaultdict[UUID, list[Feedback]](list)
    if jobs:
        rows = Feedback.objects.filter(workspace=jobs[0].workspace_id, trace_id__in=job_ids)
        for feedback in sorted(rows, key=lambda row: row.id):
            by_job[job_ids[feedback.trace_id]].append(feedback)
    return by_job
