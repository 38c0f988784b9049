"""Words what `sp` prints of a suite's matrix, which is tried in a playground."""

from collections.abc import Iterator
from decimal import Decimal

from evals.analysis.reports.summary import Block, Line, Table
from evals.playground.choosing import VariantChoice
from evals.playground.figures import Column, Figures
from evals.playground.models import VariantAnswer
from orchestrator.text.figures import count
from orchestrator.web.pages.formats import duration, money, sentence

HEADINGS = ["Variant", "Model", "Score", "Passed", "Errors", "Cost an answer", "Median latency"]


def summarise_playground(figures: Figures, margin: Decimal) -> Iterator[Block]:
    playground = figures.playground
    version = playground.dataset_version
    cases = count(len(figures.positions), "case")
    if version and len(figures.positions) < version.case_count:
        cases = f"{len(figures.positions):,} of {version.case_count:,} cases, drawn at random"
    yield Line(f"{len(figures.columns)} variants on {cases}. They count for no gate or baseline.")
    yield Table(HEADINGS, [_row(column) for column in figures.columns])
    for problem in (figures.problem, playground.stop_reason):
        if problem:
            yield Line(problem, "error")
    for column in figures.columns:
        yield from _doubts(column)
    saving = f" The cache saved {money(playground.saved_cost)}." if playground.saved else ""
    yield Line(f"Spent: {money(playground.cost)}.{saving}")
    choice = VariantChoice(figures, margin)
    yield Line(choice.summary, "passed" if choice.chosen else "inconclusive")


def _row(column: Column) -> list[str]:
    return [
        str(column.variant),
        column.variant.settings["model"],
        column.shown_score or "–",
        f"{column.outcomes['passed']:,} of {column.cases:,}",
        f"{column.outcomes['error']:,}",
        money(column.cost_per_answer),
        duration(column.median_seconds),
    ]


def _doubts(column: Column) -> Iterator[Line]:
    variant = column.variant
    if column.is_stale:
        yield Line(f"{variant}: its answers are stale, since its setup has changed.", "error")
    if column.overridden:
        settings = ", ".join(sentence(key).lower() for key in column.overridden)
        yield Line(f"{variant}: the dataset's binding overrides its {settings}.")
    unanswered = column.not_asked + column.outcomes["waiting"]
    if unanswered:
        yield Line(f"{variant}: no answer to {count(unanswered, 'case')}, counted as 0.", "error")
    for outcome, words in (("error", "an error in"), ("ungraded", "no verdict on")):
        if column.outcomes[outcome]:
            answers = VariantAnswer.objects.filter(variant=variant, outcome=outcome).order_by("position")
            reason = answers.values_list("reason", flat=True).first() or ""
            cases = count(column.outcomes[outcome], "case")
            yield Line(f"{variant}: {words} {cases}, counted as 0. {reason}".strip(), "error")
