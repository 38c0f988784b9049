"""Stores received spans. Each is appended as a row of its own, and is never written again.

`limits.py` decides how much of a span is kept. A trace's summary is its totals and its job, and `summaries.py` says
when that is made. `is_own` tells by a trace's id whether Setpoint started it.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from uuid import UUID

from django.db import transaction
from django.db.models.functions import Now

from orchestrator.jobs.search.changes import note_changed_calls
from orchestrator.storage.bulk import insert_rows, stream_rows, update_rows
from orchestrator.traces import summaries
from orchestrator.traces.conventions import read_span
from orchestrator.traces.deleting import deleted_among
from orchestrator.traces.external_jobs import usage_columns
from orchestrator.traces.ids import is_own
from orchestrator.traces.limits import Kept, NewSpan, admit
from orchestrator.traces.models import ReceivedTrace, StoredSpan
from orchestrator.traces.outlines import LARGE_SPAN, outline_of
from orchestrator.traces.received import SentSpan
from orchestrator.traces.trace import Trace
from orchestrator.traces.usage import count_received_usage

TRACES_PER_TRANSACTION = 500
# A span of kind "other" has a "meaning". These two are a framework's own step, and work such as a database query.
# Neither changes a verdict if it arrives after the trace was judged.
_HARMLESS_WHEN_LATE = ("step", "infrastructure")

SpansByTrace = dict[UUID, dict[str, NewSpan]]  # by the id of the trace, and then by that of the span


@dataclass
class Receipt:
    """How many of an export's spans were not stored whole."""

    refused: int = 0
    outlined: int = 0  # only their outlines were kept


def ingest(workspace_id: UUID, spans: Iterable[SentSpan | None]) -> Receipt:
    """Stores the spans. A span that is sent again is stored once, as it was first sent.

    None stands for a span with invalid ids, which counts as refused.
    """
    spans_by_trace: SpansByTrace = defaultdict(dict)
    receipt = Receipt()
    for span in spans:
        if span is None:
            receipt.refused += 1
        else:
            spans_by_trace[span.trace_id].setdefault(span.id, NewSpan(read_span(span), span.size))
    trace_ids = sorted(spans_by_trace)  # so that two requests lock the same rows in the same order
    for start in range(0, len(trace_ids), TRACES_PER_TRANSACTION):
        batch = trace_ids[start : start + TRACES_PER_TRANSACTION]
        to_summarize = _store(workspace_id, {trace_id: spans_by_trace[trace_id] for trace_id in batch}, receipt)
        summaries.summarize(workspace_id, to_summarize)
    return receipt


@transaction.atomic
def _store(workspace_id: UUID, sent: SpansByTrace, receipt: Receipt) -> list[ReceivedTrace]:
    """Appends the spans that are new. Returns the traces that should be summarized next.

    The spans of a trace that an owner has deleted are dropped.
    """
    rows = _without_deleted(workspace_id, _lock_traces(workspace_id, list(sent)))
    known_ids = _known_span_ids(rows, sent)
    span_rows = []
    grown = []
    to_summarize = []
    # These traces are all at hand, so they are summarized without being read back.
    at_hand: dict[UUID, Trace] = {}
    for row in rows:
        new_spans = [new for span_id, new in sent[row.trace_id].items() if span_id not in known_ids[row.id]]
        if not new_spans:
            continue
        is_new_trace = row.span_count == 0 and not row.is_cut
        was_cut = row.is_cut
        admit(row, new_spans)
        was_judged = row.judged_steps is not None
        if was_judged and any(new.span.get("meaning") not in _HARMLESS_WHEN_LATE for new in new_spans):
            row.has_late_spans = True
        span_rows += [_span_row(row, new) for new in new_spans if new.kept is not Kept.NOTHING]
        receipt.outlined += sum(new.kept is Kept.OUTLINE for new in new_spans)
        receipt.refused += sum(new.kept is Kept.NOTHING for new in new_spans)
        grown.append(row)

        if is_new_trace and all(new.kept is Kept.WHOLE for new in new_spans):
            at_hand[row.trace_id] = summaries.in_fixed_order([new.span for new in new_spans])
        elif not was_cut or any(new.kept is not Kept.NOTHING for new in new_spans):
            row.summary_due_at = summaries.next_due_time(row)
            has_a_root = any(new.may_be_the_root for new in new_spans)
            if has_a_root or row.is_cut != was_cut or summaries.is_worth_summarizing_now(row):
                to_summarize.append(row)

    stream_rows(StoredSpan, span_rows)
    _save_traces(grown, at_hand)
    summaries.list_external_traces(workspace_id, at_hand)
    ReceivedTrace.objects.filter(id__in=[row.id for row in rows]).update(received_at=Now())
    own_ids = [trace_id for trace_id in at_hand if is_own(trace_id)]
    note_changed_calls(workspace_id, own_ids)
    transaction.on_commit(lambda: count_received_usage(workspace_id, own_ids))
    return to_summarize


def _lock_traces(workspace_id: UUID, trace_ids: list[UUID]) -> list[ReceivedTrace]:
    """Returns the traces' rows, after creating those that are missing."""
    defaults = {field.name: field.get_default() for field in ReceivedTrace._meta.fields if field.has_default()}
    empty_rows = [{"workspace_id": workspace_id, "trace_id": trace_id, **defaults} for trace_id in trace_ids]
    insert_rows(ReceivedTrace, empty_rows, skip_existing=True)
    stored = ReceivedTrace.objects.filter(workspace=workspace_id, trace_id__in=trace_ids)
    return list(stored.select_for_update().order_by("trace_id"))


def _without_deleted(workspace_id: UUID, rows: list[ReceivedTrace]) -> list[ReceivedTrace]:
    """Leaves out the deleted traces. The rows must be locked, or a trace could be deleted just after this look."""
    deleted = deleted_among(workspace_id, [row.trace_id for row in rows])
    if deleted:
        # These rows were created just now. Any other is left to the deletion that is still removing its spans.
        ReceivedTrace.objects.filter(workspace=workspace_id, trace_id__in=deleted, span_count=0).delete()
    return [row for row in rows if row.trace_id not in deleted]


def _known_span_ids(rows: list[ReceivedTrace], sent: SpansByTrace) -> dict[int, set[str]]:
    """Returns, by the id of each trace's row, some ids of its stored spans. They include all that were sent again."""
    known = defaultdict[int, set[str]](set)
    short_rows = []
    for row in rows:
        sent_ids = sent[row.trace_id].keys()
        if row.span_count > summaries.SHORT_TRACE + 10 * len(sent_ids):
            # Reading all ids of a long trace for each small export would take time in the square of its length.
            repeated = StoredSpan.objects.filter(trace=row, span_id__in=sent_ids)
            known[row.id] = set(repeated.values_list("span_id", flat=True))
        elif row.span_count:
            short_rows.append(row)
    if short_rows:
        for row_id, span_id in StoredSpan.objects.filter(trace__in=short_rows).values_list("trace_id", "span_id"):
            known[row_id].add(span_id)
    return known


def _span_row(trace: ReceivedTrace, new: NewSpan) -> dict[str, object]:
    outline = None
    if new.kept is Kept.OUTLINE:
        outline = outline_of(new.span, new.size)
        outline["isLeftOut"] = True
    elif new.size >= LARGE_SPAN:
        outline = outline_of(new.span, new.size)
    return {
        "trace_id": trace.id,
        "workspace_id": trace.workspace_id,
        "span_id": new.span["id"],
        "outline": outline,
        "body": new.span if new.kept is Kept.WHOLE else None,
    }


def _save_traces(rows: list[ReceivedTrace], at_hand: dict[UUID, Trace]) -> None:
    with_summaries = []
    others = []
    for row in rows:
        columns: dict[str, object] = {
            "id": row.id,
            "span_count": row.span_count,
            "size": row.size,
            "first_start": row.first_start,
            "possible_roots": row.possible_roots,
            "is_cut": row.is_cut,
            "has_late_spans": row.has_late_spans,
            "summary_due_at": row.summary_due_at,
        }
        if row.trace_id in at_hand:
            trace = at_hand[row.trace_id]
            with_summaries.append(columns | summaries.totals_of(trace) | usage_columns(trace))
        else:
            others.append(columns)
    for updates in (with_summaries, others):
        if updates:
            update_rows(ReceivedTrace, updates)
