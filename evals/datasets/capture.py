"""Captures real runs of an agent as cases: their inputs, earlier turns, tool responses and answers.

A run here is one stored job, not an evaluation.

A case's turns are the inputs of the earlier messages in its conversation. Its tool responses are recorded results of
tools, which stand in for the real tools when the case is run.
"""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Annotated, Any
from uuid import UUID

from pydantic import Field, StrictBool

from evals.datasets.cases import MOST_TURNS, NewCase, Tags, add_cases
from evals.datasets.models import Case, Dataset, VersionCase
from evals.datasets.outside_runs import OutsideRun
from orchestrator.access.workspaces.models import Member
from orchestrator.errors import NotFound
from orchestrator.jobs.models import Job
from orchestrator.jobs.queries import job_of_trace
from orchestrator.schemas import Identifier, Schema
from orchestrator.text import jsontext
from orchestrator.text.jsontext import JSONObject
from orchestrator.traces.spans import subtree
from orchestrator.traces.tool_responses import MOST_RESPONSES, tool_responses
from orchestrator.traces.trace import Trace


class ChosenJobs(Schema):
    job_ids: Annotated[list[UUID], Field(min_length=1, max_length=1000)]
    span_id: Identifier | None = Field(None, description="Take only this agent's span of the first job.")


class Capture(ChosenJobs):
    use_outputs: StrictBool = Field(True, description="Take each completed run's answer as the expected output.")
    tags: Tags = []


@dataclass
class Captured:
    """A run of an agent or a process, as the parts of a case."""

    job: Job
    agent_id: UUID | None
    inputs: JSONObject
    answer: Any
    turns: list[JSONObject]
    tool_responses: list[JSONObject]

    def as_case(self, expected: Any, tags: list[str]) -> JSONObject:
        return {
            "input": self.inputs,
            "expectedOutput": expected,
            "tags": tags,
            "sourceTraceId": self.job.trace_id,
            "turns": self.turns,
            "toolResponses": self.tool_responses,
        }


def fetch_runs(actor: Member, data: ChosenJobs) -> list[Captured]:
    jobs = actor.rows(Job).in_bulk(data.job_ids)
    if len(jobs) < len(set(data.job_ids)):
        raise NotFound("No such job.")
    if data.span_id:
        return [_of_span(jobs[data.job_ids[0]], data.span_id)]
    return [case_parts_of(jobs[job_id]) for job_id in dict.fromkeys(data.job_ids)]


def captured_from(job: Job, span_id: str) -> Captured:
    """The part of the agent that has this span or, if the id is empty, the whole job."""
    return _of_span(job, span_id) if span_id else case_parts_of(job)


def capture_runs(dataset: Dataset, runs: Sequence[Captured], data: Capture) -> list[dict[str, object]]:
    items = [run.as_case(run.answer if data.use_outputs else None, data.tags) for run in runs]
    return add_cases(dataset, [NewCase.parse(item) for item in items])


def not_yet_in(dataset: Dataset, runs: Sequence[Captured]) -> list[Captured]:
    """The runs that the draft has no case of. The spans of one job share a trace id, so the inputs count too."""
    sources = dataset.cases.filter(source_trace_id__in=[run.job.trace_id for run in runs])
    captured = {jsontext.dumps(source) for source in map(list, sources.values_list("source_trace_id", "inputs"))}
    return [run for run in runs if jsontext.dumps([run.job.trace_id, run.inputs]) not in captured]


def source_job(actor: Member, case: Case) -> Job | None:
    """The job that the case was made from. None if there is none, or the case names a trace of another tool."""
    trace_id = as_trace_id(case.source_trace_id or "")
    return job_of_trace(actor, trace_id) if trace_id else None


def as_trace_id(source: str) -> UUID | None:
    """Reads a case's `source_trace_id`. None if it has another form, as the id of a trace in another tool may."""
    digits = source.replace("-", "")
    return UUID(digits) if re.fullmatch("[0-9a-fA-F]{32}", digits) else None


def traces_that_cases_came_from(traces: Collection[UUID]) -> set[UUID]:
    """Which of these traces a case names as its source, in upper or lower case, with or without hyphens."""
    spellings = []
    for trace in traces:
        for text in (trace.hex, str(trace)):
            spellings += [text, text.upper()]
    sources: set[UUID] = set()
    # A Case belongs to a dataset's draft, and a VersionCase to a published version.
    for model in (Case, VersionCase):
        cases = model._base_manager.filter(source_trace_id__in=spellings)
        sources.update(UUID(trace_id) for trace_id in cases.values_list("source_trace_id", flat=True))
    return sources


def case_parts_of(job: Job) -> Captured:
    """The job as the parts of a case. A failed job's output, such as half an answer, is not taken as the answer."""
    answer = _expected(job.output if job.status == Job.Status.COMPLETED else None)
    if job.external_trace:  # Setpoint did not make this call, and knows it only from the spans that the agent sent
        run = OutsideRun(job)
        return Captured(job, job.target_id, run.inputs, answer, run.turns, run.tool_responses)
    earlier = _earlier_in_session(job)
    if earlier:
        turns = [earlier_job.inputs for earlier_job in earlier]
    else:
        # A job that held a whole conversation has a span for each turn. The last of them is the job's own input.
        turns = [span["input"] for span in job.spans if span["kind"] == "turn"][:-1]
    spans = [span for session_job in [*earlier, job] for span in session_job.spans]
    responses = tool_responses(Trace(spans))
    agent_id = None if job.is_of_process else job.target_id
    return Captured(job, agent_id, job.inputs, answer, turns, responses[:MOST_RESPONSES])


def _earlier_in_session(job: Job) -> list[Job]:
    """The completed jobs that came before this one in its conversation, oldest first. They share its `session`."""
    if not job.session:
        return []
    in_session = Job.objects.filter(
        workspace=job.workspace_id, traffic=job.traffic, session=job.session, target_id=job.target_id
    )
    earlier = in_session.filter(id__lt=job.id, status=Job.Status.COMPLETED, external_trace=None)
    newest_first = earlier.order_by("-id")[:MOST_TURNS]
    return list(newest_first)[::-1]


def _of_span(job: Job, span_id: str) -> Captured:
    """Captures one agent's part in a process, or in another agent's run, by the id of its span."""
    spans = subtree(job.spans, span_id)
    if not spans or "agentId" not in spans[0]:
        raise NotFound("The job has no such span of an agent.")
    top = spans[0]
    responses = tool_responses(Trace(spans))[:MOST_RESPONSES]
    return Captured(job, UUID(top["agentId"]), top["input"], _expected(top.get("output")), [], responses)


def _expected(output: str | None) -> Any:
    """An answer as an expected output: parsed if it is a JSON object, and otherwise its text."""
    structured = jsontext.structure(output or "")
    return structured if isinstance(structured, dict) else output
