import random

from genai_prices import Usage
from genai_prices.data_snapshot import get_snapshot

from orchestrator.calls.prices import PriceList
from orchestrator.traces import received


def cost_by_the_library(provider, model, counts):
    try:
        return model.calc_price(Usage(**counts), provider).total_price
    except ValueError:
        return None


def test_the_quick_calculation_agrees_with_the_library():
    chance = random.Random(0)
    models = [(provider, model) for provider in get_snapshot().providers for model in provider.models]
    with_tiers = [(provider, model) for provider, model in models if "Tier" in repr(model.prices)]
    for provider, model in chance.sample(with_tiers, 30) + chance.sample(models, 100):
        prices = PriceList(model)
        for input_tokens in (0, 50, 128_000, 200_000, 200_001, chance.randrange(10**6)):
            counts = {"input_tokens": input_tokens, "output_tokens": chance.randrange(5000)}
            for name in chance.sample(["cache_read_tokens", "cache_write_tokens"], chance.randrange(3)):
                counts[name] = chance.randrange(input_tokens * 2 // 3 + 2)
            assert prices.cost(received.Usage(**counts)) == cost_by_the_library(provider, model, counts), model.id
