"""Finds the tracer provider of the user's process, or stands in for it until there is one."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from opentelemetry import context, trace
from opentelemetry.sdk.trace import SpanLimits, SpanProcessor, TracerProvider
from opentelemetry.sdk.trace.sampling import ALWAYS_ON

from setpoint_sdk.tracing.collector import Collector
from setpoint_sdk.tracing.turns import Turn

MOST_ATTRIBUTES = 100_000  # OpenInference needs several for each message, and the usual limit is 128

_lock = threading.Lock()
_collector = Collector()
_collected: list[trace.TracerProvider] = []


class _StandIn(TracerProvider):
    """The global provider of a process that has none. When the user sets one, that takes over all of its tracers."""

    def get_tracer(self, *arguments: Any, **options: Any) -> trace.Tracer:
        return _FollowingTracer(self, super().get_tracer(*arguments, **options), arguments, options)


class _FollowingTracer(trace.Tracer):
    def __init__(self, stand_in: _StandIn, tracer: trace.Tracer, arguments: Any, options: Any) -> None:
        self.latest: tuple[trace.TracerProvider, trace.Tracer] = (stand_in, tracer)
        self.arguments = arguments
        self.options = options

    def of_global_provider(self) -> trace.Tracer:
        provider = trace.get_tracer_provider()
        if provider is not self.latest[0]:
            self.latest = (provider, provider.get_tracer(*self.arguments, **self.options))
        return self.latest[1]

    def start_span(self, *arguments: Any, **options: Any) -> trace.Span:
        return self.of_global_provider().start_span(*arguments, **options)

    def start_as_current_span(self, *arguments: Any, **options: Any) -> Any:
        return self.of_global_provider().start_as_current_span(*arguments, **options)


def global_provider() -> trace.TracerProvider:
    with _lock:
        if isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider):
            limits = SpanLimits(max_span_attributes=MOST_ATTRIBUTES)
            # `set_tracer_provider` works only once. Calling it would shut out a provider that the user sets later.
            trace._TRACER_PROVIDER = _StandIn(sampler=ALWAYS_ON, span_limits=limits)
    return trace.get_tracer_provider()


def add_processor(provider: trace.TracerProvider, processor: SpanProcessor) -> None:
    """Adds it beside the provider's own. One that takes no processors, such as the no-op provider, is left alone."""
    if isinstance(provider, TracerProvider):
        # Some subclasses drop their default exporter when they are given a processor.
        TracerProvider.add_span_processor(provider, processor)
    elif hasattr(provider, "add_span_processor"):
        provider.add_span_processor(processor)


def collect_from(provider: trace.TracerProvider) -> None:
    # Logfire's provider wraps another, which it replaces whenever it is configured.
    inner = getattr(provider, "provider", provider)
    with _lock:
        if inner not in _collected:
            add_processor(provider, _collector)
            _collected.append(inner)


@contextmanager
def spans_go_to(turn: Turn) -> Iterator[None]:
    """Makes the turn the parent of new spans, as a `traceparent` header would."""
    provider = global_provider()
    collect_from(provider)
    sampled = trace.TraceFlags(trace.TraceFlags.SAMPLED)
    parent = trace.SpanContext(turn.trace_id, turn.span_id, is_remote=True, trace_flags=sampled)
    token = context.attach(trace.set_span_in_context(trace.NonRecordingSpan(parent)))
    try:
        yield
    finally:
        context.detach(token)
        if trace.get_tracer_provider() is not provider:
            turn.note_loss("The tracer provider was set while this case ran. Set it before the evaluation starts.")
