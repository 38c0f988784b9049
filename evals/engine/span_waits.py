"""Holds the answers that wait for their agent's spans. They hold no slot, so the run goes on meanwhile.

A trace joins Setpoint's own spans of a call with those received from the agent. It is "settled" once no span has come
for a moment. Its `gap` says why it is incomplete, and is None if it is complete.
"""

from dataclasses import dataclass
from uuid import UUID

from evals.engine.attempts import Attempt
from orchestrator.calls.call import Call
from orchestrator.robots.clock import Clock
from orchestrator.traces.queries import assemble, note_as_judged, settled_traces
from orchestrator.traces.summaries import bring_up_to_date
from orchestrator.traces.trace import Trace
from orchestrator.traces.waiting import SpanDeadline

SECONDS_BETWEEN_LOOKS = 0.2


@dataclass(frozen=True)
class _Wait:
    attempt: Attempt
    call: Call
    deadline: SpanDeadline


class SpanWaits:
    def __init__(self, workspace_id: UUID, clock: Clock) -> None:
        self._workspace_id = workspace_id
        self._clock = clock
        self._waits: dict[UUID, _Wait] = {}  # by trace id
        self._latest_spans: dict[UUID, object] = {}  # when each trace's latest span had come, at the last look
        self._next_look = 0.0

    def __len__(self) -> int:
        return len(self._waits)

    def add(self, attempt: Attempt) -> None:
        """Starts waiting for the attempt's spans.

        The deadline counts from the time of the answer, so an answer that was stored long ago does not wait again.
        """
        call = attempt.call
        assert call
        deadline = SpanDeadline.of(call.spans, waiting_since=self._clock.unix_time())
        self._waits[call.id] = _Wait(attempt, call, deadline)

    def collect(self) -> list[Attempt]:
        """Removes and returns the attempts whose trace is complete, or whose time is up.

        If the database raises an error, nothing here has changed, so the call can be repeated.
        """
        if not self._waits or self._clock.monotonic() < self._next_look:
            return []
        now = self._clock.unix_time()
        latest_spans = settled_traces(self._workspace_id, self._waits)
        traces = self._read_changed_traces(latest_spans, now)
        done_waiting = {
            trace_id: trace
            for trace_id, trace in traces.items()
            if self._waits[trace_id].deadline.ends_the_wait(trace, now)
        }
        if done_waiting:
            bring_up_to_date(self._workspace_id, done_waiting)  # the run adds up their totals
        whole = {trace_id: trace for trace_id, trace in done_waiting.items() if trace.received and trace.gap is None}
        if whole:
            # Evaluators are about to see these traces. Record that, so that late spans are noticed.
            note_as_judged(self._workspace_id, whole)

        self._latest_spans = latest_spans
        self._next_look = self._clock.monotonic() + SECONDS_BETWEEN_LOOKS
        attempts = []
        for trace_id, trace in done_waiting.items():
            attempt = self._waits.pop(trace_id).attempt
            attempt.take_trace(trace)
            attempts.append(attempt)
        return attempts

    def _read_changed_traces(self, latest_spans: dict[UUID, object], now: float) -> dict[UUID, Trace]:
        """Reads the traces that have gained spans since the last look, or are past their deadline."""
        own_spans = {}
        for trace_id, wait in self._waits.items():
            has_new_spans = latest_spans.get(trace_id) not in (None, self._latest_spans.get(trace_id))
            if has_new_spans or now > wait.deadline.usual:
                own_spans[trace_id] = wait.call.spans
        return assemble(self._workspace_id, own_spans) if own_spans else {}
