"""Starting, cancelling and discarding a generation, and accepting its cases."""

from typing import Annotated
from uuid import UUID

from django.db import transaction
from pydantic import Field, StrictBool

from evals.datasets.actions import open_draft, refuse_archived
from evals.datasets.cases import NewCase, add_cases
from evals.datasets.models import Dataset
from evals.evaluators.base import DEFAULT_MODEL
from evals.generating.briefs import brief_for
from evals.generating.documents import MOST_DOCUMENTS, Document, passages_of
from evals.generating.models import TAG, GeneratedCase, Generation
from evals.generating.questions import PASSAGES_IN_A_CALL, calls_needed
from evals.generating.work import GENERATIONS
from evals.judges.resolution import Default, current_default, require_price, resolve_judge
from evals.runs.models import Status
from orchestrator.access.audit.changes import describe_values
from orchestrator.access.audit.models import audit
from orchestrator.access.workspaces.models import Member
from orchestrator.errors import Conflict, Invalid, NotFound
from orchestrator.schemas import Count, ModelName, Name, Note, Number, Schema

DEFAULT_COUNT = 20
MOST_CASES = 200


class NewGeneration(Schema):
    dataset_id: UUID
    count: Annotated[Count, Field(le=MOST_CASES)] = DEFAULT_COUNT
    guidance: Note = Field("", description="What the cases should test.")
    documents: Annotated[list[Document], Field(max_length=MOST_DOCUMENTS)] = []
    input_names: Annotated[list[Name], Field(min_length=1, max_length=50)] | None = Field(
        None, description="By default those of the dataset's first case, or else those that its agent's templates name."
    )
    model: ModelName | None = Field(None, description="By default the default judge, or else the agent's own model.")
    max_cost: Annotated[Number, Field(gt=0)] | None = Field(None, description="In dollars.")


class Acceptance(Schema):
    ids: Annotated[list[UUID], Field(min_length=1, max_length=MOST_CASES)]
    use_expected_outputs: StrictBool = Field(True, description="Keep the expected outputs that the model wrote.")


def start_generation(actor: Member, data: NewGeneration) -> Generation:
    dataset = actor.fetch(Dataset, id=data.dataset_id)
    refuse_archived(dataset)
    default_judge = current_default(actor.workspace)
    chosen_model = data.model or _default_model(dataset, default_judge)
    try:
        model, endpoint = resolve_judge(chosen_model, actor.workspace, default_judge)
    except Conflict:
        raise Invalid.at("model", f"There is no connection for {chosen_model}.") from None
    if data.max_cost is not None:
        require_price(model, endpoint)
    passages = passages_of(data.documents, most=calls_needed(data.count) * PASSAGES_IN_A_CALL)
    with transaction.atomic():
        actor.workspace.lock()  # deletions begin under this lock
        dataset = actor.fetch(Dataset, id=data.dataset_id)
        generation = Generation.objects.create(
            workspace=actor.workspace,
            dataset=dataset,
            brief=brief_for(dataset, data.guidance, passages, data.input_names),
            wanted=data.count,
            chosen_model=chosen_model,
            model=model,
            default_judge=default_judge,
            max_cost=data.max_cost,
            started_by=actor.user.email,
        )
        details = describe_values(model=model, cases=data.count, max_cost=data.max_cost)
        audit(actor, "generation.started", dataset, details)
        GENERATIONS.wake()
    return generation


@transaction.atomic
def cancel_generation(actor: Member, generation: Generation) -> Generation:
    """The cases so far are kept."""
    _lock(generation)
    if generation.is_running:
        generation.end(Status.CANCELLED)
        audit(actor, "generation.cancelled", generation.dataset)
    elif generation.status != Status.CANCELLED:
        raise Conflict("The generation has already ended.", code="generation_ended")
    return generation


@transaction.atomic
def discard_generation(actor: Member, generation: Generation) -> None:
    """The cases that were accepted stay in the dataset."""
    _lock(generation)
    audit(actor, "generation.discarded", generation.dataset)
    generation.delete()


@transaction.atomic
def accept_cases(actor: Member, generation: Generation, data: Acceptance) -> int:
    """Adds the cases to the dataset's draft, and returns how many were not accepted before."""
    actor.workspace.lock()  # or a case that is being erased could come back
    dataset = generation.dataset
    open_draft(dataset)
    chosen = generation.cases.filter(id__in=data.ids)
    if chosen.count() < len(set(data.ids)):
        raise NotFound("No such generated case.")
    new = list(chosen.filter(is_accepted=False).order_by("position"))
    if new:
        add_cases(dataset, [_as_case(case, generation, data.use_expected_outputs) for case in new])
        chosen.update(is_accepted=True)
        audit(actor, "generation.accepted", dataset, describe_values(model=generation.model, cases=len(new)))
    return len(new)


def _default_model(dataset: Dataset, default_judge: Default | None) -> str:
    if default_judge:
        return DEFAULT_MODEL
    if dataset.agent and dataset.agent.kind == "prompt":
        return str(dataset.agent.config["model"])
    raise Invalid.at("model", "Name a model, as connection:model, or choose a default in Settings ▸ Judge.")


def _lock(generation: Generation) -> None:
    try:
        generation.lock()
    except Generation.DoesNotExist:
        raise NotFound("Someone discarded this generation in the meantime.") from None


def _as_case(case: GeneratedCase, generation: Generation, use_expected_output: bool) -> NewCase:
    metadata = {"generatedBy": generation.model}
    if case.passage:
        metadata["document"] = case.passage["document"]
    expected = case.expected if use_expected_output else None
    return NewCase.parse({"input": case.inputs, "expectedOutput": expected, "tags": [TAG], "metadata": metadata})
