"""A dataset's latest runs side by side: which runs count, what changed between them, and which cases to look at.

A case is flaky if it both passed and failed though nothing was changed. A run's `evaluated_version` is the version of
the agent or the process that it ran.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal
from typing import NamedTuple

from django.db.models import QuerySet

from evals.datasets.models import Dataset
from evals.runs.git.columns import SHARED
from evals.runs.models import NEWEST_FIRST, Run, Status
from evals.runs.queries import listed
from evals.runs.results.models import Result

ALL_BRANCHES = "*"  # which git allows in no branch's name
MOST_RUNS = 20
MOST_CASES = 40
RUNS_SEARCHED_FOR_FAILURES = 3


class Cell(NamedTuple):
    """A case in a run. The outcome and the position are None if the run did not have the case."""

    run_number: int
    run_url: str
    outcome: str | None
    position: int | None


@dataclass(frozen=True)
class GridRow:
    name: str
    flaky: bool
    cells: list[Cell]


def trend_runs(dataset: Dataset, branch: str | None = None) -> list[Run]:
    """The latest completed runs of all cases, oldest first. Re-scores are left out, and a retry replaces its run.

    Unless a branch is chosen, the runs of branches other than the default one are left out, if that leaves any.
    """
    # A run with `tags` ran only the cases that have one of them.
    runs = dataset.runs.filter(status=Status.COMPLETED, tags__isnull=True, case_names__isnull=True, rescore_of=None)
    runs = runs.exclude(retry__status=Status.COMPLETED)
    if branch is None and runs.filter(SHARED).exists():
        runs = runs.filter(SHARED)
    elif branch not in (None, ALL_BRANCHES):
        runs = runs.filter(branch=branch)
    # `listed` fetches related rows with the runs. `breakdown` holds subtotals, which are not needed here.
    newest_first = list(listed(runs).order_by(*NEWEST_FIRST).defer("breakdown")[:MOST_RUNS])
    return newest_first[::-1]


def cost_with_retries(run: Run) -> Decimal | None:
    """The cost of the run and, for a retry, of the runs that it replaces in the chart. None if any is unknown.

    Cached calls count with what they would have cost.
    """
    # `origin` is the number of the first run in a chain of retries.
    parts = run.dataset.runs.filter(origin=run.origin, number__lte=run.number) if run.retry_of_id else [run]
    # `priced` and `unpriced` count answers with a known and an unknown cost. A run that called nothing is left out.
    costs = [part.full_cost for part in parts if part.priced or part.unpriced or part.judge_models]
    if not costs or None in costs:
        return None
    return Decimal(sum(cost for cost in costs if cost is not None))


def version_changes(previous: Run, run: Run) -> list[str]:
    """Short labels for what differs from the previous run.

    That can be the branch, the agent, the cases, or the profile: the settings that a node lays over the agent's own.
    """
    labels = []
    if run.branch and run.branch != previous.branch:
        labels.append(run.branch)
    if run.evaluated_version != previous.evaluated_version:
        is_same_agent = run.evaluated_name == previous.evaluated_name
        labels.append(run.evaluated_version.label if is_same_agent else run.evaluated_name)
    if run.overrides != previous.overrides:
        labels.append("profile")
    if run.dataset_version.digest != previous.dataset_version.digest:
        labels.append(f"data v{run.dataset_version.version}")
    return labels


def case_grid(runs: list[Run], search: str | None) -> list[GridRow]:
    """The outcomes of some cases in each run: those that match the search, or else those that need attention."""
    if not runs:
        return []
    flaky = _flaky_results(runs)
    if search:
        names = _first_names([runs[-1].results.filter(name__icontains=search)])
    else:
        names = _names_that_need_attention(runs, flaky)
    flaky_names = set(flaky.filter(name__in=names).values_list("name", flat=True))
    rows = Result.objects.filter(run__in=runs, name__in=names).values_list("run_id", "name", "outcome", "position")
    results = {(run_id, name): (outcome, position) for run_id, name, outcome, position in rows}
    urls = {run.id: run.get_absolute_url() for run in runs}
    grid = []
    for name in names:
        cells = []
        for run in runs:
            outcome, position = results.get((run.id, name), (None, None))
            cells.append(Cell(run.number, urls[run.id], outcome, position))
        grid.append(GridRow(name, name in flaky_names, cells))
    return grid


def _flaky_results(runs: list[Run]) -> QuerySet[Result]:
    """The flaky results of the latest run, and of runs of the same version that ended later and may have found more."""
    latest = runs[-1]
    latest_end = latest.finished_at or latest.created_at
    current = [
        run
        for run in runs
        if run.evaluated_version == latest.evaluated_version and (run.finished_at or latest_end) >= latest_end
    ]
    return Result.objects.filter(run__in=current, flaky=True)


def _names_that_need_attention(runs: list[Run], flaky: QuerySet[Result]) -> list[str]:
    """The names of the cases to show: flaky ones, failed ones, those without an answer or a verdict, then any.

    Flaky cases first get only half of the places, so that they cannot crowd out the cases that failed.
    """
    recent = runs[::-1][:RUNS_SEARCHED_FOR_FAILURES]
    failed = [run.results.filter(outcome="failed") for run in recent if run.failed]
    unanswered = [run.results.filter(outcome__in=("error", "ungraded")) for run in recent if run.errors or run.ungraded]
    flaky_names = _first_names([flaky])
    names = flaky_names[: MOST_CASES // 2]
    names += _first_names(failed)
    names += flaky_names
    names += _first_names([*unanswered, runs[-1].results.all()])
    return list(dict.fromkeys(names))[:MOST_CASES]


def _first_names(sources: Iterable[QuerySet[Result]]) -> list[str]:
    names: list[str] = []
    for results in sources:
        names += results.order_by("position").values_list("name", flat=True)[:MOST_CASES]
    return names
