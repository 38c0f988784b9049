"""Reads spans that follow OpenTelemetry's GenAI conventions, in their current and earlier versions.

`span.sent` is the span as it arrived, and the `ReceivedSpan` is what Setpoint makes of it. The readers of several
conventions fill it in one after another, so a field may be set already. `span.text` returns the first of the named
attributes that holds text. `span.take` returns the first that is present, and removes it from the attributes.
`span.propose_kind` sets the kind, unless a more specific one is set.
"""

from orchestrator.traces.conventions.messages import read_messages, take_flattened
from orchestrator.traces.evidence import decoded
from orchestrator.traces.received import Kind, ReceivedSpan

# For each of Setpoint's kinds of span, the values of gen_ai.operation.name. A "step" is any other known work.
_OPERATIONS: dict[Kind, tuple[str, ...]] = {
    "agent": ("invoke_agent", "invoke_workflow"),
    "model": ("chat", "generate_content", "text_completion"),
    "tool": ("execute_tool",),
    "memory": ("search_memory", "create_memory", "update_memory", "upsert_memory", "delete_memory"),
    "retrieval": ("retrieval", "vector_db_retrieve"),  # the second is OpenLLMetry's
    "step": ("embeddings", "create_agent", "plan", "agent_step", "create_memory_store", "delete_memory_store"),
}
_KINDS = {operation: kind for kind, operations in _OPERATIONS.items() for operation in operations}
_NAMES = {
    "agent": ("gen_ai.agent.name", "gen_ai.workflow.name"),
    "model": ("gen_ai.request.model", "gen_ai.response.model"),
    "tool": ("gen_ai.tool.name",),
}
_INPUTS = ("gen_ai.tool.call.arguments", "gen_ai.memory.query.text", "gen_ai.retrieval.query.text")
_OUTPUTS = ("gen_ai.tool.call.result", "gen_ai.memory.records", "gen_ai.retrieval.documents")
_PROMPTS = ("gen_ai.input.messages", "gen_ai.prompt")
_REPLIES = ("gen_ai.output.messages", "gen_ai.completion")
_MESSAGE_EVENTS = {f"gen_ai.{role}.message": role for role in ("system", "user", "assistant", "tool")}


def read(span: ReceivedSpan) -> None:
    operation = span.text("gen_ai.operation.name")
    span.propose_kind(_KINDS.get(operation or ""))
    if span.kind == "unknown" and "gen_ai.tool.name" in span.attributes:
        span.propose_kind("tool")
    # OpenInference is another convention, which has its own attribute for the kind.
    states_no_kind = not operation and "openinference.span.kind" not in span.attributes
    if span.kind == "unknown" and states_no_kind and "gen_ai.request.model" in span.attributes:
        span.propose_kind("model")
    if span.kind == "memory":
        span.access = "read" if operation == "search_memory" else "write"
    span.name = span.name or span.text(*_NAMES.get(span.kind, ()))
    span.is_workflow = operation == "invoke_workflow"
    span.call_id = span.call_id or span.text("gen_ai.tool.call.id")
    span.answering_model = span.text("gen_ai.response.model")
    span.response_id = span.text("gen_ai.response.id")
    for name in ("gen_ai.response.finish_reasons", "gen_ai.completion.0.finish_reason"):
        span.finish_reason += str(span.attributes.get(name, ""))
    span.take_input_and_output(_INPUTS, _OUTPUTS)
    _read_messages(span)


def _read_messages(span: ReceivedSpan) -> None:
    for _, event in span.sent.events:
        for name in event.keys() & {*_PROMPTS, *_REPLIES, "gen_ai.system_instructions"}:
            span.attributes.setdefault(name, event[name])
    instructions = span.take("gen_ai.system_instructions")
    prompt = read_messages(span.take(*_PROMPTS), "user")
    if not prompt:
        # Earlier versions spread the messages over numbered attributes, such as gen_ai.prompt.0.content.
        prompt = take_flattened(span.attributes, "gen_ai.prompt", "user")
    replies = read_messages(span.take(*_REPLIES), "assistant")
    if not replies:
        replies = take_flattened(span.attributes, "gen_ai.completion", "assistant")
    span.prompt = span.prompt or prompt
    span.replies = span.replies or replies
    if not span.prompt and not span.replies:
        _read_one_event_for_each_message(span)
    if instructions:
        span.prompt = read_messages({"parts": instructions}, "system") + span.prompt


def _read_one_event_for_each_message(span: ReceivedSpan) -> None:
    for name, event in span.sent.events:
        fields = event.get("gen_ai.event.content")
        if not fields:
            fields = {key: decoded(value) for key, value in event.items()}  # `decoded` parses JSON text
        if name in _MESSAGE_EVENTS:
            span.prompt += read_messages(fields, _MESSAGE_EVENTS[name])
        elif name == "gen_ai.choice":
            span.replies += read_messages(fields, "assistant")
            span.finish_reason += str(event.get("finish_reason", ""))
