"""Which tools, agents and nodes an answer went through."""

from collections import Counter
from collections.abc import Sequence
from typing import Annotated, Any, Literal

from pydantic import Field, StrictBool

from evals.evaluators.base import Not, NoVerdict, Sample
from evals.evaluators.trace import TraceCheck
from orchestrator import jsontext
from orchestrator.jsonmatch import is_subset, quote
from orchestrator.schemas import Count, Name
from orchestrator.traces.trace import Span, Trace, tool_name, walk

Exact = Annotated[StrictBool, Field(description="These and no others.")]


class Coordination(TraceCheck):
    tab = "coordination"

    @property
    def forbids(self) -> bool:
        settings = vars(self)
        return bool(settings.get("negate")) and not settings.get("exact") and not settings.get("count")


class ToolCalled(Coordination):
    """The agent called a tool, with at least these arguments."""

    type: Literal["tool_called"]
    label = "Tool called"
    name: Name = Field(title="Tool")
    arguments: dict[str, Any] | None = Field(None, description="The call may have more.")
    count: Count | None = Field(None, title="Times", description="Left empty, at least once.")
    negate: Not = False

    def examine(self, trace: Trace, sample: Sample) -> tuple[bool, str]:
        calls = [span for span in trace.tool_calls if tool_name(span) == self.name]
        if not calls:
            return False, f"It did not call {self.name}. {_listed('It called', list(map(tool_name, trace.tool_calls)))}"
        fitting = [span for span in calls if not self.arguments or is_subset(self.arguments, _arguments(span))]
        if not fitting:
            return False, f"It called {self.name} with {quote(calls[0]['input'])}, not {quote(self.arguments)}."
        how = f" with {quote(self.arguments)}" if self.arguments else ""
        holds = self.count in (None, len(fitting))
        return holds, f"Calls of {self.name}{how}: {len(fitting)}{'' if holds else f', not {self.count}'}."


class ToolOrder(Coordination):
    """The agent called these tools in this order. Others may come between them."""

    type: Literal["tool_order"]
    label = "Tool order"
    names: Annotated[list[Name], Field(min_length=1)]
    exact: Exact = False
    negate: Not = False

    def examine(self, trace: Trace, sample: Sample) -> tuple[bool, str]:
        found = list(map(tool_name, trace.tool_calls))
        return _in_order(self.names, found, self.exact, "It called")


class HandsOff(Coordination):
    """The task went to these agents, in this order."""

    type: Literal["handoff"]
    label = "Hand-off"
    names: list[Name] = Field([], title="Agents", description="Their keys, or names in their spans. Left empty, any.")
    exact: Exact = False
    negate: Not = False

    def examine(self, trace: Trace, sample: Sample) -> tuple[bool, str]:
        if not self.names and not self.exact:
            return bool(trace.handoffs), _listed("It handed off to", trace.handoffs)
        return _in_order(self.names, trace.handoffs, self.exact, "It handed off to")


class ProcessPath(Coordination):
    """The process went through these nodes, in this order."""

    type: Literal["process_path"]
    label = "Path through the process"
    names: Annotated[list[Name], Field(min_length=1, title="Nodes")]
    exact: Exact = False
    negate: Not = False

    needs_trace = False  # Setpoint's own spans show the nodes, whatever the agents in them send

    def examine(self, trace: Trace, sample: Sample) -> tuple[bool, str]:
        if not trace.paths:
            raise NoVerdict("This answer did not come from a process.")
        return _in_order(self.names, trace.paths[-1], self.exact, "It went through")


class NoLoops(Coordination):
    """Within one turn, no tool is called with the same arguments more often than this."""

    type: Literal["no_loops"]
    label = "No loops"
    count: Count = Field(2, title="Times", description="Default 2.")

    @property
    def forbids(self) -> bool:
        return True

    def examine(self, trace: Trace, sample: Sample) -> tuple[bool, str]:
        turns = {span["id"]: [one["id"] for one in above if one["kind"] == "turn"] for span, above in walk(trace.spans)}
        calls = Counter((tool_name(span), *turns[span["id"]], _sorted(span.get("input"))) for span in trace.tool_calls)
        (name, *_, arguments), most = next(iter(calls.most_common(1)), (("", ""), 0))
        if most <= self.count:
            return True, "It did not repeat itself."
        if arguments == "null":
            raise NoVerdict(f"It called {name} {most} times, and the spans do not record the arguments.")
        return False, f"It called {name} {most} times with the same arguments."


def _arguments(span: Span) -> Any:
    if "input" not in span:
        raise NoVerdict(f"The span of {tool_name(span)} does not record its arguments.")
    return span["input"]


def _sorted(value: Any) -> str:
    return jsontext.dumps(dict(sorted(value.items())) if isinstance(value, dict) else value)


def _in_order(wanted: list[str], found: list[str], exact: bool, verb: str) -> tuple[bool, str]:
    rest = iter(found)
    holds = found == wanted if exact else all(name in rest for name in wanted)
    return holds, _listed(verb, found) + ("" if holds else f" Expected: {' → '.join(wanted) or 'none'}.")


def _listed(verb: str, names: Sequence[str]) -> str:
    return f"{verb} {' → '.join(names[:20]) or 'none'}{'…' if len(names) > 20 else '.'}"
