"""Estimates what asking a judge model will cost, from the size of the question."""

from collections.abc import Iterable, Sequence
from decimal import Decimal

from agents.connections.models import DEFAULT_URLS
from agents.invocation.targets import Endpoint
from evals.judges.questions import Question
from evals.judges.resolution import Default, resolve_judge
from orchestrator.access.workspaces.models import Workspace
from orchestrator.calls.files import TOKENS_PER_PAGE
from orchestrator.files.models import StoredFile

SAMPLED_FOR_AN_ESTIMATE = 40  # the cost of many answers is scaled from so many
# Rough assumptions, since no tokenizer is run and the reply does not exist yet.
BYTES_PER_TOKEN = 3
REPLY_TOKENS = 300
# Far more than most calls take, so that a cap lets its first calls start together only if it is far away.
LARGE_CALL_INPUT_TOKENS = 200_000
LARGE_CALL_OUTPUT_TOKENS = 30_000


def estimate_cost(questions: Iterable[Question], workspace: Workspace, default: Default | None) -> Decimal | None:
    """The estimated cost of these questions in dollars, or None if a judge's price is not known.

    A question is the prompt that an evaluator has written for its judge. `default` is the judge model for evaluators
    that name none. A model's name has the form `connection:model`.
    """
    from genai_prices import Usage  # slow to import

    from agents.providers.prices import find_prices

    prices_by_model = {}
    total = Decimal(0)
    for question in questions:
        judge = question.judge
        if judge.model not in prices_by_model:
            name, endpoint = resolve_judge(judge.settings.name, workspace, default)
            prices_by_model[judge.model] = find_prices(endpoint, name.partition(":")[2])
        prices = prices_by_model[judge.model]
        if not prices:
            return None
        size = len((judge.settings.instructions + question.text).encode(errors="replace"))
        tokens = size // BYTES_PER_TOKEN + _pages(question.file_ids, workspace) * TOKENS_PER_PAGE
        cost = prices.cost(Usage(input_tokens=tokens, output_tokens=REPLY_TOKENS))
        if cost is None:
            return None
        total += cost
    return total


def _pages(file_ids: Sequence[str], workspace: Workspace) -> int:
    """An image counts as one page."""
    if not file_ids:
        return 0
    files = StoredFile.objects.filter(workspace=workspace, id__in=file_ids)
    pages_by_id = {str(file_id): pages for file_id, pages in files.values_list("id", "pages")}
    return sum(pages_by_id.get(file_id) or 1 for file_id in file_ids)


def cost_of_large_calls(models: Iterable[tuple[str, Endpoint]]) -> Decimal | None:
    """The price of one very large call to each model, or None if a price is not sure.

    A spending cap assumes this for each call, until a reply has shown what one costs.
    """
    from genai_prices import Usage  # slow to import

    from agents.providers.prices import find_prices

    usage = Usage(input_tokens=LARGE_CALL_INPUT_TOKENS, output_tokens=LARGE_CALL_OUTPUT_TOKENS)
    total = Decimal(0)
    for name, endpoint in models:
        # A gateway may charge more than a model's name suggests, or answer with another model.
        if not endpoint.prices and endpoint.url != DEFAULT_URLS.get(endpoint.provider):
            return None
        prices = find_prices(endpoint, name.partition(":")[2])
        cost = prices.cost(usage) if prices else None
        if cost is None:
            return None
        total += cost
    return total
