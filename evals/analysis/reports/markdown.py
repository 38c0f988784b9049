"""Writes a run's summary as Markdown that fits a comment on a pull request, with the regressions first.

A report's `side` is the comparison of its run with its baseline, if it has one. The side's `pairing` matches the cases
of the two runs by name, and its `members` lists those names by how each case changed. A run's `items` is its number of
cases, and `done` is how many have a result. A case is ungraded if its checks could not judge the answer.
"""

import re
from collections.abc import Iterator
from itertools import islice

from evals.analysis.compare.comparison import Side
from evals.analysis.reports.markdown_groups import write_classes, write_slices
from evals.analysis.reports.markdown_text import cell, code
from evals.analysis.reports.report import Report
from evals.analysis.reports.savings import describe_savings
from evals.analysis.reports.summary import acceptable_changes
from evals.evaluators.scoring.metric_wording import show_change, show_metric
from evals.evaluators.scoring.preferences import Outcome
from evals.gates.check import publishing_of
from evals.runs.models import Run
from evals.runs.results.models import Result
from orchestrator.text.figures import percent
from orchestrator.web.pages.formats import duration, money

MOST_ROWS = 25  # in each table; GitHub takes 65,536 characters in a comment
LONGEST_SENTENCE = 500


def write_markdown(report: Report) -> Iterator[str]:
    run = report.run
    yield f"## {_verdict(run)}: {code(report.title)}\n\n"
    yield from _checkouts(run, report.baseline)
    if run.error:
        yield f"{code(run.error)}\n\n"
    for reason in run.gate.reasons:
        # The run's error can quote a service's reply, so it is never written as Markdown.
        yield f"{code(reason) if reason == run.error else _sentence(reason)}\n\n"
    for notice in run.notices:  # such as about the baseline, or a setting that a model provider did not take
        yield f"> {code(notice, LONGEST_SENTENCE)}\n\n"
    publishing = publishing_of(run)  # None unless the run has ended, and its version waits at a publish gate
    if publishing:
        yield f"Publish gate: this version {'can' if publishing.passed else 'cannot'} be published.\n\n"
    # A report can be asked for against another baseline than the one that the run was started with.
    if run.baseline_limits and run.baseline and run.baseline != report.baseline:
        yield f"The gate counted regressions against {run.baseline}. What follows is against {report.baseline}.\n\n"
    yield from _figures(run, report.baseline)
    if run.used_the_cache:
        yield f"{describe_savings(run)} The cost above is what it would have been without the cache.\n\n"
    if not run.failed_fast:
        yield from _metrics(run, report.side)
    if report.side:
        yield from _comparison_summary(report.side)
    yield from _cases(report)
    yield from _preference(report)
    if not run.failed_fast:
        yield from _fields(run)
    if run.is_completed:
        yield from write_slices(report)
        yield from write_classes(report)
    if run.can_be_accepted_in_git and acceptable_changes(run):
        changes = " and ".join(acceptable_changes(run))
        yield f"{_sentence(f'To accept {changes}')}, add `accept: {run.number}` to the suite's gate.\n\n"
    links = [f"[{run}]({report.site}{run.get_absolute_url()})"]
    if report.comparison:
        links.append(f"[Compare]({report.site}{report.comparison.url})")
    yield " · ".join(links) + "\n"


def _checkouts(run: Run, baseline: Run | None) -> Iterator[str]:
    if not run.commit:
        return
    against = f", against {code(baseline.checkout_label)}" if baseline and baseline.commit else ""
    yield f"Of {code(run.checkout_label)}{against}.\n\n"


def _cases(report: Report) -> Iterator[str]:
    regressed = report.side.pairing.members["regressed"] if report.side else []
    yield from _table(report, "Regressions", len(regressed), report.results(name__in=regressed[:MOST_ROWS]))

    regressed_names = set(regressed)
    not_passed = report.results(outcome__in=("failed", "error", "ungraded"))
    others = (result for result in not_passed if result.name not in regressed_names)
    title = "Other cases that did not pass" if regressed else "Cases that did not pass"
    yield from _table(report, title, report.run.done - report.run.passed - len(regressed), others)

    improved = report.side.pairing.members["improved"] if report.side else []
    if improved:
        names = ", ".join(code(name) for name in improved[:MOST_ROWS])
        yield f"Improved ({len(improved):,}): {names}\n\n"


def _verdict(run: Run) -> str:
    if run.failed_fast and run.gate.status == "none":
        return "❌ Not all cases passed"
    if not run.is_completed and not run.failed_fast:
        return f"⚠️ Not completed ({run.status})"
    if run.gate.status == "none":
        return "✅ All cases passed" if run.succeeded else f"❌ {run.items - run.passed:,} did not pass"
    return {"passed": "✅", "failed": "❌", "inconclusive": "⚠️"}[run.gate.status] + f" Gate {run.gate.status}"


def _figures(run: Run, baseline: Run | None) -> Iterator[str]:
    yield "| | Pass rate | Average score | Passed | Failed | Errors | Ungraded | p95 | Cost |\n"
    yield "|---|--:|--:|--:|--:|--:|--:|--:|--:|\n"
    yield _figures_row(run, str(run))
    if baseline:
        yield _figures_row(baseline, f"{baseline} (baseline)")
    yield "\n"


def _figures_row(run: Run, label: str) -> str:
    cells = [
        f"{label}, submitted" if run.submitted else label,
        "–" if run.failed_fast else percent(run.pass_rate),  # the cases that it ran are no fair sample
        "–" if run.failed_fast else run.shown_score,
        f"{run.passed:,} of {run.done:,} run" if run.failed_fast else f"{run.passed:,} of {run.items:,}",
        f"{run.failed:,}",
        f"{run.errors:,}",
        f"{run.ungraded:,}",
        duration(run.comparable_latency.get("p95")),
        money(run.full_cost),
    ]
    return f"| {' | '.join(cells)} |\n"


def _metrics(run: Run, side: Side | None) -> Iterator[str]:
    if run.pass_hat_k:
        chances = [f"pass^{k} {show_metric(chance)}" for k, chance in enumerate(run.pass_hat_k, start=1)]
        yield f"{' · '.join(chances)}\n\n"
    if not run.metrics:
        return
    changes = side.metric_changes if side else {}
    yield "| Metric | Mean | 95% interval | Missing | Change |\n|---|--:|--:|--:|---|\n"
    for name, totals in run.metrics.items():
        low, high = totals.interval
        change = changes.get(name)
        moved = "" if change is None or change.mean is None else f"{show_change(change.mean)}, {change.finding}"
        yield f"| {code(name)} | {show_metric(totals.mean)} | {low:.2f}–{high:.2f} | {totals.missing:,} | {moved} |\n"
    yield "\n"


def _fields(run: Run) -> Iterator[str]:
    accuracy = run.field_accuracy
    if accuracy is None:
        return
    yield "### Accuracy by field\n\n| Field | Accuracy | Answers | Missing |\n|---|--:|--:|--:|\n"
    for field in accuracy.fields[:MOST_ROWS]:
        name = cell(field.name or "(erased)")
        yield f"| {name} | {percent(field.accuracy)} | {field.answers:,} | {field.missing:,} |\n"
    unlisted = len(accuracy.fields) - MOST_ROWS
    more = f"And {unlisted:,} more. " if unlisted > 0 else ""
    yield f"\n{more}{percent(accuracy.nothing_invented.accuracy)} of answers invent no field or line.\n\n"


def _comparison_summary(side: Side) -> Iterator[str]:
    if side.is_final:  # both runs have completed
        yield f"{side.summary}\n\n"
    if side.pairing.removed:
        yield f"Cases that the baseline had and this run has not: {side.pairing.removed:,}.\n\n"
    for notice in side.warnings:
        yield f"> {code(notice.message)}\n\n"


def _preference(report: Report) -> Iterator[str]:
    preference = report.preference
    if preference is None:
        return
    totals = preference.totals
    link = f"{report.site}{preference.get_absolute_url()}"
    yield f"### Preference\n\n{preference.summary}\n\n"
    labels: dict[Outcome, str] = {"win": "Wins", "loss": "Losses", "tie": "Ties", "none": "No verdict"}
    links = [f"[{label}]({link}?outcome={outcome})" for outcome, label in labels.items() if totals.count(outcome)]
    yield f"{' · '.join([f'Judged by {code(preference.model)}', *links])}\n\n"


def _table(report: Report, title: str, count: int, results: Iterator[Result]) -> Iterator[str]:
    if count <= 0:
        return
    yield f"### {title} ({count:,})\n\n| Case | Outcome | Why |\n|---|---|---|\n"
    for result in islice(results, MOST_ROWS):
        name = cell(result.name)
        reason = cell(result.reason)
        yield f"| {name} | [{result.outcome}]({report.site}{result.get_absolute_url()}) | {reason} |\n"
    yield f"\nAnd {count - MOST_ROWS:,} more.\n\n" if count > MOST_ROWS else "\n"


def _sentence(text: str) -> str:
    """A sentence of Setpoint's own, which may name a metric or a slice. If that could be markup, it is a code span."""
    could_be_markup = re.search(r"[^\w ,.:;%()’–−+-]|^\W|\b_|_\b|www\.", text)
    return code(text, LONGEST_SENTENCE) if could_be_markup else text
