"""Estimates what a playground's next round will cost, from the sizes of its texts."""

from dataclasses import dataclass
from decimal import Decimal

from agents.invocation.targets import Endpoint
from agents.kinds.prompt.target import PromptTarget
from evals.datasets.models import VersionCase
from evals.datasets.simulation import SimulationSettings
from evals.engine.simulated_user import INSTRUCTIONS
from evals.judges.estimates import BYTES_PER_TOKEN, REPLY_TOKENS
from evals.playground.actions import Missing, missing_answers
from evals.playground.cases import cases_at, source_case
from evals.playground.models import SOURCE_POSITION, Playground, Variant
from evals.playground.setups import Setups
from orchestrator.text import jsontext

CASES_MEASURED = 10  # the cost of more is scaled from so many


@dataclass(frozen=True)
class RoundEstimate:
    answers: int
    cost: Decimal | None  # None if a model has no known price. Tool calls add to it, and the cache takes from it.


class _Unpriced(Exception):
    """A model has no known price."""


def estimate_round(playground: Playground, variants: list[Variant]) -> RoundEstimate:
    """The variants need not be saved. Raises Conflict if they cannot be called."""
    setups = Setups(playground)
    missing = [one for one in missing_answers(setups, variants) if one.positions]
    answers = sum(len(one.positions) for one in missing)
    try:
        return RoundEstimate(answers, sum((_cost_of_variant(setups, one) for one in missing), Decimal(0)))
    except _Unpriced:
        return RoundEstimate(answers, None)


def _cost_of_variant(setups: Setups, missing: Missing) -> Decimal:
    playground = setups.playground
    measured = sorted(missing.positions)[:CASES_MEASURED]
    cases = list(cases_at(playground, measured))
    source = source_case(playground) if SOURCE_POSITION in measured else None
    if source:
        cases.append(source)
    target = missing.setup.target
    assert isinstance(target, PromptTarget)
    costs = [
        _cost_of_answer(target, case) + _cost_of_user(setups, case) + _cost_of_verdicts(setups, case) for case in cases
    ]
    return sum(costs, Decimal(0)) * len(missing.positions) / max(len(costs), 1)


def _cost_of_answer(target: PromptTarget, case: VersionCase) -> Decimal:
    config = target.config
    tokens = _tokens(config.instructions, config.prompt, config.output_schema, case.inputs, case.turns)
    reply_tokens = min(config.max_tokens or REPLY_TOKENS, REPLY_TOKENS)
    turns = SimulationSettings.stored(case.simulate).max_turns if case.simulate else len(case.turns) + 1
    return _price(config.model, target.endpoint, tokens, reply_tokens) * turns


def _cost_of_user(setups: Setups, case: VersionCase) -> Decimal:
    """What the case's simulated user costs if it takes all its turns."""
    if not case.simulate:
        return Decimal(0)
    settings = SimulationSettings.stored(case.simulate)
    model = setups.judge(settings.model_name)
    if model is None:
        return Decimal(0)
    tokens = _tokens(INSTRUCTIONS, settings.goal) + REPLY_TOKENS  # it reads the answers too
    return _price(*model, tokens, REPLY_TOKENS) * settings.max_turns


def _cost_of_verdicts(setups: Setups, case: VersionCase) -> Decimal:
    version = setups.playground.dataset_version
    total = Decimal(0)
    if version is None or not version.judge_models or case.position == SOURCE_POSITION:
        return total
    for evaluator in version.plan.for_case(case.evaluators, case.expected is not None):
        asked = evaluator.model_to_ask
        judge = setups.judge(asked.name) if asked else None
        if asked and judge:
            tokens = _tokens(asked.instructions, case.inputs, case.expected) + REPLY_TOKENS  # it reads the answer too
            total += _price(*judge, tokens, REPLY_TOKENS)
    return total


def _tokens(*parts: object) -> int:
    return len(jsontext.dumps(parts).encode(errors="replace")) // BYTES_PER_TOKEN


def _price(model: str, endpoint: Endpoint, input_tokens: int, output_tokens: int) -> Decimal:
    from genai_prices import Usage  # slow to import

    from agents.providers.prices import find_prices

    prices = find_prices(endpoint, model.partition(":")[2])
    cost = prices.cost(Usage(input_tokens=input_tokens, output_tokens=output_tokens)) if prices else None
    if cost is None:
        raise _Unpriced
    return cost
