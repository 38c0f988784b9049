"""A stored job as evaluators see it."""

from dataclasses import replace
from typing import Any

from evals.evaluators.base import Sample, Subject
from orchestrator.jobs.models import Job
from orchestrator.traces.queries import trace_of
from orchestrator.traces.trace import Trace

CALLER = "caller"


def sample_of(job: Job, expected: Any = None) -> Sample:
    trace = _as_if_called(trace_of(job)) if job.external_trace else trace_of(job)
    return Sample(job.inputs, expected, Subject(job.output or ""), job.seconds, trace)


def _as_if_called(trace: Trace) -> Trace:
    """Under a request of Setpoint's, so that it is known to be whole by the same rules as in an evaluation."""
    request = {"id": CALLER, "parentId": None, "kind": "http", "name": CALLER, "start": 0, "end": 0, "traceWait": 0}
    return replace(
        trace, own=[request], received=[span | {"parentId": span["parentId"] or CALLER} for span in trace.received]
    )
