"""The span processor that gives each span to the case that made it. It changes no span, and exports none."""

import re
from typing import TypeVar

from opentelemetry.context import Context
from opentelemetry.sdk.trace import ReadableSpan, Span, SpanProcessor
from opentelemetry.trace import SpanKind

from setpoint_sdk.tracing import turns
from setpoint_sdk.tracing.turns import Turn

_ABOUT_AGENTS = re.compile(r"(gen_ai|ai|llm|tool|mcp|traceloop|openinference)\.")
MOST_WATCHED = 10_000  # strays, and requests
MIXED = (
    "A span started in one case, under a span of another that ran at the same time. "
    "Use instrumentation that keeps runs apart, or a concurrency of 1."
)

Key = TypeVar("Key")
Value = TypeVar("Value")


class Collector(SpanProcessor):
    """A stray span is one that starts while cases run, and belongs to none of them and to no incoming request.

    That happens when a task hands work to a thread without its context. The span is never sent, since it may as well be
    production traffic. If it tells of an agent's work, no case that was running then can claim to be whole.
    """

    def __init__(self) -> None:
        # For the ids of each open stray span, the turns that were running when it started.
        self._strays: dict[tuple[int, int], list[Turn]] = {}
        self._requests: dict[int, None] = {}  # the trace ids of the latest incoming requests

    def on_start(self, span: Span, parent_context: Context | None = None) -> None:
        in_context = turns.current.get()
        if in_context == "outside":
            return
        key = _key_of(span)
        with turns.lock:
            turn = turns.running.get(span.context.trace_id) or in_context
            if turn and not turn.is_over:
                turn.open_spans += 1
                turns.owners[key] = turn
                if in_context and in_context is not turn and not in_context.is_over:
                    turn.note_loss(MIXED)
                    in_context.note_loss(MIXED)
            elif span.kind in (SpanKind.SERVER, SpanKind.CONSUMER):
                _put(self._requests, span.context.trace_id, None)
            elif turns.running and self._is_stray(span, turn):
                suspects = list(turns.running.values())
                _warn_about(span, suspects)
                _put(self._strays, key, suspects)

    def on_end(self, span: ReadableSpan) -> None:
        key = _key_of(span)
        with turns.lock:
            turn = turns.owners.pop(key, None)
            if turn:
                turn.add(span)
            elif key in self._strays:
                _warn_about(span, self._strays.pop(key))  # some libraries set the attributes only at the end

    def _is_stray(self, span: Span, ended_turn: Turn | None) -> bool:
        if ended_turn:
            # A worker that one case started keeps that case's context while it serves later ones. What a task goes on
            # to do after its time-out is its own.
            return ended_turn.has_answered
        return span.context.trace_id not in self._requests


def _put(entries: dict[Key, Value], key: Key, value: Value) -> None:
    if len(entries) >= MOST_WATCHED:
        del entries[next(iter(entries))]  # the oldest
    entries[key] = value


def _key_of(span: ReadableSpan) -> tuple[int, int]:
    return span.context.trace_id, span.context.span_id


def _warn_about(stray: ReadableSpan, suspects: list[Turn]) -> None:
    if any(map(_ABOUT_AGENTS.match, stray.attributes or {})):
        for turn in suspects:
            turn.note_loss(
                "An agent, model or tool span started outside every case while this one ran, and may belong to it. "
                "Give threads the task's context, with asyncio.to_thread or contextvars.copy_context().run."
            )
