"""Gives the job of an HTTP agent its tokens and cost, from the spans that the agent sends.

Either the job or the spans may be stored first, so this runs after both.

"Usage" means those tokens and that cost. `remote_calls` picks, from Setpoint's own spans, those of requests to HTTP
agents. A `ReceivedTrace` holds the spans that were sent for one trace, whose id here is that of its job.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import partial
from uuid import UUID

from django.db import transaction
from django.db.models import Q

from orchestrator.calls.call import Call
from orchestrator.jobs.models import Job, Traffic
from orchestrator.storage.bulk import update_rows
from orchestrator.traces.models import ReceivedTrace
from orchestrator.traces.queries import traces_of
from orchestrator.traces.trace import Trace, remote_calls


@dataclass(frozen=True)
class UsageChange:
    job: Job  # with the new tokens and cost
    input_tokens_before: int | None
    output_tokens_before: int | None
    cost_before: Decimal | None


# These are called in the transaction that changes jobs' usage, so that other apps can update their totals.
usage_listeners: list[Callable[[Sequence[UsageChange]], None]] = []


def count_usage_of_calls(workspace_id: UUID, calls: Sequence[Call]) -> None:
    """Counts the spans received so far for these calls. Call it in the transaction that stores their jobs."""
    ids = [call.id for call in calls if remote_calls(call.spans)]
    if ids:
        count_received_usage(workspace_id, ids)
        # Spans that come during this transaction do not find the jobs yet.
        transaction.on_commit(partial(count_received_usage, workspace_id, ids), robust=True)


def count_received_usage(workspace_id: UUID, job_ids: Collection[UUID]) -> None:
    if not job_ids:
        return
    # While a trace's summary is due, its `model_calls` lacks those of its latest spans.
    may_have_usage = Q(model_calls__gt=0) | Q(summary_due_at__isnull=False)
    received = ReceivedTrace.objects.filter(may_have_usage, workspace=workspace_id, trace_id__in=job_ids)
    ids = list(received.values_list("trace_id", flat=True))
    if not ids:
        return
    with transaction.atomic():
        locked = Job.objects.filter(id__in=ids).select_for_update(no_key=True).order_by("id")
        jobs = [job for job in locked if job.workspace_id == workspace_id and remote_calls(job.spans)]
        jobs += _nested_in(workspace_id, jobs)
        traces = traces_of(jobs, outlines=True)
        changes = []
        for job in jobs:
            change = _set_usage(job, traces[job.id])
            if change:
                changes.append(change)
        if not changes:
            return
        update_rows(Job, [_usage_columns(change.job) for change in changes])
        for listener in usage_listeners:
            listener(changes)


def _set_usage(job: Job, trace: Trace) -> UsageChange | None:
    """Sets the job's tokens and cost from the trace, and returns the change, if there is one.

    With spans missing, both are None. A trace that is still growing counts, since later spans have it counted again.
    """
    before = (job.input_tokens, job.output_tokens, job.cost)
    is_whole = trace.lost_spans is None
    job.input_tokens = None
    job.output_tokens = None
    job.cost = None
    if is_whole and trace.tokens is not None:
        job.input_tokens, job.output_tokens = trace.tokens
    if is_whole and trace.cost is not None:
        job.cost = round(trace.cost, 9) - (job.saved_cost or 0)  # a cached span has what it once cost
    after = (job.input_tokens, job.output_tokens, job.cost)
    return None if after == before else UsageChange(job, *before)


def _usage_columns(job: Job) -> dict[str, object]:
    return {"id": job.id, "input_tokens": job.input_tokens, "output_tokens": job.output_tokens, "cost": job.cost}


def _nested_in(workspace_id: UUID, jobs: Sequence[Job]) -> list[Job]:
    """The calls of HTTP agents that these jobs' nodes and hand-offs made in production."""
    parent_ids = [job.id for job in jobs if job.traffic == Traffic.PRODUCTION]
    nested = Job.objects.filter(workspace=workspace_id, parent_job_id__in=parent_ids)
    return [job for job in nested if remote_calls(job.spans)]
