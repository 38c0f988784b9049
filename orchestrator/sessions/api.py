"""The API for reading a session as a conversation."""

from typing import Any

from pydantic import Field
from rest_framework import serializers

from orchestrator.feedback.api import FeedbackShape
from orchestrator.sessions.queries import as_turns, fetch_session, session_url
from orchestrator.web.api.endpoints import Paging, WorkspaceAPI, endpoint, next_page
from orchestrator.web.api.rendering import AnyJSON


class SessionTurnShape(serializers.Serializer[Any]):
    traceId = serializers.CharField(source="job.trace_id")
    jobId = serializers.UUIDField(source="job.id")
    url = serializers.CharField(source="job.get_absolute_url")
    createdAt = serializers.DateTimeField(source="job.created_at")
    targetName = serializers.CharField(source="job.target_name")
    userId = serializers.CharField(source="job.end_user", allow_null=True)
    status = serializers.CharField(source="job.status")
    inputs = AnyJSON("object", source="job.inputs")
    output = AnyJSON("text", source="job.output", allow_null=True)
    error = AnyJSON("text", source="job.error", allow_null=True)
    feedback = FeedbackShape(many=True)


class SessionShape(serializers.Serializer[Any]):
    id = serializers.CharField()
    url = serializers.CharField()
    turns = SessionTurnShape(many=True)
    total = serializers.IntegerField(help_text="How many turns the session has.")
    next = serializers.URLField(allow_null=True)


class TurnPaging(Paging):
    limit: int = Field(1000, ge=1, le=1000)


class SessionAPI(WorkspaceAPI):
    @endpoint("jobs.view", SessionShape)
    def get(self, session_id: str, query: TurnPaging) -> dict[str, object]:
        """The session's turns, oldest first. Percent-encode its id."""
        jobs = fetch_session(self.actor, session_id)
        total = jobs.count()
        shown = jobs.defer("spans")[query.offset : query.offset + query.limit]
        return {
            "id": session_id,
            "url": session_url(self.actor.workspace_id, session_id),
            "turns": as_turns(list(shown)),
            "total": total,
            "next": next_page(self.request, query, total),
        }
