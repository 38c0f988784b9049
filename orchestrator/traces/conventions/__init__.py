"""Turns a span that an agent sent into a stored one, by every naming convention that Setpoint knows.

A convention is a set of attribute names, such as OpenTelemetry's GenAI or OpenInference. A reader is a function that
knows one, and fills in the `ReceivedSpan` from the `SentSpan`, which is the span as it arrived. One span may follow
several conventions, so every reader sees every span.
"""

import re

from orchestrator.traces.conventions import (
    genai,
    google_adk,
    infrastructure,
    langchain,
    llamaindex,
    mcp,
    openai_agents,
    openinference,
    openllmetry,
    pydantic_ai,
    usage,
    vercel,
)
from orchestrator.traces.conventions.secrets import redact_what_is_only_shown, without_secret_attributes
from orchestrator.traces.evidence import is_masked
from orchestrator.traces.received import UNEXPLAINED_ERROR, ReceivedSpan, SentSpan
from orchestrator.traces.spans import Span

# The readers of general conventions come first. Those of single frameworks follow, and correct what they found.
READERS = [
    vercel.read,
    genai.read,
    openinference.read,
    openllmetry.read,
    mcp.read,
    pydantic_ai.read,
    openai_agents.read,
    langchain.read,
    llamaindex.read,
    google_adk.read,
    infrastructure.read,
    usage.read,
]
_GENERIC_NAMES = ("tool", "tool_call", "execute_tool", "function", "agent", "invoke_agent", "span")


def read_span(sent: SentSpan) -> Span:
    span = ReceivedSpan(sent, without_secret_attributes(sent.attributes), error=sent.error)
    for read in READERS:
        read(span)
    if span.kind in ("agent", "tool"):
        span.name = _name(span)
    if span.kind == "tool":
        span.error = _tool_error(span)
    stored = span.stored()
    redact_what_is_only_shown(stored)
    return stored


def _name(span: ReceivedSpan) -> str | None:
    """Returns the name of the span's agent or tool, or None if it is not known.

    Exporters may shorten or mask the attribute that holds it, but not the span's own name, as in "execute_tool search".
    """
    from_span_name = span.sent.name.removeprefix("execute_tool ").removeprefix("tools/call ").removesuffix(".tool")
    if span.name and not is_masked(span.name):
        has_known_form = from_span_name != span.sent.name
        if has_known_form and from_span_name.startswith(span.name):
            return from_span_name
        return span.name
    is_one_word = re.fullmatch(r"[\w-]+", from_span_name)
    if is_one_word and from_span_name.lower() not in _GENERIC_NAMES:
        return from_span_name
    return None


def _tool_error(span: ReceivedSpan) -> str | None:
    """Returns the tool's error message, if it failed.

    Not every library sets the span's status, or gives it a message. UNEXPLAINED_ERROR is the text for a failure that
    came without one.
    """
    exceptions = [attributes for name, attributes in span.sent.events if name == "exception"]
    if exceptions and span.error in (None, UNEXPLAINED_ERROR):
        return str(exceptions[-1].get("exception.message") or UNEXPLAINED_ERROR)
    stated_error = span.error or span.text("error.type")
    if stated_error:
        return stated_error
    if isinstance(span.output, dict) and True in (span.output.get("isError"), span.output.get("is_error")):
        return UNEXPLAINED_ERROR
    return None
