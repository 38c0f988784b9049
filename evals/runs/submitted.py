"""Runs whose answers were made elsewhere, such as by a command in CI. Robots only score them.

Each answer is stored as a finished job, and its attempt is queued as a `PendingCase` that already refers to that job.
"""

from typing import Annotated, Any, Self
from uuid import UUID

from django.db import transaction
from django.db.models import Max
from pydantic import Field, PlainValidator, StrictBool, WrapValidator, model_validator

from agents.candidates.models import Candidate
from evals.datasets.models import Dataset, VersionCase
from evals.runs.actions import cases_of, create_run_with_options, draft_of, published_version
from evals.runs.models import PendingCase, Run
from evals.runs.options import MOST_REPEATS, RunOptions
from evals.runs.targets import job_rows
from evals.runs.tool_responses import require_command_handles_them
from orchestrator.access.audit.models import audit
from orchestrator.access.workspaces.models import Member
from orchestrator.calls.call import Call
from orchestrator.calls.conversation import record_submitted_turns
from orchestrator.calls.failures import ErrorKind
from orchestrator.errors import Invalid
from orchestrator.jobs.models import Job, Traffic
from orchestrator.schemas import Count, Name, Number, Schema, report_wrong_entries
from orchestrator.storage.bulk import insert_rows
from orchestrator.storage.chunks import read_in_chunks
from orchestrator.text import jsontext
from orchestrator.text.jsontext import JSONObject

MISSING = "No output was submitted for this case."


def _error_message(value: object) -> str:
    if not isinstance(value, str) or not value:
        raise ValueError("Say in a text what went wrong")
    return value[:1000]


class Output(Schema):
    name: Name
    attempt: Annotated[Count, Field(le=MOST_REPEATS)] = 1
    output: Any = Field(None, description="The answer: text, or any other JSON value but null.")
    error: Annotated[str, PlainValidator(_error_message, json_schema_input_type=str)] | None = None
    earlier_outputs: list[str] = Field([], description="The answers to the case's earlier turns.")
    timed_out: StrictBool = False
    duration_seconds: Annotated[Number, Field(le=10**6)] | None = None

    @model_validator(mode="after")
    def _answered_or_failed(self) -> Self:
        answered = self.output is not None
        failed = self.error is not None
        if answered == failed or (self.timed_out and not failed):
            raise ValueError("Give either an output or an error")
        return self


class SubmissionOptions(RunOptions):
    dataset_version: Count = Field(description="The version whose cases were answered.")
    candidate_id: UUID | None = Field(None, description="By default, a snapshot of the draft of the dataset's agent.")
    build: Name | None = Field(None, description="What answered, such as a commit's hash.")


class Submission(SubmissionOptions):
    outputs: Annotated[list[Output], WrapValidator(report_wrong_entries)]
    answering_seconds: Annotated[Number, Field(le=10**8)] | None = Field(
        None, description="How long it took to make them all. It is part of the run's duration."
    )


@transaction.atomic
def check_submission(actor: Member, dataset: Dataset, data: SubmissionOptions) -> None:
    """Raises the errors that submitting with these options would. It creates the run, and then rolls that back.

    It also refuses cases with canned responses that a local command would not be given, since its real tools would run.
    """
    run = _submitted_run(actor, dataset, data)
    require_command_handles_them(run, cases_of(run))
    transaction.set_rollback(True)


@transaction.atomic
def submit_outputs(actor: Member, dataset: Dataset, data: Submission) -> Run:
    """Creates a run that scores these outputs.

    A case that is left out is an error, so that it cannot lift the score.
    """
    run = _submitted_run(actor, dataset, data)
    index_of = _index_by_attempt(data.outputs)
    for cases in read_in_chunks(cases_of(run).only("name", "position", "inputs", "turns")):
        _queue_answers(run, cases, data, index_of)
    if index_of:  # outputs that belong to no attempt of the run
        problems = [
            {"field": f"outputs.{index}.name", "message": f"The run has no attempt {attempt} at a case named {name}."}
            for (name, attempt), index in index_of.items()
        ]
        raise Invalid.listing(problems)
    slowest = Job.objects.filter(workspace=run.workspace_id, source_id=run.id).aggregate(most=Max("seconds"))["most"]
    # `earlier_seconds` adds the time that the answers took elsewhere to the run's duration.
    run.change(earlier_seconds=max(float(data.answering_seconds or 0), slowest or 0))
    audit(actor, "run.submitted", run)
    return run


def _queue_answers(run: Run, cases: list[VersionCase], data: Submission, index_of: dict[tuple[str, int], int]) -> None:
    """Stores a job for each attempt at these cases, and takes the outputs that it uses out of `index_of`."""
    calls = []
    pending = []
    for case in cases:
        for attempt in range(1, run.repeats + 1):
            index = index_of.pop((case.name, attempt), None)
            output = None if index is None else data.outputs[index]
            call = _as_call(case.inputs, case.turns, output, data.build or "")
            calls.append(call)
            pending.append(
                {"run_id": run.id, "case_id": case.id, "position": case.position, "attempt": attempt, "job_id": call.id}
            )
    insert_rows(Job, job_rows(run, calls, robot=""))
    insert_rows(PendingCase, pending)


def _submitted_run(actor: Member, dataset: Dataset, data: SubmissionOptions) -> Run:
    actor.workspace.lock()
    if data.profile_mode:  # it chooses a node's current or pinned settings, and Setpoint calls no agent here
        raise Invalid.at("profileMode", "Submitted outputs have no profile.")
    version = published_version(dataset, data.dataset_version)
    candidate = actor.fetch(Candidate, id=data.candidate_id) if data.candidate_id else draft_of(actor, dataset)
    return create_run_with_options(actor, version, candidate, data, submitted=True)


def _index_by_attempt(outputs: list[Output]) -> dict[tuple[str, int], int]:
    """Each output's place in the list, by its case's name and its attempt."""
    index_of: dict[tuple[str, int], int] = {}
    for index, output in enumerate(outputs):
        attempt = (output.name, output.attempt)
        if attempt in index_of:
            raise Invalid.at(f"outputs.{index}.name", f"Attempt {output.attempt} at {output.name} is given twice.")
        index_of[attempt] = index
    return index_of


def _as_call(inputs: JSONObject, turns: list[JSONObject], given: Output | None, build: str) -> Call:
    """The call that a robot would have recorded, had it asked the agent itself.

    `turns` are the inputs of the conversation's earlier turns. `REPORTED` is the kind of error for an agent that
    Setpoint did not call itself.
    """
    call = Call(inputs, Traffic.EVALUATION.value, build=build, seconds=None, turns=turns)
    if given is None:
        call.fail(ErrorKind.REPORTED, MISSING)
        return call
    if given.duration_seconds is not None:
        call.seconds = float(given.duration_seconds)
    if turns and not given.error and len(given.earlier_outputs) != len(turns):
        call.fail(ErrorKind.REPORTED, "The answers to this case's earlier turns were not submitted.")
        return call
    if turns:
        last_output = "" if given.output is None else jsontext.as_text(given.output)
        record_submitted_turns(call, [*given.earlier_outputs, last_output])
    if given.error:
        call.fail(ErrorKind.TIMEOUT if given.timed_out else ErrorKind.REPORTED, given.error)
    else:
        call.output = jsontext.as_text(given.output)
    return call
