"""Starting, cancelling and resuming an optimisation."""

from typing import Annotated
from uuid import UUID

from django.db import transaction
from django.db.models import QuerySet
from pydantic import Field, StrictBool

from agents.candidates.actions import snapshot_draft
from agents.candidates.models import Candidate
from agents.definitions import actions as agents
from agents.definitions.model_settings import ProviderSettings
from agents.definitions.models import Agent, Configured
from agents.invocation.targets import AgentResolver
from evals.datasets import actions as datasets
from evals.datasets.bindings.profiles import invocation_of
from evals.datasets.models import Dataset, VersionCase
from evals.evaluators.base import DEFAULT_MODEL
from evals.gates.models import Tuning
from evals.judges.resolution import current_default, require_price, resolve_judge
from evals.optimising import planning
from evals.optimising.models import Optimisation, OptimisationTask
from evals.optimising.parts import split
from evals.optimising.work import OPTIMISATIONS
from evals.runs.actions import chosen_candidate, published_version
from evals.runs.models import Status
from evals.runs.options import require_prices
from evals.runs.targets import targets_of
from evals.runs.tool_responses import require_tool_responses_sent
from orchestrator.access.audit.changes import describe_values
from orchestrator.access.audit.models import audit
from orchestrator.access.workspaces.models import Member
from orchestrator.errors import Conflict, Invalid
from orchestrator.schemas import Count, ModelName, Number, Schema

State = OptimisationTask.State
DEFAULT_ROUNDS = 10
MOST_ROUNDS = 100
DEFAULT_MAX_CALLS = 2000


class OptimisationLimits(Schema):
    max_cost: Number | None = Field(None, description="In dollars, for the agent, the judges and the proposing model.")
    max_calls: Count = Field(DEFAULT_MAX_CALLS, description="Each answer, judge's verdict and proposal is one call.")


class NewOptimisation(OptimisationLimits):
    dataset_id: UUID
    candidate_id: UUID | None = Field(None, description="By default the live version of the dataset's agent.")
    draft: StrictBool = Field(False, description="Start from a snapshot of the draft of the dataset's agent.")
    model: ModelName | None = Field(None, description="It proposes. By default the default judge, or else the agent's.")
    provider_settings: ProviderSettings | None = Field(None, description="For the proposing model.")
    rounds: Annotated[Count, Field(le=MOST_ROUNDS)] = Field(DEFAULT_ROUNDS, description="Each makes one proposal.")


def start_optimisation(actor: Member, data: NewOptimisation) -> Optimisation:
    actor.require("agents.edit")  # its result is a version of the agent
    dataset = actor.fetch(Dataset, id=data.dataset_id)
    version = published_version(dataset, None)
    prompt = _prompt_to_start_from(actor, dataset, data)
    parts = split(version, prompt)  # it reads every case, so it comes before the lock
    with transaction.atomic():
        actor.workspace.lock()  # deletions begin under this lock
        dataset = actor.fetch(Dataset, id=data.dataset_id)
        original = chosen_candidate(actor, dataset, data.candidate_id, data.draft)
        if original.kind != "prompt":
            raise Conflict(f"{original} is no prompt agent, so it has no instructions.", code="not_a_prompt")
        if original.config.get("prompt") != prompt:  # someone has changed it in the meantime
            parts = split(version, original.config.get("prompt"))
        default_judge = current_default(actor.workspace)
        optimisation = Optimisation(
            workspace=actor.workspace,
            original=original,
            dataset_version=version,
            tuning=Tuning.objects.create(agent=original.agent, seen=sorted(parts.seen)),
            invocation=invocation_of(dataset, original.agent),
            default_judge=default_judge,
            proposer=data.model or (DEFAULT_MODEL if default_judge else original.config["model"]),
            provider_settings=data.provider_settings,
            learning=[case.id for case in parts.learning],
            validation=[case.id for case in parts.validation],
            held_out=[case.id for case in parts.held_out],
            rounds=data.rounds,
            max_cost=data.max_cost,
            max_calls=data.max_calls,
            started_by=actor.user.email,
        )
        _pin_handoffs(actor, optimisation)
        _require_callable(optimisation)
        optimisation.calls_for_a_case = _calls_for_a_case(optimisation)
        fewest = planning.fewest_calls(optimisation)
        if data.max_calls < fewest:
            raise Invalid.at("maxCalls", f"One round and the final test can take {fewest:,} calls. Allow that many.")
        optimisation.save()
        planning.plan_if_idle(optimisation)
        details = describe_values(
            model=optimisation.proposer_name, rounds=data.rounds, max_cost=data.max_cost, max_calls=data.max_calls
        )
        audit(actor, "optimisation.started", optimisation, details)
        OPTIMISATIONS.wake()
    return optimisation


@transaction.atomic
def cancel_optimisation(actor: Member, optimisation: Optimisation) -> Optimisation:
    """Calls in flight are paid for, so their results and their cost are still stored."""
    optimisation.lock()
    if optimisation.is_running:
        planning.stop(optimisation, Status.CANCELLED)
        audit(actor, "optimisation.cancelled", optimisation)
    elif optimisation.status != Status.CANCELLED:
        raise Conflict("This optimisation has already ended.", code="optimisation_ended")
    return optimisation


@transaction.atomic
def resume_optimisation(actor: Member, optimisation: Optimisation, data: OptimisationLimits) -> Optimisation:
    """Goes on where it stopped. The cases of its last batch that met an outage are tried again."""
    actor.require("agents.edit")
    actor.workspace.lock()
    optimisation = actor.fetch(Optimisation, id=optimisation.id)  # an erase may have removed it
    optimisation.lock()
    if not optimisation.can_resume:
        message = f"Only a failed or cancelled optimisation can be resumed; this one is {optimisation.status}."
        raise Conflict(message, code="optimisation_not_stopped")
    optimisation.change(status=Status.RUNNING, error=None, outages_in_a_row=0, **data.given())
    _require_callable(optimisation)
    if optimisation.budget.exhausted:
        raise Conflict(f"{optimisation.budget.exhausted} Give a higher maxCost, or none.", code="cap_reached")
    if optimisation.calls > optimisation.max_calls:
        raise Invalid.at("maxCalls", f"It has already made {optimisation.calls:,} calls.")
    optimisation.tasks.filter(state=State.PAUSED).update(state=State.WAITING, deaths=0)
    optimisation.tasks.filter(batch=optimisation.batch, had_an_outage=True).update(state=State.WAITING)
    planning.plan_if_idle(optimisation)
    details = describe_values(max_cost=optimisation.max_cost, max_calls=optimisation.max_calls)
    audit(actor, "optimisation.resumed", optimisation, details)
    OPTIMISATIONS.wake()
    return optimisation


def _prompt_to_start_from(actor: Member, dataset: Dataset, data: NewOptimisation) -> str | None:
    """The prompt of the version that `chosen_candidate` will give. Unlike that, it makes no version of the draft."""
    start: Configured | None = dataset.agent
    if data.candidate_id:
        start = actor.fetch(Candidate, id=data.candidate_id)
    elif dataset.agent and dataset.agent.live and not data.draft:
        start = dataset.agent.live
    return start.config.get("prompt") if start else None


def _pin_handoffs(actor: Member, optimisation: Optimisation) -> None:
    def snapshot(agent: Agent) -> Candidate:
        return snapshot_draft(actor, agent, "evaluation")

    targets_of(optimisation.as_run(), AgentResolver(actor.workspace, optimisation.pins, snapshot))


def _require_callable(optimisation: Optimisation) -> None:
    """Refuses what a run would refuse, and a judge or a proposing model that cannot be used."""
    version = optimisation.dataset_version
    datasets.refuse_archived(version.dataset)
    agents.refuse_archived(optimisation.original.agent)
    run = optimisation.as_run()
    require_tool_responses_sent(run, _cases_of(optimisation))
    require_prices(run)
    for name in version.judge_models:
        resolve_judge(name, optimisation.workspace, optimisation.default_judge)
    try:
        proposer = resolve_judge(optimisation.proposer, optimisation.workspace, optimisation.default_judge)
    except Conflict:
        raise Invalid.at("model", f"There is no connection for {optimisation.proposer_name}.") from None
    if optimisation.max_cost is not None:
        require_price(*proposer)


def _cases_of(optimisation: Optimisation) -> QuerySet[VersionCase]:
    ids = [*optimisation.learning, *optimisation.validation, *optimisation.held_out]
    return VersionCase.objects.filter(id__in=ids)


def _calls_for_a_case(optimisation: Optimisation) -> int:
    version = optimisation.dataset_version
    if not version.judge_models:
        return 1
    most_others = 0
    for specs, expected, simulate in _cases_of(optimisation).values_list("evaluators", "expected", "simulate"):
        evaluators = version.plan.for_case(specs, expected is not None)
        judges = sum(bool(evaluator.model_to_ask) for evaluator in evaluators)
        most_others = max(most_others, judges + bool(simulate))
    return 1 + most_others
