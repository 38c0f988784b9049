"""The span processor that gives each span to the case that made it. It changes no span, and exports none."""

import re

from opentelemetry.context import Context
from opentelemetry.sdk.trace import ReadableSpan, Span, SpanProcessor
from opentelemetry.trace import SpanKind

from setpoint_sdk.tracing import turns
from setpoint_sdk.tracing.turns import Turn

_ABOUT_AGENTS = re.compile(r"(gen_ai|ai|llm|tool|mcp|traceloop|openinference)\.")
MOST_STRAYS = 10_000  # that are watched at once


class Collector(SpanProcessor):
    """A stray span is one that starts while cases run, and belongs to none of them and to no incoming request.

    That happens when a task hands work to a thread without its context. The span is never sent, since it may as well be
    production traffic. If it tells of an agent's work, no case that was running then can claim to be whole.
    """

    def __init__(self) -> None:
        # For the ids of each open stray span, the turns that were running when it started.
        self._strays: dict[tuple[int, int], list[Turn]] = {}

    def on_start(self, span: Span, parent_context: Context | None = None) -> None:
        if not turns.running:
            return
        in_context = turns.current.get()
        if in_context == "outside":
            return
        key = _key_of(span)
        with turns.lock:
            turn = turns.running.get(span.context.trace_id) or in_context
            if turn and not turn.is_over:
                turn.open_spans += 1
                turns.owners[key] = turn
            elif self._is_stray(span, turn):
                self._watch(span)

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
        if span.parent:
            return (span.parent.trace_id, span.parent.span_id) in self._strays
        return span.kind not in (SpanKind.SERVER, SpanKind.CONSUMER)

    def _watch(self, span: Span) -> None:
        suspects = list(turns.running.values())
        _warn_about(span, suspects)
        if len(self._strays) >= MOST_STRAYS:
            del self._strays[next(iter(self._strays))]  # the oldest, which will hardly end any more
        self._strays[_key_of(span)] = suspects


def _key_of(span: ReadableSpan) -> tuple[int, int]:
    return span.context.trace_id, span.context.span_id


def _warn_about(stray: ReadableSpan, suspects: list[Turn]) -> None:
    if any(map(_ABOUT_AGENTS.match, stray.attributes or {})):
        for turn in suspects:
            turn.note_loss(
                "An agent, model or tool span started outside every case while this one ran, and may belong to it. "
                "Give threads the task's context, with asyncio.to_thread or contextvars.copy_context().run."
            )
