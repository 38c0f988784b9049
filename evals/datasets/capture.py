"""Captures real runs of an agent as cases: their inputs, earlier turns, tool responses and answers.

A run here is one stored job, not an evaluation.

A case's turns are the inputs of the earlier messages in its conversation. Its tool responses are recorded results of
tools, which stand in for the real tools when the case is run.
"""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, NamedTuple, Self
from uuid import UUID

from django.db import transaction
from django.db.models import Q
from pydantic import Field, StrictBool, model_validator

from evals.datasets.actions import open_draft
from evals.datasets.cases import MOST_TURNS, NewCase, Tags, add_cases
from evals.datasets.duplicates import names_by_question
from evals.datasets.fingerprints import question_digest
from evals.datasets.masking import mask
from evals.datasets.models import Case, Dataset, VersionCase
from evals.datasets.outside_runs import OutsideRun
from orchestrator.access.workspaces.models import Member
from orchestrator.errors import Conflict, Invalid, NotFound
from orchestrator.feedback.models import Feedback
from orchestrator.feedback.queries import feedback_by_job
from orchestrator.jobs.models import Job, Traffic
from orchestrator.jobs.queries import job_of_trace
from orchestrator.schemas import Identifier, Name, Schema
from orchestrator.sessions.queries import fetch_session, jobs_in_session
from orchestrator.text import jsontext
from orchestrator.text.figures import count
from orchestrator.text.jsontext import JSONObject
from orchestrator.traces.spans import subtree
from orchestrator.traces.tool_responses import MOST_RESPONSES, tool_responses
from orchestrator.traces.trace import Trace

TOO_LONG = f"A case holds up to {MOST_TURNS} earlier turns and {MOST_RESPONSES} tool responses."
# In this order, stand-ins are numbered as the conversation goes, whatever is expected of it.
_MASKED_KEYS = ("turns", "input", "toolResponses", "expectedOutput", "evaluators", "name")


class Conversation(NamedTuple):
    inputs: JSONObject
    turns: list[JSONObject]
    tool_responses: list[JSONObject]


KnownTurns = dict[UUID, Conversation]  # single turns, by the id of their job


class ChosenJobs(Schema):
    job_ids: Annotated[list[UUID], Field(min_length=1, max_length=1000)] | None = None
    span_id: Identifier | None = Field(None, description="Take only this agent's span of the first job.")
    session_id: Name | None = Field(None, description="In place of `jobIds`: make one case of this whole session.")

    @model_validator(mode="after")
    def _names_jobs_or_a_session(self) -> Self:
        if (self.job_ids is None) == (self.session_id is None):
            raise ValueError("Give either jobIds or sessionId")
        if self.span_id and self.session_id:
            raise ValueError("A spanId goes with jobIds, and not with sessionId")
        return self


class Capture(ChosenJobs):
    use_outputs: StrictBool | None = Field(
        None,
        description="Take each completed run's answer as the expected output. "
        "Left out, it is taken unless it got negative feedback.",
    )
    tags: Tags = []
    mask: StrictBool = Field(False, description="Replace personal data and secrets with stand-ins of the same form.")
    skip_duplicates: StrictBool = Field(False, description="Leave out a run if a case of the draft asks the same.")


@dataclass
class Captured:
    """A run of an agent or a process, as the parts of a case."""

    job: Job
    agent_id: UUID | None
    inputs: JSONObject
    answer: Any
    turns: list[JSONObject]
    tool_responses: list[JSONObject]
    is_cut: bool = False  # it has more turns or tool responses than a case can hold
    turns_left_out: int = 0  # of a whole session: those that failed, have not ended or went to another agent
    complaints: list[Feedback] = field(default_factory=list)  # the negative feedback on its answer

    @property
    def trusted_answer(self) -> Any:
        """The answer, unless an end user complained of it."""
        return None if self.complaints else self.answer

    @property
    def warnings(self) -> list[str]:
        warnings = []
        if self.is_cut:
            warnings.append(f"{TOO_LONG} The rest was left out, so a tool call may find no response.")
        if self.turns_left_out:
            left_out = count(self.turns_left_out, "turn")
            warnings.append(f"Left out: {left_out} that failed, had not ended, or had another agent or caller.")
        return warnings

    def as_case(self, expected: Any, tags: list[str]) -> JSONObject:
        return {
            "input": self.inputs,
            "expectedOutput": expected,
            "tags": tags,
            "sourceTraceId": self.job.trace_id,
            "turns": self.turns,
            "toolResponses": self.tool_responses,
        }


@dataclass(frozen=True)
class Duplicate:
    trace_id: str  # of the run
    of: str  # the name of the case that asks the same


@dataclass
class Added:
    rows: list[dict[str, object]]
    masked: Counter[str]  # how many values of each kind were replaced
    duplicates: list[Duplicate]


def fetch_runs(actor: Member, data: ChosenJobs) -> list[Captured]:
    if data.session_id:
        runs = [_of_session(actor, data.session_id)]
    else:
        runs = _of_jobs(actor, data.job_ids or [], data.span_id)
    feedback = feedback_by_job([run.job for run in runs])
    for run in runs:
        run.complaints = [entry for entry in feedback[run.job.id] if entry.is_negative]
    return runs


def _of_jobs(actor: Member, job_ids: list[UUID], span_id: str | None) -> list[Captured]:
    jobs = actor.rows(Job).in_bulk(job_ids)
    if len(jobs) < len(set(job_ids)):
        raise NotFound("No such job.")
    if span_id:
        return [_of_span(jobs[job_ids[0]], span_id)]
    known_turns: KnownTurns = {}
    return [case_parts_of(jobs[job_id], known_turns) for job_id in dict.fromkeys(job_ids)]


def _of_session(actor: Member, session_id: str) -> Captured:
    """The session's last turn that has ended, with those before it."""
    jobs = fetch_session(actor, session_id)
    ended = jobs.filter(status__in=(Job.Status.COMPLETED, Job.Status.FAILED))
    last = ended.filter(traffic=Traffic.PRODUCTION).last() or ended.last()
    if last is None:
        raise Conflict("No turn of this session has ended yet.")
    run = case_parts_of(last)
    if run.is_cut:
        raise Invalid(f"{TOO_LONG} Make a case up to an earlier turn of this session.", code="session_too_long")
    run.turns_left_out = max(jobs.count() - len(run.turns) - 1, 0)
    return run


def captured_from(job: Job, span_id: str) -> Captured:
    """The part of the agent that has this span or, if the id is empty, the whole job."""
    return _of_span(job, span_id) if span_id else case_parts_of(job)


def capture_runs(dataset: Dataset, runs: Sequence[Captured], data: Capture) -> Added:
    items = []
    for run in runs:
        expected = run.trusted_answer
        if data.use_outputs is not None:
            expected = run.answer if data.use_outputs else None
        items.append(run.as_case(expected, data.tags))
    return add_captured(dataset, items, masked=data.mask, skip_duplicates=data.skip_duplicates)


@transaction.atomic
def add_captured(dataset: Dataset, items: Sequence[JSONObject], *, masked: bool, skip_duplicates: bool) -> Added:
    """Adds cases that `Captured.as_case` gave. They are masked first, so that no name is made of personal data."""
    open_draft(dataset)
    added = Added([], Counter(), [])
    to_store = list(items)
    if masked:
        for index, item in enumerate(items):
            to_store[index], found = masked_case(item)
            added.masked += found
    names = names_by_question(dataset, [item["input"] for item in [*items, *to_store]])
    new_cases = []
    for item, stored in zip(items, to_store, strict=True):
        original = names.get(_question_of(item)) or names.get(_question_of(stored))
        if original:
            added.duplicates.append(Duplicate(item["sourceTraceId"], original))
        if not (original and skip_duplicates):
            new_cases.append(NewCase.parse(stored))
    if new_cases:
        added.rows = add_cases(dataset, new_cases)
    return added


def masked_case(item: JSONObject) -> tuple[JSONObject, Counter[str]]:
    """Returns the case with stand-ins, and how many values of each kind they replace."""
    masked = mask({key: item[key] for key in _MASKED_KEYS if key in item})
    return item | masked.value, masked.found


def duplicate_in(dataset: Dataset, item: JSONObject, masked_item: JSONObject) -> str | None:
    """The name of a case of the draft that asks the same as this one, with or without masking."""
    names = names_by_question(dataset, [item["input"], masked_item["input"]])
    return names.get(_question_of(item)) or names.get(_question_of(masked_item))


def _question_of(item: JSONObject) -> str:
    return question_digest(item["input"], item["turns"])


def not_yet_in(dataset: Dataset, runs: Sequence[Captured]) -> list[Captured]:
    """The runs that the draft has no case of. The spans of one job share a trace id, so the inputs count too."""
    sources = dataset.cases.filter(source_trace_id__in=[run.job.trace_id for run in runs])
    captured = {jsontext.dumps(source) for source in map(list, sources.values_list("source_trace_id", "inputs"))}
    traces = set(sources.values_list("source_trace_id", flat=True))
    new_runs = []
    for run in runs:
        if run.job.trace_id in traces:
            spellings = [run.inputs, masked_case(run.as_case(None, []))[0]["input"]]
            if any(jsontext.dumps([run.job.trace_id, inputs]) in captured for inputs in spellings):
                continue
        new_runs.append(run)
    return new_runs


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


def case_parts_of(job: Job, known_turns: KnownTurns | None = None) -> Captured:
    """The job as the parts of a case. A failed job's output, such as half an answer, is not taken as the answer.

    With the same `known_turns` for several jobs of a session, each earlier turn's trace is read only once.
    """
    answer = _expected(job.output if job.status == Job.Status.COMPLETED else None)
    earlier = _earlier_in_session(job)
    is_cut = len(earlier) > MOST_TURNS
    earlier = earlier[-MOST_TURNS:]
    if job.external_trace:  # Setpoint did not make this call, and knows it only from the spans that the agent sent
        inputs, turns, responses = _outside_conversation(job, earlier, {} if known_turns is None else known_turns)
    else:
        inputs, turns, responses = _own_conversation(job, earlier)
    is_cut = is_cut or len(responses) > MOST_RESPONSES
    agent_id = None if job.is_of_process else job.target_id
    return Captured(job, agent_id, inputs, answer, turns, responses[:MOST_RESPONSES], is_cut)


def _own_conversation(job: Job, earlier: list[Job]) -> Conversation:
    if earlier:
        turns = [earlier_job.inputs for earlier_job in earlier]
    else:
        # A job that held a whole conversation has a span for each turn. The last of them is the job's own input.
        turns = [span["input"] for span in job.spans if span["kind"] == "turn"][:-1]
    spans = [span for session_job in [*earlier, job] for span in session_job.spans]
    return Conversation(job.inputs, turns, tool_responses(Trace(spans)))


def _outside_conversation(job: Job, earlier: list[Job], known_turns: KnownTurns) -> Conversation:
    """Reads the earlier turns from their own traces, unless the messages in this one tell of more turns."""
    run = OutsideRun(job)
    if not earlier or len(run.turns) > len(earlier):
        return Conversation(run.inputs, run.turns, run.tool_responses)
    turns = []
    responses = []
    for earlier_job in earlier:
        if earlier_job.id not in known_turns:
            earlier_run = OutsideRun(earlier_job)
            known_turns[earlier_job.id] = Conversation(earlier_run.inputs, [], earlier_run.own_tool_responses)
        turns.append(known_turns[earlier_job.id].inputs)
        responses += known_turns[earlier_job.id].tool_responses
    return Conversation(run.inputs, turns, [*responses, *run.own_tool_responses])


def _earlier_in_session(job: Job) -> list[Job]:
    """The completed jobs that came before this one in its conversation, oldest first. They share its `session`.

    It gives one more than a case can hold, if there are so many.
    """
    if not job.session:
        return []
    in_session = jobs_in_session(job.workspace_id, job.session)
    of_the_agent = in_session.filter(traffic=job.traffic, target_id=job.target_id, status=Job.Status.COMPLETED)
    if job.external_trace:  # traces arrive in any order
        began_before = Q(created_at__lt=job.created_at) | Q(created_at=job.created_at, id__lt=job.id)
        newest_first = of_the_agent.filter(began_before, external_trace__isnull=False).reverse()
    else:
        newest_first = of_the_agent.filter(id__lt=job.id, external_trace=None).order_by("-id")
    return list(newest_first[: MOST_TURNS + 1])[::-1]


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
