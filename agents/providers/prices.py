"""Finds a model's prices: the connection's own, or else those of the list in genai-prices.

genai-prices is a library with the providers' list prices. An `Endpoint` is a connection to a model provider, and its
`prices`, if the user gave any, are the dollars for a million input tokens and for a million output tokens.
"""

import re
from functools import lru_cache

from genai_prices.data_snapshot import get_snapshot
from genai_prices.types import ClauseEquals, ModelInfo, ModelPrice

from agents.connections.models import Provider
from agents.invocation.targets import Endpoint
from orchestrator.calls.prices import PriceList

# Only their makers host these, so an unknown server that offers one is a gateway to the maker.
_HOSTED_BY_ITS_MAKER = re.compile(r"gpt-\d|o\d|chatgpt-|codex-|claude-|gemini-|grok-", re.IGNORECASE)
# The name of a model that anyone can host: a tag, a repository, a file, or a family with open weights.
_HOSTED_BY_ANYONE = re.compile(r":|/|\.gguf|llama|qwen|deepseek|mistral|gemma|gpt-oss", re.IGNORECASE)


@lru_cache(maxsize=256)
def find_prices(endpoint: Endpoint, model_name: str, answered_as: str = "") -> PriceList | None:
    """Returns the model's prices, or None if they are not known.

    `answered_as` is the model that a reply names. It is preferred to `model_name`, which may be an alias.
    """
    if endpoint.prices:
        stated = ModelPrice(input_mtok=endpoint.prices[0], output_mtok=endpoint.prices[1])
        return PriceList(ModelInfo(id=model_name, match=ClauseEquals(model_name), prices=stated))
    of_the_reply = _list_prices(endpoint, answered_as) if answered_as else None
    if of_the_reply or _is_another_model(answered_as, model_name):
        return of_the_reply
    return _list_prices(endpoint, model_name)


def _is_another_model(answered_as: str, model_name: str) -> bool:
    """Whether a different model answered. A dated snapshot, or a gateway's own name for the model, does not count."""
    if answered_as.startswith(f"{model_name}-20"):  # a year follows, as in gpt-4o-2024-08-06
        return False
    return bool(_HOSTED_BY_ITS_MAKER.match(answered_as) or _HOSTED_BY_ANYONE.search(answered_as))


def _list_prices(endpoint: Endpoint, name: str) -> PriceList | None:
    """Looks the model up in genai-prices. One with open weights has a price only at a known host, not a local one."""
    # Each lookup is a model's name, a provider's id and a provider's URL.
    lookups: list[tuple[str, str | None, str | None]] = [(name, None, endpoint.url)]
    if endpoint.provider == Provider.AZURE:
        lookups.append((name, endpoint.provider, None))
    without_maker = name.rpartition("/")[2]
    if _HOSTED_BY_ITS_MAKER.match(without_maker) and not _HOSTED_BY_ANYONE.search(without_maker):
        lookups.append((without_maker, None, None))
    for model_name, provider_id, url in lookups:
        try:
            return PriceList(get_snapshot().find_provider_model(model_name, None, provider_id, url)[1])
        except LookupError:
            continue
    return None
