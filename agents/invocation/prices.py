from dataclasses import dataclass, field
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any

from genai_prices import Usage
from genai_prices.data_snapshot import get_snapshot
from genai_prices.types import ClauseEquals, ModelInfo, ModelPrice

from agents.connections.models import Provider
from agents.invocation.targets import Endpoint

PLAIN_UP_TO = 30_000  # tokens


@dataclass
class PriceList:
    model: ModelInfo
    _rates: dict[int, tuple[Decimal, Decimal] | None] = field(default_factory=dict)

    def cost(self, usage: Any) -> Decimal | None:
        """In dollars, at list price."""
        prices = self.model.get_prices(datetime.now(UTC))
        if id(prices) not in self._rates:
            self._rates[id(prices)] = _plain_rates(prices)
        # The library's general calculation takes a tenth of a case's time, and most calls need none of it.
        if (rates := self._rates[id(prices)]) and _is_plain(usage):
            return rates[0] * int(usage.input_tokens) + rates[1] * int(usage.output_tokens)
        try:
            cost = prices.calc_price(usage)["total_price"]
        except ValueError:  # counts that contradict each other
            return None
        return cost if 0 <= cost < 100_000 else None


def find_prices(endpoint: Endpoint, model_name: str) -> PriceList | None:
    if endpoint.prices:
        stated = ModelPrice(input_mtok=endpoint.prices[0], output_mtok=endpoint.prices[1])
        return PriceList(ModelInfo(id=model_name, match=ClauseEquals(model_name), prices=stated))
    by_provider = [] if endpoint.provider == Provider.COMPATIBLE else [(endpoint.provider, None)]
    for provider_id, url in [(None, endpoint.url), *by_provider, (None, None)]:
        try:
            return PriceList(get_snapshot().find_provider_model(model_name, None, provider_id, url)[1])
        except LookupError:
            continue
    return None


def _is_plain(usage: Any) -> bool:
    counted = {name for name, count in vars(usage).items() if count and name != "details"}
    return counted <= {"input_tokens", "output_tokens"} and max(usage.input_tokens, usage.output_tokens) <= PLAIN_UP_TO


def _plain_rates(prices: ModelPrice) -> tuple[Decimal, Decimal] | None:
    """The price of one input and one output token, if no fee or tier makes the total more than their sum."""

    def total(input_tokens: int, output_tokens: int) -> Decimal:
        return prices.calc_price(Usage(input_tokens=input_tokens, output_tokens=output_tokens))["total_price"]

    rates = total(1, 0), total(0, 1)
    return rates if total(PLAIN_UP_TO, PLAIN_UP_TO) == sum(rates) * PLAIN_UP_TO else None
