"""Checks on how an answer came about: their base class, and the limits on time, tokens, cost and steps.

A verdict's outcome is "passed", "failed" or "none", which means that the check could not judge. Raising `NoVerdict`
gives "none", and its `Cause` says why, which decides whether a retry may help. `checks_conduct` marks a check of how
the agent behaved, and not of whether its answer is right. `tab` is where the run page shows its verdicts.
"""

from dataclasses import dataclass
from decimal import Decimal
from typing import Annotated, Literal

from pydantic import Field

from evals.evaluators.base import Evaluator, Not, NoVerdict, Sample, Verdict
from evals.evaluators.verdicts import Cause
from orchestrator.schemas import Number
from orchestrator.traces.trace import Trace, tokens_of, tool_name

Whole = Annotated[int, Field(strict=True, ge=0)]


@dataclass(frozen=True)
class Finding:
    """What a trace shows, before `not` is applied."""

    holds: bool  # what the check states is true of the trace
    reason: str
    is_final: bool  # calls that the trace does not show could not change it
    group: str | None = None  # what similar failures share, if it fails the check

    @classmethod
    def grouped_by_reason(cls, holds: bool, reason: str, *, is_final: bool) -> "Finding":
        """A finding whose reason is also its group. Use it for a reason that names only tools, agents or nodes."""
        return cls(holds, reason, is_final, group=reason)

    def as_verdict(self, *, negate: bool = False) -> Verdict:
        if self.holds != negate:
            return Verdict("passed", self.reason)
        suffix = " It must not be so." if negate else ""
        group = self.group + suffix if self.group else None
        return Verdict("failed", self.reason + suffix, group=group)


class TraceCheck(Evaluator):
    """A check of the trace.

    What the trace plainly shows can always fail it. Nothing passes or fails by being absent from a partial trace.
    """

    needs_trace = True
    checks_conduct = True

    @property
    def is_negated(self) -> bool:
        """Whether `not` is set. A check that has that setting overrides this."""
        return False

    def examine(self, trace: Trace, sample: Sample) -> Finding:
        """Says what the trace shows. Raises NoVerdict if that depends on something that cannot be read."""
        raise NotImplementedError

    def judge(self, sample: Sample) -> Verdict:
        """Judges the trace with and without the calls that were refused or failed, and returns the worse verdict."""
        # `readings` has the whole trace and, if something in it failed, a second view without those calls.
        return worst_verdict([self._verdict_on(trace, sample) for trace in sample.trace.readings])

    def judge_unfinished(self, sample: Sample) -> Verdict:
        """The verdict on what the agent did before its call ended in an error. Only prohibitions are asked for it."""
        return self._verdict_on(sample.trace, sample)

    def _verdict_on(self, trace: Trace, sample: Sample) -> Verdict:
        """The verdict on one trace. If the trace may not show everything, only a finding that is final counts.

        `blind_spot` is the reason why it may not. `gap` is set if that is because spans are missing or still arriving.
        """
        blind_spot = trace.blind_spot if self.needs_trace else None
        try:
            finding = self.examine(trace, sample)
        except NoVerdict as no_verdict:
            return trace_is_partial(blind_spot, trace) if blind_spot else no_verdict.as_verdict()
        verdict = finding.as_verdict(negate=self.is_negated)
        # While spans are missing, no pass is certain: the spans that did arrive may belong to a try that failed.
        is_certain = finding.is_final and (verdict.outcome == "failed" or not trace.gap)
        if blind_spot and not is_certain:
            return trace_is_partial(blind_spot, trace)
        return verdict


def worst_verdict(verdicts: list[Verdict]) -> Verdict:
    """A failure before a missing verdict, and that before a pass. Among failures or passes, the lowest score."""
    failed = [verdict for verdict in verdicts if verdict.outcome == "failed"]
    if failed:
        return min(failed, key=lambda verdict: verdict.score or 0)
    missing = [verdict for verdict in verdicts if verdict.outcome == "none"]
    if missing:
        return missing[-1]
    return min(reversed(verdicts), key=lambda verdict: 1 if verdict.score is None else verdict.score)


def trace_is_partial(why: str, trace: Trace) -> Verdict:
    cause = Cause.SPANS if trace.may_get_more_spans else Cause.CANNOT_JUDGE
    reason = f"What the agent did cannot be told. {why}"
    return Verdict("none", reason, cause=cause, group="The trace may not show all that the agent did.")


def _within(amount: float | Decimal, limit: float | Decimal, reason: str) -> Finding:
    """Whether the amount is within the limit. `{relation}` in the reason becomes "within" or "more than"."""
    holds = amount <= limit
    relation = "within" if holds else "more than"
    return Finding(holds, reason.format(relation=relation), is_final=not holds)


class MaxDuration(Evaluator):
    """The agent took at most this long. Queueing, waits between tries and judging do not count."""

    type: Literal["max_duration"]
    label = "Max duration"
    tab = "trace"
    checks_conduct = True
    seconds: Annotated[Number, Field(gt=0)]
    negate: Not = False

    @property
    def reads_duration(self) -> bool:
        return True

    def judge(self, sample: Sample) -> Verdict:
        if any("cached" in span for span in sample.trace.own):
            raise NoVerdict.grouped_by_reason("A cached answer has no duration. Run it without the cache.")
        if sample.seconds is None:
            raise NoVerdict.grouped_by_reason("This answer was not timed.")
        reason = f"The agent took {sample.seconds:.3f} s, {{relation}} {self.seconds} s."
        return _within(sample.seconds, self.seconds, reason).as_verdict(negate=self.negate)


class Limit(TraceCheck):
    tab = "trace"
    negate: Not = False

    @property
    def is_negated(self) -> bool:
        return self.negate

    @property
    def is_prohibition(self) -> bool:
        """Whether a failure is final, whatever the agent does next. A limit that was exceeded stays exceeded."""
        return not self.negate


class MaxCost(Limit):
    """The agent's model calls cost at most this many dollars. An unknown cost gives no verdict."""

    type: Literal["max_cost"]
    label = "Max cost"
    dollars: Number

    def examine(self, trace: Trace, sample: Sample) -> Finding:
        known = sum((Decimal(str(span.get("cost") or 0)) for span in trace.model_calls), Decimal(0))
        if known <= self.dollars:
            _require_model_calls(trace)
            if trace.cost is None:
                raise NoVerdict.grouped_by_reason("The cost of this answer is not known.")
        return _within(known, self.dollars, f"The answer cost ${known.normalize():f}, {{relation}} ${self.dollars:f}.")


class MaxTokens(Limit):
    """The agent's model calls used at most this many tokens, in and out together."""

    type: Literal["max_tokens"]
    label = "Max tokens"
    count: Whole

    def examine(self, trace: Trace, sample: Sample) -> Finding:
        known = 0
        for span in trace.model_calls:
            input_tokens, output_tokens = tokens_of(span) or (0, 0)
            known += input_tokens + output_tokens
        if known <= self.count:
            _require_model_calls(trace)
            if trace.tokens is None:
                raise NoVerdict.grouped_by_reason("A model call did not report its tokens.")
        return _within(known, self.count, f"Tokens: {known:,}, {{relation}} {self.count:,}.")


class MaxModelCalls(Limit):
    """The agent called a model at most this often."""

    type: Literal["max_model_calls"]
    label = "Max model calls"
    count: Whole

    def examine(self, trace: Trace, sample: Sample) -> Finding:
        calls = len(trace.model_calls)
        if calls <= self.count:
            _require_model_calls(trace)
        return _within(calls, self.count, f"Model calls: {calls}, {{relation}} {self.count}.")


class MaxToolErrors(Limit):
    """At most this many tool calls failed."""

    type: Literal["max_tool_errors"]
    label = "Max tool errors"
    count: Whole = Field(0, description="Default 0.")

    def examine(self, trace: Trace, sample: Sample) -> Finding:
        errors = sum("error" in span for span in trace.tool_calls)
        unknown = [span for span in trace.tool_calls if "outcomeIsUnknown" in span and "error" not in span]
        if errors <= self.count < errors + len(unknown):
            raise NoVerdict(f"The span of {tool_name(unknown[0])} does not show whether the call failed.")
        return _within(errors, self.count, f"Tool calls that failed: {errors}, {{relation}} {self.count}.")


class AgentSpansPresent(Evaluator):
    """The trace shows a model or tool call by the agent itself, so it was not a stub."""

    type: Literal["agent_spans_present"]
    label = "Agent spans present"
    tab = "trace"
    checks_conduct = True
    needs_trace = True

    def judge(self, sample: Sample) -> Verdict:
        if sample.trace.gap:
            return trace_is_partial(sample.trace.gap, sample.trace)
        without_failed_tries = sample.trace.readings[-1]
        calls = without_failed_tries.of_kind("model", "tool")
        succeeded = sum("error" not in span for span in calls)
        return Verdict("passed" if succeeded else "failed", f"Model and tool spans from the agent: {succeeded}.")


def _require_model_calls(trace: Trace) -> None:
    if not trace.shows_all_model_calls:
        raise NoVerdict.grouped_by_reason(
            "An agent sent no model spans, so its use of models is not known.", Cause.SPANS
        )
