"""Checks on how an answer came about."""

from decimal import Decimal
from typing import Annotated, Literal

from pydantic import Field

from evals.evaluators.base import Evaluator, Not, NoVerdict, Sample, Verdict
from orchestrator.schemas import Number


class Limit(Evaluator):
    tab = "trace"
    negate: Not = False

    def within(self, found: float | Decimal, limit: Decimal, finding: str) -> Verdict:
        holds = found <= limit
        reason = finding.format(relation="within" if holds else "more than")
        return Verdict("passed" if holds != self.negate else "failed", reason)


class MaxDuration(Limit):
    """The agent took at most this long. Queueing, waits between tries and judging do not count."""

    type: Literal["max_duration"]
    label = "Max duration"
    seconds: Annotated[Number, Field(gt=0)]

    def judge(self, sample: Sample) -> Verdict:
        if sample.seconds is None:
            raise NoVerdict("This answer was not timed.")
        return self.within(
            sample.seconds, self.seconds, f"The agent took {sample.seconds:.3f} s, {{relation}} {self.seconds} s."
        )


class MaxCost(Limit):
    """The agent's calls cost at most this many dollars. An unknown cost gives no verdict."""

    type: Literal["max_cost"]
    label = "Max cost"
    dollars: Number

    def judge(self, sample: Sample) -> Verdict:
        if sample.cost is None:
            raise NoVerdict("The cost of this answer is not known.")
        return self.within(
            sample.cost, self.dollars, f"The answer cost ${sample.cost.normalize():f}, {{relation}} ${self.dollars:f}."
        )


class AgentSpansPresent(Evaluator):
    """The trace shows a model or tool call by the agent itself, so it was not a stub."""

    type: Literal["agent_spans_present"]
    label = "Agent spans present"
    tab = "trace"

    def judge(self, sample: Sample) -> Verdict:
        own = [span for span in sample.spans if span["kind"] in ("model", "tool") and not span.get("error")]
        if not own:
            raise NoVerdict("The trace has no model or tool span from the agent, so what it did cannot be seen.")
        return Verdict("passed", f"Model and tool spans in the trace: {len(own)}.")
