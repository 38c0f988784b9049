"""Reads spans that follow Arize's OpenInference conventions.

`span.text` reads an attribute, and whatever is named `take` also removes what it reads. `span.propose_kind` says what
the span stands for, unless a more telling kind is set. What another convention's reader has filled in is kept.
"""

from orchestrator.text import jsontext
from orchestrator.traces.conventions.messages import take_flattened
from orchestrator.traces.received import Kind, ReceivedSpan

# A "step" is a part of a framework that is no call of a chat model or a tool.
_KINDS: dict[str, Kind] = {
    "AGENT": "agent",
    "LLM": "model",
    "TOOL": "tool",
    "RETRIEVER": "retrieval",
    "CHAIN": "step",
    "EMBEDDING": "step",
    "RERANKER": "step",
    "GUARDRAIL": "step",
    "EVALUATOR": "step",
    "PROMPT": "step",
}
_NAMES = {"agent": "agent.name", "model": "llm.model_name", "tool": "tool.name"}


def read(span: ReceivedSpan) -> None:
    stated_kind = span.text("openinference.span.kind") or ""
    span.propose_kind(_KINDS.get(stated_kind.upper()))
    if span.kind in ("unknown", "step") and "tool.name" in span.attributes:
        span.propose_kind("tool")
    span.name = span.name or span.text(_NAMES.get(span.kind, ""))
    span.call_id = span.call_id or span.text("tool.id")
    span.answering_model = span.answering_model or span.text("llm.response.model_name")
    span.finish_reason += span.text("llm.finish_reason") or ""
    span.take_input_and_output(("input.value",), ("output.value",))
    if span.kind == "model" and span.output is not None:
        span.response_id = span.response_id or _response_id(span.output)
    prompt = take_flattened(span.attributes, "llm.input_messages", "user")
    replies = take_flattened(span.attributes, "llm.output_messages", "assistant")
    span.prompt = span.prompt or prompt
    span.replies = span.replies or replies


def _response_id(response: object) -> str | None:
    """OpenInference has no attribute for the reply's id. LangChain keeps the provider's fields under `llm_output`."""
    for path in ("id", "llm_output.id"):
        if jsontext.has(response, path):
            return str(jsontext.follow(response, path))
    return None
