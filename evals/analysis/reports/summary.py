"""Words what `sp`, the Python client and pytest print of a run: lines of text, and a few tables.

A line's tone chooses its colour. A run's `items` is its number of cases.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal

from evals.analysis.compare.comparison import Comparison, Side
from evals.analysis.compare.metrics import ComparedMetric
from evals.analysis.reports.groups import classes_of
from evals.analysis.reports.report import Report
from evals.analysis.reports.savings import describe_savings
from evals.analysis.slices.changes import slice_news
from evals.evaluators.scoring.metric_wording import show_change, show_metric
from evals.evaluators.scoring.slice_wording import worst_case_note
from evals.gates.check import publishing_of
from evals.runs.models import Run
from evals.runs.results.models import Result
from evals.runs.results.queries import with_details
from evals.runs.results.usage import usage_of
from orchestrator.text.figures import count, percent
from orchestrator.web.pages.formats import money

CASES_SHOWN = 20


@dataclass(frozen=True)
class Line:
    text: str = ""
    tone: str = ""


@dataclass(frozen=True)
class Table:
    headings: list[str]
    rows: list[list[str]]


Block = Line | Table


def summarise_run(report: Report) -> Iterator[Block]:
    run = report.run
    yield from _figures(run)
    if run.is_completed:
        yield from _classes(report)
    for notice in [run.error, *run.notices]:
        if notice:
            yield Line(notice, "error")
    listed_cases: list[str] = []
    if report.comparison and run.is_completed:
        yield Line()
        listed_cases = _changed_cases(report.comparison, CASES_SHOWN)
        yield from summarise_comparison(report.comparison, CASES_SHOWN)
    yield from _cases_not_passed(run, listed_cases)
    yield Line()
    yield from _verdict(run)
    publishing = publishing_of(run)  # whether the publish gate would now let the evaluated version be published
    if publishing:
        yield Line(publishing.message, "passed" if publishing.passed else "failed")


def acceptable_changes(run: Run) -> list[str]:
    """What stands in the way of the run's gate, and would not if this run were the baseline."""
    if run.case_names or not run.is_completed:  # it can be no baseline
        return []
    changes = []
    if run.unmet_drops:
        changes.append(f"the change in {', '.join(run.unmet_drops)}")
    if run.unmet_slice_limits:
        changes.append("the change in these slices")
    if run.max_regressions is None:
        return changes
    if (run.regressions or 0) > run.max_regressions:
        changes.append("these regressions")
    elif run.unproven and run.gate.status == "inconclusive":
        # These cases do not pass now and have no clear outcome in the baseline, so they may be regressions.
        changes.append("these failures")
    elif run.gone and run.gate.status == "inconclusive":
        changes.append("the removal of cases")
    return changes


def summarise_candidates(comparison: Comparison, most_cases: int) -> Iterator[Block]:
    """Each candidate against the baseline in turn, with its cost."""
    for index, side in enumerate(comparison.sides):
        if index:
            yield Line()
        if len(comparison.sides) > 1:
            yield Line(f"{comparison.labels[side.run]} ({side.run})")
        verdict, *details = summarise_comparison(Comparison(side.baseline, [side.run]), most_cases)
        yield verdict
        before = usage_of(side.baseline).cost_per_answer
        now = usage_of(side.run).cost_per_answer
        if before is not None or now is not None:
            yield Line(f"Cost of an answer: {money(before)} → {money(now)}.")
        yield from details


def summarise_comparison(comparison: Comparison, most_cases: int) -> Iterator[Block]:
    side = comparison.sides[0]
    before = f"Run {side.baseline.number}"
    now = f"Run {side.run.number}"
    origin = f" ({side.baseline.checkout_label})" if side.baseline.commit else ""
    rates = "" if side.has_failed_fast else f"{percent(side.baseline.pass_rate)} → {percent(side.run.pass_rate)}. "
    yield Line(f"Against {before}{origin}: {rates}{side.summary}")
    for warning in side.warnings:
        yield Line(warning.message, "error")
    news = slice_news(side.baseline, side.run)
    if news and news.worst:
        yield Line(news.sentence, "failed")
    if _has_metric_changed(side):
        headings = ["Metric", before, now, "Change", "p", "Finding"]
        yield Table(headings, [_metric_row(metric) for metric in side.metrics])
    if side.preference:
        yield Line(f"Preference: {side.preference.summary}")
    rows = []
    for case in comparison.lines(_changed_cases(comparison, most_cases)):
        _, result = case.candidates[0]
        rows.append([case.name, case.group, _outcome(case.baseline), _outcome(result), result.reason if result else ""])
    if rows:
        yield Table(["Case", "Change", before, now, "Why"], rows)


def _figures(run: Run) -> Iterator[Line]:
    low, high = run.pass_rate_interval
    rate = f"{percent(run.pass_rate)}, 95% interval {percent(low)}–{percent(high)}"
    if run.failed_fast:
        yield from _figures_after_failing_fast(run)
        return
    yield Line(f"Run {run.number} {run.status}: {run.passed:,} of {run.items:,} passed ({rate})")
    if run.commit:
        yield Line(f"Of {run.checkout_label}.")
    yield Line(f"{_counts(run)}. Average score {run.shown_score}, {_time_and_cost(run)}.")
    if run.used_the_cache:
        yield Line(describe_savings(run))
    if run.pass_hat_k:
        yield Line(", ".join(f"pass^{k} {show_metric(chance)}" for k, chance in enumerate(run.pass_hat_k, start=1)))
    for name, metric in run.metrics.items():
        low, high = metric.interval
        missing = f", {metric.missing:,} missing and counted as 0" if metric.missing else ""
        yield Line(f"{name}: {show_metric(metric.mean)} (95% interval {low:.2f}–{high:.2f}{missing})")


def _figures_after_failing_fast(run: Run) -> Iterator[Line]:
    """It has no rates, since the cases that it ran are no fair sample."""
    yield Line(f"Run {run.number} failed fast: {run.passed:,} of the {run.done:,} cases that it ran passed")
    if run.commit:
        yield Line(f"Of {run.checkout_label}.")
    yield Line(f"{_counts(run)}, {run.items - run.done:,} not run. {_time_and_cost(run)}.")
    if run.used_the_cache:
        yield Line(describe_savings(run))


def _counts(run: Run) -> str:
    return f"{run.failed:,} failed, {count(run.errors, 'error')}, {run.ungraded:,} ungraded"


def _time_and_cost(run: Run) -> str:
    cost = "" if run.total_cost is None else f", ${run.total_cost:.4f}"
    if cost and run.simulations:
        cost += f", of which ${run.simulator_cost:.4f} for simulated users"
    return f"{run.duration_seconds:.1f} s{cost}"


def _classes(report: Report) -> Iterator[Line]:
    for field, figures in classes_of(report).items():
        classes = f"{len(figures['classes']):,} classes{f' of {field}' if field else ''}"
        macro_f1 = show_metric(Decimal(figures["macroF1"]))
        yield Line(f"{classes}: accuracy {percent(figures['accuracy'])}, macro F1 {macro_f1}")
        note = worst_case_note(figures)
        if note:
            yield Line(note)


def _verdict(run: Run) -> Iterator[Line]:
    if run.gate.status != "none":
        yield Line(f"Gate {run.gate.status}. {' '.join(run.gate.reasons)}", run.gate.status)
    elif run.succeeded:
        yield Line("All cases passed.", "passed")
    elif run.is_completed or run.failed_fast:
        yield Line("Not all cases passed.", "failed")


def _changed_cases(comparison: Comparison, most: int) -> list[str]:
    """The names of the cases whose outcome changed, regressions first."""
    names = []
    for group, members in comparison.members.items():
        if group not in ("same", "outputChanged"):
            names += members[:most]
    return names[:most]


def _has_metric_changed(side: Side) -> bool:
    return any(metric.change.finding != "no change" for metric in side.metrics)


def _metric_row(metric: ComparedMetric) -> list[str]:
    means = ["" if totals is None else show_metric(totals.mean) for totals in (metric.before, metric.now)]
    change = metric.change
    moved = "" if change.mean is None else show_change(change.mean)
    return [metric.name, *means, moved, f"{change.p_value:.3f}", change.finding]


def _cases_not_passed(run: Run, already_listed: list[str]) -> Iterator[Block]:
    counts = {"failed": run.failed, "error": run.errors, "ungraded": run.ungraded}
    results: list[Result] = []
    for outcome, number in counts.items():
        if number:
            first = with_details(run.results.filter(outcome=outcome).order_by("position"))[:CASES_SHOWN]
            results += [result for result in first if result.name not in already_listed]
    if results:
        yield Line()
        rows = [[result.name, result.outcome, result.reason] for result in results[:CASES_SHOWN]]
        yield Table(["Case", "Outcome", "Why"], rows)
    total = sum(counts.values())
    if total > CASES_SHOWN:
        yield Line(f"In all, {total:,} did not pass.")


def _outcome(result: Result | None) -> str:
    return result.outcome if result else "not in this run"
