"""Checks of which tools an agent called, which agents it handed off to, and which nodes a process went through.

Each check's `examine` returns a `Finding`: whether its statement holds, the reason, whether that is final (calls that
the trace does not show could not change it), and the failure's group. Where the trace is unclear, it raises
`NoVerdict`. An `Occurrence` is one tool call, hand-off or node in the trace. `is_prohibition` is true if nothing that
the agent does later can undo a failure, so the check also counts for a call that ended in an error.
"""

from collections import Counter, defaultdict
from typing import Annotated, Any, Literal

from pydantic import Field, StrictBool

from evals.evaluators.base import Not, NoVerdict, Sample
from evals.evaluators.occurrences import Occurrence, handoffs, in_order, listed, tool_calls
from evals.evaluators.trace import Finding, TraceCheck
from orchestrator.schemas import Count, Name
from orchestrator.text.jsonmatch import quote, quote_both
from orchestrator.text.jsontext import JSONObject
from orchestrator.traces.arguments import arguments_of, fingerprint, match_call
from orchestrator.traces.evidence import Match, is_damaged
from orchestrator.traces.trace import Span, Trace, tool_name
from orchestrator.traces.tree import SpanTree

Exact = Annotated[StrictBool, Field(description="These and no others.")]


class Coordination(TraceCheck):
    tab = "coordination"


class ToolCalled(Coordination):
    """The agent called a tool, with at least these arguments."""

    type: Literal["tool_called"]
    label = "Tool called"
    name: Name = Field(title="Tool")
    arguments: JSONObject | None = Field(None, description="The call may have more.")
    count: Count | None = Field(None, title="Times", description="Left empty, at least once.")
    negate: Not = False

    @property
    def is_negated(self) -> bool:
        return self.negate

    @property
    def is_prohibition(self) -> bool:
        return self.negate and not self.count

    def examine(self, trace: Trace, sample: Sample) -> Finding:
        calls = tool_calls(trace, [self.name])
        matches = [self._match(call) for call in calls]
        certain = matches.count(Match.YES)
        doubtful = [call for call, match in zip(calls, matches, strict=True) if match is Match.MAYBE]
        if self.count is None:
            holds = certain > 0
        else:
            holds = certain == self.count
        is_final = certain > (self.count or 0)  # further calls could not change whether it holds
        may_reach_the_count = certain + len(doubtful) >= (self.count or 1)
        if doubtful and not is_final and may_reach_the_count:
            raise self._doubt(doubtful[0])
        if certain:
            with_arguments = f" with {quote(self.arguments)}" if self.arguments else ""
            wanted = "" if holds else f", not {self.count}"
            reason = f"Calls of {self.name}{with_arguments}: {certain}{wanted}."
            group = f"It called {self.name}." if holds else f"It called {self.name} a wrong number of times."
            return Finding(holds, reason, is_final, group)
        for call in calls:
            if call.span and call.match(self.name) is Match.YES:
                sent, wanted = quote_both(arguments_of(call.span), self.arguments)
                reason = f"It called {self.name} with {sent}, not {wanted}."
                return Finding(holds, reason, is_final, f"It called {self.name} with other arguments.")
        not_called = f"It did not call {self.name}."
        return Finding(holds, f"{not_called} {listed('It called', calls)}", is_final, not_called)

    def _match(self, call: Occurrence) -> Match:
        """Whether the call is of this tool with these arguments: YES, NO, or MAYBE if the trace does not show it."""
        by_name = call.match(self.name)
        if by_name is Match.NO or not self.arguments:
            return by_name
        if call.span is None:
            return Match.MAYBE
        return min(by_name, match_call(self.arguments, call.span))

    def _doubt(self, call: Occurrence) -> NoVerdict:
        """The error to raise for a call that may or may not match. It says what the trace leaves open."""
        if call.match(self.name) is Match.MAYBE:
            return call.doubt(self.name)
        if call.span is None or "input" not in call.span:
            return NoVerdict(f"The span of {self.name} does not record its arguments.")
        recorded = quote(call.span["input"])
        return NoVerdict(f"It called {self.name} with {recorded}, which may stand for {quote(self.arguments)}.")


class ToolOrder(Coordination):
    """The agent called these tools in this order. Others may come between them."""

    type: Literal["tool_order"]
    label = "Tool order"
    names: Annotated[list[Name], Field(min_length=1)]
    exact: Exact = False
    negate: Not = False

    @property
    def is_negated(self) -> bool:
        return self.negate

    @property
    def is_prohibition(self) -> bool:
        return self.negate and not self.exact

    def examine(self, trace: Trace, sample: Sample) -> Finding:
        return in_order(self.names, tool_calls(trace, self.names), "It called", exact=self.exact)


class HandsOff(Coordination):
    """The task went to these agents, in this order."""

    type: Literal["handoff"]
    label = "Hand-off"
    names: list[Name] = Field([], title="Agents", description="Their keys, or names in their spans. Left empty, any.")
    exact: Exact = False
    negate: Not = False

    @property
    def is_negated(self) -> bool:
        return self.negate

    @property
    def is_prohibition(self) -> bool:
        return self.negate and not self.exact

    def examine(self, trace: Trace, sample: Sample) -> Finding:
        agents = handoffs(trace, self.names)
        is_any_certain = any(agent.is_certain for agent in agents)
        if agents and not self.names and not is_any_certain:
            raise agents[0].doubt("a hand-off")
        if not self.names and not self.exact:
            return Finding.grouped_by_reason(bool(agents), listed("It handed off to", agents), is_final=bool(agents))
        return in_order(self.names, agents, "It handed off to", exact=self.exact)


class ProcessPath(Coordination):
    """The process went through these nodes, in this order."""

    type: Literal["process_path"]
    label = "Path through the process"
    needs_trace = False  # Setpoint's own spans show the nodes, whatever the agents in them send
    names: Annotated[list[Name], Field(min_length=1, title="Nodes")]
    exact: Exact = False
    negate: Not = False

    @property
    def is_negated(self) -> bool:
        return self.negate

    @property
    def is_prohibition(self) -> bool:
        return self.negate and not self.exact

    def examine(self, trace: Trace, sample: Sample) -> Finding:
        if not trace.paths:
            raise NoVerdict.grouped_by_reason("This answer did not come from a process.")
        # `trace.paths` has one list of nodes for each turn of the conversation.
        paths = [[Occurrence(node) for node in path] for path in trace.paths]
        if not self.negate:
            paths = paths[-1:]  # a required path is looked for in the last turn, and a forbidden one in every turn
        findings = [in_order(self.names, nodes, "It went through", exact=self.exact) for nodes in paths]
        return next((finding for finding in findings if finding.holds), findings[-1])


class NoLoops(Coordination):
    """Within one turn, no tool is called with the same arguments more often than this."""

    type: Literal["no_loops"]
    label = "No loops"
    count: Count = Field(2, title="Times", description="Default 2.")

    @property
    def is_prohibition(self) -> bool:
        return True

    def examine(self, trace: Trace, sample: Sample) -> Finding:
        doubt = None
        for calls in _calls_by_turn(trace):
            calls_by_name = defaultdict[str, list[Span]](list)
            for span in calls:
                calls_by_name[tool_name(span)].append(span)
            # A span that does not name its tool may be a call of any tool.
            unnamed = [span for span in calls if "isUnnamed" in span]
            for name, named in calls_by_name.items():
                possible = named + [span for span in unnamed if tool_name(span) != name]
                least, most = _count_identical_calls(possible)
                if least > self.count:
                    reason = f"It called {name} {least} times with the same arguments."
                    return Finding(False, reason, is_final=True, group=f"It repeated a call of {name}.")
                if most > self.count:
                    doubt = f"It called {name} up to {len(possible)} times, and the spans do not show with what."
        if doubt:
            raise NoVerdict(doubt)
        return Finding(True, "It did not repeat itself.", is_final=False)


def _calls_by_turn(trace: Trace) -> list[list[Span]]:
    """The trace's tool calls, in one list for each turn of the conversation."""
    turns = SpanTree(trace.spans).nearest("turn")
    by_turn: defaultdict[str | None, list[Span]] = defaultdict(list)
    # A transfer is a tool call through which a framework lets a model hand off to another agent.
    for span in trace.tool_calls_and_transfers:
        turn = turns.get(span["id"])
        by_turn[turn["id"] if turn else None].append(span)
    return list(by_turn.values())


def _count_identical_calls(calls: list[Span]) -> tuple[int, int]:
    """How many of these calls used the most frequent arguments: at least, and at most.

    The two differ where spans do not show their arguments. "askedWith" holds the arguments that the model asked for.
    """
    arguments = [arguments_of(span) for span in calls if _shows_its_arguments(span)]
    if any(isinstance(value, dict) for value in arguments):
        # A bare value may stand for any of the objects, so it counts as unknown.
        arguments = [value for value in arguments if isinstance(value, dict)]
    asked = [span["askedWith"] for span in calls if "askedWith" in span and not is_damaged(span["askedWith"])]
    most_frequent = _count_of_most_frequent(arguments)
    least = max(most_frequent, _count_of_most_frequent(asked))
    return least, most_frequent + len(calls) - len(arguments)


def _shows_its_arguments(span: Span) -> bool:
    """Whether the span records its call's arguments in full. A "received" span was sent by the agent.

    Arguments are "damaged" if a part of them was masked, cut off or cannot be parsed.
    """
    if "received" not in span:
        return "input" in span
    arguments = arguments_of(span)
    if arguments in (None, "", {}):
        return "askedWith" in span
    return "isUnnamed" not in span and not is_damaged(arguments)


def _count_of_most_frequent(arguments: list[Any]) -> int:
    return max(Counter(map(fingerprint, arguments)).values(), default=0)
