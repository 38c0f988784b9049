"""A run's totals of model calls, tool calls, tokens and cost, read from its traces. They need no evaluator.

A step is a call to a model or a tool. A `ReceivedTrace` row holds the spans that HTTP agents sent for one answer, with
their totals.
"""

from dataclasses import dataclass, replace
from decimal import Decimal

from django.db.models import Count, QuerySet, Subquery, Sum

from evals.runs.models import Counts, Run
from evals.runs.results.models import attempts_of
from evals.runs.results.usage import usage_of
from orchestrator.traces.models import ReceivedTrace


@dataclass(frozen=True)
class Metrics:
    latency: dict[str, float | None]
    answers: int
    untraced: int  # answers of HTTP agents that sent no spans; their steps are in no total
    model_calls: int
    tool_calls: int
    tool_errors: int
    input_tokens: int | None
    output_tokens: int | None
    cost: Decimal | None


def received_for(run: Run) -> QuerySet[ReceivedTrace]:
    """The traces that HTTP agents sent for the run's answers."""
    jobs = Subquery(attempts_of(run).values("job_id"))
    return ReceivedTrace.objects.filter(workspace=run.workspace_id, trace_id__in=jobs)


def late_traces(run: Run) -> int:
    """How many of the run's traces gained spans that matter after they were judged as complete."""
    # No trace can be late if no HTTP agent was called, or if no tab of the run page, such as Policy, has an outcome.
    if not _step_counts(run).get("requests") or not run.breakdown["tabs"]:
        return run.erased_late_traces
    return run.erased_late_traces + received_for(run).filter(has_late_spans=True).count()


def metrics_of(run: Run) -> Metrics:
    steps = _step_counts(run)
    usage = usage_of(run)
    own = Metrics(
        latency=run.latency,
        answers=steps.get("answers", 0),
        untraced=0,
        model_calls=steps.get("modelCalls", 0),
        tool_calls=steps.get("toolCalls", 0),
        tool_errors=steps.get("toolErrors", 0),
        input_tokens=usage.input_tokens,
        output_tokens=usage.output_tokens,
        cost=usage.cost,
    )
    if not steps.get("remote"):
        return own
    return _with_received_spans(run, own)


def _with_received_spans(run: Run, own: Metrics) -> Metrics:
    """Adds the steps that HTTP agents sent to those that Setpoint took itself."""
    steps = _step_counts(run)
    remote_answers = steps["remote"]
    received = received_for(run).aggregate(
        traces=Count("id"),
        traces_with_tokens=Count("input_tokens"),
        traces_with_cost=Count("cost"),
        # `agents_with_models` is the number of a trace's root spans that have a model call.
        agents_that_reported=Sum("agents_with_models", default=0),
        all_model_calls=Sum("model_calls", default=0),
        all_tool_calls=Sum("tool_calls", default=0),
        all_tool_errors=Sum("tool_errors", default=0),
        all_input_tokens=Sum("input_tokens", default=0),
        all_output_tokens=Sum("output_tokens", default=0),
        all_cost=Sum("cost", default=0),
    )
    metrics = replace(
        own,
        untraced=max(remote_answers - received["traces"], 0),
        model_calls=own.model_calls + received["all_model_calls"],
        tool_calls=own.tool_calls + received["all_tool_calls"],
        tool_errors=own.tool_errors + received["all_tool_errors"],
    )
    if own.cost is not None:  # the cost of every answer is known already, so the spans add nothing to it
        return metrics

    # A total is given only if every model call is in the received spans.
    every_agent_reported = received["agents_that_reported"] >= steps.get("requests", 0)
    spans_are_whole = every_agent_reported and not own.model_calls
    has_tokens = spans_are_whole and received["traces_with_tokens"] >= remote_answers
    # A submitted answer's cost is unknown only for a reason, such as that its client reported missing spans.
    has_cost = spans_are_whole and received["traces_with_cost"] >= remote_answers and not run.submitted
    return replace(
        metrics,
        input_tokens=received["all_input_tokens"] if has_tokens else None,
        output_tokens=received["all_output_tokens"] if has_tokens else None,
        cost=received["all_cost"] if has_cost else None,
    )


def _step_counts(run: Run) -> Counts:
    """The run's counts of answers and calls, as `evals.engine.activity` stored them. Empty without results.

    "remote" counts the answers whose steps Setpoint did not see itself, and "requests" the requests to HTTP agents.
    """
    counts: Counts = run.breakdown.get("activity", {}).get("steps", {})
    return counts
