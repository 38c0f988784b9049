"""Lines up two runs' values of their named metrics by the cases' names, for gates and for comparisons.

A result's `case_digest` is a hash of its case, which changes when the case is edited.
"""

import json
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from django.db.models import QuerySet, TextField
from django.db.models.functions import Cast

from evals.datasets.queries import has_any_tag
from evals.evaluators.scoring.metric_changes import MetricChange
from evals.evaluators.scoring.metrics import Measurement, Measurements
from evals.runs.models import Run
from evals.runs.results.models import Result
from evals.runs.results.scoring_changes import CASES_AT_ONCE, describe_check, describe_question
from orchestrator.jobs.erased import is_erased
from orchestrator.storage.chunks import read_each

ERASED_DIGEST = "erased"  # what a result has in place of the digest of a case that was erased


class MeasuredCase(NamedTuple):
    case_digest: str
    metrics: Measurements


MeasuredCases = Mapping[str, MeasuredCase]  # by the case's name


def read_measured(results: QuerySet[Result]) -> MeasuredCases:
    # The column holds only whole numbers, which `json` reads much more quickly than the reader of users' JSON.
    rows = results.exclude(metrics=None).values_list("name", "case_digest", Cast("metrics", TextField()))
    return {name: MeasuredCase(digest, json.loads(text)) for name, digest, text in rows}


def within_tags_of(run: Run, baseline: Run) -> QuerySet[Result]:
    """The baseline's results for the cases that the run is meant to cover."""
    results = baseline.results.all()
    if run.case_names:
        results = results.filter(name__in=run.case_names)
    return results.filter(has_any_tag(run.tags, "case__tags")) if run.tags else results


def count_gone(run: Run, names: Iterable[str]) -> int:
    """How many cases passed in the baseline, and are not among these names of the run's cases."""
    if run.baseline is None or run.baseline.dataset_version_id == run.dataset_version_id:
        return 0
    passed = within_tags_of(run, run.baseline).filter(outcome="passed")
    return len(set(passed.values_list("name", flat=True)) - set(names))


def compare_metrics(baseline: Run, run: Run, names: Collection[str] | None = None) -> dict[str, MetricChange]:
    """The change of each metric that either run has. With `names`, only on the cases that have those names."""
    changes = no_changes(baseline, run, [*run.metrics, *baseline.metrics])
    if not changes:
        return changes
    if names is None and _has_counted_all_of(baseline, run):
        return run.metric_changes
    before = read_measured(within_tags_of(run, baseline))
    now = read_measured(run.results.all())
    if names is not None:
        before = {name: case for name, case in before.items() if name in names}
        now = {name: case for name, case in now.items() if name in names}
    add_cases(changes, baseline, run, before, now)
    return changes


def _has_counted_all_of(baseline: Run, run: Run) -> bool:
    """Whether the changes that the run stored are against this baseline, and cover each of its values."""
    counted = {metric: change.paired.count + change.cases_in_doubt for metric, change in run.metric_changes.items()}
    has_all = all(counted.get(metric) == totals.values.count for metric, totals in baseline.metrics.items())
    return run.baseline_id == baseline.id and not run.is_subset and has_all


def no_changes(baseline: Run, run: Run, metrics: Iterable[str]) -> dict[str, MetricChange]:
    return {metric: MetricChange(baseline.repeats, run.repeats) for metric in metrics}


def add_cases(
    changes: Mapping[str, MetricChange], baseline: Run, run: Run, before: MeasuredCases, now: MeasuredCases
) -> None:
    """Adds these cases to `changes`. A case that is not in both `before` and `now` counts as gone or as added."""
    outdated = outdated_values(baseline, run, before, now)
    unmeasured = MeasuredCase("", {})
    for name in {**now, **before}:
        old_values = before.get(name, unmeasured).metrics
        new_values = now.get(name, unmeasured).metrics
        for metric, change in changes.items():
            old = Measurement(*old_values[metric]) if metric in old_values else None
            new = Measurement(*new_values[metric]) if metric in new_values else None
            if old or new:
                change.add(old, new, is_outdated=(name, metric) in outdated)


def outdated_values(baseline: Run, run: Run, before: MeasuredCases, now: MeasuredCases) -> set[tuple[str, str]]:
    """The cases and metrics for which the baseline asked another question, or measured with other checks."""
    names = [name for name in now if name in before]
    if baseline.is_judged_like(run):
        if baseline.dataset_version_id == run.dataset_version_id:
            return set()
        names = [name for name in names if _may_be_edited(before[name], now[name])]
    outdated = set()
    for start in range(0, len(names), CASES_AT_ONCE):
        batch = names[start : start + CASES_AT_ONCE]
        old_methods = _methods(baseline, batch)
        new_methods = _methods(run, batch)
        for name in batch:
            for metric in now[name].metrics:
                old_method = old_methods.get((name, metric))
                if old_method is None or old_method != new_methods.get((name, metric)):
                    outdated.add((name, metric))
    return outdated


def _may_be_edited(before: MeasuredCase, now: MeasuredCase) -> bool:
    return before.case_digest != now.case_digest or before.case_digest == ERASED_DIGEST


def _methods(run: Run, names: Collection[str]) -> dict[tuple[str, str], set[int]]:
    """For each case and metric, hashes of the question with each check that measures it. An erased case has none."""
    version = run.dataset_version
    plan = version.plan
    methods: dict[tuple[str, str], set[int]] = {}
    for case in read_each(version.cases.filter(name__in=names).order_by("position")):
        if is_erased(case.inputs):
            continue
        question = describe_question(case)
        for evaluator in plan.for_case(case.evaluators, case.expected is not None):
            if evaluator.reported_metric:
                method = hash((question, describe_check(evaluator, case, run)))
                methods.setdefault((case.name, evaluator.reported_metric), set()).add(method)
    return methods
