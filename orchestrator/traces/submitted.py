"""Reads the spans that are submitted together with an answer that was made elsewhere.

They are stored as received spans. Each turn also gets one span of Setpoint's own, which stands where the request to an
HTTP agent would, so the same rules tell whether the trace is whole. Nobody has to wait for these spans.
"""

import base64
import binascii
import time
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Annotated
from uuid import UUID

from pydantic import Field, StringConstraints, field_validator

from orchestrator.errors import Invalid, Refusal
from orchestrator.schemas import Note, Schema
from orchestrator.traces.conventions import read_span
from orchestrator.traces.received import SentSpan
from orchestrator.traces.spans import Span
from orchestrator.traces.trace import Trace

if TYPE_CHECKING:
    from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

MOST_TURNS = 1000


class SubmittedTurn(Schema):
    span_id: Annotated[str, StringConstraints(pattern="^[0-9a-f]{16}$")] = Field(
        description="The parent of the turn's root spans. A span without a parent is put under it too."
    )
    otlp_json: list[str] = Field([], description="OTLP trace exports, each as JSON text.")
    otlp_protobuf: list[str] = Field([], description="OTLP trace exports, each as protobuf in base64.")
    incomplete: Note | None = Field(None, description="Why spans may be missing. No check of the trace then passes.")


class SubmittedTrace(Schema):
    id: Annotated[str, StringConstraints(pattern="^[0-9a-f]{32}$")] | None = Field(
        None, description="It is kept if Setpoint's client made it. Otherwise the trace gets a new id."
    )
    turns: Annotated[list[SubmittedTurn], Field(min_length=1, max_length=MOST_TURNS)] = Field(
        description="One for each turn that the agent was asked, so only one for a case without earlier turns."
    )

    @field_validator("turns")
    @classmethod
    def _have_their_own_ids(cls, turns: list[SubmittedTurn]) -> list[SubmittedTurn]:
        if len({turn.span_id for turn in turns}) < len(turns):
            raise ValueError("Each turn needs a spanId of its own")
        return turns


@dataclass
class DecodedTrace:
    own: list[Span] = field(default_factory=list)  # one for each turn, as yet without a parent
    sent: list[SentSpan] = field(default_factory=list)

    def without_storing(self) -> Trace:
        """The trace as evaluators would get it."""
        first, *_ = self.own
        whole = Span(id="", parentId=None, kind="conversation", name="Turns", start=first["start"], end=first["end"])
        own = self.own
        if len(own) > 1:
            whole["end"] = own[-1]["end"]
            own = [whole, *(span | {"parentId": whole["id"]} for span in own)]
        return Trace(own, [read_span(span) for span in self.sent])


def decode_trace(trace: SubmittedTrace, trace_id: UUID) -> DecodedTrace:
    """Gives all spans this trace id. Spans that cannot be read make the trace incomplete, and the answer stays."""
    decoded = DecodedTrace()
    known: dict[str, SentSpan] = {}  # by their ids
    for turn in trace.turns:
        spans, loss = _read_turn(turn, trace_id, known)
        decoded.own.append(_own_span(turn.span_id, spans, turn.incomplete or loss))
        decoded.sent += spans
    return decoded


def _read_turn(turn: SubmittedTurn, trace_id: UUID, known: dict[str, SentSpan]) -> tuple[list[SentSpan], str | None]:
    """Returns the turn's spans, and why some were left out, if any were. It adds them to `known`."""
    from orchestrator.traces.otlp import spans_in  # protobuf is loaded on first use

    spans = []
    loss = None
    try:
        for export in _exports_of(turn):
            for sent in spans_in(export):
                if sent is None:
                    loss = "A span's ids are not valid."
                    continue
                span = replace(sent, trace_id=trace_id, parent_id=sent.parent_id or turn.span_id)
                if span.id not in known:
                    known[span.id] = span
                    spans.append(span)
                elif (known[span.id].name, known[span.id].start) != (span.name, span.start):
                    loss = "Two spans have the same id. That happens when the agent's code calls random.seed."
    except Refusal as refusal:
        loss = f"The submitted spans cannot be read. {refusal.message}"
    return spans, loss


def _exports_of(turn: SubmittedTurn) -> Iterator["ExportTraceServiceRequest"]:
    from orchestrator.traces.otlp import decode

    for text in turn.otlp_json:
        yield decode(text.encode(errors="surrogatepass"), "", is_json=True)
    for text in turn.otlp_protobuf:
        try:
            body = base64.b64decode(text.encode(errors="replace"), validate=True)
        except binascii.Error:
            raise Invalid("An export is not base64.") from None
        yield decode(body, "", is_json=False)


def _own_span(span_id: str, spans: list[SentSpan], loss: str | None) -> Span:
    now = time.time_ns() // 1000
    own: Span = {
        "id": span_id,
        "parentId": None,
        "kind": "task",
        "name": "Answer",
        "start": min((span.start for span in spans), default=now),
        "end": max((span.end for span in spans), default=now),
        "traceWait": 0,
        "submittedSpans": len(spans),
    }
    if loss:
        own["spansMissing"] = loss
    return own
