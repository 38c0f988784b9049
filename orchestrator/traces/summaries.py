"""Keeps each received trace's summary up to date: the totals in its `ReceivedTrace` row, and its job.

A new span can change what earlier ones mean, as when it reports the same call again. So a summary is always made from
all of the trace's spans. To do that for each export would take time in the square of the trace's length. Instead:

- An export does it while the trace is short, when it has doubled, and when a span may be its root.
- Otherwise a robot does it, once no span has come for a while. That wait doubles each time for a trace that goes on.
- Whoever needs a summary sooner calls `bring_up_to_date`.
"""

from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from operator import itemgetter
from uuid import UUID

from django.db import transaction
from django.db.models import QuerySet
from django.db.models.functions import Now
from django.utils import timezone

from orchestrator.jobs.models import Job
from orchestrator.jobs.search.changes import note_changed_calls
from orchestrator.storage.bulk import update_rows
from orchestrator.traces.external_jobs import list_as_jobs, usage_columns
from orchestrator.traces.ids import is_own
from orchestrator.traces.limits import MOST_WHOLE_SPANS
from orchestrator.traces.models import ReceivedTrace
from orchestrator.traces.queries import QUIET, read_spans
from orchestrator.traces.spans import CALL_KINDS, Span, parents_first
from orchestrator.traces.trace import Trace
from orchestrator.traces.tree import SpanTree
from orchestrator.traces.usage import count_received_usage

SHORT_TRACE = 50  # spans
MOST_DOUBLINGS = 10  # of a robot's wait, which is then about a quarter of an hour
TRACES_PER_PASS = 200  # of a robot
BYTES_AT_ONCE = 16 * 2**20  # of the traces that are read together, unless one alone has more


def is_worth_summarizing_now(row: ReceivedTrace) -> bool:
    return row.span_count <= SHORT_TRACE or row.span_count >= 2 * row.summarized_spans


def next_due_time(row: ReceivedTrace) -> datetime:
    """When a robot should summarize the trace, if no span comes until then."""
    factor: int = 2 ** min(row.robot_summaries, MOST_DOUBLINGS)
    return timezone.now() + QUIET * factor


def summarize_due_traces() -> None:
    """Robots call this again and again."""
    due = ReceivedTrace.objects.filter(summary_due_at__lte=timezone.now())
    for row in due.order_by("summary_due_at")[:TRACES_PER_PASS]:
        # Putting it off keeps other robots away from it. If summarizing it fails, other traces come first next time.
        row.robot_summaries += 1
        if due.filter(id=row.id).update(summary_due_at=next_due_time(row), robot_summaries=row.robot_summaries):
            summarize(row.workspace_id, [row])


def bring_up_to_date(workspace_id: UUID, trace_ids: Collection[UUID]) -> bool:
    """Summarizes those of the traces that have gained spans since their last summary. Returns False if none has."""
    rows = list(_outdated().filter(workspace=workspace_id, trace_id__in=trace_ids))
    summarize(workspace_id, rows)
    return bool(rows)


def with_latest_spans(job: Job) -> Job:
    """Returns the job, after bringing its row up to date with all spans that were received for it."""
    if bring_up_to_date(job.workspace_id, [UUID(job.trace_id)]):
        job.refresh_from_db()
    return job


def catch_up_briefly(workspace_id: UUID) -> None:
    """Summarizes as many of the workspace's outdated traces as a request can wait for. Robots do the others."""
    spans_left = 2 * MOST_WHOLE_SPANS
    rows = []
    # The workspace is compared here, or the database might read all of its traces in place of the few outdated ones.
    for row in _outdated().order_by("summary_due_at")[:TRACES_PER_PASS]:
        if row.workspace_id == workspace_id and row.span_count <= spans_left:
            rows.append(row)
            spans_left -= row.span_count
    summarize(workspace_id, rows)


def _outdated() -> QuerySet[ReceivedTrace]:
    return ReceivedTrace.objects.filter(summary_due_at__isnull=False)


def summarize(workspace_id: UUID, rows: Sequence[ReceivedTrace]) -> None:
    """Makes and stores the summaries of these traces, a few at a time."""
    group: list[ReceivedTrace] = []
    size = 0
    for row in rows:
        group.append(row)
        size += row.size
        if size > BYTES_AT_ONCE or row.span_count > MOST_WHOLE_SPANS or row is rows[-1]:
            _summarize_together(workspace_id, group)
            group = []
            size = 0


def _summarize_together(workspace_id: UUID, rows: Sequence[ReceivedTrace]) -> None:
    # Reading a long trace takes a while, so it is done before anything is locked.
    spans = read_spans([row.id for row in rows])
    traces = {row.id: in_fixed_order(spans[row.id]) for row in rows}
    totals = {row_id: totals_of(trace) for row_id, trace in traces.items()}
    with transaction.atomic():
        updates = []
        summarized = {}
        for row in _outdated().filter(id__in=traces).select_for_update().order_by("trace_id"):
            trace = traces[row.id]
            if len(trace.received) < row.summarized_spans:
                continue  # another process was quicker, and read more spans
            trace.is_cut = row.is_cut
            due_at = None if len(trace.received) == row.span_count else row.summary_due_at
            updates.append({"id": row.id, **totals[row.id], **usage_columns(trace), "summary_due_at": due_at})
            summarized[row.trace_id] = trace
        if updates:
            update_rows(ReceivedTrace, updates)
        moved = list_external_traces(workspace_id, summarized)
        own_ids = [trace_id for trace_id in summarized if is_own(trace_id)]
        note_changed_calls(workspace_id, own_ids)
        if moved:
            # An agent's monitor looks for its jobs among the traces that were received lately.
            ReceivedTrace.objects.filter(workspace=workspace_id, trace_id__in=moved).update(received_at=Now())
    count_received_usage(workspace_id, own_ids)


def in_fixed_order(spans: Sequence[Span]) -> Trace:
    """Returns the spans as a trace that does not depend on the order in which they arrived."""
    return Trace(received=sorted(spans, key=itemgetter("start", "end", "id")))


def totals_of(trace: Trace) -> dict[str, object]:
    """Returns the counts for the trace's row, without its tokens and cost."""
    return {
        "summarized_spans": len(trace.received),
        "agents_with_models": _count_agents_with_models(trace),
        "model_calls": len(trace.model_calls),
        "tool_calls": len(trace.tool_calls),
        "tool_errors": sum("error" in span for span in trace.tool_calls),
    }


def list_external_traces(workspace_id: UUID, traces: Mapping[UUID, Trace]) -> list[UUID]:
    """Gives a job to each trace that Setpoint did not start, once it has an agent, model, tool or memory span.

    Returns the ids of the traces that now belong to another agent.
    """
    external = {
        trace_id: trace
        for trace_id, trace in traces.items()
        if not is_own(trace_id) and trace.of_kind("agent", *CALL_KINDS)
    }
    return list_as_jobs(workspace_id, external)


def _count_agents_with_models(trace: Trace) -> int:
    """Counts the agents that called a model.

    A root is a received span whose parent is not among the received ones. That parent is usually Setpoint's own span
    for its HTTP request to the agent. Roots with the same `parentId` therefore count as one agent.
    """
    tree = SpanTree(parents_first(trace.received))
    roots = tree.roots()
    return len({roots[model["id"]]["parentId"] for model in tree.of_kind("model")})
