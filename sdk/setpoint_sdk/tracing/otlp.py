"""Writes spans as OTLP's JSON. OpenTelemetry's own encoder needs protobuf, whose versions often clash."""

import base64
import json
import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from setpoint_sdk.values import JSONObject

if TYPE_CHECKING:
    from opentelemetry.sdk.trace import ReadableSpan


def encode_span(span: "ReadableSpan", more_of_resource: Mapping[str, str] | None = None) -> str:
    """Returns one entry of an export's `resourceSpans`, as ASCII. Of the resource, it has only what names the agent."""
    resource = {
        name: value for name, value in span.resource.attributes.items() if name.startswith(("service.", "setpoint."))
    }
    scope = span.instrumentation_scope
    entry = {
        "resource": {"attributes": _attributes({**resource, **(more_of_resource or {})})},
        "scopeSpans": [{"scope": {"name": _text(scope.name) if scope else ""}, "spans": [_span(span)]}],
    }
    return json.dumps(entry, separators=(",", ":"))


def as_export(encoded_spans: Sequence[str]) -> str:
    return '{"resourceSpans":[' + ",".join(encoded_spans) + "]}"


def _span(span: "ReadableSpan") -> JSONObject:
    events = [
        {
            "name": _text(event.name),
            "attributes": _attributes(event.attributes),
            "droppedAttributesCount": getattr(event.attributes, "dropped", 0),
        }
        for event in span.events
    ]
    return {
        "traceId": f"{span.context.trace_id:032x}",
        "spanId": f"{span.context.span_id:016x}",
        "parentSpanId": f"{span.parent.span_id:016x}" if span.parent else "",
        "name": _text(span.name),
        "startTimeUnixNano": str(span.start_time or 0),
        "endTimeUnixNano": str(span.end_time or 0),
        "status": {"code": span.status.status_code.value, "message": _text(span.status.description or "")},
        "attributes": _attributes(span.attributes),
        "droppedAttributesCount": span.dropped_attributes,
        "events": events,
        "droppedEventsCount": span.dropped_events,
    }


def _attributes(attributes: Mapping[str, object] | None) -> list[JSONObject]:
    return [{"key": _text(name), "value": _value(value)} for name, value in (attributes or {}).items()]


def _value(value: object) -> JSONObject:
    if value is None:
        return {}
    if isinstance(value, str):
        return {"stringValue": _text(value)}
    if isinstance(value, bool):
        return {"boolValue": value}
    if isinstance(value, int) and -(2**63) <= value < 2**63:
        return {"intValue": str(int(value))}
    if isinstance(value, float) and math.isfinite(value):
        return {"doubleValue": value}
    if isinstance(value, bytes):
        return {"bytesValue": base64.b64encode(value).decode()}
    if isinstance(value, Mapping):
        return {"kvlistValue": {"values": _attributes(value)}}
    if isinstance(value, Sequence):
        return {"arrayValue": {"values": [_value(item) for item in value]}}
    return {"stringValue": _text(value)}


def _text(value: object) -> str:
    """Half of a surrogate pair would make the server refuse the whole export."""
    text = value if isinstance(value, str) else str(value)
    return text if text.isascii() else text.encode(errors="replace").decode()
