"""Works out what a model call costs from a model's prices in genai-prices, a library that is slow to import.

The library's general calculation takes longer than all else that is done with a received span, and a tenth of a case's
time. But within one tier of prices, each token adds a fixed amount. So the library is asked for those amounts once.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any

from genai_prices import Usage
from genai_prices.types import ModelInfo, ModelPrice, TieredPrices

MOST_DOLLARS = 100_000  # for one call; a larger figure is nonsense
_CACHED = ("cache_read_tokens", "cache_write_tokens")  # these are a part of the input tokens
_ORDINARY = {"input_tokens", "output_tokens", *_CACHED}


@dataclass(frozen=True)
class _Tier:
    """The prices for calls with at least so many input tokens."""

    least_input: int
    fee: Decimal  # for each call
    rates: Mapping[str, Decimal]  # what one token adds, by the name of its count. It is negative for a discount.


@dataclass
class PriceList:
    model: ModelInfo
    # A cache of `_tiers_of`, by the `id()` of each set of prices. A model's prices may depend on the date and time.
    _tiers: dict[int, list[_Tier]] = field(default_factory=dict)

    def cost(self, usage: Any) -> Decimal | None:
        """Returns the cost of this usage in dollars, or None if the counts make no sense."""
        prices = self.model.get_prices(datetime.now(UTC))
        if id(prices) not in self._tiers:
            self._tiers[id(prices)] = _tiers_of(prices)
        counts = {name: count for name, count in vars(usage).items() if count and name != "details"}
        tiers = [tier for tier in self._tiers[id(prices)] if tier.least_input <= counts.get("input_tokens", 0)]
        if tiers and _is_ordinary(counts):
            cost = sum((tiers[-1].rates[name] * count for name, count in counts.items()), tiers[-1].fee)
        else:
            try:
                cost = prices.calc_price(usage)["total_price"]
            except ValueError:  # counts that contradict each other
                return None
        return cost if 0 <= cost < MOST_DOLLARS else None


def _is_ordinary(counts: Mapping[str, Any]) -> bool:
    """True if there are no tokens of a rarer kind, such as audio, and the counts fit together."""
    if not counts.keys() <= _ORDINARY or not all(type(count) is int and count > 0 for count in counts.values()):
        return False
    return bool(sum(counts.get(name, 0) for name in _CACHED) <= counts["input_tokens"])


def _tiers_of(prices: ModelPrice) -> list[_Tier]:
    """Returns the tiers, the cheapest first. A tier applies to calls with more input tokens than its start."""
    starts = {0}
    for price in vars(prices).values():
        if isinstance(price, TieredPrices):
            starts.update(tier.start for tier in price.tiers)
    try:
        return [_measure_tier(prices, start + 1) for start in sorted(starts)]
    except ValueError:
        return []  # every call is then left to the library


def _measure_tier(prices: ModelPrice, least_input: int) -> _Tier:
    def total(counts: Mapping[str, Any]) -> Decimal:
        return prices.calc_price(Usage(**counts))["total_price"]

    smallest = {"input_tokens": least_input}
    base = total(smallest)
    rates = {name: total(smallest | {name: smallest.get(name, 0) + 1}) - base for name in _ORDINARY}
    return _Tier(least_input, base - rates["input_tokens"] * least_input, rates)
