"""A run's results as CSV, and its figures by slice and by class."""

from collections.abc import Iterator
from dataclasses import asdict

from evals.analysis.reports.groups import classes_of, slices_of
from evals.analysis.reports.report import Report
from evals.datasets.files.cells import to_cell
from evals.datasets.files.writing import csv_line
from evals.runs.results.models import Result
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
    "metadata",
)
SIMULATION_COLUMNS = ("goal", "conversation", "ending", "simulator_seconds", "simulator_cost")
SLICE_COLUMNS = {
    "cases": "cases",
    "passed": "passed",
    "failed": "failed",
    "errors": "errors",
    "ungraded": "ungraded",
    "no_verdict": "noVerdict",
    "pass_rate": "passRate",
    "avg_score": "avgScore",
}
CLASS_COLUMNS = ("label", "precision", "recall", "f1", "support")


def write_csv(report: Report) -> Iterator[str]:
    """Yields a line for each result, and then one for each case that has no result yet.

    `change` says whether the case regressed or improved against the baseline. A flaky case is one that both passes and
    fails, though nothing was changed.

    Each named metric has a column. A missing value is 0 in it, so that the column's mean is the metric's, and the cell
    is empty if the metric does not apply to the case.
    """
    metrics = list(report.run.metrics)
    columns = [*COLUMNS, *(f"metric:{name}" for name in metrics)]
    has_simulated_users = report.run.dataset_version.cases.filter(simulate__isnull=False).exists()
    if has_simulated_users:
        columns += SIMULATION_COLUMNS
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
            case.metadata or None,
            *(float(scores[name] or 0) if name in scores else None for name in metrics),
            *(_simulation_values(result) if has_simulated_users else ()),
        )
        preference = [report.preference_outcomes.get(result.position)] if report.preference else []
        yield csv_line(_cell(value) for value in (*values, *preference))
    empty_cells = [""] * (len(columns) - 2)
    for name in unanswered:
        yield csv_line([_cell(name), "not run", *empty_cells])


def _simulation_values(result: Result) -> list[object]:
    simulation = result.simulation
    if simulation is None:
        return [None] * len(SIMULATION_COLUMNS)
    turns = [asdict(turn) for turn in result.conversation or ()]
    return [simulation["goal"], turns, simulation["ending"], simulation["seconds"], simulation["cost"]]


def write_slices_csv(report: Report) -> Iterator[str]:
    metrics = list(report.run.metrics)
    columns = ["slice", *SLICE_COLUMNS, "pass_rate_low", "pass_rate_high", "pass_rate_change", "finding"]
    yield "\ufeff" + csv_line([*columns, *(f"metric:{name}" for name in metrics)])
    for rows in slices_of(report).values():
        for row in rows:
            change = row["change"]
            values = (
                row["name"],
                *(dict(row)[key] for key in SLICE_COLUMNS.values()),
                *row["passRateInterval"],
                change["passRate"]["change"] if change else None,
                change["finding"] if change else None,
                *(row["metrics"][name]["mean"] if name in row["metrics"] else None for name in metrics),
            )
            yield csv_line(_cell(value) for value in values)


def write_classes_csv(report: Report) -> Iterator[str]:
    yield "\ufeff" + csv_line(["field", *CLASS_COLUMNS])
    for field, figures in classes_of(report).items():
        for row in figures["classes"]:
            yield csv_line(_cell(value) for value in (field, *(dict(row)[key] for key in CLASS_COLUMNS)))


def _cell(value: object) -> str:
    """The value as a cell's text. `to_cell` keeps a spreadsheet from taking that text for a formula."""
    if value is None:
        return ""
    text = jsontext.encodable(jsontext.as_text(value))
    return to_cell(text.replace("\x00", "␀"))
