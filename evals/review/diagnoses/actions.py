"""Starting, cancelling and resuming a diagnosis."""

from decimal import Decimal
from typing import Annotated
from uuid import UUID

from django.db import transaction
from pydantic import Field

from agents.invocation.targets import Endpoint
from evals.evaluators.base import ABOUT_MODEL, DEFAULT_MODEL
from evals.judges.resolution import Default, current_default, require_price, resolve_judge
from evals.review.diagnoses.choosing import Chosen, failures_among_traces, failures_of_run
from evals.review.diagnoses.grouping import DIAGNOSES
from evals.review.diagnoses.models import DiagnosedFailure, Diagnosis
from evals.runs.models import Run, Status
from orchestrator.access.audit.changes import describe_values
from orchestrator.access.audit.models import audit
from orchestrator.access.workspaces.models import Member, Workspace
from orchestrator.errors import Conflict, Invalid
from orchestrator.jobs.erased import ERASED_INPUTS
from orchestrator.jobs.models import Job, Traffic
from orchestrator.jobs.queries import JobFilter
from orchestrator.schemas import Count, ModelName, Number, Schema
from orchestrator.text.jsontext import JSONObject

DEFAULT_CAP = Decimal(1)
DEFAULT_SIZE = 200
DEFAULT_BATCH_SIZE = 50
EARLIER_ONES_COMPARED = 20


class DiagnosisCap(Schema):
    max_cost: Number | None = Field(None, description="In dollars, for all of its calls. Null for no cap.")


class NewDiagnosis(DiagnosisCap):
    """Without `maxCost`, the cap is $1 if the model has a known price."""

    run_id: UUID | None = None
    traces: JobFilter | None = Field(None, description="In place of `runId`: the filters of `GET /jobs`.")
    model: ModelName | None = Field(None, description=ABOUT_MODEL)
    size: Annotated[Count, Field(le=1000)] = Field(DEFAULT_SIZE, description="The most failures to group.")
    batch_size: Annotated[Count, Field(le=200)] = Field(DEFAULT_BATCH_SIZE, description="The most in one call.")


def start_diagnosis(actor: Member, data: NewDiagnosis) -> Diagnosis:
    """Queues the failures for the model. If it was asked about them before, that diagnosis is returned, or resumed."""
    run, chosen = _choose_failures(actor, data)
    name = data.model or DEFAULT_MODEL
    default = current_default(actor.workspace) if name == DEFAULT_MODEL else None
    model, endpoint = _usable_model(name, actor.workspace, default)
    max_cost = data.max_cost if "max_cost" in data.model_fields_set else _default_cap(model, endpoint)
    _check_cap(max_cost, model, endpoint)
    diagnosis = Diagnosis(
        workspace=actor.workspace,
        run=run,
        filters=None if data.traces is None else _stored_filters(data.traces),
        model=model,
        default_judge=default,
        batch_size=data.batch_size,
        has_more=chosen.has_more,
        started_by=actor.user.email,
        max_cost=max_cost,
    )
    with transaction.atomic():
        actor.workspace.lock()  # deletions begin, and answers are erased, under this lock
        _refuse_deleted(actor, run, chosen)
        earlier = _same_question(diagnosis, chosen)
        if earlier:
            return resume_diagnosis(actor, earlier, data) if earlier.can_resume else earlier
        diagnosis.save()
        DiagnosedFailure.objects.bulk_create(
            DiagnosedFailure(diagnosis=diagnosis, job_id=job_id, position=position)
            for job_id, position in chosen.positions_by_job.items()
        )
        details = describe_values(model=model, failures=len(chosen.positions_by_job), max_cost=max_cost)
        audit(actor, "diagnosis.started", diagnosis, details)
        DIAGNOSES.wake()
    return diagnosis


@transaction.atomic
def cancel_diagnosis(actor: Member, diagnosis: Diagnosis) -> Diagnosis:
    """A call in flight is paid for, so its reply and its cost are still stored."""
    diagnosis.lock()
    if diagnosis.is_running:
        diagnosis.change(status=Status.CANCELLED)
        audit(actor, "diagnosis.cancelled", diagnosis)
    elif diagnosis.status != Status.CANCELLED:
        raise Conflict("The grouping has already ended.", code="diagnosis_ended")
    return diagnosis


@transaction.atomic
def resume_diagnosis(actor: Member, diagnosis: Diagnosis, data: DiagnosisCap) -> Diagnosis:
    """Sends the failures that the model has not read. The cap stays, unless another is given."""
    diagnosis.lock()
    if not diagnosis.can_resume:
        reason = "The grouping is still going." if diagnosis.is_running else "The model has read every failure."
        raise Conflict(reason, code="nothing_to_resume")
    max_cost = data.max_cost if "max_cost" in data.model_fields_set else diagnosis.max_cost
    _check_cap(max_cost, *_usable_model(diagnosis.model_to_ask, diagnosis.workspace, diagnosis.default_judge))
    diagnosis.change(status=Status.RUNNING, error=None, max_cost=max_cost)
    if diagnosis.budget.exhausted:
        raise Invalid.at("maxCost", f"{diagnosis.budget.exhausted} Raise the cap, or remove it.")
    audit(actor, "diagnosis.resumed", diagnosis, describe_values(max_cost=max_cost))
    DIAGNOSES.wake()
    return diagnosis


def _choose_failures(actor: Member, data: NewDiagnosis) -> tuple[Run | None, Chosen]:
    if (data.run_id is None) == (data.traces is None):
        raise Invalid.at("runId", "Give either a run or the filters for a set of traces.")
    run = None
    if data.traces is None:
        run = actor.fetch(Run, id=data.run_id)
        if run.is_active:
            raise Conflict(f"{run} is still going. Wait for its end.", code="run_active")
        chosen = failures_of_run(run, data.size)
    elif data.traces.run_id or data.traces.traffic == Traffic.EVALUATION:
        raise Invalid.at("traces", "Choose production runs or trials. An evaluation's failures are grouped by its run.")
    else:
        chosen = failures_among_traces(actor, data.traces, data.size)
    if not chosen.positions_by_job:
        subject = f"{run} has" if run else "These traces have"
        raise Conflict(f"{subject} no failures to group.", code="no_failures")
    return run, chosen


def _stored_filters(filters: JobFilter) -> JSONObject:
    return filters.model_dump(mode="json", by_alias=True, exclude_defaults=True, exclude={"limit", "offset"})


def _usable_model(name: str, workspace: Workspace, default: Default | None) -> tuple[str, Endpoint]:
    try:
        return resolve_judge(name, workspace, default)
    except Conflict as refusal:
        raise Invalid.at("model", refusal.message) from None


def _default_cap(model: str, endpoint: Endpoint) -> Decimal | None:
    try:
        require_price(model, endpoint)
    except Invalid:
        return None
    return DEFAULT_CAP


def _check_cap(cap: Decimal | None, model: str, endpoint: Endpoint) -> None:
    if cap == 0:
        raise Invalid.at("maxCost", "A cap of 0 allows no call.")
    if cap is not None:
        require_price(model, endpoint)


def _refuse_deleted(actor: Member, run: Run | None, chosen: Chosen) -> None:
    if run:
        actor.fetch(Run, id=run.id)
    intact = Job.objects.filter(id__in=chosen.positions_by_job).exclude(inputs=ERASED_INPUTS)
    if intact.count() < len(chosen.positions_by_job):
        raise Conflict("Some of these failures were deleted just now. Try again.", code="changed_meanwhile")


def _same_question(new: Diagnosis, chosen: Chosen) -> Diagnosis | None:
    alike = Diagnosis.objects.filter(workspace=new.workspace, run=new.run, model=new.model, batch_size=new.batch_size)
    useful = alike.exclude(status=Status.COMPLETED, causes=[])  # one that grouped nothing may be tried again
    for earlier in useful.order_by("-id")[:EARLIER_ONES_COMPARED]:
        if set(earlier.failures.values_list("job", flat=True)) == set(chosen.positions_by_job):
            return earlier
    return None
