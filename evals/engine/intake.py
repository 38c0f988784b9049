"""Stores the outputs of a submitted run, batch by batch. Each answer becomes a finished job.

An answer whose checks are all quick is graded at once, which spares it the way through the queue. Any other is queued
for robots, as a `PendingCase` that already refers to its job and has its scorers' verdicts.
"""

import time
from collections.abc import Collection, Iterator, Sequence
from typing import Annotated, Any

from django.db import transaction
from django.db.models import Q
from pydantic import Field, WrapValidator

from evals.datasets.models import Dataset, VersionCase
from evals.engine.attempts import Attempt, State
from evals.engine.recorder import Recorder
from evals.engine.store import ATTEMPT_COLUMNS, add_to_run, complete_if_done
from evals.evaluators.base import Evaluator
from evals.evaluators.scorer import Scorer
from evals.evaluators.scoring.outcomes import as_stored
from evals.evaluators.scoring.plan import Plan
from evals.evaluators.verdicts import StoredVerdict
from evals.judges.grading import JudgeModels
from evals.runs.actions import cases_of, reload_unless_deleted
from evals.runs.models import RUN_WORK, Intake, PendingCase, Run
from evals.runs.results.models import attempts_of
from evals.runs.submitted.actions import SubmissionOptions, end_if_without_a_client, hear_from_client, open_run
from evals.runs.submitted.outputs import MISSING, ErrorMessage, Output, as_call
from evals.runs.submitted.traces import SubmittedTraces
from evals.runs.targets import job_rows
from orchestrator.access.audit.models import audit
from orchestrator.access.workspaces.models import Member
from orchestrator.calls.failure_groups import WAS_ERASED
from orchestrator.calls.failures import ErrorKind
from orchestrator.errors import Conflict, Invalid
from orchestrator.jobs.erased import is_erased
from orchestrator.jobs.models import Job
from orchestrator.outbound.client import Network
from orchestrator.robots.work import wake_on_commit
from orchestrator.schemas import Number, Schema, report_wrong_entries
from orchestrator.storage.bulk import insert_rows
from orchestrator.storage.chunks import plan_chunks

OUTPUTS_AT_ONCE = 1000  # in one transaction, so that other writers get their turn
GRADING_SECONDS = 0.25  # what a batch may spend on checks. Robots grade the answers that are left.
# Each field of an Attempt that comes from its case, and the case's column.
CASE_COLUMNS = {"case_id": "id", "position": "position"} | {
    field: column.removeprefix("case__") for field, column in ATTEMPT_COLUMNS.items() if column.startswith("case__")
}

Place = tuple[int, int]  # a case's position, and the number of an attempt at it
Outputs = Annotated[list[Output], WrapValidator(report_wrong_entries)]


class Batch(Schema):
    outputs: Outputs = Field(description="An empty list only says that the client is alive.")


class Finish(Schema):
    interrupted: ErrorMessage | None = Field(None, description="What stopped the client before its end.")


class Submission(SubmissionOptions):
    outputs: Outputs
    answering_seconds: Annotated[Number, Field(le=10**8)] | None = Field(
        None, description="How long it took to make them all. It is part of the run's duration."
    )


def submit_outputs(actor: Member, dataset: Dataset, data: Submission) -> Run:
    """Opens a run, gives it these outputs and finishes it."""
    slowest = max((output.duration_seconds or 0 for output in data.outputs), default=0)
    with transaction.atomic():  # outputs that do not fit leave no run behind
        run = open_run(actor, dataset, data)
        outputs = _by_place(run, data.outputs)
        # `earlier_seconds` adds the time that the answers took elsewhere to the run's duration.
        run.change(earlier_seconds=float(max(data.answering_seconds or 0, slowest)))
    _store(actor, run, outputs, grading_seconds=0)
    return finish_recording(actor, run, Finish())


def add_outputs(actor: Member, run: Run, data: Batch) -> Run:
    """Stores the outputs that the run does not have yet. The first output of an attempt stays."""
    if not data.outputs:
        hear_from_client(actor, run)
    _store(actor, run, _by_place(run, data.outputs), GRADING_SECONDS)
    return run


def finish_recording(actor: Member, run: Run, data: Finish) -> Run:
    """Closes the run for outputs. An attempt that has none is an error, so that it cannot lift the score."""
    hear_from_client(actor, run)
    if run.failed_fast:
        _close_after_failing_fast(run)
    elif data.interrupted:
        _interrupt(actor, run, data.interrupted)
    elif run.intake == Intake.OPEN:
        missing = {place: Output(position=place[0], attempt=place[1], error=MISSING) for place in _missing(run)}
        _store(actor, run, missing, grading_seconds=0)
        _close(run)
    return run


@transaction.atomic
def _close(run: Run) -> None:
    reload_unless_deleted(run)
    if run.intake != Intake.OPEN:
        return
    if run.is_active:
        run.change(intake=Intake.CLOSED)
        complete_if_done(run)
    else:  # it was stopped meanwhile, and can be resumed only if robots have something left to do
        run.change(intake=Intake.CLOSED if run.pending.exists() else Intake.INTERRUPTED)


@transaction.atomic
def _close_after_failing_fast(run: Run) -> None:
    """The attempts that its client was told not to make are no errors. It can be resumed only if it lacks none."""
    reload_unless_deleted(run)
    if run.intake == Intake.OPEN:
        run.change(intake=Intake.INTERRUPTED if _missing(run) else Intake.CLOSED)


@transaction.atomic
def _interrupt(actor: Member, run: Run, reason: str) -> None:
    reload_unless_deleted(run)
    if run.intake == Intake.OPEN:
        run.change(intake=Intake.INTERRUPTED, error=run.error or reason)
        audit(actor, "run.cancelled", run)
        end_if_without_a_client(run)


def _missing(run: Run) -> list[Place]:
    if run.done == run.items:
        return []
    received = _received(run, Q())
    positions = cases_of(run).order_by("position").values_list("position", flat=True)
    places = ((position, number) for position in positions for number in range(1, run.repeats + 1))
    return [place for place in places if place not in received]


def _received(run: Run, which: Q) -> set[Place]:
    """The attempts that have their output. The queue is read first, since robots move attempts from it to results."""
    queued = set(run.pending.filter(which).values_list("position", "attempt"))
    return queued.union(attempts_of(run).filter(which).values_list("position", "attempt"))


def _by_place(run: Run, outputs: Sequence[Output]) -> dict[Place, Output]:
    """Raises Invalid for outputs that fit no attempt of the run, or the same one."""
    by_place: dict[Place, Output] = {}
    problems = []
    for index, (output, position) in enumerate(zip(outputs, _positions(run, outputs), strict=True)):
        field = f"outputs.{index}.{'name' if output.name else 'position'}"
        case = f"a case named {output.name}" if output.name else f"position {output.position}"
        if position is None or output.attempt > run.repeats:
            problems.append({"field": field, "message": f"The run has no attempt {output.attempt} at {case}."})
        elif (position, output.attempt) in by_place:
            problems.append({"field": field, "message": f"Attempt {output.attempt} at {case} is given twice."})
        else:
            by_place[position, output.attempt] = output
    if problems:
        raise Invalid.listing(problems)
    return by_place


def _positions(run: Run, outputs: Sequence[Output]) -> Iterator[int | None]:
    """The position of each output's case, or None if the run has no such case."""
    cases = cases_of(run)
    for start in range(0, len(outputs), OUTPUTS_AT_ONCE):
        some = outputs[start : start + OUTPUTS_AT_ONCE]
        names = [output.name for output in some if output.name]
        positions = [output.position for output in some if output.position]
        by_name = dict(cases.filter(name__in=names).values_list("name", "position"))
        found = set(cases.filter(_around(positions)).values_list("position", flat=True))
        for output in some:
            if output.name:
                yield by_name.get(output.name)
            else:
                yield output.position if output.position in found else None


def _around(positions: Collection[int]) -> Q:
    """A filter for these positions. If they lie close together it takes the few between them too, which is quicker."""
    if positions and max(positions) - min(positions) < 2 * len(positions):
        return Q(position__range=(min(positions), max(positions)))
    return Q(position__in=positions)


def _store(actor: Member, run: Run, outputs: dict[Place, Output], grading_seconds: float) -> None:
    version = run.dataset_version
    places = sorted(outputs)
    for start in range(0, len(places), OUTPUTS_AT_ONCE):
        some = {place: outputs[place] for place in places[start : start + OUTPUTS_AT_ONCE]}
        cases = version.cases.filter(_around({position for position, _ in some}))
        for case_ids in plan_chunks(cases):  # large cases are read a few at a time
            hear_from_client(actor, run)
            attempts, traces = _attempts(run, version.plan, case_ids, some)
            _grade_quick_ones(run, version.plan, attempts, grading_seconds)
            _store_new(run, attempts, traces)


def _attempts(
    run: Run, plan: Plan, case_ids: list[Any], outputs: dict[Place, Output]
) -> tuple[list[Attempt], SubmittedTraces]:
    """An attempt for each output that belongs to one of these cases, which needs its checks; and their traces."""
    rows = VersionCase.objects.filter(pk__in=case_ids).values_list(*CASE_COLUMNS.values())
    cases = {case["position"]: case for case in (dict(zip(CASE_COLUMNS, row, strict=True)) for row in rows)}
    build = run.builds[0] if run.builds else ""
    traces = SubmittedTraces(output.trace for (position, _), output in outputs.items() if position in cases)
    attempts = []
    for (position, number), output in outputs.items():
        if position not in cases:
            continue
        attempt = Attempt(pending_id=0, number=number, deaths=0, earlier_verdicts=None, **cases[position])
        attempt.evaluators = plan.for_case(attempt.specs, attempt.expected is not None)
        if is_erased(attempt.inputs):  # its answer may hold what was erased
            attempt.fail_without_a_call(ErrorKind.ERASED, WAS_ERASED)
        else:
            call = as_call(attempt.inputs, attempt.turns, output, build)
            if output.trace:
                traces.attach(call, output.trace)
            attempt.take_answer(call)
            if output.verdicts:
                attempt.earlier_verdicts = [_sent_verdict(evaluator, output) for evaluator in attempt.evaluators]
        attempts.append(attempt)
    return attempts, traces


def _sent_verdict(evaluator: Evaluator, output: Output) -> StoredVerdict | None:
    """A client can answer only for scorers. All other evaluators run on the server."""
    if not isinstance(evaluator, Scorer) or evaluator.name not in output.verdicts:
        return None
    sent = output.verdicts[evaluator.name]
    return as_stored(evaluator, evaluator.verdict_for(sent.value, sent.reason))


def _grade_quick_ones(run: Run, plan: Plan, attempts: list[Attempt], seconds: float) -> None:
    judge_models = JudgeModels(run.workspace, run.default_judge, Network())  # none of them is asked
    deadline = time.monotonic() + seconds
    for attempt in attempts:
        if time.monotonic() >= deadline:
            return
        if not any(map(_needs_a_robot, attempt.evaluators)):
            attempt.check(plan, judge_models)


def _needs_a_robot(evaluator: Evaluator) -> bool:
    return bool(evaluator.needs_trace or evaluator.needs_own_process or evaluator.model_to_ask)


@transaction.atomic
def _store_new(run: Run, attempts: list[Attempt], traces: SubmittedTraces) -> None:
    reload_unless_deleted(run)
    received = _received(run, _around({attempt.position for attempt in attempts}))
    attempts = [attempt for attempt in attempts if (attempt.position, attempt.number) not in received]
    if not attempts:
        return
    if run.intake != Intake.OPEN:
        raise Conflict(f"{run} was interrupted, and takes no more outputs.", code="run_takes_no_outputs")
    calls = [attempt.call for attempt in attempts if attempt.call]
    traces.store(run.workspace_id, calls)
    insert_rows(Job, job_rows(run, calls, robot=""))
    # A stopped run gets no results. Its answers wait in the queue, in case it is resumed.
    graded = [attempt for attempt in attempts if attempt.state is State.GRADED and run.is_active]
    queued = [attempt for attempt in attempts if attempt.state is not State.GRADED or not run.is_active]
    insert_rows(PendingCase, [_queue_row(run, attempt) for attempt in queued])
    add_to_run(run, Recorder(run), calls, graded)
    if queued:
        wake_on_commit(RUN_WORK, str(run.id))


def _queue_row(run: Run, attempt: Attempt) -> dict[str, object]:
    assert attempt.call
    return {
        "run_id": run.id,
        "case_id": attempt.case_id,
        "position": attempt.position,
        "attempt": attempt.number,
        "job_id": attempt.call.id,
        "verdicts": attempt.earlier_verdicts,
    }
