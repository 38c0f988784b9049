"""Reads a session as a conversation. Each of its turns is one job."""

from dataclasses import dataclass
from urllib.parse import urlencode
from uuid import UUID

from django.db.models import QuerySet
from django.urls import reverse

from orchestrator.access.workspaces.models import Member
from orchestrator.errors import NotFound
from orchestrator.feedback.models import Feedback
from orchestrator.feedback.queries import feedback_by_job
from orchestrator.jobs.models import Job, Traffic
from orchestrator.schemas import Name, Schema
from orchestrator.traces.summaries import catch_up_briefly


class ChosenSession(Schema):
    session_id: Name


@dataclass(frozen=True)
class Turn:
    job: Job
    feedback: list[Feedback]


def jobs_in_session(workspace_id: UUID, session_id: str) -> QuerySet[Job]:
    """Oldest first, by when each began, whatever the order in which their traces arrived."""
    in_sessions = Job.objects.exclude(session="")  # so that SQLite picks the sessions' index
    ids = in_sessions.filter(workspace=workspace_id, session=session_id).values("id")
    turns = Job.objects.filter(id__in=ids, parent_job_id=None).exclude(traffic=Traffic.EVALUATION)
    return turns.order_by("created_at", "id")


def fetch_session(actor: Member, session_id: str) -> QuerySet[Job]:
    """The session's jobs, oldest first. Raises NotFound if it has none."""
    chosen = ChosenSession.parse({"sessionId": session_id})
    catch_up_briefly(actor.workspace_id)  # spans that have only just arrived may name the session
    jobs = jobs_in_session(actor.workspace_id, chosen.session_id)
    if not jobs.exists():
        raise NotFound("No such session.")
    return jobs


def as_turns(jobs: list[Job]) -> list[Turn]:
    feedback = feedback_by_job(jobs)
    return [Turn(job, feedback[job.id]) for job in jobs]


def session_url(workspace_id: UUID, session_id: str) -> str:
    """The id is in the query, because a browser would resolve one such as ".." in a path."""
    return f"{reverse('session', args=[workspace_id])}?{urlencode({'id': session_id})}"
