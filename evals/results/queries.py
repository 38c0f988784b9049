from collections.abc import Sequence
from typing import Literal

from django.db.models import F, QuerySet
from pydantic import Field

from evals.datasets.models import Dataset
from evals.datasets.queries import has_any_tag
from evals.results.models import Result
from evals.runs.models import Run
from evals.runs.queries import listed
from orchestrator.api.endpoints import Paging
from orchestrator.schemas import Name

HISTORY_RUNS = 50
_CHIPS: dict[str, dict[str, object]] = {
    "noVerdict": {"no_verdict": True},
    "regressed": {"change": "regressed", "outcome__in": ("failed", "error")},
    "improved": {"change": "improved"},
    "flaky": {"flaky": True},
}


class ResultFilter(Paging):
    outcome: Literal["passed", "failed", "error", "ungraded", "noVerdict", "regressed", "improved", "flaky"] | None = (
        None
    )
    search: Name | None = None
    tag: Name | None = None
    cause: Name | None = None
    tab: Literal["policy", "coordination", "memory", "trace"] | None = Field(
        None, description="Only cases with a check of this tab. `outcome` is then that of those checks."
    )


class CaseName(Paging):
    name: Name


def with_details(results: QuerySet[Result]) -> QuerySet[Result]:
    return (
        results.select_related("case", "job").defer("job__spans", "job__inputs").annotate(label=F("job__review__label"))
    )


def find_results(run: Run, query: ResultFilter) -> QuerySet[Result]:
    results = with_details(run.results.order_by("position"))
    if query.tab:
        outcome = (query.outcome or "").replace("noVerdict", "none").replace("ungraded", "none")
        results = results.filter(tabs__contains=f"{query.tab}:{outcome}")
    elif query.outcome:
        results = results.filter(**_CHIPS.get(query.outcome, {"outcome": query.outcome}))
    if query.tag:
        results = results.filter(has_any_tag([query.tag], "case__tags"))
    wanted = {"name__icontains": query.search, "cause": query.cause}
    return results.filter(**{lookup: value for lookup, value in wanted.items() if value})


def worst_first(run: Run, count: int) -> list[Result]:
    results: list[Result] = []
    for outcome in ("failed", "error", "ungraded", "passed"):
        results += find_results(run, ResultFilter()).filter(outcome=outcome)[: count - len(results)]
    return results


def results_by_run_and_name(runs: Sequence[Run], names: Sequence[str]) -> dict[tuple[Run, str], Result]:
    by_id = {run.id: run for run in runs}
    found = {}
    for result in with_details(Result.objects.filter(run__in=by_id, name__in=names)):
        result.run = by_id[result.run_id]
        found[result.run, result.name] = result
    return found


def case_history(dataset: Dataset, name: str) -> list[Result]:
    """Its results in the dataset's latest runs, newest first."""
    runs = list(listed(dataset.runs.all())[:HISTORY_RUNS])
    found = results_by_run_and_name(runs, [name])
    return [found[run, name] for run in runs if (run, name) in found]
