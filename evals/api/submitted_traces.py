"""Reads a trace for a scorer that runs in the user's process, so that the conventions are known only here."""

from typing import Annotated, Any

from pydantic import Field
from rest_framework import serializers

from evals.evaluators.python.arguments import trace_argument
from orchestrator.schemas import Number, Schema
from orchestrator.text.jsontext import JSONObject
from orchestrator.traces.ids import new_trace_id
from orchestrator.traces.submitted import SubmittedTrace, decode_trace
from orchestrator.web.api.endpoints import WorkspaceAPI, endpoint
from orchestrator.web.api.rendering import AnyJSON


class TraceReadingShape(serializers.Serializer[Any]):
    trace = AnyJSON("object", allow_null=True, help_text="Null if it may not show all that the agent did.")
    incomplete = serializers.CharField(allow_null=True, help_text="Why it may not.")


class TraceToRead(Schema):
    trace: SubmittedTrace
    duration_seconds: Annotated[Number, Field(le=10**6)] | None = None


class TraceReadingAPI(WorkspaceAPI):
    @endpoint("evaluations.create", TraceReadingShape)
    def post(self, body: TraceToRead) -> JSONObject:
        """Returns the trace as a Python check gets it, or else why it may not show everything. Nothing is stored."""
        trace = decode_trace(body.trace, new_trace_id()).without_storing()
        if trace.blind_spot:
            return {"trace": None, "incomplete": trace.blind_spot}
        seconds = None if body.duration_seconds is None else float(body.duration_seconds)
        return {"trace": trace_argument(trace, seconds), "incomplete": None}
