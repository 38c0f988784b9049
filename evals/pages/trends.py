"""A dataset's Trends page: charts of its latest runs, and a grid of their cases' outcomes."""

import itertools
import math
from uuid import UUID

from django.http import HttpRequest, HttpResponse

from evals.analysis.trends import ALL_BRANCHES, case_grid, cost_with_retries, trend_runs, version_changes
from evals.datasets.models import Dataset
from evals.evaluators.metric_names import MOST_METRICS
from evals.pages.charts import Chart, as_floats, column, cost_label
from evals.runs.models import Run
from evals.runs.queries import RunFilter, recent_branches
from evals.runs.results.queries import ResultFilter
from orchestrator.access.workspaces.models import Member
from orchestrator.text.figures import percent
from orchestrator.web.pages.formats import duration
from orchestrator.web.pages.views import filters, page, render

LABELS_ON_A_NARROW_CHART = 7  # with more runs, only every second or third has its number under it


@page(get="evaluations.view")
def trends(request: HttpRequest, actor: Member, dataset_id: UUID) -> HttpResponse:
    dataset = actor.fetch(Dataset, id=dataset_id)
    branch = RunFilter.parse(filters(request, "branch")).branch
    runs = trend_runs(dataset, branch)
    search = ResultFilter.parse(filters(request, "search")).search
    context = {
        "dataset": dataset,
        "runs": runs,
        "branch": branch,
        "branches": recent_branches(dataset.runs.all(), None if branch == ALL_BRANCHES else branch),
        "all_branches": ALL_BRANCHES,
        "has_other_branches": any(run.commit and not run.on_default_branch for run in runs),
        # `column` gives a run's horizontal position in a chart, as a percentage.
        "columns": [(run, run.get_absolute_url(), column(index, len(runs))) for index, run in enumerate(runs)],
        "narrow_label_step": math.ceil(len(runs) / LABELS_ON_A_NARROW_CHART),
        "marks": _version_marks(runs),
        "charts": _charts(runs),
        "metric_charts": _metric_charts(runs),
        "grid": case_grid(runs, search),
        "search": search,
    }
    return render(request, "evals/trends/dataset.html", context)


def _charts(runs: list[Run]) -> list[Chart]:
    """Returns the charts of score, cost and latency.

    A `Chart` takes a title, a function that formats a value, and the values that its axis must fit. `add` adds a
    series, for which "quiet" and "busy" are the CSS classes of two colours.
    """
    pass_rates = [float(run.pass_rate) for run in runs]
    intervals = [run.pass_rate_interval for run in runs]
    score_chart = Chart("Score", percent, [], top=1)
    score_chart.add("Average score", "quiet", [float(run.avg_score) for run in runs])
    score_chart.add("Pass rate, with its 95% interval", "busy", pass_rates, intervals)

    costs = as_floats(cost_with_retries(run) for run in runs)
    cost_chart = Chart("Cost", cost_label, costs)
    cost_chart.add("Of the run", "busy", costs)

    p50 = as_floats(run.comparable_latency.get("p50") for run in runs)
    p95 = as_floats(run.comparable_latency.get("p95") for run in runs)
    latency_chart = Chart("Latency", duration, p95)
    latency_chart.add("Median", "quiet", p50)
    latency_chart.add("95th percentile", "busy", p95)
    return [score_chart, cost_chart, latency_chart]


def _metric_charts(runs: list[Run]) -> list[Chart]:
    """Returns a chart for each named metric, first those of the newest run."""
    metrics_by_run = [run.metrics for run in runs]
    names = dict.fromkeys(name for metrics in reversed(metrics_by_run) for name in metrics)
    charts = []
    for name in list(names)[:MOST_METRICS]:
        totals = [metrics.get(name) for metrics in metrics_by_run]
        means = [float(of_run.mean) if of_run else None for of_run in totals]
        intervals = [of_run.interval if of_run else (0, 0) for of_run in totals]
        chart = Chart(name, "{:.3g}".format, [], top=1)
        chart.add("Mean, with its 95% interval", "busy", means, intervals)
        charts.append(chart)
    return charts


def _version_marks(runs: list[Run]) -> list[tuple[str, str]]:
    """The position and the label of a mark between each two runs that differ in a version."""
    marks = []
    for index, (previous, run) in enumerate(itertools.pairwise(runs)):
        changes = version_changes(previous, run)
        if changes:
            marks.append((column(index + 0.5, len(runs)), ", ".join(changes)))
    return marks
