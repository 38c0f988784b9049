"""The endpoints to which agents export their OpenTelemetry spans and evaluation events."""

import logging
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, cast
from uuid import UUID

from django.core.exceptions import RequestDataTooBig
from django.db import OperationalError
from django.http import HttpResponse
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request

from orchestrator.access.tokens.models import Token
from orchestrator.errors import Invalid, Refusal, TooLarge
from orchestrator.feedback.actions import attach_to_new_jobs
from orchestrator.feedback.events import store_events
from orchestrator.traces.evaluation_events import EvaluationEvent, events_in
from orchestrator.traces.received import SentSpan
from orchestrator.web.api.endpoints import WorkspaceAPI

if TYPE_CHECKING:
    from google.protobuf.message import Message

log = logging.getLogger(__name__)

PROTOBUF = "application/x-protobuf"
JSON = "application/json"


class OtlpAPI(WorkspaceAPI):
    """Receives an export over OTLP/HTTP, with that protocol's bodies and errors. The token decides the workspace.

    Protobuf is imported on first use, since most servers never receive an export.
    """

    @extend_schema(exclude=True)
    def post(self, request: Request) -> HttpResponse:
        from google.rpc.status_pb2 import Status

        is_json = request.content_type.startswith(JSON)
        actor = cast(Token, request.auth).member
        encoding = request.headers.get("Content-Encoding", "").lower()
        try:
            actor.require("traces.send")
            response = self.receive(actor.workspace_id, _body_of(request), encoding, is_json=is_json)
        except Refusal as refusal:
            return _reply(Status(message=refusal.message), is_json, refusal.status)
        except OperationalError as error:  # exporters send again after a 503, and drop the batch after a 500
            log.warning("Spans could not be stored: %s", error)
            return _reply(Status(message="The database is not available."), is_json, 503)
        return _reply(response, is_json, 200)

    def receive(self, workspace_id: UUID, body: bytes, encoding: str, *, is_json: bool) -> "Message":
        """Stores the export, and returns the protocol's response."""
        raise NotImplementedError


class ExportAPI(OtlpAPI):
    def receive(self, workspace_id: UUID, body: bytes, encoding: str, *, is_json: bool) -> "Message":
        from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

        from orchestrator.traces import otlp
        from orchestrator.traces.ingest import ingest

        spans = _NotedSpans(otlp.spans_in(otlp.decode(body, encoding, is_json=is_json)))
        receipt = ingest(workspace_id, spans)
        attach_to_new_jobs(workspace_id, spans.trace_ids)
        refusals = store_events(workspace_id, spans.events)
        response = ExportTraceServiceResponse()
        if receipt.refused:
            response.partial_success.rejected_spans = receipt.refused
            response.partial_success.error_message = "Their ids are not valid, or their trace is too large."
        elif receipt.outlined:  # in OTLP, a message without rejected spans is a warning
            message = f"A trace is too large, so only outlines were kept of {receipt.outlined:,} of these spans."
            response.partial_success.error_message = message
        elif refusals.reasons:
            response.partial_success.error_message = refusals.message
        return response


class LogsExportAPI(OtlpAPI):
    def receive(self, workspace_id: UUID, body: bytes, encoding: str, *, is_json: bool) -> "Message":
        from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceResponse

        from orchestrator.traces import otlp

        refusals = store_events(workspace_id, otlp.evaluation_events_in_logs(body, encoding, is_json=is_json))
        response = ExportLogsServiceResponse()
        if refusals.reasons:
            response.partial_success.rejected_log_records = len(refusals.reasons)
            response.partial_success.error_message = refusals.message
        return response


class _NotedSpans:
    """Passes spans on one at a time, and notes their traces and evaluation events on the way."""

    def __init__(self, spans: Iterable[SentSpan | None]) -> None:
        self._spans = spans
        self.trace_ids: set[UUID] = set()
        self.events: list[EvaluationEvent] = []

    def __iter__(self) -> Iterator[SentSpan | None]:
        for span in self._spans:
            if span is not None:
                self.trace_ids.add(span.trace_id)
                self.events += events_in(span)
            yield span


def _body_of(request: Request) -> bytes:
    from orchestrator.traces import otlp

    if not request.content_type.startswith((JSON, PROTOBUF)):
        raise Invalid(f"Content-Type must be {PROTOBUF} or {JSON}.")
    try:
        return request.body
    except RequestDataTooBig:
        raise TooLarge(f"An export may have up to {otlp.MOST_BYTES // 2**20} MiB.") from None


def _reply(message: "Message", is_json: bool, status: int) -> HttpResponse:
    from google.protobuf.json_format import MessageToJson

    if is_json:
        return HttpResponse(MessageToJson(message, indent=None), JSON, status)
    return HttpResponse(message.SerializeToString(), PROTOBUF, status)
