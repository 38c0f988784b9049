"""Words what a run took from the cache of model calls."""

from evals.runs.models import Run
from orchestrator.text.figures import count
from orchestrator.web.pages.formats import money


def describe_savings(run: Run) -> str:
    """Empty if the run took nothing from the cache."""
    if not run.used_the_cache:
        return ""
    parts = {"answer": run.cached, "verdict": run.cached_verdicts}
    taken = " and ".join(count(number, noun) for noun, number in parts.items() if number)
    sentences = [f"{taken} came from the cache."] if taken else []
    if run.saved_calls:
        dollars = "" if run.saved_cost is None else f" and {money(run.saved_cost)}"
        sentences.append(f"{'That' if taken else 'The cache'} saved {count(run.saved_calls, 'model call')}{dollars}.")
    return " ".join(sentences)
