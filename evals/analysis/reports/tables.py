"""A run's results as CSV."""

from collections.abc import Iterator

from evals.analysis.reports.report import Report
from evals.datasets.files.cells import to_cell
from evals.datasets.files.writing import csv_line
from orchestrator.text import jsontext

COLUMNS = (
    "name",
    "outcome",
    "score",
    "change",
    "reason",
    "output",
    "expected_output",
    "inputs",
    "tags",
    "flaky",
    "duration_seconds",
    "cost",
    "trace_id",
)


def write_csv(report: Report) -> Iterator[str]:
    """Yields a line for each result, and then one for each case that has no result yet.

    `change` says whether the case regressed or improved against the baseline. A flaky case is one that both passes and
    fails, though nothing was changed.

    Each named metric has a column. A missing value is 0 in it, so that the column's mean is the metric's, and the cell
    is empty if the metric does not apply to the case.
    """
    metrics = list(report.run.metrics)
    columns = [*COLUMNS, *(f"metric:{name}" for name in metrics)]
    if report.preference:
        columns.append("preference")
    yield f"\ufeff{csv_line(columns)}"  # the byte order mark makes Excel read it as UTF-8
    unanswered = dict.fromkeys(report.unanswered())
    for result in report.results():
        job = result.job
        case = result.case
        # The run may still be going, so a case can get its result after the list above was read.
        unanswered.pop(result.name, None)
        scores = result.metric_scores
        values = (
            result.name,
            result.outcome,
            None if result.score is None else float(result.score),
            report.change_of(result),
            result.reason,
            job.output if job else None,
            case.expected,
            case.inputs,
            ", ".join(case.tags),
            result.flaky,
            result.seconds,
            job.cost if job else None,
            job.trace_id if job else None,
            *(float(scores[name] or 0) if name in scores else None for name in metrics),
        )
        preference = [report.preference_outcomes.get(result.position)] if report.preference else []
        yield csv_line(_cell(value) for value in (*values, *preference))
    empty_cells = [""] * (len(columns) - 2)
    for name in unanswered:
        yield csv_line([_cell(name), "not run", *empty_cells])


def _cell(value: object) -> str:
    """The value as a cell's text. `to_cell` keeps a spreadsheet from taking that text for a formula."""
    if value is None:
        return ""
    text = jsontext.encodable(jsontext.as_text(value))
    return to_cell(text.replace("\x00", "␀"))
