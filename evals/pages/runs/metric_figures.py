"""What the run page shows of named metrics: their means above the results, and their columns in the results."""

from dataclasses import dataclass

from evals.evaluators.scoring.metric_changes import MetricChange
from evals.evaluators.scoring.metrics import MetricTotals
from evals.runs.models import Run
from evals.runs.results.queries import ResultFilter

MOST_COLUMNS = 3


@dataclass(frozen=True)
class MetricFigure:
    name: str
    totals: MetricTotals
    change: MetricChange | None  # against the baseline, once the run has completed


@dataclass(frozen=True)
class MetricColumn:
    name: str
    order: str | None  # "ascending" or "descending", if the results are sorted by it

    @property
    def next_sort(self) -> str | None:
        """The sorting that a click on its heading gives: the lowest first, then the highest first, then none."""
        if self.order is None:
            return self.name
        return f"-{self.name}" if self.order == "ascending" else None


def metric_figures(run: Run) -> list[MetricFigure]:
    """The run's metrics, first those that its gate limits."""
    changes = run.metric_changes if run.is_completed else {}
    figures = [MetricFigure(name, totals, changes.get(name)) for name, totals in run.metrics.items()]
    return sorted(figures, key=lambda figure: figure.name not in (run.metric_gates or {}))


def metric_columns(run: Run, query: ResultFilter) -> list[MetricColumn]:
    """The columns of the first few metrics. The one that the results are sorted by is always among them."""
    names = [figure.name for figure in metric_figures(run)][:MOST_COLUMNS]
    if query.sort_metric and query.sort_metric not in names:
        names[-1:] = [query.sort_metric]
    order = "descending" if query.is_descending else "ascending"
    return [MetricColumn(name, order if name == query.sort_metric else None) for name in names]
