"""Turns a case, its answer and its trace into the plain values that a user's `evaluate` is given."""

from decimal import Decimal
from typing import Any

from evals.evaluators.base import Sample
from evals.evaluators.python.signature import Signature
from orchestrator.text import jsontext
from orchestrator.text.jsontext import JSONObject
from orchestrator.traces.arguments import arguments_of
from orchestrator.traces.trace import Span, Trace, tool_name

MICROSECONDS_IN_A_SECOND = 1_000_000


def arguments_for(signature: Signature, sample: Sample, trace: Trace) -> JSONObject:
    """The value of each of the function's parameters. An expected output that the case lacks is left out."""
    wanted = signature.parameters
    arguments: JSONObject = {}
    if "input" in wanted:
        arguments["input"] = sample.inputs
    if "output" in wanted:
        arguments["output"] = _as_wanted(sample.answer.text, as_text="output" in signature.wanted_as_text)
    if "expected" in wanted and sample.expected is not None:
        arguments["expected"] = _as_wanted(sample.expected, as_text="expected" in signature.wanted_as_text)
    if "metadata" in wanted:
        arguments["metadata"] = sample.metadata
    if "trace" in wanted:
        arguments["trace"] = _trace_as_json(trace, sample.seconds)
    return {name: _plain(value) for name, value in arguments.items()}


def trace_argument(trace: Trace, seconds: float | None) -> JSONObject:
    """The value of the parameter `trace` alone."""
    plain: JSONObject = _plain(_trace_as_json(trace, seconds))
    return plain


def _as_wanted(value: Any, *, as_text: bool) -> Any:
    """The value as text if the code wants that. Otherwise, a text that holds a JSON object or array is parsed."""
    if as_text:
        return jsontext.as_text(value)
    return jsontext.structure_or_text(value) if isinstance(value, str) else value


def _trace_as_json(trace: Trace, seconds: float | None) -> JSONObject:
    untimed = _ids_of_untimed_spans(trace)
    return {
        "tool_calls": [_tool_call_as_json(span) for span in trace.tool_calls],
        "handoffs": trace.handoffs,
        "spans": [_span_as_json(span, is_timed=span["id"] not in untimed) for span in trace.spans],
        "seconds": seconds,
        "tokens": None if trace.tokens is None else sum(trace.tokens),
        "cost": trace.cost,
    }


def _ids_of_untimed_spans(trace: Trace) -> set[str | None]:
    """A model call that the cache answered has no duration, and so neither have the spans that it is in."""
    untimed: set[str | None] = set()
    for span in reversed(trace.own):  # children come before their parents
        if "cached" in span or span["id"] in untimed:
            untimed.update([span["id"], span["parentId"]])
    return untimed


def _tool_call_as_json(span: Span) -> JSONObject:
    """What the span does not record is left out, so that code which reads it fails, and cannot pass by its absence."""
    call: JSONObject = {"error": span.get("error")}
    if "isUnnamed" not in span:
        call["name"] = tool_name(span)
    if "input" in span:
        call["arguments"] = arguments_of(span)
    if "output" in span:
        call["output"] = span["output"]
    return call


def _span_as_json(span: Span, *, is_timed: bool) -> JSONObject:
    return {
        "id": span["id"],
        "parent_id": span["parentId"],
        "kind": span["kind"],
        "name": span["name"],
        "seconds": (span["end"] - span["start"]) / MICROSECONDS_IN_A_SECOND if is_timed else None,
        "input": span.get("input"),
        "output": span.get("output"),
        "error": span.get("error"),
        "attributes": span.get("attributes", {}),
    }


def _plain(value: Any) -> Any:
    """The value as Python's own `json` would give it, with floats for fractions, and with text that UTF-8 can hold."""
    if isinstance(value, str):
        return jsontext.encodable(value)
    if isinstance(value, Decimal):
        return float(value)
    if isinstance(value, dict):
        return {_plain(key): _plain(part) for key, part in value.items()}
    if isinstance(value, list):
        return [_plain(part) for part in value]
    return value
