"""A run's trace metrics. They need no evaluator."""

from dataclasses import dataclass
from decimal import Decimal

from django.db.models import Count, Subquery, Sum

from evals.results.models import attempts_of
from evals.runs.models import Run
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


def metrics_of(run: Run) -> Metrics:
    steps = run.breakdown.get("activity", {}).get("steps", {})
    own = [steps.get(name, 0) for name in ("modelCalls", "toolCalls", "toolErrors")]
    if not (remote := steps.get("remote", 0)):
        tokens: tuple[int | None, int | None] = (run.input_tokens or None, run.output_tokens or None)
        return Metrics(run.latency, steps.get("answers", 0), 0, own[0], own[1], own[2], *tokens, run.agent_cost)
    jobs = Subquery(attempts_of(run).values("job_id"))
    received = ReceivedTrace.objects.filter(workspace=run.workspace_id, trace_id__in=jobs)
    sums = received.aggregate(
        **{name: Sum(column, default=0) for name, column in _SUMS.items()},
        traces=Count("id"),
        counted=Count("input_tokens"),
        priced=Count("cost"),
    )
    # Setpoint's own model calls have no total of their own beside an HTTP agent's.
    has_tokens, has_cost = (sums[name] >= remote and not own[0] for name in ("counted", "priced"))
    return Metrics(
        run.latency,
        steps["answers"],
        max(remote - sums["traces"], 0),
        own[0] + sums["models"],
        own[1] + sums["tools"],
        own[2] + sums["errors"],
        sums["sent"] if has_tokens else None,
        sums["answered"] if has_tokens else None,
        sums["dollars"] if has_cost else None,
    )


_SUMS = {
    "models": "model_calls",
    "tools": "tool_calls",
    "errors": "tool_errors",
    "sent": "input_tokens",
    "answered": "output_tokens",
    "dollars": "cost",
}
