"""Template filters for slices and classes."""

from urllib.parse import urlencode

from django import template

from evals.analysis.compare.comparison import Side
from evals.analysis.slices.changes import MeasureChange, is_worked_out, slice_news
from evals.evaluators.scoring.classes import Confusion
from evals.evaluators.scoring.metric_wording import show_change
from evals.evaluators.scoring.slice_names import METADATA
from evals.evaluators.scoring.slice_wording import what_it_got, worst_case_note
from evals.pages.formats import p_value, points
from evals.runs.models import Run
from evals.runs.slices.figures import offered, slicings_of

register = template.Library()
register.filter(what_it_got)
register.filter(worst_case_note)

MOST_CASES_SLICED_UNASKED = 2000


@register.filter
def slices_at_a_glance(side: Side) -> dict[str, object] | None:
    """What a comparison shows of slices, if there are any. Two large runs are not compared by slice unasked."""
    if not side.is_final or not offered(slicings_of(side.run)):
        return None
    is_quick = side.run.items <= MOST_CASES_SLICED_UNASKED or is_worked_out(side.baseline, side.run)
    return {"news": slice_news(side.baseline, side.run) if is_quick else None}


@register.filter
def slicing_label(by: str) -> str:
    return by.removeprefix(METADATA) if by.startswith(METADATA) else "Tag"


@register.filter
def measure_change(measure: MeasureChange, moved: int) -> str:
    """How a slice's pass rate or metric changed, and how many of its cases came or went with an edit."""
    parts = []
    change = measure["change"]
    if change is not None and (measure["fell"] or measure["rose"]):
        metric = measure["metric"]
        parts.append(f"{metric} {show_change(change)}" if metric else f"{points(float(change))} points")
        parts.append(f"{measure['fell']:,} fell, {measure['rose']:,} rose")
        if measure["adjustedPValue"] < 1:
            parts.append(f"adjusted {p_value(float(measure['adjustedPValue']))}")
    if moved:
        parts.append(f"{moved:,} moved in or out")
    return " · ".join(parts)


@register.filter
def cases_of_classes(run: Run, field: str) -> str:
    """The address of the run's results, to which the filters of a class or a confusion can be added."""
    return f"{run.get_absolute_url()}?{urlencode({'labelField': field})}"


@register.filter
def confusion_query(confusion: Confusion) -> str:
    answer = {"answer": confusion["kind"]} if confusion["got"] is None else {"got": confusion["got"]}
    return urlencode({"expected": confusion["expected"], **answer})
