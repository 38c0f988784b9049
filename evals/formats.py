"""Template filters for runs and evaluators."""

from collections.abc import Iterable

from django import template

from evals.datasets.models import Dataset
from evals.evaluators.registry import types
from evals.files.writing import WRITERS
from evals.runs.models import Run

register = template.Library()


@register.filter
def segments(run: Run) -> list[tuple[str, str, str]]:
    """The parts of a run's bar: tone, left edge and width in percent."""
    parts, before = [], 0
    for tone, count in (("good", run.passed), ("bad", run.failed), ("warn", run.errors), ("unsure", run.ungraded)):
        parts.append((tone, f"{before / run.items * 100:.2f}", f"{count / run.items * 100:.2f}"))
        before += count
    return parts


@register.filter
def any_latest_active(datasets: Iterable[tuple[Dataset, Run | None]]) -> bool:
    return any(run.is_active for _, run in datasets if run)


@register.filter
def evaluator_label(name: str) -> str:
    return types()[name].label if name in types() else name


@register.simple_tag
def dataset_export_formats() -> list[str]:
    return list(WRITERS)
