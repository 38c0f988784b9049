"""Sends the webhook events for a run that has ended: one that it finished, and another if it failed a gate.

A run's own gate is made of the limits that it was started with, such as a lowest score. A publish gate is the score
that an agent's version needs on a dataset before it may be published.
"""

from evals.gates.conditions import publish_condition
from evals.gates.models import PublishGate
from evals.runs.models import Run, Status
from orchestrator.text.figures import percent
from orchestrator.webhooks.events import announce
from orchestrator.webhooks.models import Event, Webhook


def announce_end(run: Run) -> None:
    if not Webhook.objects.filter(workspace=run.workspace_id).exists():
        return
    title = f"{run} of {run.evaluated_version} on {run.dataset_version}"
    data = {
        "runId": str(run.id),
        "datasetId": str(run.dataset_id),
        "subject": str(run.evaluated_version),
        "status": str(run.status),
        "passRate": float(run.pass_rate),
        "avgScore": float(run.avg_score),
        "metrics": {
            name: {"mean": float(totals.mean), "missing": totals.missing} for name, totals in run.metrics.items()
        },
        "gate": {"status": run.gate.status, "reasons": run.gate.reasons},
        "number": run.number,
        "succeeded": run.succeeded,
        "failedFast": run.failed_fast,
        "scheduled": run.scheduled,
        "error": run.error,
        "regressions": run.regressions,
        "items": run.items,
        "passed": run.passed,
        "failed": run.failed,
        "errors": run.errors,
        "ungraded": run.ungraded,
    }
    figures = f"{run.passed:,} of {run.items:,} passed ({percent(run.pass_rate)})."
    if run.failed_fast:
        figures = f"{run.passed:,} of the {run.done:,} cases that it ran passed. {run.error}"
    announce(run.workspace_id, Event.RUN_FINISHED, f"{title} {run.status}: {figures}", run.get_absolute_url(), data)
    reasons = _why_gates_stay_closed(run)
    if reasons and run.status != Status.CANCELLED:
        summary = f"{title} did not pass its gate. {' '.join(reasons)}"
        announce(run.workspace_id, Event.GATE_FAILED, summary, run.get_absolute_url(), data | {"reasons": reasons})


def _why_gates_stay_closed(run: Run) -> list[str]:
    """Why the run does not pass its own gate, or the publish gate of its agent on its dataset. Empty if it does."""
    reasons = list(run.gate.reasons) if run.gate.status in ("failed", "inconclusive") else []
    # `makes_calls` is false for a re-score and for submitted answers. A run with `tags` ran only some of the cases.
    could_open_a_publish_gate = run.candidate and run.is_completed and run.makes_calls and not run.tags
    if could_open_a_publish_gate and not run.used_the_cache:
        for gate in PublishGate.objects.filter(agent__candidates=run.candidate_id, dataset=run.dataset_id):
            condition = publish_condition(gate, run)
            if condition.status != "passed":
                reasons.append(condition.reason)
    return list(dict.fromkeys(reasons))
