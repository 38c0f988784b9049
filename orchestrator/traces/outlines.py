"""Makes the outline of a received span: a small copy without its long texts.

An outline has all that a trace's totals and its timeline depend on. Pages read outlines, so that they need not load
every message. Beyond a trace's limits, only outlines are kept. The keys of a span are described in `spans.py`.
"""

from typing import cast

from orchestrator.text import jsontext
from orchestrator.traces.arguments import digest_of_arguments
from orchestrator.traces.spans import (
    END_USER_ATTRIBUTES,
    INPUT_TOKENS,
    OUTPUT_TOKENS,
    SESSION_ATTRIBUTES,
    Span,
    StoredMessage,
    calls_in,
    questions_of,
    replies_of,
    results_in,
)

LARGE_SPAN = 4096  # bytes. A smaller span is read as quickly as an outline, so it gets none.
LONGEST_TEXT = 1000  # in characters
MOST_PROVIDERS_TOOLS = 100  # in one reply
_CONTENT = ("input", "output", "messages", "attributes", "asksForTools", "answerTools")
_ATTRIBUTES = (
    INPUT_TOKENS,
    OUTPUT_TOKENS,
    "gen_ai.agent.name",
    "gen_ai.operation.name",
    *SESSION_ATTRIBUTES,
    *END_USER_ATTRIBUTES,
)


def outline_of(span: Span, sent_bytes: int) -> Span:
    """Names and the error are shortened. An input, an output, a question or a reply is kept whole or not at all."""
    outline = cast(Span, {key: _shortened(value) for key, value in span.items() if key not in _CONTENT})
    outline["sentBytes"] = sent_bytes
    attributes = span["attributes"]
    outline["attributes"] = {name: _shortened(attributes[name]) for name in _ATTRIBUTES if name in attributes}
    if "input" in span and _is_short(span["input"]):
        outline["input"] = span["input"]
    elif span["kind"] == "tool":
        digest = digest_of_arguments(span)
        if digest:
            outline["argumentsDigest"] = digest
    if "output" in span and _is_short(span["output"]):
        outline["output"] = span["output"]
    elif "output" in span or not all(_is_short(reply["content"]) for reply in replies_of(span)[-1:]):
        outline["lacksAnswer"] = True
    if "messages" in span:
        outline["messages"] = [*_last_question(span), *_last_reply(span)]
    return outline


def _shortened(value: object) -> object:
    if isinstance(value, str):
        return value[:LONGEST_TEXT]
    return None if isinstance(value, dict | list) else value  # a name or an id is of no use in that form


def _is_short(value: object) -> bool:
    return len(jsontext.as_text(value)) <= LONGEST_TEXT


def _last_question(span: Span) -> list[StoredMessage]:
    last = questions_of(span)[-1:]
    return [{"role": "user", "content": question["content"]} for question in last if _is_short(question["content"])]


def _last_reply(span: Span) -> list[StoredMessage]:
    """Returns the last reply's text, with the names of the tools that the provider ran itself, which count as calls."""
    replies = replies_of(span)
    if not replies:
        return []
    last = replies[-1]
    reply: StoredMessage = {"role": last["role"][:LONGEST_TEXT], "content": "", "isReply": True}
    waits_for_a_tool = "toolCalls" in last and (span["kind"] != "model" or "toolResults" not in last)
    if _is_short(last["content"]) and not waits_for_a_tool:
        reply["content"] = last["content"]
    answered_ids = {result.get("id") for result in results_in(replies)}
    ran = [call for call in calls_in(replies) if "id" in call and call["id"] in answered_ids]
    if ran and span["kind"] == "model":
        reply["toolCalls"] = []
        reply["toolResults"] = []
        for call in ran[:MOST_PROVIDERS_TOOLS]:
            call_id = call["id"][:LONGEST_TEXT]
            reply["toolCalls"].append({"name": call["name"][:LONGEST_TEXT], "id": call_id})
            reply["toolResults"].append({"id": call_id})
    return [reply]
