import itertools
from decimal import Decimal
from typing import Any
from uuid import UUID

from django.http import HttpRequest, HttpResponse

from evals.datasets.models import Dataset
from evals.results.models import Result
from evals.results.queries import ResultFilter
from evals.runs.models import NEWEST_FIRST, Run, Status
from evals.runs.queries import listed
from evals.trends.charts import Chart, column
from orchestrator.figures import percent
from orchestrator.pages.formats import duration, money
from orchestrator.pages.views import filters, page, render
from orchestrator.workspaces.models import Member

RUNS = 20
CASES = 40


@page(get="evaluations.view")
def trends(request: HttpRequest, actor: Member, dataset_id: UUID) -> HttpResponse:
    dataset = actor.fetch(Dataset, id=dataset_id)
    whole = dataset.runs.filter(status=Status.COMPLETED, tags__isnull=True, rescore_of=None).exclude(
        retry__status=Status.COMPLETED
    )
    runs = list(listed(whole).order_by(*NEWEST_FIRST).defer("breakdown")[:RUNS])[::-1]
    search = ResultFilter.parse(filters(request, "search")).search
    context = {
        "dataset": dataset,
        "runs": runs,
        "columns": [(run, run.get_absolute_url(), column(index, len(runs))) for index, run in enumerate(runs)],
        "marks": _version_changes(runs),
        "charts": _charts(runs),
        "grid": _grid(runs, search) if runs else [],
        "search": search,
    }
    return render(request, "trends/dataset.html", context)


def _charts(runs: list[Run]) -> list[Chart]:
    costs = [None if run.total_cost is None or run.is_linked else float(run.total_cost) for run in runs]
    p50, p95 = (
        [None if run.latency.get(key) is None else float(run.latency[key]) for run in runs] for key in ("p50", "p95")
    )
    return [
        Chart("Score", percent, [], top=1)
        .add("Average score", "quiet", [float(run.avg_score) for run in runs])
        .add(
            "Pass rate, with its 95% interval",
            "busy",
            [float(run.pass_rate) for run in runs],
            [run.pass_rate_interval for run in runs],
        ),
        Chart("Cost", lambda value: money(Decimal(f"{value:.6g}")), costs).add("Of the run", "busy", costs),
        Chart("Latency", duration, p95).add("Median", "quiet", p50).add("95th percentile", "busy", p95),
    ]


def _version_changes(runs: list[Run]) -> list[tuple[str, str]]:
    marks = []
    for index, (before, run) in enumerate(itertools.pairwise(runs)):
        agent = run.subject.label if run.subject_key == before.subject_key else run.subject_key
        changes = {
            agent: run.subject != before.subject,
            "profile": run.overrides != before.overrides,
            f"data v{run.dataset_version.version}": run.dataset_version_id != before.dataset_version_id,
        }
        if label := ", ".join(name for name, differs in changes.items() if differs):
            marks.append((column(index + 0.5, len(runs)), label))
    return marks


def _grid(runs: list[Run], search: str | None) -> list[dict[str, Any]]:
    """Flaky cases first, then those that did not pass in the latest runs, then the others."""
    latest = runs[-1].results.order_by("position")
    if search:
        sources = [latest.filter(name__icontains=search)]
    else:
        flaky = [run.results.filter(flaky=True) for run in reversed(runs) if run.flaky]
        wrong = [run.results.filter(outcome__in=("failed", "error", "ungraded")) for run in runs[:-4:-1]]
        sources = [*flaky[:5], *wrong, latest]
    names = list(dict.fromkeys(name for source in sources for name in source.values_list("name", flat=True)[:CASES]))[
        :CASES
    ]
    rows = Result.objects.filter(run__in=runs, name__in=names).values_list(
        "run_id", "name", "outcome", "position", "flaky"
    )
    cells = {(run_id, name): rest for run_id, name, *rest in rows}
    urls = {run.id: run.get_absolute_url() for run in runs}
    return [
        {
            "name": name,
            "flaky": any(cells.get((run.id, name), [False])[-1] for run in runs),
            "cells": [(run.number, urls[run.id], *cells.get((run.id, name), [None] * 3)[:2]) for run in runs],
        }
        for name in names
    ]
