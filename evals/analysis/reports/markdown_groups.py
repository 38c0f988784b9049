"""Writes the parts of a run's Markdown summary that are about its slices and its classes."""

from collections.abc import Iterator
from decimal import Decimal
from itertools import islice
from urllib.parse import urlencode

from evals.analysis.reports.groups import classes_of, slice_news_of, slices_of
from evals.analysis.reports.markdown_text import cell, code
from evals.analysis.reports.report import Report
from evals.analysis.slices.sliced import is_worse
from evals.evaluators.scoring.metric_wording import show_metric
from evals.evaluators.scoring.slice_wording import what_it_got, worst_case_note
from orchestrator.text.figures import percent

MOST_GROUPS = 10  # of slices, classes or confusions
MOST_FIELDS = 3  # whose classes are listed


def write_slices(report: Report) -> Iterator[str]:
    rows = [row for of_slicing in slices_of(report).values() for row in of_slicing]
    if len(rows) < 2:
        return
    yield "### Slices\n\n"
    news = slice_news_of(report)
    if news:
        yield f"The slice {code(news.worst['name'])} {news.worst_in_words}" if news.worst else news.sentence
        yield "\n\n"
    yield "| Slice | Cases | Pass rate | 95% interval | Errors | No verdict | Change |\n|---|--:|--:|--:|--:|--:|---|\n"
    # A small slice is often the lowest by chance, so they are ordered by the upper end of the interval.
    rows.sort(key=lambda row: (not is_worse(row), row["passRateInterval"][1]))
    for row in rows[:MOST_GROUPS]:
        link = f"{report.site}{report.run.get_absolute_url()}?{urlencode({'slice': row['name']})}"
        low, high = row["passRateInterval"]
        cells = [
            cell(row["name"]),
            f"[{row['cases']:,}]({link})",
            percent(row["passRate"]),
            f"{percent(low)}–{percent(high)}",
            f"{row['errors']:,}",
            f"{row['noVerdict']:,}",
            row["change"]["finding"] if row["change"] else "",
        ]
        yield f"| {' | '.join(cells)} |\n"
    yield _rest(len(rows))


def write_classes(report: Report) -> Iterator[str]:
    for field, figures in islice(classes_of(report).items(), MOST_FIELDS):
        yield f"### Classes of {code(field)}\n\n" if field else "### Classes\n\n"
        yield f"Accuracy {percent(figures['accuracy'])}, macro F1 {show_metric(Decimal(figures['macroF1']))}."
        note = worst_case_note(figures)
        if note:
            yield f" {note}"
        yield "\n\n| Class | F1 | Precision | Recall | Support |\n|---|--:|--:|--:|--:|\n"
        for row in figures["classes"][:MOST_GROUPS]:
            shares = " | ".join(show_metric(Decimal(share)) for share in (row["f1"], row["precision"], row["recall"]))
            yield f"| {cell(row['label'])} | {shares} | {row['support']:,} |\n"
        yield _rest(len(figures["classes"]))
        confusions = figures["confusions"]
        if confusions:
            yield "| Expected | Got | Answers |\n|---|---|--:|\n"
            for each in confusions[:MOST_GROUPS]:
                yield f"| {cell(each['expected'])} | {cell(what_it_got(each))} | {each['count']:,} |\n"
            yield _rest(len(confusions))


def _rest(groups: int) -> str:
    return f"\nAnd {groups - MOST_GROUPS:,} more.\n\n" if groups > MOST_GROUPS else "\n"
