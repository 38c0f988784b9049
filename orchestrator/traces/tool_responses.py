"""Turns what a trace's tools returned into a case's `toolResponses`, so that it can run again without the tools."""

from collections.abc import Sequence
from typing import Any

from orchestrator.text import jsontext
from orchestrator.text.jsontext import JSONObject
from orchestrator.traces.arguments import arguments_of
from orchestrator.traces.evidence import is_damaged, is_only_a_mask
from orchestrator.traces.spans import (
    Span,
    StoredMessage,
    StoredToolCall,
    StoredToolResult,
    calls_in,
    results_in,
    tool_name,
)
from orchestrator.traces.trace import Trace
from orchestrator.traces.tree import SpanTree

MOST_RESPONSES = 100  # callers keep at most so many for one case


def tool_responses(trace: Trace) -> list[JSONObject]:
    """Returns the responses of Setpoint's HTTP tools and nodes, and of an agent's own tools.

    A tool that asks another agent is left out. So is a received span that does not name its tool (`isUnnamed`).
    One of Setpoint's own spans counts if it sent an HTTP request, or if it has the key `canned`, which marks a call
    that a case's response can replace.
    """
    sent_a_request = {span["parentId"] for span in trace.of_kind("http")}
    delegating = _ids_around_handoffs(trace)
    results_by_call_id = _results_told_to_models(trace)
    responses = []
    for span in trace.tool_calls:
        if "received" in span:
            is_wanted = span["id"] not in delegating and "isUnnamed" not in span
        else:
            is_wanted = span["id"] in sent_a_request or "canned" in span
        if not is_wanted:
            continue
        outcome = _outcome(span, results_by_call_id)
        if outcome:
            arguments = arguments_of(span) if span["kind"] == "tool" else None
            responses.append(_call(tool_name(span), arguments) | outcome)
    return responses


def responses_in_messages(messages: Sequence[StoredMessage]) -> list[JSONObject]:
    """Returns the tool responses in the messages of earlier turns, whose spans are in other traces.

    Without ids, results are paired with calls in order.
    """
    results = results_in(messages)
    calls = calls_in(messages)
    call_ids = {call.get("id") for call in calls}
    responses = []
    for call in calls:
        result = _result_of(call, results, call_ids)
        if result is not None and call["name"]:
            results.remove(result)
            responses.append(_call(call["name"], call.get("arguments")) | _response(result.get("result")))
    return responses


def _ids_around_handoffs(trace: Trace) -> set[str]:
    """Returns the ids of the spans inside which another agent took over."""
    return SpanTree(trace.spans).ids_above(span for span in trace.spans if "handoff" in span)


def _results_told_to_models(trace: Trace) -> dict[str, object]:
    """Returns the tool results in the models' messages, by the id of their call."""
    results = {}
    for model in trace.model_calls:
        for result in results_in(model.get("messages", [])):
            if "id" in result:
                results[result["id"]] = result.get("result")
    return results


def _result_of(
    call: StoredToolCall, results: list[StoredToolResult], call_ids: set[str | None]
) -> StoredToolResult | None:
    """Returns the result with the call's id, or else the first one that belongs to no other call."""
    for result in results:
        if result.get("id") == call.get("id"):
            return result
    for result in results:
        if result.get("id") not in call_ids:
            return result
    return None


def _call(tool: str, arguments: Any) -> JSONObject:
    """Returns the keys that say which call a response is for. Masked, cut or broken arguments are left out."""
    call: JSONObject = {"tool": tool[:200]}
    if isinstance(arguments, dict) and not is_damaged(arguments):
        call["arguments"] = arguments
    return call


def _outcome(span: Span, results_by_call_id: dict[str, object]) -> JSONObject | None:
    """Returns the tool's error or response. If the span lacks both, the result that a model was sent is used."""
    if "error" in span:
        return {"error": span["error"]}
    # A mask is a text such as "[REDACTED]", which the sender put in place of the value.
    if "output" in span and not is_only_a_mask(span["output"]):
        return _response(span["output"])
    # `askedAs` is the id that the model gave the call, and `callId` the one that the tool's span states.
    call_id = span.get("askedAs", span.get("callId"))
    return _response(results_by_call_id[call_id]) if call_id in results_by_call_id else None


def _response(result: Any) -> JSONObject:
    text = jsontext.as_text(result)
    inner = jsontext.loosely(text)  # some libraries record a text as JSON, in quotes
    if isinstance(inner, str):
        text = inner
    return {"response": jsontext.structure_or_text(text)}
