"""Turns a stored job into the sample that evaluators judge."""

from dataclasses import replace
from typing import Any

from evals.evaluators.base import Sample, Subject
from orchestrator.jobs.models import Job
from orchestrator.text.jsontext import JSONObject
from orchestrator.traces.queries import trace_of
from orchestrator.traces.trace import Span, Trace

CALLER = "caller"


def sample_of(job: Job, expected: Any = None, metadata: JSONObject | None = None) -> Sample:
    # `external_trace` is set if Setpoint did not make the call, and only received the agent's spans.
    trace = _under_a_request_span(trace_of(job)) if job.external_trace else trace_of(job)
    return Sample(job.inputs, expected, Subject(job.output or ""), job.seconds, trace, metadata or {})


def _under_a_request_span(trace: Trace) -> Trace:
    """Makes the trace of a job that Setpoint knows only from its spans look like that of a call by Setpoint.

    It puts a made-up request span above the received spans, so that the usual rules can tell whether they are complete.
    """
    # `traceWait` marks a span as a request to an HTTP agent. Its value is how many seconds to wait for the agent's
    # spans.
    request = Span(id=CALLER, parentId=None, kind="http", name=CALLER, start=0, end=0, traceWait=0)
    received = []
    for span in trace.received:
        child = span.copy()
        child["parentId"] = span["parentId"] or CALLER
        received.append(child)
    return replace(trace, own=[request], received=received)
