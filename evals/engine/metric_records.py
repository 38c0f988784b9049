"""Stores the values of named metrics as a run's results come in, and keeps the run's totals of them up to date."""

from collections.abc import Mapping, Sequence

from evals.engine.rows import ResultRow
from evals.evaluators.scoring.metric_changes import MetricChange, StoredChange
from evals.evaluators.scoring.metrics import Measurement, MetricTotals, StoredTotals
from evals.runs.models import Run
from evals.runs.results.metric_pairs import MeasuredCase, add_cases, no_changes, read_measured, within_tags_of
from evals.runs.results.models import MetricValue
from orchestrator.storage.bulk import insert_rows


def insert_values(run: Run, results: Sequence[ResultRow]) -> None:
    """Inserts a MetricValue for each metric of these results, which must have been inserted."""
    positions = [result["position"] for result in results]
    result_ids = dict(run.results.filter(position__in=positions).values_list("position", "id"))
    rows = []
    for result in results:
        position = result["position"]
        columns = {"run_id": run.id, "result_id": result_ids[position], "position": position}
        for metric, figures in (result["metrics"] or {}).items():
            rows.append({**columns, "metric": metric, **Measurement(*figures)._asdict()})
    insert_rows(MetricValue, rows)


def updated_totals(run: Run, results: Sequence[ResultRow]) -> dict[str, StoredTotals]:
    totals = run.metrics
    for result in results:
        for metric, figures in (result["metrics"] or {}).items():
            totals.setdefault(metric, MetricTotals(run.repeats)).add(Measurement(*figures))
    return {metric: of_metric.as_stored() for metric, of_metric in totals.items()}


def updated_changes(run: Run, as_started: Run, baseline: Run, results: Sequence[ResultRow]) -> dict[str, StoredChange]:
    """The changes against the baseline with these results added. `as_started` is a copy of the run."""
    changes = no_changes(baseline, run, as_started.dataset_version.metrics) | run.metric_changes
    now = {row["name"]: MeasuredCase(row["case_digest"], row["metrics"] or {}) for row in results}
    before = read_measured(baseline.results.filter(name__in=now))
    add_cases(changes, baseline, as_started, before, now)
    return _as_stored(changes)


def changes_with_gone_cases(run: Run) -> dict[str, StoredChange]:
    """The changes against the baseline, with the cases added that only the baseline has."""
    changes = run.metric_changes
    baseline = run.baseline
    if changes and baseline and baseline.dataset_version_id != run.dataset_version_id:
        gone = within_tags_of(run, baseline).exclude(name__in=run.results.values("name"))
        add_cases(changes, baseline, run, read_measured(gone), {})
    return _as_stored(changes)


def _as_stored(changes: Mapping[str, MetricChange]) -> dict[str, StoredChange]:
    return {metric: change.as_stored() for metric, change in changes.items()}
