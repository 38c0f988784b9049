"""Finds the named metrics of a dataset's cases, and refuses a gate on one that they lack."""

from collections import Counter
from collections.abc import Collection, Iterable

from django.db.models import Count, QuerySet

from evals.datasets.models import Case, VersionCase
from evals.evaluators.base import REPORTING_SETTINGS
from evals.evaluators.scoring.plan import Plan
from orchestrator.errors import Invalid

_METRIC_KEYS = {"metric", REPORTING_SETTINGS["reported_metric"]}


def count_cases_by_metric(plan: Plan, cases: QuerySet[Case] | QuerySet[VersionCase]) -> dict[str, int]:
    """How many of the cases each metric applies to. The dataset's own metrics come first, in their order."""
    counts: Counter[str] = Counter()
    for specs, count in cases.values_list("evaluators").annotate(count=Count("id")).order_by("evaluators"):
        named_specs = [spec for spec in specs if not _METRIC_KEYS.isdisjoint(spec)]  # reading a spec takes time
        names = [evaluator.reported_metric for evaluator in [*plan.shared, *plan.read(named_specs)]]
        counts.update({name: count for name in names if name})
    return dict(counts)


def require_metrics(wanted: Iterable[str], available: Collection[str], owner: str, option: str = "metricGates") -> None:
    """Raises Invalid for a gate on a metric that is not available. `owner` is what lacks it, such as a version."""
    for name in wanted:
        if name not in available:
            advice = f"It has {', '.join(available)}." if available else "Give an evaluator that name, and publish."
            raise Invalid.at(option, f"{owner} has no metric {name}. {advice}")
