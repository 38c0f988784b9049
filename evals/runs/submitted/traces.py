"""Joins the spans that come with a submitted output to the call that is stored for it."""

from collections.abc import Iterable
from datetime import timedelta
from uuid import UUID

from django.utils import timezone

from orchestrator.calls.call import Call
from orchestrator.jobs.models import Job
from orchestrator.storage.records import first_id_at
from orchestrator.traces.ids import is_own
from orchestrator.traces.ingest import ingest
from orchestrator.traces.received import SentSpan
from orchestrator.traces.spans import Span
from orchestrator.traces.submitted import SubmittedTrace, decode_trace

# Jobs are listed and retained by the time in their ids, so an id from a clock that is far off is not kept.
OLDEST_ID = timedelta(days=1)
NEWEST_ID = timedelta(minutes=5)


class SubmittedTraces:
    """The traces of one batch of outputs."""

    def __init__(self, traces: Iterable[SubmittedTrace | None]) -> None:
        self._usable_ids = _usable_ids([UUID(trace.id) for trace in traces if trace and trace.id])
        self._spans: dict[UUID, list[SentSpan]] = {}  # by the id of their call

    def attach(self, call: Call, trace: SubmittedTrace) -> None:
        """Gives the call its own spans, and the id of its trace.

        With that id, its job is joined by spans that the agent's own exporters send, and deleting it reaches them.
        """
        if trace.id and UUID(trace.id) in self._usable_ids:
            call.id = UUID(trace.id)
            self._usable_ids.remove(call.id)
        decoded = decode_trace(trace, call.id)
        _add_own_spans(call, decoded.own)
        self._spans[call.id] = decoded.sent

    def store(self, workspace_id: UUID, calls: Iterable[Call]) -> None:
        """Call it in the transaction that stores these calls' jobs, so that no robot judges one without its spans."""
        ingest(workspace_id, [span for call in calls for span in self._spans.get(call.id, [])])


def _usable_ids(offered: list[UUID]) -> set[UUID]:
    now = timezone.now()
    lowest = first_id_at(now - OLDEST_ID)
    highest = first_id_at(now + NEWEST_ID)
    fitting = {trace_id for trace_id in offered if is_own(trace_id) and lowest <= trace_id <= highest}
    return fitting - set(Job.objects.filter(id__in=fitting).values_list("id", flat=True))


def _add_own_spans(call: Call, own: list[Span]) -> None:
    """Adds the span of each turn. In a conversation, it goes under the span that has the turn's input and output."""
    turns = [span for span in call.spans if span["kind"] == "turn"]
    if len(own) != max(len(turns), 1):
        own[0].setdefault("spansMissing", "The trace does not have one entry for each turn.")
    if call.error:
        own[-1]["error"] = call.error
    for turn, span in zip(turns, own, strict=False):
        span["parentId"] = turn["id"]
        turn["start"] = span["start"]
        turn["end"] = span["end"]
    if turns:
        conversation = call.spans[0]
        conversation["start"] = own[0]["start"]
        conversation["end"] = own[-1]["end"]
    call.spans += own
