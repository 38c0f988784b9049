"""Holds the spans of one call of a task, and knows which calls are going on. It needs no OpenTelemetry."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Literal

from setpoint_sdk.tracing.ids import new_span_id

if TYPE_CHECKING:
    from opentelemetry.sdk.trace import ReadableSpan

MOST_SPANS = 10_000  # of one turn
MOST_BYTES = 8 * 2**20  # of one attempt's spans, as they are sent
TOO_LARGE = f"The case has more than {MOST_SPANS:,} spans or {MOST_BYTES // 2**20} MiB of them, so some were left out."


def is_switched_off() -> bool:
    return os.environ.get("SETPOINT_TRACES", "").lower() in ("off", "0", "false", "no")


class Turn:
    """One call of a task. A case has one, and a further one for each of its earlier turns."""

    def __init__(self, trace_id: int) -> None:
        self.trace_id = trace_id
        self.span_id = new_span_id()  # the parent of the task's root spans
        self.spans: list[ReadableSpan] = []  # those that have ended
        self.incomplete: str | None = None  # why spans may be missing
        self.has_answered = False  # the task returned, and did not fail or time out
        self.is_over = False
        self.open_spans = 0

    def note_loss(self, reason: str) -> None:
        self.incomplete = self.incomplete or reason

    def add(self, span: "ReadableSpan") -> None:
        self.open_spans -= 1
        if len(self.spans) < MOST_SPANS:
            self.spans.append(span)
        else:
            self.note_loss(TOO_LARGE)


lock = threading.RLock()  # guards the two below and each turn. A span can end during garbage collection, so it nests.
running: dict[int, Turn] = {}  # by the id of their trace
owners: dict[tuple[int, int], Turn] = {}  # for the trace id and span id of each open span of a turn

current: ContextVar[Turn | Literal["outside"] | None] = ContextVar("setpoint_turn", default=None)


def begin(turn: Turn) -> None:
    with lock:
        running[turn.trace_id] = turn


def end(turn: Turn) -> None:
    """Takes no more spans for the turn. It can be called again, as when a task returns after its time-out."""
    with lock:
        if turn.is_over:
            return
        turn.is_over = True
        running.pop(turn.trace_id, None)
        if turn.open_spans:
            turn.note_loss("A span was still open when the task ended. Wait for all work, and read streams to the end.")
            for key in [key for key, owner in owners.items() if owner is turn]:
                del owners[key]


@contextmanager
def outside_cases() -> Iterator[None]:
    """Spans that start in this block are a part of no case's trace. Use it for a judge that a task or a test calls."""
    token = current.set("outside")
    try:
        yield
    finally:
        current.reset(token)
