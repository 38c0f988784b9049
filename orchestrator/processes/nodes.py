"""The types of node that a process is made of. The agents app adds the agent node to `node_types`.

A node's settings may hold placeholders. These name the process's inputs, the latest output of a node as `previous`, or
an earlier node's output as `nodes.ID`. A `Scope` holds those values, and fills them in.
"""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Self

from pydantic import Field, StrictBool, model_validator

from orchestrator.access.workspaces.models import Workspace
from orchestrator.calls.call import Call
from orchestrator.calls.canned import canned_response
from orchestrator.calls.http import Sender, Service
from orchestrator.calls.requests import HttpRequest
from orchestrator.calls.templates import Scope
from orchestrator.outbound.client import Network
from orchestrator.processes.conditions import OPERATORS
from orchestrator.schemas import Identifier, Schema
from orchestrator.text import jsontext
from orchestrator.text.jsonmatch import quote
from orchestrator.text.placeholders import input_names
from orchestrator.text.redaction import without_keys_in_urls
from orchestrator.traces.trace import Span


class StepResult(NamedTuple):
    output: str | None  # None if the node has no output
    next_id: str | None  # None ends the process


Step = Callable[[Call, Scope, Span], Awaitable[StepResult]]
"""A function that does a node's work. It is given the call, the values for placeholders, and the node's own span."""


@dataclass
class NodeContext:
    """What a node needs to prepare its step. Preparing may query the database, which a step cannot."""

    workspace: Workspace
    sealed_headers: str  # the header values and secrets of all the process's HTTP nodes
    network: Network  # the pool of outgoing HTTP connections
    pins: dict[str, int] = field(default_factory=dict)  # the version number to call, by the agent's key


class Node(Schema):
    id: Identifier
    type: str

    has_output: ClassVar[bool] = True

    @property
    def edges(self) -> dict[str, str | None]:
        """The ids of the nodes that may come next, by the setting that names each. None is the end of the process."""
        return {}

    @property
    def templates(self) -> dict[str, object]:
        """The settings that may hold placeholders, by their keys."""
        return {}

    @property
    def summary(self) -> str:
        """The short text in the node's box, in the drawing of the process."""
        raise NotImplementedError

    def check(self, workspace: Workspace) -> None:
        """Before saving: raise Invalid if the node names something that does not exist."""

    def require_ready(self, workspace: Workspace) -> None:
        """Before a production job is queued: raise Conflict if the node could not run."""

    def prepare(self, context: NodeContext) -> Step:
        raise NotImplementedError


class ActionNode(Node):
    """A node that does its work and then goes on to one other node."""

    next: Identifier | None = None

    @property
    def edges(self) -> dict[str, str | None]:
        return {"next": self.next}


class HttpNode(HttpRequest, ActionNode):
    type: Literal["http"]
    safe_in_evaluations: StrictBool = Field(False, description="Really call it if a case has no response for it.")

    @property
    def templates(self) -> dict[str, object]:
        return {"url": self.url, "body": self.body}

    @property
    def summary(self) -> str:
        return f"{self.method} {without_keys_in_urls(self.url).partition('//')[2]}"

    def prepare(self, context: NodeContext) -> Step:
        sender = Sender(Service.of(self, context.workspace.id, context.sealed_headers, self.id), context.network)

        async def step(call: Call, scope: Scope, span: Span) -> StepResult:
            body = scope.inputs if self.body is None else scope.with_secrets_unfilled(self.secrets).json(self.body)
            named_in_url = self.without_secrets(input_names(self.url))
            in_url = {name.removeprefix("inputs."): scope.value(name) for name in named_in_url}
            # The node counts as a tool call. Its arguments are the body and the values in the URL.
            arguments = (in_url | body) if isinstance(body, dict) else body
            span["input"] = arguments
            span["tool"] = self.id
            # In an evaluation, a prepared ("canned") response of the case stands in for the real request.
            output = canned_response(call, self.id, arguments, may_call=self.safe_in_evaluations)
            span["canned"] = output is not None
            if output is None:
                output = await sender.send(call, scope, scope.inputs)
            return StepResult(output, self.next)

        return step


class ConditionNode(Node):
    type: Literal["condition"]
    value: Any = Field(description="A template, such as {{ nodes.triage.decision }}.")
    operator: Literal["equals", "not_equals", "contains", "greater_than", "at_least", "less_than", "at_most"] = "equals"
    compare_to: Any
    then: Identifier | None = None
    otherwise: Annotated[Identifier | None, Field(alias="else")] = None

    has_output = False

    @model_validator(mode="after")
    def _has_different_edges(self) -> Self:
        if self.then == self.otherwise:
            raise ValueError("Choose different nodes for Then and Else")
        return self

    @property
    def edges(self) -> dict[str, str | None]:
        return {"then": self.then, "else": self.otherwise}

    @property
    def templates(self) -> dict[str, object]:
        return {"value": self.value, "compareTo": self.compare_to}

    @property
    def summary(self) -> str:
        last_name = jsontext.as_text(self.value).strip("{} ").rpartition(".")[2]  # "total" for {{ previous.total }}
        sign, _ = OPERATORS[self.operator]
        return f"{last_name} {sign} {jsontext.as_text(self.compare_to)}"

    def prepare(self, context: NodeContext) -> Step:
        sign, test = OPERATORS[self.operator]

        async def step(call: Call, scope: Scope, span: Span) -> StepResult:
            left = scope.json(self.value)
            right = scope.json(self.compare_to)
            holds = test(left, right)
            span["attributes"] = {"condition": f"{quote(left)} {sign} {quote(right)}", "holds": holds}
            return StepResult(output=None, next_id=self.then if holds else self.otherwise)

        return step


class OutputNode(Node):
    type: Literal["output"]
    value: Any = Field("{{ previous }}", description="A template for the process's answer.")

    @property
    def templates(self) -> dict[str, object]:
        return {"value": self.value}

    @property
    def summary(self) -> str:
        return ", ".join(self.value) if isinstance(self.value, dict) else jsontext.as_text(self.value)

    def prepare(self, context: NodeContext) -> Step:
        async def step(call: Call, scope: Scope, span: Span) -> StepResult:
            return StepResult(jsontext.as_text(scope.json(self.value)), next_id=None)

        return step


node_types: dict[str, type[Node]] = {"condition": ConditionNode, "http": HttpNode, "output": OutputNode}


def read_node(data: object) -> Node:
    """Validates a node as the type that it names, or raises ValueError."""
    kind = data.get("type") if isinstance(data, dict) else None
    if not isinstance(kind, str) or kind not in node_types:
        raise ValueError(f"A node is an object whose type is one of {', '.join(sorted(node_types))}")
    return node_types[kind].model_validate(data)
