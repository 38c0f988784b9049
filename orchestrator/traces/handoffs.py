"""Finds the hand-offs in a trace: the points at which another agent took over.

It sets three keys on spans: `handoff` (the name of the agent that took over), `mayBeHandoff` (an agent with the same
name as the one before it, which may still be another) and `isTransfer` (a tool call that only requests a hand-off).

It reads these keys, which were set earlier and which only some spans have: `agent` (the name of the agent that the span
belongs to, in frameworks whose agents have no spans of their own), `isWorkflow` (an agent span that may only wrap the
agents that do the work), `isUnnamed` (the span's name is not the agent's own), `nameMayBeInferred` (the framework may
have made the name up), `handsOffTo` (the agent that a hand-off's own span names, or "" if it names none) and `repeats`
(another span reports the same call).
"""

import re
from functools import cached_property

from orchestrator.traces.evidence import is_damaged, letters_of
from orchestrator.traces.spans import Span
from orchestrator.traces.tree import SpanTree

ANOTHER_AGENT = "another agent"  # stands for a name that no span states
_TRANSFER = re.compile(r"transfer_(?:back_)?to_(.+)")


def mark_handoffs(tree: SpanTree) -> set[str]:
    """Sets the keys, and returns the names of the agents that were at work, as lower-case letters and digits."""
    agent_names = _mark_changes_of_agent(tree)
    _mark_unnamed_agents_in_tools(tree)
    _mark_transfers(tree, agent_names)
    return agent_names


def transfer_target(tool: str) -> str:
    """Returns "billing" for a tool named transfer_to_billing, and "" for a name of another form."""
    transfer = _TRANSFER.fullmatch(tool)
    return transfer[1] if transfer else ""


def transfers_to_one_of(agent_names: set[str], tool: str) -> bool:
    """Whether the tool hands off to one of these agents. Otherwise, transfer_to_account is a tool like any other."""
    target = letters_of(transfer_target(tool))
    return target != "" and target in agent_names


def _mark_changes_of_agent(tree: SpanTree) -> set[str]:
    """Sets `handoff` wherever an agent other than the previous one starts to work, and returns all agents' names.

    The first agent is the one that was called, so its start is no hand-off.
    """
    wrapper_ids = _wrapper_ids(tree)
    # A span's scope is the nearest agent or tool span around it.
    scopes = tree.nearest_where(lambda outer: outer["kind"] in ("agent", "tool") and outer["id"] not in wrapper_ids)
    namesakes = _Namesakes(tree)
    agent_names = set()
    latest_by_scope: dict[str | None, Span] = {}  # by the id of the agent or tool span within which it works
    for span in tree.spans:
        name = _agent_of(span)
        if name is None or span["id"] in wrapper_ids:
            continue
        scope = scopes.get(span["id"])
        scope_id = scope["id"] if scope else None
        previous = latest_by_scope.get(scope_id)
        previous_name = _agent_of(previous) if previous else _agent_before_first_in(scope, span)
        if name and previous_name is not None:
            if name != previous_name:
                span["handoff"] = name
            elif namesakes.may_differ(span, previous or scope):
                span["mayBeHandoff"] = True
        latest_by_scope[scope_id] = span
        agent_names.add(letters_of(name))
    return agent_names


def _agent_of(span: Span) -> str | None:
    return span["name"] if span["kind"] == "agent" else span.get("agent")


def _wrapper_ids(tree: SpanTree) -> set[str]:
    """Returns the ids of the workflow spans that have agents within them, and so are no agents themselves."""
    workflow_ids = {span["id"] for span in tree.of_kind("agent") if "isWorkflow" in span}
    if not workflow_ids:
        return set()
    return workflow_ids & tree.ids_above(span for span in tree.spans if _agent_of(span))


def _agent_before_first_in(scope: Span | None, span: Span) -> str | None:
    """Returns the name of the agent that was at work before `span`, which is the first span in `scope` to name an
    agent.

    Returns None if `span` cannot be a hand-off, because it belongs to the agent that was called.
    """
    if scope is None:
        return None
    if scope["kind"] == "tool":
        return scope.get("agent", "")
    return scope["name"] if span["kind"] == "agent" else None


class _Namesakes:
    """Compares the spans of agents that have the same name."""

    def __init__(self, tree: SpanTree) -> None:
        self._tree = tree

    def may_differ(self, agent: Span, previous: Span | None) -> bool:
        """Whether two spans with one name may be those of two agents, because the framework made that name up."""
        if agent["kind"] != "agent" or previous is None:
            return False
        if "isUnnamed" in agent:
            # Two libraries may each report the same run, one within the other.
            return not self._tree.is_above(previous, agent)
        if "nameMayBeInferred" not in agent:
            return False
        if agent["name"] == "agent":  # what Pydantic AI calls every agent for which it finds no name
            return True
        setup = self._setup_of(agent)
        return setup is None or setup != self._setup_of(previous)

    def _setup_of(self, agent: Span) -> tuple[str, list[str], object] | None:
        """Returns the model, instructions and tools of the agent's first model call, or None if they cannot be read."""
        model = self._first_model_calls.get(agent["id"])
        if model is None:
            return None
        messages = model.get("messages", [])
        instructions = [message["content"] for message in messages if message["role"] == "system"]
        tools = model["attributes"].get("gen_ai.tool.definitions")
        is_recorded = any(message["content"] for message in messages)
        if not is_recorded or is_damaged(instructions):  # damaged means masked, cut off or not readable
            return None
        return model["name"], instructions, tools

    @cached_property
    def _first_model_calls(self) -> dict[str, Span]:
        """Each agent's first model call, by the id of the agent's span."""
        agents = self._tree.nearest("agent")
        first_calls: dict[str, Span] = {}
        for model in self._tree.of_kind("model"):
            if model["id"] in agents:
                first_calls.setdefault(agents[model["id"]]["id"], model)
        return first_calls


def _mark_unnamed_agents_in_tools(tree: SpanTree) -> None:
    """Marks a hand-off where a tool runs an agent that has no name. LangChain reports it under its caller's name."""
    # A model call has this key if it was made by a graph that a tool runs.
    models = [model for model in tree.of_kind("model") if "isInAToolsGraph" in model]
    tools = tree.nearest("tool") if models else {}
    entered_tool_ids = set()
    for model in models:
        tool = tools.get(model["id"])
        if tool and tool["id"] not in entered_tool_ids and model.get("agent") == tool.get("agent"):
            entered_tool_ids.add(tool["id"])
            model["handoff"] = ANOTHER_AGENT
            model["isUnnamed"] = True


def _mark_transfers(tree: SpanTree, agent_names: set[str]) -> None:
    """Sets `isTransfer` on the spans that only request a hand-off.

    One that is not a tool span gets the temporary kind "transfer", until a later stage of reading the trace (`Steps`,
    in steps.py) pairs it with the model's tool call.
    """
    next_agent = None  # the agent that takes over first, at this span or after it
    for span in reversed(tree.spans):
        next_agent = span.get("handoff", next_agent)
        if "error" in span or "repeats" in span:
            continue
        if "handsOffTo" in span:
            target = span["handsOffTo"]
            takes_over_next = next_agent is not None and letters_of(target) in ("", letters_of(next_agent))
            if not takes_over_next:
                span["handoff"] = target or ANOTHER_AGENT  # that agent has no span of its own
            if span["kind"] != "tool":
                span["kind"] = "transfer"
            span["isTransfer"] = True
        elif span["kind"] == "tool" and transfers_to_one_of(agent_names, span["name"]):
            span["isTransfer"] = True
