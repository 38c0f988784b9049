"""Template filters for runs and evaluators.

A tone is the CSS class that gives something its colour, such as "good" or "bad". A run's badge is the short label, such
as "pinned", that says which settings it used.
"""

import math
from collections.abc import Iterable
from decimal import Decimal
from fractions import Fraction

from django import template
from django.utils.html import format_html
from django.utils.safestring import SafeString, mark_safe

from evals.analysis.compare.comparison import Comparison
from evals.analysis.compare.pairing import Group
from evals.analysis.reports.savings import describe_savings
from evals.datasets.files.writing import WRITERS
from evals.datasets.models import Dataset
from evals.evaluators.registry import types
from evals.evaluators.scoring.metric_wording import show_change, show_metric
from evals.evaluators.scoring.preferences import PreferenceTotals
from evals.pages.editor.builder import Suggestions
from evals.runs.models import Run
from evals.runs.results.models import Result
from orchestrator.traces.trace import Trace, tool_name
from orchestrator.web.pages.components import STATUSES, icon
from orchestrator.web.pages.diffs import Right
from orchestrator.web.pages.formats import duration

register = template.Library()
register.filter("savings", describe_savings)


@register.filter
def segments(run: Run) -> list[tuple[str, str, str]]:
    # `run.items` is the number of cases. A case is ungraded if its checks could not judge the answer.
    return _bar({"good": run.passed, "bad": run.failed, "warn": run.errors, "unsure": run.ungraded}, run.items)


@register.filter
def preference_segments(totals: PreferenceTotals) -> list[tuple[str, str, str]]:
    counts = {"good": totals.wins, "quiet": totals.ties, "bad": totals.losses, "unsure": totals.no_verdict}
    return _bar(counts, totals.cases)


def _bar(counts_by_tone: dict[str, int], total: int) -> list[tuple[str, str, str]]:
    """The parts of a progress bar: each one's CSS class, and its left edge and width in percent."""
    parts = []
    before = 0
    for tone, count in counts_by_tone.items():
        parts.append((tone, f"{before / total * 100:.2f}", f"{count / total * 100:.2f}"))
        before += count
    return parts


@register.filter
def any_latest_active(datasets: Iterable[tuple[Dataset, Run | None]]) -> bool:
    """Whether the latest run of any of these datasets is still going."""
    return any(run.is_active for _, run in datasets if run)


@register.filter
def evaluator_label(name: str) -> str:
    return types()[name].label if name in types() else name


@register.simple_tag
def dataset_export_formats() -> list[tuple[str, str]]:
    case_formats = [(name, f"Cases as {name.upper()}") for name in WRITERS]
    return [("dataset", "Cases and scoring"), ("zip", "Cases, scoring and files"), *case_formats]


@register.simple_tag
def run_export_formats() -> list[tuple[str, str]]:
    return [("markdown", "Markdown summary"), ("junit", "JUnit XML"), ("csv", "CSV"), ("json", "JSON")]


@register.simple_tag
def suggestions_for(dataset: Dataset) -> Suggestions:
    """The answer's fields and the agent's tools, which the builder offers to choose from."""
    return Suggestions.of(dataset)


@register.filter
def steps(trace: Trace | None) -> str:
    """The names of the nodes and tools that the trace went through, with arrows between them."""
    spans = trace.spans if trace else []
    return " → ".join(tool_name(span) for span in spans if span["kind"] in ("node", "tool", "memory"))


@register.filter
def profile_meaning(run: Run) -> str:
    """What the badge beside a run's name means, in plain words."""
    if run.submitted:
        return "answers that were made elsewhere"
    if run.process_version_id:
        return "a whole process"
    if run.invocation is None:
        return "the agent’s own settings, not those of a process’s node"
    node = run.invocation["nodeId"]
    moment = "they were pinned" if run.invocation["mode"] == "pinned" else "the run started"
    return f"the settings of the node {node}, as they were when {moment}"


@register.filter
def profile_legend(runs: Iterable[Run]) -> list[tuple[str, str]]:
    """Each badge that these runs show, once, with its meaning."""
    return list(dict.fromkeys((str(run.profile["badge"]), profile_meaning(run)) for run in runs))


@register.filter
def compared_as(run: Run, comparison: Comparison) -> str:
    """The run's name, after the label that tells it apart from the other runs of the comparison."""
    return f"{comparison.labels[run]} · {run}"


@register.filter
def right_answer(group: Group | None) -> Right:
    """Which of a case's two answers a diff draws as right: the baseline's if the case regressed.

    `group` here is how the case changed between the baseline ("before") and the other run ("after").
    """
    if group == "regressed":
        return "before"
    return "after" if group == "improved" else "neither"


@register.filter
def finding_tone(finding: str) -> str:
    """The tone for a comparison's conclusion."""
    return {"clearly worse": "bad", "clearly better": "good", "cannot be told": "unsure"}.get(finding, "")


@register.filter
def points(share: float) -> str:
    """A change in a rate, in percentage points."""
    rounded = round(share * 100, 1) + 0  # adding 0 turns -0.0 into 0.0
    return f"{rounded:+g}".replace("-", "−")


@register.filter
def metric_value(value: object) -> str:
    """A metric's value from 0 to 1, or a dash if there is none."""
    return show_metric(value) if isinstance(value, Fraction | Decimal) else "–"


@register.filter
def metric_interval(interval: tuple[float, float]) -> str:
    low, high = interval
    return f"{low:.2f}–{high:.2f}"


@register.filter
def metric_change(change: Fraction | float | None) -> str:
    return "–" if change is None else show_change(change)


@register.filter
def value_of_metric(result: Result, metric: str) -> str:
    """The result's value of the metric. It is empty if the metric does not apply to the case."""
    scores = result.metric_scores
    return metric_value(scores[metric]) if metric in scores else ""


@register.filter
def worst_move(result: Result, before: Result | None) -> tuple[str, str] | None:
    """The tone and the text of the metric that fared worst, among those that differ from the baseline's result."""
    if before is None or not before.metrics or before.metrics == result.metrics:
        return None
    old_scores = before.metric_scores
    moves = []
    for metric, new in result.metric_scores.items():
        old = old_scores.get(metric)
        if old is not None and new is not None and new != old:
            moves.append((float(new) - float(old), metric, old, new))
    if not moves:
        return None
    change, metric, old, new = min(moves)
    return "good" if change > 0 else "bad", f"{metric} {show_metric(old)} → {show_metric(new)}"


@register.filter
def kappa(value: float | None) -> str:
    """Formats Cohen's kappa, which measures how well an evaluator agrees with people's labels."""
    return "–" if value is None else f"{value:.2f}".replace("-", "−")


@register.filter
def percent_up(rate: Fraction | float) -> str:
    """The rate as a percentage, rounded up, so that one mistake in 2,000 never reads as 0%."""
    return f"{math.ceil(rate * 1000) / 10:g}%"


@register.filter
def p_value(value: float) -> str:
    return "p < 0.001" if value < 0.001 else f"p = {value:.2g}"


@register.filter
def signed_duration(seconds: float) -> str:
    return f"{'−' if seconds < 0 else '+'}{duration(abs(seconds))}"


@register.simple_tag
def outcome_cells(cells: Iterable[tuple[int, str, str | None, int | None]]) -> SafeString:
    """One row of the grid of cases by run. A template loop would take longer than the rest of the page."""
    link = '<td><a class="toned {}" href="{}?case={}" tabindex="-1" title="{} in run {}">{}</a></td>'
    html = []
    for run_number, run_url, outcome, position in cells:
        if not outcome:
            html.append("<td></td>")
            continue
        icon_name, tone, label = STATUSES[outcome]
        html.append(format_html(link, tone, run_url, position, label, run_number, icon(icon_name)))
    return mark_safe("".join(html))
