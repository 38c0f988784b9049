"""A named metric in a run and in its baseline, and the words for how it moved."""

from collections.abc import Sequence
from dataclasses import dataclass

from evals.evaluators.scoring.metric_changes import MetricChange
from evals.evaluators.scoring.metric_wording import show_change
from evals.evaluators.scoring.metrics import MetricTotals
from evals.evaluators.scoring.statistics import SIGNIFICANT
from orchestrator.text.figures import count

_WORST_FIRST = ("clearly worse", "cannot be told", "could be noise", "clearly better", "no change")


@dataclass(frozen=True)
class ComparedMetric:
    name: str
    before: MetricTotals | None  # None if the baseline has no such metric
    now: MetricTotals | None
    change: MetricChange

    @property
    def details(self) -> str:
        if self.before is None or self.now is None:
            return "in one run only"
        counts = {
            "fell": self.change.fell,
            "rose": self.change.rose,
            "missing, as 0": self.now.missing,
            "not paired": self.change.cases_in_doubt + self.change.added.count,
        }
        return ", ".join(f"{cases:,} {kind}" for kind, cases in counts.items() if cases) or "every case is the same"

    @property
    def is_news(self) -> bool:
        """Whether it moved, or may have. A metric that the baseline did not have yet is no news."""
        return self.before is not None and self.change.finding != "no change"

    @property
    def sentence(self) -> str:
        mean = self.change.mean
        if self.now is None:
            return f"The metric {self.name} is gone."
        if mean is None or not self.change.has_moved:
            return f"Whether {self.name} changed cannot be told."
        finding = self.change.finding
        if finding == "could be noise" and self.change.p_value < SIGNIFICANT:  # or the p-value would seem to deny it
            finding += f", as only {count(self.change.fell + self.change.rose, 'case')} changed"
        return f"The metric {self.name} changed by {show_change(mean)} ({finding})."


def news_worst_first(metrics: Sequence[ComparedMetric]) -> list[ComparedMetric]:
    news = [metric for metric in metrics if metric.is_news]
    return sorted(news, key=lambda metric: (_WORST_FIRST.index(metric.change.finding), metric.change.mean or 0))
