"""Reads traces from the database, by joining Setpoint's own spans of a job with those that its agent sent.

A trace `is_cut` if spans were refused because it was too large. An outline is a small copy of a span, without its long
texts. A job is nested in a parent job if a process's node or a hand-off made its call. A remote call is a request to an
HTTP agent.
"""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import timedelta
from operator import itemgetter
from uuid import UUID

from django.db import transaction
from django.db.models import BooleanField, ExpressionWrapper, F, Q, QuerySet
from django.db.models.functions import Coalesce, Now

from orchestrator.jobs.models import Job
from orchestrator.storage.fields import JSONTextField
from orchestrator.traces.conventions.stored import in_todays_format
from orchestrator.traces.models import ReceivedTrace, StoredSpan
from orchestrator.traces.spans import Span
from orchestrator.traces.trace import Trace, remote_calls, submitted_spans

QUIET = timedelta(seconds=1)  # a trace is settled once no span has come for this long

# Each function takes a workspace's id and some keys, and returns {key: (id, name)} for the agents with those keys.
# The agents app registers one, since this app cannot import it.
agent_finders: list[Callable[[UUID, set[str]], dict[str, tuple[UUID, str]]]] = []


def settled_traces(workspace_id: UUID, ids: Iterable[UUID]) -> dict[UUID, object]:
    """Returns, for each of these traces that is settled, the time at which its latest span came."""
    quiet = _received(workspace_id, ids).filter(received_at__lt=Now() - QUIET)
    return dict(quiet.values_list("trace_id", "received_at"))


def read_spans(row_ids: Collection[int], *, outlines: bool = False) -> dict[int, list[Span]]:
    """Returns the spans of each of these `ReceivedTrace` rows, in the order of their arrival.

    With `outlines`, a large span is read as its outline. One of which no more was kept always is.
    """
    columns = ("outline", "body") if outlines else ("body", "outline")
    content = Coalesce(*columns, output_field=JSONTextField())
    stored = StoredSpan.objects.filter(trace__in=row_ids).values_list("id", "trace_id", content)
    spans: dict[int, list[Span]] = {row_id: [] for row_id in row_ids}
    for _, row_id, span in sorted(stored, key=itemgetter(0)):  # the database would copy the bodies to sort them
        spans[row_id].append(in_todays_format(span))  # an earlier release may have stored it
    return spans


def assemble(workspace_id: UUID, own: Mapping[UUID, Sequence[Span]], *, outlines: bool = False) -> dict[UUID, Trace]:
    """Returns a Trace for each trace id in `own`, made of those spans of Setpoint's and of the received ones."""
    is_quiet = ExpressionWrapper(Q(received_at__lt=Now() - QUIET), BooleanField())
    rows = list(_received(workspace_id, own).values_list("id", "trace_id", "span_count", is_quiet, "is_cut"))
    spans = read_spans([row[0] for row in rows], outlines=outlines)
    traces = {trace_id: Trace(own_spans) for trace_id, own_spans in own.items()}
    for row_id, trace_id, span_count, was_quiet, is_cut in rows:
        received = spans[row_id]
        came_with_the_answer = span_count == submitted_spans(own[trace_id])
        is_quiet_or_final = was_quiet or came_with_the_answer
        is_settled = is_quiet_or_final and len(received) == span_count  # spans may come between the two queries
        traces[trace_id] = Trace(own[trace_id], received, is_settled=is_settled, is_cut=is_cut)
    return traces


@transaction.atomic
def note_as_judged(workspace_id: UUID, traces: Mapping[UUID, Trace]) -> None:
    """Records that evaluators have read these traces, so that spans which arrive later can be noticed.

    A span that has arrived since the traces were read is late already.
    """
    rows = _received(workspace_id, traces).select_for_update().order_by("trace_id")
    unjudged = list(rows.filter(judged_steps=None).values_list("trace_id", "span_count"))
    grown = [trace_id for trace_id, span_count in unjudged if span_count != len(traces[trace_id].received)]
    _received(workspace_id, traces).filter(judged_steps=None).update(judged_steps=F("model_calls") + F("tool_calls"))
    _received(workspace_id, grown).update(has_late_spans=True)


def traces_of(jobs: Sequence[Job], *, outlines: bool = False) -> dict[UUID, Trace]:
    """Returns the jobs' traces by job id. The jobs must all be of one workspace.

    With `outlines`, large received spans are read as their outlines. That is enough for totals and for a timeline.
    """
    if not jobs:
        return {}
    own_spans = {UUID(job.trace_id): job.spans for job in jobs}
    traces = assemble(jobs[0].workspace_id, own_spans, outlines=outlines)
    by_job = {job.id: traces[UUID(job.trace_id)] for job in jobs}
    # The spans that an HTTP agent sends for a nested job arrive under the trace id of the parent job.
    nested = [job for job in jobs if job.parent_job_id and remote_calls(job.spans)]
    if nested:
        parents = Job.objects.filter(id__in=[job.parent_job_id for job in nested if job.parent_job_id])
        parent_traces = assemble(jobs[0].workspace_id, dict(parents.values_list("id", "spans")), outlines=outlines)
        for job in nested:
            if job.parent_job_id in parent_traces:
                by_job[job.id] = _part_of(parent_traces[job.parent_job_id], job.spans)
    return by_job


def _part_of(whole: Trace, own: Sequence[Span]) -> Trace:
    """The trace of a nested job: its own spans, and the received ones that did not come for another call.

    A received span whose parent is missing may belong to any of the calls. It stays, so that the gap is seen.
    """
    # A received span's "request" is the id of the span of Setpoint's that it descends from.
    other_requests = {span["id"] for span in whole.own} - {span["id"] for span in own}
    ids_of_others = {span["id"] for span in whole.spans if span.get("request") in other_requests}
    received = [span for span in whole.received if span["id"] not in ids_of_others]
    return replace(whole, own=own, received=received)


def trace_of(job: Job, *, outlines: bool = False) -> Trace:
    return traces_of([job], outlines=outlines)[job.id]


def with_whole_spans(job: Job, trace: Trace, span_ids: Collection[str]) -> Trace:
    """Returns the job's trace with these spans in place of their outlines, as far as they were kept whole."""
    # An outline has the key "sentBytes".
    wanted = [span["id"] for span in trace.received if "sentBytes" in span and span["id"] in span_ids]
    if not wanted:
        return trace
    row = _received(job.workspace_id, [job.parent_job_id or UUID(job.trace_id)])
    stored = StoredSpan.objects.filter(trace__in=row, span_id__in=wanted)
    bodies = dict(stored.values_list("span_id", "body"))
    return replace(trace, received=[bodies.get(span["id"]) or span for span in trace.received])


def _received(workspace_id: UUID, ids: Iterable[UUID]) -> QuerySet[ReceivedTrace]:
    return ReceivedTrace.objects.filter(workspace=workspace_id, trace_id__in=list(ids))
