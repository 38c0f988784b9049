"""Reads a model call's tokens and cost, under each convention's attribute names."""

import gc
from decimal import Decimal
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any

from orchestrator.text import jsontext
from orchestrator.traces.received import ReceivedSpan, Usage
from orchestrator.traces.spans import INPUT_TOKENS, MOST_TOKENS, OUTPUT_TOKENS

if TYPE_CHECKING:
    from genai_prices.data_snapshot import DataSnapshot

    from orchestrator.calls.prices import PriceList

MOST_DOLLARS = 100  # for one call; more is nonsense
_INPUT = (
    INPUT_TOKENS,
    "gen_ai.usage.prompt_tokens",
    "llm.token_count.prompt",
    "ai.usage.inputTokens",
    "ai.usage.promptTokens",
)
_OUTPUT = (
    OUTPUT_TOKENS,
    "gen_ai.usage.completion_tokens",
    "llm.token_count.completion",
    "ai.usage.outputTokens",
    "ai.usage.completionTokens",
)
_CACHE_READ = (
    "gen_ai.usage.cache_read.input_tokens",
    "gen_ai.usage.cache_read_input_tokens",
    "llm.token_count.prompt_details.cache_read",
    "ai.usage.inputTokenDetails.cacheReadTokens",
    "ai.usage.cachedInputTokens",
)
_CACHE_WRITE = (
    "gen_ai.usage.cache_write.input_tokens",
    "gen_ai.usage.cache_creation.input_tokens",
    "gen_ai.usage.cache_creation_input_tokens",
    "llm.token_count.prompt_details.cache_write",
    "ai.usage.inputTokenDetails.cacheWriteTokens",
)
_COST = ("llm.cost.total", "operation.cost", "gen_ai.usage.cost")


def read(span: ReceivedSpan) -> None:
    """Stores the input and output tokens under the current GenAI names, or neither if one is missing or implausible."""
    if span.kind != "model":
        return
    # `take` returns the first of these attributes that the span has, and removes it. `_first` leaves it there.
    usage = Usage(
        input_tokens=_count(span.take(*_INPUT)),
        output_tokens=_count(span.take(*_OUTPUT)),
        cache_read_tokens=_count(_first(span, _CACHE_READ)),
        cache_write_tokens=_count(_first(span, _CACHE_WRITE)),
    )
    if usage.input_tokens is None or usage.output_tokens is None:
        return
    if usage.input_tokens == 0 and usage.output_tokens == 0:
        return
    span.attributes[INPUT_TOKENS] = usage.input_tokens
    span.attributes[OUTPUT_TOKENS] = usage.output_tokens
    cost = _number(_first(span, _COST))
    if cost is None:
        # `answering_model` is the model that the reply names, and the span's name is the one that was asked for.
        cost = _list_price(usage, span.answering_model) or _list_price(usage, span.name)
    if cost is not None and 0 <= cost < MOST_DOLLARS:
        usage.cost = cost
    span.usage = usage


def _first(span: ReceivedSpan, names: tuple[str, ...]) -> Any:
    for name in names:
        if name in span.attributes:
            return span.attributes[name]
    return None


def _number(value: Any) -> Decimal | None:
    """Exporters send a number as an integer, as a double or as text."""
    if isinstance(value, str):
        value = jsontext.loosely(value)
    return Decimal(str(value)) if type(value) in (int, float, Decimal) else None


def _count(value: Any) -> int | None:
    number = value if value is None or type(value) is int else _number(value)
    if number is None or not 0 <= number <= MOST_TOKENS or number != int(number):
        return None
    return int(number)


def _list_price(usage: Usage, model: str | None) -> Decimal | None:
    prices = _prices_of(model[:200]) if model else None
    return prices.cost(usage) if prices else None


@lru_cache(maxsize=1000)
def _prices_of(model: str) -> "PriceList | None":
    from orchestrator.calls.prices import PriceList  # slow to import

    try:
        _, listed = _listed_prices().find_provider_model(model, None, None, None)
    except LookupError:
        return None
    return PriceList(listed)


@cache
def _listed_prices() -> "DataSnapshot":
    from genai_prices.data_snapshot import get_snapshot  # slow to import

    snapshot = get_snapshot()
    gc.freeze()  # otherwise, each full garbage collection goes through every model's prices
    return snapshot
