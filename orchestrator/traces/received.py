"""A span as an exporter sent it, and as Setpoint understands it, whichever convention it follows."""

from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any, Literal
from uuid import UUID

from orchestrator.text.jsontext import JSONObject
from orchestrator.traces.evidence import decoded
from orchestrator.traces.spans import Span, StoredMessage, StoredToolCall, StoredToolResult

FORMAT = 2  # the version of the format in which spans are stored
UNEXPLAINED_ERROR = "It failed."

# A step is a part of a framework that is no call itself. Infrastructure is HTTP, a database and the like.
Kind = Literal["agent", "model", "tool", "memory", "retrieval", "step", "infrastructure", "unknown"]
_STORED_AS_OTHER = ("step", "infrastructure", "unknown")


@dataclass
class SentSpan:
    """A span as the exporter sent it."""

    trace_id: UUID
    id: str
    parent_id: str | None
    name: str
    start: int  # Unix microseconds
    end: int
    error: str | None
    attributes: JSONObject
    resource: JSONObject  # OpenTelemetry's attributes of the sending process, such as service.name
    library: str = ""  # the library that made the span, which OpenTelemetry calls its "scope"
    events: list[tuple[str, JSONObject]] = field(default_factory=list)
    dropped_attributes: int = 0  # how many the sender says that it left out
    dropped_events: int = 0
    size: int = 0  # in bytes of protobuf, with the resource


@dataclass
class ToolCall:
    name: str
    id: str | None = None
    arguments: Any = None

    def stored(self) -> StoredToolCall:
        call: StoredToolCall = {"name": self.name}
        if self.id is not None:
            call["id"] = self.id
        if self.arguments is not None:
            call["arguments"] = self.arguments
        return call


@dataclass
class ToolResult:
    id: str | None
    name: str | None
    result: Any

    def stored(self) -> StoredToolResult:
        result: StoredToolResult = {}
        if self.id is not None:
            result["id"] = self.id
        if self.name is not None:
            result["name"] = self.name
        if self.result is not None:
            result["result"] = self.result
        return result


@dataclass
class Message:
    role: str
    text: str = ""
    reasoning: str = ""
    tool_calls: list[ToolCall] = field(default_factory=list)
    tool_results: list[ToolResult] = field(default_factory=list)
    other_parts: list[object] = field(default_factory=list)  # such as images
    is_unreadable: bool = False  # it was cut off or masked

    def stored(self) -> StoredMessage:
        message: StoredMessage = {"role": self.role, "content": self.text}
        if self.reasoning:
            message["reasoning"] = self.reasoning
        if self.tool_calls:
            message["toolCalls"] = [call.stored() for call in self.tool_calls]
        if self.tool_results:
            message["toolResults"] = [result.stored() for result in self.tool_results]
        if self.other_parts:
            message["otherParts"] = self.other_parts
        if self.is_unreadable:
            message["isUnreadable"] = True
        return message


@dataclass
class Usage:
    input_tokens: int | None = None  # includes the cached tokens
    output_tokens: int | None = None
    cache_read_tokens: int | None = None
    cache_write_tokens: int | None = None
    cost: Decimal | None = None


@dataclass
class ReceivedSpan:
    """A span as Setpoint understands it. The reader of each convention, in `conventions`, fills in what it knows.

    Readers move large values out of `attributes` into the other fields. The attributes that remain are shown as they
    are.
    """

    sent: SentSpan
    attributes: JSONObject
    kind: Kind = "unknown"
    name: str | None = None  # of the agent, model or tool
    error: str | None = None
    input: Any = None
    output: Any = None
    prompt: list[Message] = field(default_factory=list)
    replies: list[Message] = field(default_factory=list)
    usage: Usage = field(default_factory=Usage)
    answering_model: str | None = None
    response_id: str | None = None
    finish_reason: str = ""
    answer_tools: list[str] = field(default_factory=list)  # tools that only carry a structured answer, and never run
    call_id: str | None = None  # the id of the tool call, as the tool's span states it
    is_mcp: bool = False  # a Model Context Protocol client or server reported this tool call
    outcome_is_unknown: bool = False  # the span would look the same if the tool had failed
    is_cut: bool = False  # an attribute that tells what the span is cannot be read
    # Pydantic AI reports a function that makes the final answer as a tool, such as final_result_refund. This is the
    # function's own name, or "" if the span does not say.
    output_function: str | None = None
    access: Literal["read", "write"] | None = None  # of a memory span
    name_may_be_inferred: bool = False  # the framework may have made the agent's name up
    is_workflow: bool = False  # it may only wrap the agents that do the work
    # The name of the agent that the span belongs to, in a framework that gives agents no spans of their own, such as
    # LangGraph. "" stands for the top level of a graph, which has no name.
    agent: str | None = None
    is_in_a_tools_graph: bool = False  # it is a model call inside a LangGraph graph that a tool runs
    hands_off_to: str | None = None  # the agent that this span hands off to, or "" if it does not say which

    def propose_kind(self, kind: Kind | None) -> None:
        """Sets the kind, unless a more telling one is set: a tool wins over all others, and any call over a step."""
        if kind == "tool" or (kind and self.kind in _STORED_AS_OTHER):
            self.kind = kind

    def text(self, *names: str) -> str | None:
        """Returns the value of the first of these attributes that holds text."""
        for name in names:
            if name in self.attributes:
                value = self.attributes[name]
                if isinstance(value, str) and value:
                    return value
        return None

    def take(self, *names: str) -> Any:
        """Removes the first of these attributes that is present, and returns its value, with JSON text decoded."""
        for name in names:
            if name in self.attributes:
                return decoded(self.attributes.pop(name))
        return None

    def take_input_and_output(self, inputs: tuple[str, ...], outputs: tuple[str, ...]) -> None:
        if self.input is None:
            self.input = self.take(*inputs)
        if self.output is None:
            self.output = self.take(*outputs)

    def set_state_aside(self) -> None:
        """Moves the input and output into attributes.

        Use it for a framework's inner state, which is no question or answer.
        """
        if self.input is not None:
            self.attributes["state.before"] = self.input
        if self.output is not None:
            self.attributes["state.after"] = self.output
        self.input = None
        self.output = None

    def stored(self) -> Span:
        span: Span = {
            "parentId": self.sent.parent_id,
            "id": self.sent.id,
            "kind": self.kind,
            "name": (self.name or self.sent.name)[:500],
            "received": True,
            "format": FORMAT,
            "start": self.sent.start,
            "end": self.sent.end,
            "attributes": self.attributes,
        }
        if self.kind in _STORED_AS_OTHER:
            span["kind"] = "other"
            span["meaning"] = self.kind
        if self.kind in ("agent", "tool") and not self.name:
            span["isUnnamed"] = True
        if self._is_incomplete():
            span["isIncomplete"] = True
        self._add_content(span)
        self._add_model_details(span)
        self._add_tool_details(span)
        self._add_agent_details(span)
        self._add_origin(span)
        return span

    def _add_content(self, span: Span) -> None:
        if self.error is not None:
            span["error"] = self.error
        if self.input is not None:
            span["input"] = self.input
        if self.output is not None:
            span["output"] = self.output
        if self.prompt or self.replies:
            span["messages"] = [message.stored() for message in self.prompt]
            span["messages"] += [message.stored() | {"isReply": True} for message in self.replies]

    def _add_model_details(self, span: Span) -> None:
        if self.answer_tools:
            span["answerTools"] = self.answer_tools
        if self.response_id is not None:
            span["responseId"] = self.response_id
        if self.kind != "model":
            return
        if self.usage.cost is not None:
            span["cost"] = self.usage.cost
        tools_asked_for = [call.name for reply in self.replies for call in reply.tool_calls]
        finish_reason = self.finish_reason.lower()
        if tools_asked_for:
            span["asksForTools"] = tools_asked_for
        elif "tool" in finish_reason or "function_call" in finish_reason:
            span["asksForTools"] = True

    def _add_tool_details(self, span: Span) -> None:
        if self.call_id is not None:
            span["callId"] = self.call_id
        if self.is_mcp:
            span["isMcp"] = True
        if self.outcome_is_unknown:
            span["outcomeIsUnknown"] = True
        if self.output_function is not None:
            span["outputFunction"] = self.output_function
        if self.output_function == "":
            span["isUnnamed"] = True
        if self.access is not None:
            span["access"] = self.access

    def _add_agent_details(self, span: Span) -> None:
        if self.name_may_be_inferred:
            span["nameMayBeInferred"] = True
        if self.is_workflow:
            span["isWorkflow"] = True
        if self.agent is not None:
            span["agent"] = self.agent
        if self.is_in_a_tools_graph:
            span["isInAToolsGraph"] = True
        if self.hands_off_to is not None:
            span["handsOffTo"] = self.hands_off_to

    def _add_origin(self, span: Span) -> None:
        resource = self.sent.resource
        if self.sent.library:
            span["library"] = self.sent.library
        if resource.get("service.name") is not None:
            span["service"] = resource["service.name"]
        if resource.get("service.version") is not None:
            span["build"] = resource["service.version"]
        # With this attribute, the sender says which of Setpoint's agents the span belongs to.
        agent_key = self.attributes.get("setpoint.agent") or resource.get("setpoint.agent")
        if agent_key is not None:
            span["agentKey"] = agent_key

    def _is_incomplete(self) -> bool:
        """Whether a part that matters was lost. Events matter if they may have held a reply or a tool's exception."""
        if self.is_cut or self.sent.dropped_attributes:
            return True
        needs_events = self.kind == "tool" or (self.kind == "model" and not self.replies)
        return needs_events and self.sent.dropped_events > 0
