"""The endpoint to which agents export their OpenTelemetry spans."""

import logging
from typing import TYPE_CHECKING, cast

from django.core.exceptions import RequestDataTooBig
from django.db import OperationalError
from django.http import HttpResponse
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request

from orchestrator.access.tokens.models import Token
from orchestrator.errors import Invalid, Refusal, TooLarge
from orchestrator.web.api.endpoints import WorkspaceAPI

if TYPE_CHECKING:
    from google.protobuf.message import Message

    from orchestrator.traces.ingest import Receipt

log = logging.getLogger(__name__)

PROTOBUF = "application/x-protobuf"
JSON = "application/json"


class ExportAPI(WorkspaceAPI):
    """Receives spans over OTLP/HTTP, with that protocol's bodies and errors. The token decides the workspace."""

    @extend_schema(exclude=True)
    def post(self, request: Request) -> HttpResponse:
        # Protobuf is loaded on first use: most servers never receive a span.
        from google.rpc.status_pb2 import Status
        from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

        is_json = request.content_type.startswith(JSON)
        try:
            receipt = _receive(request, is_json)
        except Refusal as refusal:
            return _reply(Status(message=refusal.message), is_json, refusal.status)
        except OperationalError as error:  # exporters send again after a 503, and drop the batch after a 500
            log.warning("Spans could not be stored: %s", error)
            return _reply(Status(message="The database is not available."), is_json, 503)
        response = ExportTraceServiceResponse()
        if receipt.refused:
            response.partial_success.rejected_spans = receipt.refused
            response.partial_success.error_message = "Their ids are not valid, or their trace is too large."
        elif receipt.outlined:  # in OTLP, a message without rejected spans is a warning
            message = f"A trace is too large, so only outlines were kept of {receipt.outlined:,} of these spans."
            response.partial_success.error_message = message
        return _reply(response, is_json, 200)


def _receive(request: Request, is_json: bool) -> "Receipt":
    """Stores the request's spans, and returns how many were not stored whole."""
    from orchestrator.traces import otlp
    from orchestrator.traces.ingest import ingest

    actor = cast(Token, request.auth).member
    actor.require("traces.send")
    if not is_json and not request.content_type.startswith(PROTOBUF):
        raise Invalid(f"Content-Type must be {PROTOBUF} or {JSON}.")
    try:
        body = request.body
    except RequestDataTooBig:
        raise TooLarge(f"An export may have up to {otlp.MOST_BYTES // 2**20} MiB.") from None
    encoding = request.headers.get("Content-Encoding", "").lower()
    export = otlp.decode(body, encoding, is_json=is_json)
    return ingest(actor.workspace_id, otlp.spans_in(export))


def _reply(message: "Message", is_json: bool, status: int) -> HttpResponse:
    from google.protobuf.json_format import MessageToJson

    if is_json:
        return HttpResponse(MessageToJson(message, indent=None), JSON, status)
    return HttpResponse(message.SerializeToString(), PROTOBUF, status)
