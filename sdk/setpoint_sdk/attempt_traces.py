"""Captures the trace of one attempt at a case, to be sent together with its output.

Until the user's code has imported OpenTelemetry, this imports nothing and does next to nothing.
"""

import os
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from importlib.util import find_spec

from setpoint_sdk.connection import Connection
from setpoint_sdk.errors import SetpointError
from setpoint_sdk.json_values import to_json
from setpoint_sdk.redaction import secrets_in, without_keys
from setpoint_sdk.tracing import otlp, turns
from setpoint_sdk.tracing.ids import new_trace_id
from setpoint_sdk.tracing.turns import Turn
from setpoint_sdk.values import JSONObject, given

NO_SPANS = "The task made no spans. Instrument its framework, or use the decorators of setpoint_sdk.tracing."
NO_SDK = "Spans can only be captured with the package opentelemetry-sdk. Install it."
IMPORTED_LATE = "OpenTelemetry was imported while this case ran. Import your agent before the evaluation starts."


class IncompleteTrace(SetpointError):
    """The trace may not show all that the agent did, so no scorer is given it."""


class AttemptTrace:
    def __init__(self) -> None:
        self._turns: list[Turn] = []
        self._began_without_opentelemetry = False
        self._submitted: JSONObject | None = None
        self._reading: JSONObject | None = None  # what the server made of it
        self._is_finished = False
        if _is_in_use() and _has_sdk():
            import setpoint_sdk.tracing.providers  # noqa: F401  # now, so that it is no part of the first case's time

    def turn(self) -> AbstractContextManager[None]:
        """Enter it around each call of the task, in the thread or the asyncio task that makes the call."""
        if not _is_in_use():
            self._began_without_opentelemetry = True
            return nullcontext()
        if self._is_finished or not _has_sdk() or turns.is_switched_off():
            return nullcontext()
        return self._capture()

    @contextmanager
    def _capture(self) -> Iterator[None]:
        from setpoint_sdk.tracing.providers import spans_go_to

        turn = Turn(self._turns[0].trace_id if self._turns else new_trace_id())
        self._turns.append(turn)
        turns.begin(turn)
        token = turns.current.set(turn)
        try:
            with spans_go_to(turn):
                yield
            turn.has_answered = not turn.is_over
        finally:
            turns.current.reset(token)
            turns.end(turn)

    def finish(self) -> JSONObject | None:
        """Returns an output's `trace`, or None if there are no spans. After a time-out, the task may still be going."""
        if not self._is_finished:
            self._is_finished = True
            self._submitted = self._encode()
        return self._submitted

    def output_fields(self) -> JSONObject:
        trace = self.finish()
        return {"trace": trace} if trace else {}

    def for_scorers(self, connection: Connection, seconds: float | None) -> JSONObject:
        """Returns the trace as the server reads it, which takes one request. Raises IncompleteTrace."""
        trace = self.finish()
        if trace is None:
            reason = NO_SPANS if _has_sdk() else NO_SDK
        else:
            body = given(trace=trace, durationSeconds=None if seconds is None else round(seconds, 6))
            self._reading = self._reading or connection.post("/evaluations/traces/read", body)
            if self._reading["trace"] is not None:
                return dict(to_json(self._reading["trace"]))  # a copy for each scorer
            reason = self._reading["incomplete"]
        raise IncompleteTrace(f"What the agent did cannot be told. {reason}")

    def _encode(self) -> JSONObject | None:
        if self._began_without_opentelemetry and _is_in_use() and _has_sdk() and not turns.is_switched_off():
            self._turns = self._turns or [Turn(new_trace_id())]
            self._turns[0].note_loss(IMPORTED_LATE)
        for turn in self._turns:
            turns.end(turn)
        if not any(turn.spans or turn.incomplete for turn in self._turns):
            return None
        entries = []
        room = turns.MOST_BYTES
        for turn in self._turns:
            encoded = _encode_spans(turn, room)
            room -= sum(map(len, encoded))
            span_id = f"{turn.span_id:016x}"
            entries.append(given(spanId=span_id, otlpJson=[otlp.as_export(encoded)], incomplete=turn.incomplete))
        return {"id": f"{self._turns[0].trace_id:032x}", "turns": entries}


def _encode_spans(turn: Turn, room: int) -> list[str]:
    """Encodes as many of the turn's spans as fit in `room` bytes, and lets go of them all."""
    encoded = []
    secrets = secrets_in(os.environ)
    for span in turn.spans:
        text = without_keys(otlp.encode_span(span), secrets)
        if len(text) <= room:
            encoded.append(text)
            room -= len(text)
        else:
            turn.note_loss(turns.TOO_LARGE)
    turn.spans = []
    return encoded


def _is_in_use() -> bool:
    return "opentelemetry.trace" in sys.modules


@cache
def _has_sdk() -> bool:
    try:
        return find_spec("opentelemetry.sdk.trace") is not None
    except ModuleNotFoundError:
        return False
