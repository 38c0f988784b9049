"""Opens a playground: from an agent, from a run or one of its cases, or from a model's span in a job."""

from dataclasses import dataclass
from decimal import Decimal
from typing import Annotated, Self
from uuid import UUID

from django.db import transaction
from pydantic import Field, model_validator

from agents.candidates.models import Candidate
from agents.definitions.actions import refuse_archived
from agents.definitions.models import Agent
from agents.kinds.prompt.variants import is_prompt_agent, variant_settings
from evals.datasets.models import Dataset, DatasetVersion
from evals.playground.actions import PlaygroundChange, VariantSpec, change_playground, has_prices
from evals.playground.answers import copied_columns
from evals.playground.cases import STARTING_CASES, chosen_positions
from evals.playground.models import Playground, VariantAnswer
from evals.playground.setups import Setups, digest_of_run, require_prompt_agent
from evals.runs.actions import published_version
from evals.runs.models import Run
from evals.runs.options import default_concurrency
from evals.runs.results.models import attempts_of
from orchestrator.access.audit.models import audit
from orchestrator.access.workspaces.models import Member
from orchestrator.errors import Conflict, Invalid
from orchestrator.jobs.erased import is_erased
from orchestrator.jobs.models import Job
from orchestrator.schemas import Count, Identifier, Slug
from orchestrator.storage.chunks import read_in_chunks
from orchestrator.traces.spans import Span

STARTING_CAP = Decimal(1)  # in dollars


class NewPlayground(PlaygroundChange):
    """Give one of `agentKey`, `runId` and `jobId`."""

    agent_key: Slug | None = Field(None, description="Start from this agent's draft.")
    dataset_id: UUID | None = Field(None, description="Goes with agentKey, and may go with jobId.")
    run_id: UUID | None = Field(None, description="Start from this run's version, cases and answers.")
    position: Annotated[Count | None, Field(description="Of the run's case that comes first.")] = None
    job_id: UUID | None = Field(None, description="Start from this job's version and inputs.")
    span_id: Identifier | None = Field(None, description="Of a model call in the job, whose agent is meant.")

    @model_validator(mode="after")
    def _has_one_origin(self) -> Self:
        if [self.agent_key, self.run_id, self.job_id].count(None) != 2:
            raise ValueError("Give one of agentKey, runId and jobId")
        if self.agent_key and not self.dataset_id:
            raise ValueError("Give a datasetId with agentKey")
        if self.run_id and self.dataset_id:
            raise ValueError("A run has its own dataset, so leave out datasetId")
        if (self.position and not self.run_id) or (self.span_id and not self.job_id):
            raise ValueError("A position goes with runId, and a spanId with jobId")
        return self


@dataclass(frozen=True)
class Origin:
    agent: Agent
    candidate: Candidate | None  # None for the draft
    dataset_version: DatasetVersion | None
    run: Run | None = None
    first_position: int | None = None
    source_job_id: UUID | None = None
    source_span_id: str = ""


@transaction.atomic
def open_playground(actor: Member, data: NewPlayground) -> Playground:
    """Creates a playground, and calls no model."""
    actor.workspace.lock()  # under which deletions start
    origin = _origin(actor, data)
    agent = origin.agent
    require_prompt_agent(agent, origin.candidate or agent)
    refuse_archived(agent)
    playground = Playground.objects.create(
        workspace=actor.workspace,
        agent=agent,
        candidate=origin.candidate,
        dataset_version=origin.dataset_version,
        first_position=origin.first_position,
        source_job_id=origin.source_job_id,
        source_span_id=origin.source_span_id,
        case_count=STARTING_CASES,
        concurrency=default_concurrency(actor),
        seen_draft=variant_settings(agent.config),
        started_by=actor.user.email,
    )
    setups = Setups(playground)  # which refuses a dataset that is bound to another agent
    change = data if data.variants else data.model_copy(update={"variants": _starting_variants(playground)})
    change_playground(actor, playground, change)
    if "max_cost" not in data.given() and has_prices(setups):
        playground.change(max_cost=STARTING_CAP)
    if origin.run and origin.run.dataset_version == playground.dataset_version:
        _copy_answers(origin.run, setups)
    audit(actor, "playground.opened", agent.key)
    return playground


def usable_datasets(actor: Member, agent: Agent) -> list[Dataset]:
    """The published datasets that the agent can be tried on. Its gate's comes first, then its own, newest first."""
    datasets = actor.rows(Dataset).filter(archived=False, newest__isnull=False).select_related("newest")
    gate = getattr(agent, "gate", None)
    usable = [dataset for dataset in datasets.order_by("-id") if dataset.agent_id == agent.id or not dataset.process_id]
    return sorted(usable, key=lambda dataset: (not gate or dataset.id != gate.dataset_id, dataset.agent_id != agent.id))


def _origin(actor: Member, data: NewPlayground) -> Origin:
    if data.run_id:
        return _of_run(actor.fetch(Run, id=data.run_id), data.position)
    dataset = actor.fetch(Dataset, id=data.dataset_id) if data.dataset_id else None
    if data.job_id:
        return _of_job(actor, actor.fetch(Job, id=data.job_id), data.span_id, dataset)
    assert dataset
    return Origin(actor.fetch(Agent, key=data.agent_key), None, published_version(dataset, None))


def _of_run(run: Run, position: int | None) -> Origin:
    if run.candidate is None:
        raise Conflict(f"{run} is of a process. Open a model call in one of its traces instead.", code="not_a_prompt")
    if position and position > run.dataset_version.case_count:
        raise Invalid.at("position", f"{run.dataset_version} has {run.dataset_version.case_count:,} cases.")
    return Origin(run.candidate.agent, run.candidate, run.dataset_version, run, position)


def _of_job(actor: Member, job: Job, span_id: str | None, dataset: Dataset | None) -> Origin:
    if is_erased(job.inputs):
        raise Conflict("This job’s inputs were erased.", code="job_erased")
    span = _span_of_agent(job, span_id)
    agent = actor.fetch(Agent, id=span["agentId"] if span else job.target_id)
    run = actor.rows(Run).filter(id=job.source_id).first() if job.source_id else None
    if span is None and run and dataset is None:
        result = attempts_of(run).filter(job=job).only("position").first()
        if result:
            return _of_run(run, result.position)
    if span is None:
        number = job.target_version
    else:
        number = span.get("agentVersion") or (run.pins.get(agent.key) if run else None)
    candidate = agent.candidates.filter(version=number).first() if number else None
    own_datasets = [usable for usable in usable_datasets(actor, agent) if usable.agent_id == agent.id]
    dataset = dataset or next(iter(own_datasets), None)
    version = published_version(dataset, None) if dataset else None
    return Origin(agent, candidate, version, source_job_id=job.id, source_span_id=span["id"] if span else "")


def _span_of_agent(job: Job, span_id: str | None) -> Span | None:
    """The span of the agent that made this call, if a node or a hand-off called it. None for the job's own agent."""
    spans = {span["id"]: span for span in job.spans}
    if span_id and span_id not in spans:
        raise Invalid.at("spanId", "Setpoint made no such call in this job.")
    span = spans.get(span_id)
    while span and "agentId" not in span:
        span = spans.get(span["parentId"])
    if span is None and (job.is_of_process or job.target_id is None):
        raise Invalid.at("spanId", "Name a model call of one of this job's agents.")
    return span


def _starting_variants(playground: Playground) -> list[VariantSpec]:
    """What it was opened from, and one to edit. That starts as the draft, so that the draft's edits are not lost."""
    as_it_is = VariantSpec()
    if not is_prompt_agent(playground.agent):
        return [as_it_is, VariantSpec()]
    removed = dict.fromkeys(variant_settings(playground.base.config))
    return [as_it_is, VariantSpec.parse(removed | playground.seen_draft)]


def _copy_answers(run: Run, setups: Setups) -> None:
    """Gives the run's answers to the first variant that is set up as the run was, so that they are not paid twice."""
    playground = setups.playground
    digest = digest_of_run(playground, run)
    alike = (variant for variant in playground.variants.all() if setups.of(variant.settings).digest == digest)
    variant = next(alike, None)
    if variant is None or run.submitted:
        return
    results = attempts_of(run).filter(attempt=1, position__in=chosen_positions(playground), job__isnull=False)
    for chunk in read_in_chunks(results.select_related("job").order_by("position")):
        VariantAnswer.objects.bulk_create(
            VariantAnswer(
                playground=playground,
                variant=variant,
                case_id=result.case_id,
                position=result.position,
                setup=digest,
                **copied_columns(result),
            )
            for result in chunk
            if result.job and not is_erased(result.job.inputs)
        )
