"""Stores the spans that come with submitted outputs, and counts their tokens and cost for the run."""

from collections.abc import Sequence
from datetime import timedelta
from uuid import UUID

from django.db.models import F
from django.utils import timezone

from evals.runs.models import Run
from orchestrator.calls.call import Call
from orchestrator.jobs.models import Job
from orchestrator.storage.records import first_id_at
from orchestrator.traces.ids import is_own
from orchestrator.traces.ingest import ingest
from orchestrator.traces.received import SentSpan
from orchestrator.traces.spans import Span
from orchestrator.traces.submitted import SubmittedTrace, decode_trace
from orchestrator.traces.usage import count_received_usage

# Jobs are listed and retained by the time in their ids, so an id from a clock that is far off is not kept.
OLDEST_ID = timedelta(days=1)
NEWEST_ID = timedelta(minutes=5)


class SubmittedTraces:
    """The traces of one batch of outputs. Call `add` for each, then `attach`, then insert the jobs, then `store`."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._calls: list[Call] = []
        self._traced: list[tuple[Call, SubmittedTrace]] = []
        self._spans: list[SentSpan] = []

    def add(self, call: Call, trace: SubmittedTrace | None) -> None:
        self._calls.append(call)
        if trace is not None:
            self._traced.append((call, trace))

    def attach(self) -> None:
        """Gives the calls their own spans, and the ids of their traces.

        With that id, a job is joined by the spans that the agent's own exporters send, and deleting it reaches them.
        """
        offered = [UUID(trace.id) for _, trace in self._traced if trace.id]
        usable = _usable_ids(offered)
        for call, trace in self._traced:
            if trace.id and UUID(trace.id) in usable:
                call.id = UUID(trace.id)
                usable.remove(call.id)
            decoded = decode_trace(trace, call.id)
            _add_own_spans(call, decoded.own)
            self._spans += decoded.sent

    def store(self) -> None:
        run = self._run
        # An answer's cost is unknown until its spans say otherwise. One such answer makes the run's total unknown.
        answered = sum(call.error_kind is None for call in self._calls)
        Run.with_deleted.filter(id=run.id).update(unpriced=F("unpriced") + answered)
        ingest(run.workspace_id, self._spans)
        count_received_usage(run.workspace_id, [call.id for call, _ in self._traced])


def _usable_ids(offered: Sequence[UUID]) -> set[UUID]:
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
