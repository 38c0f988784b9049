"""Opens and ends runs whose answers are made elsewhere, such as by a command in CI or by the Python client.

Such a run is open for outputs until it is finished. `evals/engine/intake.py` stores them.
"""

from datetime import timedelta
from typing import Annotated
from uuid import UUID

from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone
from pydantic import Field

from agents.candidates.models import Candidate
from evals.datasets.models import Dataset, DatasetVersion
from evals.runs.actions import cases_of, create_run_with_options, draft_of, published_version, reload_unless_deleted
from evals.runs.ending import end_run
from evals.runs.models import ACTIVE, Intake, PendingCase, Run, Status
from evals.runs.options import RunOptions
from evals.runs.tool_responses import require_command_handles_them
from orchestrator.access.audit.models import audit
from orchestrator.access.workspaces.models import Member
from orchestrator.errors import Conflict, Invalid
from orchestrator.schemas import Count, Name

SILENT_SECONDS = 60  # after which a client counts as dead
NOTED_EVERY = timedelta(seconds=1)  # so that quick batches do not each cost a further transaction
MOST_NAMED_CASES = 20_000
WENT_SILENT = f"Its client sent nothing for {SILENT_SECONDS} s. It may have been killed, or lost its connection."


class SubmissionOptions(RunOptions):
    dataset_version: Count = Field(description="The version whose cases are answered.")
    candidate_id: UUID | None = Field(None, description="By default, a snapshot of the draft of the dataset's agent.")
    build: Name | None = Field(None, description="What answered, such as a commit's hash.")
    cases: Annotated[list[Name], Field(min_length=1, max_length=MOST_NAMED_CASES)] | None = Field(
        None, description="Run only the cases with these names. Such a run is never a baseline."
    )


@transaction.atomic
def check_submission(actor: Member, dataset: Dataset, data: SubmissionOptions) -> None:
    """Raises the errors that submitting with these options would. It creates the run, and then rolls that back."""
    open_recording(actor, dataset, data)
    transaction.set_rollback(True)


@transaction.atomic
def open_recording(actor: Member, dataset: Dataset, data: SubmissionOptions) -> Run:
    """Opens a run whose answers are yet to be made.

    It refuses cases with canned responses that a local agent would not be given, since its real tools would run.
    """
    run = open_run(actor, dataset, data)
    require_command_handles_them(run, cases_of(run))
    return run


@transaction.atomic
def open_run(actor: Member, dataset: Dataset, data: SubmissionOptions) -> Run:
    actor.workspace.lock()
    if data.profile_mode:  # it chooses a node's current or pinned settings, and Setpoint calls no agent here
        raise Invalid.at("profileMode", "Submitted outputs have no profile.")
    version = published_version(dataset, data.dataset_version)
    candidate = actor.fetch(Candidate, id=data.candidate_id) if data.candidate_id else draft_of(actor, dataset)
    if data.cases:
        _require_cases(version, data.cases)
    now = timezone.now()
    run = create_run_with_options(
        actor,
        version,
        candidate,
        data,
        submitted=True,
        case_names=data.cases,
        builds=[data.build] if data.build else [],
        status=Status.RUNNING,
        running_since=now,
        intake=Intake.OPEN,
        heard_at=now,
    )
    _refuse_simulated_users(run)
    audit(actor, "run.submitted", run)
    return run


def _refuse_simulated_users(run: Run) -> None:
    """An answer to such a case's inputs alone would be graded as if it were the whole conversation."""
    simulated = cases_of(run).filter(simulate__isnull=False).order_by("position")
    name = simulated.values_list("name", flat=True).first()
    if name:
        raise Conflict(
            f"The case {name} has a simulated user, who can talk only to an agent that Setpoint calls itself. "
            "Evaluate a prompt agent, an HTTP agent or a process, or choose other cases by their tags.",
            code="simulation_not_supported",
        )


def _require_cases(version: DatasetVersion, names: list[str]) -> None:
    found = set(version.cases.filter(name__in=names).values_list("name", flat=True))
    for index, name in enumerate(names):
        if name not in found:  # a mistyped name would shrink the run unnoticed
            raise Invalid.at(f"cases.{index}", f"{version} has no case named {name}.")


def hear_from_client(actor: Member, run: Run) -> None:
    """Notes that the run's client is alive. A run that was stopped by the client's silence goes on."""
    if not run.submitted or run.is_linked:
        raise Conflict(f"{run} takes no outputs.", code="run_takes_no_outputs")
    if run.started_by != actor.user.email:
        raise Conflict(f"{run} takes outputs only from {run.started_by}, who opened it.", code="run_takes_no_outputs")
    if run.intake == Intake.OPEN and run.heard_at and timezone.now() - run.heard_at < NOTED_EVERY:
        return
    _note_sign_of_life(actor, run)


@transaction.atomic
def _note_sign_of_life(actor: Member, run: Run) -> None:
    actor.workspace.lock()  # under which runs are deleted, unless they are going
    reload_unless_deleted(run)
    now = timezone.now()
    if run.intake == Intake.SILENT:
        run.change(intake=Intake.OPEN, status=Status.RUNNING, running_since=now, error=None, finished_at=None)
        audit(actor, "run.resumed", run)
    if run.intake == Intake.OPEN:
        run.change(heard_at=now)


def end_runs_without_a_client() -> None:
    """Ends the runs whose client was interrupted or is silent, once the answers that they have are scored."""
    for run in _without_a_client().defer("breakdown"):
        with transaction.atomic():
            run.lock()
            end_if_without_a_client(run)


def end_if_without_a_client(run: Run) -> None:
    """The run must be locked."""
    if not _without_a_client().filter(id=run.id).exists():
        return
    if run.intake == Intake.INTERRUPTED:
        end_run(run, Status.CANCELLED, run.error)
        return
    assert run.heard_at
    if run.running_since:  # the silence is no part of its duration
        run.running_since += timezone.now() - max(run.heard_at, run.running_since)
    run.change(intake=Intake.SILENT)
    end_run(run, Status.FAILED, WENT_SILENT)


def _without_a_client() -> QuerySet[Run]:
    is_silent = Q(intake=Intake.OPEN, heard_at__lt=timezone.now() - timedelta(seconds=SILENT_SECONDS))
    runs = Run.objects.filter(is_silent | Q(intake=Intake.INTERRUPTED), status__in=ACTIVE)
    return runs.exclude(Exists(PendingCase.objects.filter(run=OuterRef("id"))))
