"""Says how long runs and monitors wait for the spans of an HTTP agent.

An agent sends its spans in batches. Its trace is "settled" once no span has come for the length of time in `QUIET`.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from orchestrator.traces.queries import QUIET
from orchestrator.traces.trace import Span, Trace, remote_calls


@dataclass(frozen=True)
class SpanDeadline:
    """The Unix times at which waiting for an agent's spans ends."""

    usual: float
    extended: float  # for a trace whose spans were still coming at the usual deadline

    @classmethod
    def of(cls, own_spans: Sequence[Span], waiting_since: float) -> "SpanDeadline":
        """Returns the deadline for the HTTP agents that a call sent requests to.

        `own_spans` are the spans that Setpoint itself recorded of the call. A request's span has, as `traceWait`, how
        many seconds after the reply its agent may still send spans.
        """
        # The spans of a submitted answer are there already, and their times are by another machine's clock.
        requests = [span for span in remote_calls(own_spans) if "submittedSpans" not in span]
        deadlines = [span["end"] / 1e6 + float(span["traceWait"]) for span in requests]
        usual = float(max(deadlines, default=0))
        return cls(usual, max(usual, waiting_since) + 2 * QUIET.total_seconds())

    def ends_the_wait(self, trace: Trace, now: float) -> bool:
        """True if the trace is complete, or its time is up. `trace.gap` is the reason why it is incomplete, if any."""
        if trace.gap is None:
            return True
        return now > (self.usual if trace.is_settled else self.extended)
