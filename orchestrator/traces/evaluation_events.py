"""OpenTelemetry's `gen_ai.evaluation.result` events, as they were sent.

Libraries send such an event as a log record, as an event of a span, or as a span of its own.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from uuid import UUID

from orchestrator.text.jsontext import JSONObject
from orchestrator.traces.received import SentSpan

EVENT_NAME = "gen_ai.evaluation.result"
NAME_ATTRIBUTE = "gen_ai.evaluation.name"


@dataclass(frozen=True)
class EvaluationEvent:
    trace_id: UUID | None
    span_id: str  # of the span that it is about, or "" if it names none
    attributes: JSONObject


def events_in(span: SentSpan) -> Iterator[EvaluationEvent]:
    for name, attributes in span.events:
        if name == EVENT_NAME:
            yield EvaluationEvent(span.trace_id, span.id, attributes)
    if NAME_ATTRIBUTE in span.attributes:
        yield EvaluationEvent(span.trace_id, span.parent_id or span.id, span.attributes)
