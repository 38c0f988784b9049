"""The API for end users' feedback. A feedback token can use only `TraceFeedbackAPI.post`, also from another origin."""

from contextlib import suppress
from typing import Any, cast
from uuid import UUID

from django.db.models import QuerySet
from django.http import HttpRequest
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from orchestrator.access.tokens.models import Token
from orchestrator.errors import Conflict, NotFound, TooLarge
from orchestrator.feedback.actions import NewFeedback, give_feedback
from orchestrator.feedback.models import Feedback
from orchestrator.feedback.queries import FeedbackFilter, find_feedback
from orchestrator.web.api.endpoints import Paging, WorkspaceAPI, endpoint
from orchestrator.web.api.rendering import AnyJSON, Shape

MOST_BYTES = 64 * 1024  # of a request's body
# Any origin may ask, because the request carries its own token and no cookie counts.
CORS_HEADERS = {
    "Access-Control-Allow-Origin": "*",
    "Access-Control-Allow-Methods": "POST",
    "Access-Control-Allow-Headers": "Authorization, Content-Type, Idempotency-Key, traceparent, tracestate, baggage",
    "Access-Control-Expose-Headers": "Retry-After",
    "Access-Control-Max-Age": "7200",
}


class FeedbackShape(Shape):
    trace_id = serializers.CharField(source="trace_id.hex")
    job_id = serializers.UUIDField(allow_null=True, help_text="Empty until the trace has arrived.")
    negative = serializers.BooleanField(source="is_negative")

    class Meta:
        model = Feedback
        fields = ["id", "trace_id", "job_id", "name", "value", "comment", "negative", "source", "created_at"]


class SentFeedbackShape(serializers.Serializer[Any]):
    name = serializers.CharField()
    value = AnyJSON()
    comment = serializers.CharField(allow_null=True)


class FeedbackQuery(FeedbackFilter, Paging):
    pass


class FeedbackAPI(WorkspaceAPI):
    @endpoint("jobs.view", FeedbackShape, many=True)
    def get(self, query: FeedbackQuery) -> QuerySet[Feedback]:
        """End users' feedback, newest first."""
        return find_feedback(self.actor, query)


class TraceFeedbackAPI(WorkspaceAPI):
    takes_feedback_tokens = True

    @endpoint("feedback.send", SentFeedbackShape, status=201)
    def post(self, trace_id: UUID, body: NewFeedback) -> NewFeedback:
        """Stores an end user's rating, in place of an earlier one of that name. The trace may arrive later.

        The reply only repeats what was sent, so a feedback token learns nothing of the trace.
        """
        workspace_id = self.actor.workspace_id
        if cast(Token, self.request.auth).only_sends_feedback:
            with suppress(NotFound, Conflict):  # the trace was deleted, or has all the ratings that it takes
                give_feedback(workspace_id, trace_id, body, Feedback.Source.BROWSER)
        else:
            give_feedback(workspace_id, trace_id, body, Feedback.Source.API)
        return body

    def options(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Response:
        """Answers a browser's preflight request."""
        return Response(status=204)

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        if request.method == "OPTIONS":
            return  # a preflight request has no token
        super().initial(request, *args, **kwargs)
        if int(request.META.get("CONTENT_LENGTH") or 0) > MOST_BYTES:
            raise TooLarge(f"Feedback may have up to {MOST_BYTES // 1024} KiB.")

    @property
    def default_response_headers(self) -> dict[str, str]:
        return super().default_response_headers | CORS_HEADERS
