"""The span of one call of a decorated function. Nothing that goes wrong in here reaches the user's code."""

import logging
import os
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from opentelemetry import context, propagate, trace

from setpoint_sdk.tracing import call_attributes
from setpoint_sdk.tracing.call_attributes import Kind
from setpoint_sdk.tracing.setup import COMMAND_ENDPOINT, send_to_setpoint
from setpoint_sdk.values import JSONObject

log = logging.getLogger("setpoint_sdk.tracing")

_tracer = trace.get_tracer("setpoint_sdk")
_MODEL_CALL = context.create_key("setpoint model call")


@dataclass(frozen=True)
class Traced:
    """A decorated function."""

    function: Callable[..., Any]
    kind: Kind
    name: str
    hidden: Collection[str]  # the parameters whose values are not recorded


class CallSpan:
    def __init__(self, traced: Traced, args: Any, kwargs: Any) -> None:
        self._kind = traced.kind
        self._span: trace.Span = trace.INVALID_SPAN
        self._context = context.get_current()
        self.stated_usage: JSONObject = {}
        with _never_raising():
            self._start(traced)
        if self._span.is_recording():
            with _never_raising():
                arguments = call_attributes.named_arguments(traced.function, args, kwargs, traced.hidden)
                self._span.set_attributes(call_attributes.of_arguments(traced.kind, arguments))

    @property
    def is_recording(self) -> bool:
        return self._span.is_recording()

    def _start(self, traced: Traced) -> None:
        if os.environ.get(COMMAND_ENDPOINT):
            send_to_setpoint()
            if not trace.get_current_span().get_span_context().is_valid:
                self._context = propagate.extract({"traceparent": os.environ.get("TRACEPARENT", "")}, self._context)
        name = f"{call_attributes.OPERATIONS[traced.kind]} {traced.name}"
        attributes = call_attributes.of_function(traced.kind, traced.name)
        self._span = _tracer.start_span(name, self._context, attributes=attributes)
        self._context = trace.set_span_in_context(self._span, self._context)
        if traced.kind == "model":
            self._context = context.set_value(_MODEL_CALL, self, self._context)

    @contextmanager
    def as_current(self) -> Iterator[None]:
        """A generator enters this for each step, and finds the spans still current that it had opened itself."""
        token = context.attach(self._context)
        try:
            yield
        finally:
            self._context = context.get_current()
            context.detach(token)

    def succeed(self, result: object) -> None:
        if self._span.is_recording():
            with _never_raising():
                self._span.set_attributes(call_attributes.of_result(self._kind, result))
        self._end()

    def succeed_with_texts(self, texts: list[str]) -> None:
        """A retriever's texts are its documents. Any other function's are the pieces of one streamed text."""
        self.succeed(texts if self._kind == "retriever" else "".join(texts))

    def fail(self, error: BaseException) -> None:
        with _never_raising():
            self._span.set_status(trace.StatusCode.ERROR, type(error).__name__)  # in case its text cannot be made
            self._span.set_status(trace.StatusCode.ERROR, f"{type(error).__name__}: {error}".removesuffix(": "))
        self._end()

    def _end(self) -> None:
        with _never_raising():
            self._span.set_attributes(self.stated_usage)
        with _never_raising():
            self._span.end()


def state_usage(attributes: JSONObject) -> None:
    call = context.get_value(_MODEL_CALL)
    if isinstance(call, CallSpan):
        call.stated_usage |= attributes


@contextmanager
def _never_raising() -> Iterator[None]:
    try:
        yield
    except Exception:
        log.debug("A part of a call could not be traced.", exc_info=True)
