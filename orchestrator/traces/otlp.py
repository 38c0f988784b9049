"""Reads OTLP/HTTP export requests, as protobuf or JSON."""

import base64
import json
import math
import re
import zlib
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import islice
from typing import TypeVar
from uuid import UUID

from google.protobuf import json_format
from google.protobuf.message import DecodeError, Message
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.trace.v1.trace_pb2 import Span as OtlpSpan

from orchestrator.errors import Invalid, TooLarge
from orchestrator.text import jsontext
from orchestrator.text.jsontext import JSONObject
from orchestrator.traces.evaluation_events import EVENT_NAME, EvaluationEvent
from orchestrator.traces.received import UNEXPLAINED_ERROR, SentSpan

MOST_BYTES = 64 * 2**20
MOST_SPANS = 100_000
# Once it is parsed, a protobuf message takes up to 150 bytes, even if it was sent in two.
MOST_SHORT_FIELDS = 3_000_000
# The tag of a field that may hold one of a list of messages, such as a span or an attribute, and a length below 32.
_SHORT_FIELD = re.compile(rb"[\x0a\x12\x1a\x22\x4a\x5a\x6a][\x00-\x1f]")
_TOO_MANY_VALUES = "The export has too many values. Send fewer spans at a time."
_NO_EXPORT = "The body is not an OTLP trace export"
ERROR_STATUS = 2  # OTLP's STATUS_CODE_ERROR
# For each Content-Encoding, the value of `wbits` that tells zlib which header to expect.
_WINDOW_BITS = {"gzip": 16 + zlib.MAX_WBITS, "deflate": zlib.MAX_WBITS}

Export = TypeVar("Export", bound=Message)


def decode(body: bytes, encoding: str, *, is_json: bool) -> ExportTraceServiceRequest:
    request = _parse(ExportTraceServiceRequest(), body, encoding, _NO_EXPORT, is_json=is_json)
    span_count = sum(len(scope.spans) for group in request.resource_spans for scope in group.scope_spans)
    if span_count > MOST_SPANS:
        raise TooLarge(f"An export may have up to {MOST_SPANS:,} spans.")
    return request


def evaluation_events_in_logs(body: bytes, encoding: str, *, is_json: bool) -> Iterator[EvaluationEvent]:
    """Yields the evaluation events of an export of logs. Any other record is passed over."""
    request = _parse(ExportLogsServiceRequest(), body, encoding, "The body is not an OTLP logs export", is_json=is_json)
    for group in request.resource_logs:
        for scope in group.scope_logs:
            for record in scope.log_records:
                attributes = _mapping(record.attributes)
                # Before log records had a field for the event's name, it was an attribute.
                if EVENT_NAME not in (record.event_name, attributes.get("event.name")):
                    continue
                has_a_trace = len(record.trace_id) == 16 and any(record.trace_id)
                span_id = record.span_id.hex() if len(record.span_id) == 8 else ""
                yield EvaluationEvent(_trace_id(record.trace_id) if has_a_trace else None, span_id, attributes)


def _parse(request: Export, body: bytes, encoding: str, complaint: str, *, is_json: bool) -> Export:
    try:
        if encoding not in ("", "identity"):
            body = inflate(body, encoding)
        if is_json:
            text = body.decode("utf-8-sig", errors="surrogatepass")
            jsontext.refuse_too_many_values(text)
            fields = json.loads(text, object_hook=_with_base64_ids)
            if not isinstance(fields, dict):
                raise ValueError("it is not a JSON object")
            json_format.ParseDict(fields, request, ignore_unknown_fields=True)
        else:
            _refuse_too_many_short_fields(body)
            request.ParseFromString(body)
    except jsontext.TooManyValues:
        raise TooLarge(_TOO_MANY_VALUES) from None
    except (ValueError, TypeError, RecursionError, DecodeError, json_format.ParseError) as error:
        raise Invalid(f"{complaint}: {str(error)[:300]}") from None
    return request


def _refuse_too_many_short_fields(body: bytes) -> None:
    """Raises TooLarge if parsing the body would take too much memory. It only counts bytes that look like fields."""
    if len(body) <= 2 * MOST_SHORT_FIELDS:
        return
    if any(islice(_SHORT_FIELD.finditer(body), MOST_SHORT_FIELDS, None)):
        raise TooLarge(_TOO_MANY_VALUES)


def spans_in(request: ExportTraceServiceRequest) -> Iterator[SentSpan | None]:
    """Yields each span of the request, or None in place of one whose ids are not valid.

    OTLP groups spans by their resource (the service that sent them) and scope (the library that recorded them).
    """
    for group in request.resource_spans:
        resource = _mapping(group.resource.attributes)
        resource_size = group.resource.ByteSize()
        for scope in group.scope_spans:
            library = scope.scope.name[:200]
            for span in scope.spans:
                yield _sent_span(span, resource, resource_size, library) if _has_valid_ids(span) else None


def _has_valid_ids(span: OtlpSpan) -> bool:
    """An id that is all zeros is not valid. A root span's parent id may be that, or empty."""
    if len(span.trace_id) != 16 or len(span.span_id) != 8 or len(span.parent_span_id) not in (0, 8):
        return False
    return any(span.trace_id) and any(span.span_id)


def _sent_span(span: OtlpSpan, resource: JSONObject, resource_size: int, library: str) -> SentSpan:
    start = span.start_time_unix_nano // 1000
    end = span.end_time_unix_nano // 1000
    error = None
    if span.status.code == ERROR_STATUS:
        error = span.status.message or UNEXPLAINED_ERROR
    events = []
    dropped_events = span.dropped_events_count
    for event in span.events:
        events.append((event.name, _mapping(event.attributes)))
        dropped_events += event.dropped_attributes_count
    return SentSpan(
        trace_id=_trace_id(span.trace_id),
        id=span.span_id.hex(),
        parent_id=span.parent_span_id.hex() if any(span.parent_span_id) else None,
        name=span.name,
        start=start,
        end=max(end, start),
        error=error,
        attributes=_mapping(span.attributes),
        resource=resource,
        library=library,
        events=events,
        dropped_attributes=span.dropped_attributes_count,
        dropped_events=dropped_events,
        size=span.ByteSize() + resource_size,  # parts of the resource are stored with each span
    )


@lru_cache(maxsize=1000)
def _trace_id(sent: bytes) -> UUID:
    return UUID(bytes=sent)


def inflate(body: bytes, encoding: str) -> bytes:
    if encoding not in _WINDOW_BITS:
        raise Invalid("Content-Encoding may be gzip or deflate.")
    stream = zlib.decompressobj(_WINDOW_BITS[encoding])
    try:
        inflated = stream.decompress(body, MOST_BYTES + 1)
    except zlib.error as error:
        raise Invalid(f"{_NO_EXPORT}: {error}") from None
    if len(inflated) > MOST_BYTES:
        raise TooLarge(f"An export may have up to {MOST_BYTES // 2**20} MiB after decompression.")
    if not stream.eof or stream.unused_data:
        raise Invalid(f"{_NO_EXPORT}: the compressed body is not one whole stream")
    return inflated


def _with_base64_ids(fields: JSONObject) -> JSONObject:
    """OTLP spells ids in hex, where protobuf's own JSON has base64."""
    for name in fields.keys() & {"traceId", "spanId", "parentSpanId"}:
        id_bytes = bytes.fromhex(fields[name] or "")
        fields[name] = base64.b64encode(id_bytes).decode()
    return fields


def _mapping(pairs: Iterable[KeyValue]) -> JSONObject:
    return {pair.key: _value(pair.value) for pair in pairs}


def _value(value: AnyValue) -> object:
    """Converts a protobuf attribute value to one that JSON can hold."""
    text = value.string_value
    if text:  # most values are text, and this is quicker than asking for the kind
        return text
    kind = value.WhichOneof("value")
    match kind:
        case "array_value":
            return [_value(item) for item in value.array_value.values]
        case "kvlist_value":
            return _mapping(value.kvlist_value.values)
        case "bytes_value":
            return base64.b64encode(value.bytes_value).decode()
        case "double_value" if not math.isfinite(value.double_value):
            return str(value.double_value)
    return getattr(value, kind) if kind else None
