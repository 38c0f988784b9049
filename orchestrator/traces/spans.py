"""Spans as they are stored, Setpoint's own and received ones alike. The keys are those of the stored JSON.

In a hand-off, one agent passes the task to another. An output tool is one through which a model gives its final answer
in Pydantic AI, which may then run an output function on it. A graph is a framework's, such as LangGraph's. Two names
resemble each other if they differ only in case, separators or a namespace.
"""

from collections import defaultdict
from collections.abc import Sequence
from decimal import Decimal
from operator import itemgetter
from typing import Any, Literal, NotRequired, TypedDict

from orchestrator.text.jsontext import JSONObject
from orchestrator.traces.evidence import resembles

INPUT_TOKENS = "gen_ai.usage.input_tokens"
OUTPUT_TOKENS = "gen_ai.usage.output_tokens"
MOST_TOKENS = 100_000_000  # a count beyond it is nonsense
# The attributes that name a span's conversation, and the person whom the agent served.
SESSION_ATTRIBUTES = ("session.id", "gen_ai.conversation.id", "sessionId")
END_USER_ATTRIBUTES = ("user.id", "enduser.id")
CALL_KINDS = ("model", "tool", "memory")  # the kinds of span that are a call which an agent makes


class StoredToolCall(TypedDict):
    """A model's request to call a tool."""

    name: str  # "" if it was not recorded
    id: NotRequired[str]
    arguments: NotRequired[Any]


class StoredToolResult(TypedDict, total=False):
    """What a model was told that a tool returned."""

    id: str  # of the call
    name: str
    result: Any


class StoredMessage(TypedDict):
    """A chat message. Those of Setpoint's own spans have only a role and content."""

    role: str
    content: str
    reasoning: NotRequired[str]
    toolCalls: NotRequired[list[StoredToolCall]]
    toolResults: NotRequired[list[StoredToolResult]]
    otherParts: NotRequired[list[object]]  # such as images
    isUnreadable: NotRequired[bool]  # it was cut off or masked
    isReply: NotRequired[bool]  # the model or the agent answered with it, and was not sent it


class Simulation(TypedDict):
    """What a simulated user was told, and what its model cost and took. None is a cost that is not known."""

    goal: str
    model: str
    field: str  # the input that carries the user's messages
    ending: Literal["goal_met", "out_of_turns", "failed"] | None  # None if the agent's failure ended the conversation
    calls: int
    cachedCalls: int
    seconds: float
    cost: Decimal | None
    savedCost: Decimal | None


class SpanDetails(TypedDict, total=False):
    """The optional keys of a span. A flag that is false is left out, so `"flag" in span` tests it."""

    # On any span.
    input: Any
    output: Any
    error: str
    attributes: JSONObject  # by their OpenTelemetry names
    messages: list[StoredMessage]
    cost: Decimal | None  # of a model call, in dollars
    asksForTools: list[str] | Literal[True]  # their names, or True if only the finish reason tells of them
    access: Literal["read", "write"]  # of a memory span
    handoff: str  # the agent that took over here

    # On Setpoint's own spans.
    agentId: str | None  # of an agent that another agent or a process called
    agentVersion: int  # the version of that agent
    unfinished: bool  # the span was still open when the trace of a running job was stored
    nodeType: str  # of a process's node
    tool: str  # the name under which a memory span or a node counts as a tool call
    canned: bool  # the tool did not run, and one of the case's tool responses stood in. A node also stores False.
    cached: bool  # the cache answered this model call. Its tokens and cost are those of the reply that it had kept.
    refused: bool  # the tool did not run, since it is unknown or its arguments do not fit
    tookOver: bool  # the agent of a hand-off began to work
    submitted: bool  # a user submitted the answers, so Setpoint did not call the agent
    traceWait: Decimal | float  # on a request to an HTTP agent: for how many seconds to wait for its spans
    submittedSpans: int  # how many of the agent's spans were submitted with this turn's answer
    spansMissing: str  # why those may not be all
    simulation: Simulation  # on the span of a conversation with a simulated user
    notices: list[str]  # about settings that the model did not take

    # On received spans.
    received: bool
    format: int  # of the stored span. Setpoint 0.1 stored none.
    # Where the kind is "other": a "step" of a framework, "infrastructure" such as an HTTP request, or "unknown".
    meaning: str
    library: str  # the instrumentation that made the span
    service: object  # the resource's service.name
    build: object  # the resource's service.version
    agentKey: object  # the attribute setpoint.agent
    agent: str  # its agent's name, if agents have no spans. "" is a graph's unnamed top level.
    responseId: str  # the provider's id of a model's reply
    callId: str  # the id of the tool call, as the tool's span states it
    answerTools: list[str]  # tools that only carry a structured answer, and need no span
    handsOffTo: str  # the agent that a hand-off's own span names, or "" if it names none
    outputFunction: str  # the function that Pydantic AI ran under an output tool's name, or "" if that is not known
    nameMayBeInferred: bool  # the framework may have made the agent's name up, and given it to other agents too
    isUnnamed: bool  # `name` is not that of the agent or the tool
    isMcp: bool  # an MCP client or server reported this tool call
    isWorkflow: bool  # an agent span that may only wrap the agents that do the work
    isInAToolsGraph: bool  # a model call by a graph that a tool runs
    isIncomplete: bool  # the exporter dropped or cut a part that matters
    outcomeIsUnknown: bool  # the span would look the same if the tool had failed

    # On the outline of a received span, which `outlines.py` describes.
    sentBytes: int  # the size of the whole span. Every outline has this key.
    isLeftOut: bool  # the whole span was not kept, because its trace is too large
    lacksAnswer: bool  # the span states an output or a reply, which is too long for the outline
    argumentsDigest: str  # stands for a tool's long arguments, and is equal for equal ones

    # Worked out when a received trace is read, and never stored.
    request: str | None  # the id of Setpoint's own span that this one descends from
    repeats: str  # the id of the span that reports the same call. This one's kind is then "other".
    mayBeHandoff: bool  # an agent with the name of the one before it, which may still be another
    isTransfer: bool  # a tool that only carries a hand-off
    askedWith: JSONObject  # the arguments that the model gave the tool
    askedAs: str  # the id that the model gave the call


class Span(SpanDetails):
    id: str
    parentId: str | None
    kind: str  # agent, model, tool, memory, retrieval, http, process, node, conversation, turn, task or other
    name: str
    start: int  # in Unix microseconds
    end: int


def parents_first(spans: Sequence[Span]) -> list[Span]:
    """Returns the spans, each followed by its descendants. Only siblings are ordered by time, since clocks differ.

    Spans whose parents form a circle are left out.
    """
    ids = {span["id"] for span in spans}
    children = defaultdict[str | None, list[Span]](list)
    for span in sorted(spans, key=itemgetter("start")):
        parent_id = span["parentId"] if span["parentId"] in ids else None
        children[parent_id].append(span)
    ordered = []
    stack = children.pop(None, [])[::-1]
    while stack:
        span = stack.pop()
        ordered.append(span)
        stack += reversed(children.pop(span["id"], ()))
    return ordered


def tool_name(span: Span) -> str:
    """Returns the name of the tool that the span called. A memory span or a process's node has it under `tool`."""
    return span.get("tool", span["name"])


def tool_name_among(names: Sequence[str], span: Span) -> str:
    """Returns the span's tool name, to be compared with `names`.

    Pydantic AI runs an output function under a tool name such as final_result_refund. The function's own name is
    returned if it resembles one of `names`, and the tool's name is not among them.
    """
    function_name = span.get("outputFunction", "")
    if any(resembles(function_name, name) for name in names) and tool_name(span) not in names:
        return function_name
    return tool_name(span)


def tokens_of(span: Span) -> tuple[int, int] | None:
    """Returns the input and output tokens of a model call.

    Counts on other spans were not validated, and are ignored.
    """
    attributes = span.get("attributes", {})
    if span["kind"] != "model" or INPUT_TOKENS not in attributes:
        return None
    return attributes[INPUT_TOKENS], attributes[OUTPUT_TOKENS]


def replies_of(span: Span) -> list[StoredMessage]:
    """Returns the messages that a model or an agent answered with."""
    return [message for message in span.get("messages", []) if "isReply" in message]


def questions_of(span: Span) -> list[StoredMessage]:
    """Returns the user's messages, without the tool results that some providers send in the user's role."""
    return questions_in(span.get("messages", []))


def questions_in(messages: Sequence[StoredMessage]) -> list[StoredMessage]:
    from_user = [message for message in messages if message["role"] == "user"]
    return [message for message in from_user if message["content"] and "toolResults" not in message]


def this_turn(span: Span) -> list[StoredMessage]:
    """Returns the messages that a model was sent after the user's last one."""
    questions = questions_of(span)
    since_question: list[StoredMessage] = []
    for message in span.get("messages", []):
        if questions and message is questions[-1]:
            since_question = []
        elif "isReply" not in message:
            since_question.append(message)
    return since_question


def calls_in(messages: Sequence[StoredMessage]) -> list[StoredToolCall]:
    return [call for message in messages for call in message.get("toolCalls", [])]


def results_in(messages: Sequence[StoredMessage]) -> list[StoredToolResult]:
    return [result for message in messages for result in message.get("toolResults", [])]


def subtree(spans: Sequence[Span], top_id: str) -> list[Span]:
    """The span with this id and all of its descendants, parents first."""
    found: dict[str, Span] = {}
    for span in parents_first(spans):
        if span["id"] == top_id or span["parentId"] in found:
            found[span["id"]] = span
    return list(found.values())
