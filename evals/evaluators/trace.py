"""Checks on how an answer came about: their common ground, and the limits on time, tokens, cost and steps."""

from decimal import Decimal
from typing import Annotated, Literal

from pydantic import Field

from evals.evaluators.base import Evaluator, Not, NoVerdict, Sample, Verdict
from orchestrator.schemas import Number
from orchestrator.traces.trace import Trace

Whole = Annotated[int, Field(strict=True, ge=0)]


class TraceCheck(Evaluator):
    """It judges only a trace that shows all that the agent did. Any other could pass a "must not" by its gaps."""

    needs_trace = True

    def examine(self, trace: Trace, sample: Sample) -> tuple[bool, str]:
        raise NotImplementedError

    def judge(self, sample: Sample) -> Verdict:
        if self.needs_trace and (trouble := sample.trace.blind_spot):
            raise NoVerdict(f"{trouble} What it did cannot be told.")
        verdicts = [self._on(trace, sample) for trace in sample.trace.readings]
        return next((verdict for verdict in verdicts if verdict.outcome == "failed"), verdicts[-1])

    @property
    def forbids(self) -> bool:
        """Whether it stays broken, whatever the agent does afterwards."""
        return False

    def breach(self, sample: Sample) -> Verdict | None:
        return self._on(sample.trace, sample) if self.forbids else None

    def _on(self, trace: Trace, sample: Sample) -> Verdict:
        return holding(*self.examine(trace, sample), negate=getattr(self, "negate", False))


def holding(holds: bool, reason: str, *, negate: bool) -> Verdict:
    return Verdict(
        "passed" if holds != negate else "failed", reason + (" It must not be so." if holds and negate else "")
    )


def _within(found: float | Decimal, limit: float | Decimal, finding: str) -> tuple[bool, str]:
    return found <= limit, finding.format(relation="within" if found <= limit else "more than")


class MaxDuration(Evaluator):
    """The agent took at most this long. Queueing, waits between tries and judging do not count."""

    type: Literal["max_duration"]
    label = "Max duration"
    tab = "trace"
    seconds: Annotated[Number, Field(gt=0)]
    negate: Not = False

    def judge(self, sample: Sample) -> Verdict:
        if sample.seconds is None:
            raise NoVerdict("This answer was not timed.")
        finding = f"The agent took {sample.seconds:.3f} s, {{relation}} {self.seconds} s."
        return holding(*_within(sample.seconds, self.seconds, finding), negate=self.negate)


class Limit(TraceCheck):
    tab = "trace"
    negate: Not = False

    @property
    def forbids(self) -> bool:
        return not self.negate


class MaxCost(Limit):
    """The agent's model calls cost at most this many dollars. An unknown cost gives no verdict."""

    type: Literal["max_cost"]
    label = "Max cost"
    dollars: Number

    def examine(self, trace: Trace, sample: Sample) -> tuple[bool, str]:
        _require_model_calls(trace)
        if trace.cost is None:
            raise NoVerdict("The cost of this answer is not known.")
        finding = f"The answer cost ${trace.cost.normalize():f}, {{relation}} ${self.dollars:f}."
        return _within(trace.cost, self.dollars, finding)


class MaxTokens(Limit):
    """The agent's model calls used at most this many tokens, in and out together."""

    type: Literal["max_tokens"]
    label = "Max tokens"
    count: Whole

    def examine(self, trace: Trace, sample: Sample) -> tuple[bool, str]:
        _require_model_calls(trace)
        if trace.tokens is None:
            raise NoVerdict("A model call did not report its tokens.")
        return _within(sum(trace.tokens), self.count, f"Tokens: {sum(trace.tokens):,}, {{relation}} {self.count:,}.")


class MaxModelCalls(Limit):
    """The agent called a model at most this often."""

    type: Literal["max_model_calls"]
    label = "Max model calls"
    count: Whole

    def examine(self, trace: Trace, sample: Sample) -> tuple[bool, str]:
        _require_model_calls(trace)
        found = len(trace.model_calls)
        return _within(found, self.count, f"Model calls: {found}, {{relation}} {self.count}.")


class MaxToolErrors(Limit):
    """At most this many tool calls failed."""

    type: Literal["max_tool_errors"]
    label = "Max tool errors"
    count: Whole = Field(0, description="Default 0.")

    def examine(self, trace: Trace, sample: Sample) -> tuple[bool, str]:
        found = sum("error" in span for span in trace.tool_calls)
        return _within(found, self.count, f"Tool calls that failed: {found}, {{relation}} {self.count}.")


class AgentSpansPresent(Evaluator):
    """The trace shows a model or tool call by the agent itself, so it was not a stub."""

    type: Literal["agent_spans_present"]
    label = "Agent spans present"
    tab = "trace"
    needs_trace = True

    def judge(self, sample: Sample) -> Verdict:
        if sample.trace.gap:
            raise NoVerdict(f"{sample.trace.gap} What it did cannot be told.")
        found = sum("error" not in span for span in sample.trace.readings[-1].of_kind("model", "tool"))
        return holding(bool(found), f"Model and tool spans from the agent: {found}.", negate=False)


def _require_model_calls(trace: Trace) -> None:
    if not trace.shows_all_model_calls:
        raise NoVerdict("An agent sent no model spans, so its use of models is not known.")
