"""Reads spans of LlamaIndex, as the tracing libraries OpenInference and OpenLLMetry report it.

Each method that runs has a span. `span.sent` is the span as it arrived, and `read` corrects what Setpoint makes of it.
"""

import re

from orchestrator.traces.received import ReceivedSpan

_WORKFLOW_STEP = re.compile(r"\w*(Workflow|Agent)\.\w+")


def read(span: ReceivedSpan) -> None:
    if not _is_from_llamaindex(span):
        return
    if span.sent.name.endswith("Tool.task"):  # OpenLLMetry's span of a tool has its name only in the result
        span.kind = "tool"
        span.name = str(span.output.get("tool_name", "")) if isinstance(span.output, dict) else None
    if span.sent.name.endswith("Retriever.task"):  # OpenLLMetry tells a retriever only by the name of its class
        span.kind = "retrieval"
    if span.kind == "tool":
        _read_tool(span)
    elif _is_preparation(span) or _WORKFLOW_STEP.fullmatch(span.sent.name):
        span.kind = "step"
        # The input and output are LlamaIndex's inner state, not a question and an answer. Keep them as attributes.
        span.set_state_aside()


def _is_from_llamaindex(span: ReceivedSpan) -> bool:
    """Goes by the span's library or, since an earlier Setpoint did not store that, by its name and content."""
    if span.sent.library:
        return span.sent.library.endswith(("llama_index", "llamaindex"))
    is_handoff_tool = span.name == "handoff" and "to_agent" in str(span.input)
    return is_handoff_tool or _is_preparation(span) or span.sent.name.startswith("AgentWorkflow.")


def _is_preparation(span: ReceivedSpan) -> bool:
    """Whether the span is of the method that only builds a request, which OpenInference mistakes for a model call."""
    returned = span.output if isinstance(span.output, dict) else {}
    builds_a_request = span.kind == "model" and "messages" in returned and "tools" in returned
    return builds_a_request or span.sent.name.endswith("._prepare_chat_with_tools")


def _read_tool(span: ReceivedSpan) -> None:
    if "tool.arguments" in span.attributes:
        # This is OpenLLMetry's span of the code that calls the tool. It looks successful even if the tool failed.
        span.input = span.take("tool.arguments")
        span.outcome_is_unknown = True
    if isinstance(span.input, dict) and span.input.keys() == {"kwargs"}:
        span.input = span.input["kwargs"]
    if isinstance(span.output, dict) and "raw_output" in span.output:
        if span.output.get("is_error"):
            span.error = span.error or str(span.output["raw_output"])
        span.output = span.output["raw_output"]
    if span.name == "handoff":
        span.hands_off_to = str(span.input.get("to_agent", "")) if isinstance(span.input, dict) else ""
