"""Changing a playground, running a round in it, and taking a variant out of it."""

from dataclasses import dataclass
from typing import Annotated, Literal

from django.db import transaction
from django.utils import timezone
from pydantic import Field

from agents.candidates.actions import add_candidate
from agents.candidates.models import Candidate
from agents.definitions.actions import AgentChange, change_agent, refuse_archived
from agents.definitions.models import Agent, Configured
from agents.kinds.prompt.variants import (
    FEWEST_VARIANTS,
    MOST_VARIANTS,
    VariantChanges,
    check_variant,
    variant_settings,
    with_settings,
)
from evals.datasets import actions as datasets
from evals.judges.resolution import require_price
from evals.playground.asking import ANSWERS, drop_answers, stop_round
from evals.playground.cases import MOST_CASES, cases_at, chosen_positions, source_case
from evals.playground.models import LETTERS, SOURCE_POSITION, WAITING, Playground, Variant, VariantAnswer
from evals.playground.setups import Setup, Setups, configured, require_prompt_agent
from evals.runs.actions import DatasetRun, published_version, run_dataset
from evals.runs.models import Run
from evals.runs.tool_responses import require_targets_are_sent, responses_of
from orchestrator.access.audit.models import audit
from orchestrator.access.workspaces.models import Member
from orchestrator.errors import Conflict, Invalid, NotFound
from orchestrator.schemas import Change, Count, Number, Schema
from orchestrator.text import jsontext

STOPPED = "It was stopped."


class VariantSpec(VariantChanges):
    letter: Literal["A", "B", "C", "D", "E", "F"] | None = Field(None, description="By default, the first free one.")


class PlaygroundChange(Change):
    clearable = {"max_cost"}

    variants: Annotated[list[VariantSpec], Field(min_length=FEWEST_VARIANTS, max_length=MOST_VARIANTS)] | None = None
    cases: Annotated[Count, Field(le=MOST_CASES)] | None = Field(None, description="How many. It starts with 10.")
    dataset_version: Count | None = None
    concurrency: Count | None = None
    max_cost: Number | None = Field(None, description="In dollars, for each round. It starts at 1 if prices are known.")


class SaveVariant(Schema):
    revision: Count = Field(description="The agent's, as you last read it.")


@transaction.atomic
def change_playground(actor: Member, playground: Playground, data: PlaygroundChange) -> Playground:
    """Stores the changes, and calls no model. An edited variant keeps its answers, which are then stale."""
    _lock(playground)
    if data.concurrency and data.concurrency > actor.workspace.max_concurrency:
        raise Invalid.at("concurrency", f"This workspace allows up to {actor.workspace.max_concurrency}.")
    if data.dataset_version:
        _move_to_version(playground, data.dataset_version)
    if data.variants:
        _store_variants(playground, variants_of(actor, playground, data.variants))
    playground.change(
        case_count=data.cases or playground.case_count,
        concurrency=data.concurrency or playground.concurrency,
        max_cost=data.given().get("max_cost", playground.max_cost),
        used_at=timezone.now(),
    )
    return playground


def variants_of(actor: Member, playground: Playground, specs: list[VariantSpec]) -> list[Variant]:
    """Checks the specs, and returns them as variants that are not saved."""
    named = [spec.letter for spec in specs if spec.letter]
    if len(set(named)) < len(named):
        raise Invalid.at("variants", "Two variants have the same letter.")
    free_letters = (letter for letter in LETTERS if letter not in named)
    variants = []
    for index, spec in enumerate(specs):
        settings = spec.applied_to(playground.base.config)
        try:
            check_variant(actor, playground.agent, settings)
        except Invalid as refusal:
            raise refusal.under(f"variants.{index}") from None
        letter: str = spec.letter or next(free_letters)
        variants.append(Variant(playground=playground, letter=letter, name=spec.name or "", settings=settings))
    return variants


def _store_variants(playground: Playground, variants: list[Variant]) -> None:
    stored = {variant.letter: variant for variant in playground.variants.all()}
    for variant in variants:
        before = stored.pop(variant.letter, None)
        if before is None:
            variant.save()
            continue
        if jsontext.dumps(before.settings) != jsontext.dumps(variant.settings):
            # Nobody has asked for the new settings' answers yet.
            drop_answers(playground, before.answers.filter(outcome=WAITING))
        before.change(name=variant.name, settings=variant.settings)
    for removed in stored.values():
        drop_answers(playground, removed.answers.all())
        removed.delete()


def _move_to_version(playground: Playground, number: int) -> None:
    """Another version has other cases at the same positions, so the answers go. The cache still has them."""
    before = playground.dataset_version
    if before is None:
        raise Invalid.at("datasetVersion", "This playground has no dataset.")
    version = published_version(before.dataset, number)
    if version == before:
        return
    first_name = before.cases.filter(position=playground.first_position or 0).values("name")
    first_position = version.cases.filter(name__in=first_name).values_list("position", flat=True).first()
    drop_answers(playground, playground.answers)
    playground.change(dataset_version=version, first_position=first_position)


@dataclass(frozen=True)
class Missing:
    """The answers that a round would ask one variant for."""

    variant: Variant
    setup: Setup
    positions: set[int]


def missing_answers(setups: Setups, variants: list[Variant]) -> list[Missing]:
    """An answer is missing if there is none, or if it is stale, lacks a verdict or is an error from outside."""
    playground = setups.playground
    wanted = set(chosen_positions(playground))
    if source_case(playground):
        wanted.add(SOURCE_POSITION)
    missing = []
    for variant in variants:
        setup = setups.of(variant.settings)
        good = playground.answers.filter(variant__letter=variant.letter, setup=setup.digest, spoiled=False)
        missing.append(Missing(variant, setup, wanted.difference(good.values_list("position", flat=True))))
    return missing


@transaction.atomic
def run_round(actor: Member, playground: Playground) -> Playground:
    """Asks for the answers that are missing, case by case, so that the variants fill in side by side."""
    _lock(playground)
    refuse_archived(playground.agent)
    if playground.dataset_version:
        datasets.refuse_archived(playground.dataset_version.dataset)
    setups = Setups(playground)
    missing = missing_answers(setups, list(playground.variants.all()))
    positions = chosen_positions(playground)
    cases = cases_at(playground, positions)
    require_targets_are_sent([missing[0].setup.target], responses_of(cases))  # all variants have the same tools
    if playground.max_cost is not None:
        _require_prices(setups, [one.setup for one in missing])
    if not playground.is_running:  # what is added to a round that is still going comes under its cap
        playground.change(spent=0, saved=0, is_unpriced=False)
    playground.change(stop_reason="", used_at=timezone.now())
    drop_answers(playground, playground.answers.exclude(position__in=[SOURCE_POSITION, *positions]))
    for one in missing:
        drop_answers(playground, one.variant.answers.filter(position__in=one.positions))
    case_ids = dict(cases.values_list("position", "id"))
    VariantAnswer.objects.bulk_create(
        VariantAnswer(
            playground=playground,
            variant=one.variant,
            case_id=case_ids.get(position),
            position=position,
            setup=one.setup.digest,
        )
        for position in [SOURCE_POSITION, *positions]
        for one in missing
        if position in one.positions
    )
    calls = sum(len(one.positions) for one in missing)
    if calls:
        audit(actor, "playground.run", playground.agent.key, f"Answers asked for: {calls:,}")
        ANSWERS.wake()
    return playground


def _require_prices(setups: Setups, of_variants: list[Setup]) -> None:
    for setup in of_variants:
        for name, endpoint in setups.billed_models(setup.target):
            require_price(name, endpoint)


def has_prices(setups: Setups) -> bool:
    """Whether a cap could be kept with the playground's variants."""
    try:
        _require_prices(setups, [setups.of(variant.settings) for variant in setups.playground.variants.all()])
    except Invalid:
        return False
    return True


@transaction.atomic
def stop_playground(actor: Member, playground: Playground) -> Playground:
    _lock(playground)
    stop_round(playground, STOPPED)
    return playground


@transaction.atomic
def delete_playground(actor: Member, playground: Playground) -> None:
    _lock(playground)
    audit(actor, "playground.deleted", playground.agent.key)
    playground.delete()


@transaction.atomic
def save_to_draft(actor: Member, variant: Variant, data: SaveVariant) -> Agent:
    """Gives the draft the variant's settings. Its tools and limits stay, and its earlier state can be restored."""
    playground = variant.playground
    _lock(playground)
    agent = playground.agent
    agent.lock()
    refuse_archived(agent)
    require_prompt_agent(agent, agent)
    config = with_settings(agent.config, variant.settings)
    change_agent(actor, agent, AgentChange.parse({"revision": data.revision, "config": config}))
    playground.change(seen_draft=variant_settings(agent.config), used_at=timezone.now())
    return agent


@transaction.atomic
def run_in_full(actor: Member, variant: Variant) -> Run:
    """Makes the variant a version, and starts an ordinary run of it, under the playground's cap. The draft stays."""
    actor.require("evaluations.create")
    actor.workspace.lock()
    playground = variant.playground
    if playground.dataset_version is None:
        raise Conflict("This playground has no dataset to run the variant on.", code="dataset_missing")
    require_prompt_agent(playground.agent, playground.base)
    candidate = _as_a_version(actor, playground.agent, configured(playground, variant.settings))
    options = DatasetRun.parse({"candidateId": candidate.id, "maxCost": playground.max_cost})
    return run_dataset(actor, playground.dataset_version.dataset, options)


def _as_a_version(actor: Member, agent: Agent, unsaved: Configured) -> Candidate:
    """The agent's newest version if that has the same config, or else a new one."""
    agent.lock()
    newest = agent.candidates.order_by("version").last()
    if newest and newest.same_config_as(unsaved):
        return newest
    candidate = add_candidate(agent, "playground", unsaved.config, unsaved.sealed_headers)
    audit(actor, "candidate.created", candidate)
    return candidate


def _lock(playground: Playground) -> None:
    try:
        playground.lock()
    except Playground.DoesNotExist:
        raise NotFound("This playground was removed in the meantime.") from None
