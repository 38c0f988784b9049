"""Stops a run once it can no longer pass.

Each condition of its gate is judged by the gate's own rules, as if every case that has no result yet were perfect. A
condition that does not pass even then is lost.
"""

from collections.abc import Iterator
from dataclasses import asdict, replace
from decimal import Decimal
from fractions import Fraction

from evals.evaluators.scoring import gates, metric_gates, slice_gates
from evals.evaluators.scoring.gates import Condition
from evals.evaluators.scoring.metric_changes import MetricChange
from evals.evaluators.scoring.metrics import Measurement, MetricTotals, perfect
from evals.runs.ending import end_run
from evals.runs.models import Run, Status
from evals.runs.results.metric_pairs import read_measured, within_tags_of
from evals.runs.slices.gated import gated_slices

# Drops and slices need results to be read again, so they are judged at most about this often in a run.
MOST_THOROUGH_LOOKS = 100


def stop_if_it_cannot_pass(run: Run, done_before: int) -> None:
    """Call it with the run locked, once new results are counted. `done_before` is how many it had without them."""
    if not run.is_active or run.done in (done_before, run.items):
        return
    if not run.gate.conditions:
        if run.passed < run.done:
            _stop(run, [], "a case did not pass, and it has no gate")
        return
    conditions = list(_from_totals(run))
    step = 1 + run.items // MOST_THOROUGH_LOOKS
    if run.done // step > done_before // step:
        conditions += [*_on_drops(run), *_on_slices(run)]
    lost = [condition for condition in conditions if condition.status != "passed"]
    if lost:
        _stop(run, lost, "its gate can no longer pass")


def cases_to_spare(run: Run) -> int:
    """How many cases to line up for calls that have not begun: a tenth of those done, and fewer near the minimum."""
    spare = run.done // 10
    if run.pass_mark is not None:
        may_still_be_lost = (run.avg_score - Fraction(run.pass_mark)) * run.items + run.items - run.done
        spare = min(spare, int(may_still_be_lost) - run.concurrency)
    return max(spare, 0)


def _stop(run: Run, lost: list[Condition], why: str) -> None:
    worded = [replace(condition, reason=f"Even if all other cases pass: {condition.reason}") for condition in lost]
    run.change(lost_conditions=[asdict(condition) for condition in worded])
    del run.gate  # it is a cached property
    end_run(run, Status.FAILED, f"It failed fast after {run.done:,} of {run.items:,} cases: {why}.")


def _from_totals(run: Run) -> Iterator[Condition]:
    if run.pass_mark is not None:
        yield run.score_against(run.pass_mark, perfect_cases=run.items - run.done)
    if run.max_regressions is not None:
        yield gates.regression_condition(
            run.max_regressions, run.regressed, ungraded=run.ungraded, unproven=run.unproven, gone=run.gone
        )
    metrics = run.metrics
    for metric, limits in (run.metric_gates or {}).items():
        if "min" in limits and metric in metrics:
            yield metric_gates.minimum_condition(metric, Decimal(limits["min"]), _at_best(metrics[metric], run))


def _at_best(totals: MetricTotals, run: Run) -> MetricTotals:
    # An erased case is an error that counts for every metric, so as many as there are errors may not have been planned.
    planned_and_done = max(totals.values.count - run.errors, 0)
    to_come = min(max(totals.planned - planned_and_done, 0), run.items - run.done)
    return replace(totals, values=totals.values.with_more(to_come, perfect(run.repeats).points))


def _on_drops(run: Run) -> Iterator[Condition]:
    limited = {metric: limits["maxDrop"] for metric, limits in (run.metric_gates or {}).items() if "maxDrop" in limits}
    changes = run.metric_changes
    if not run.baseline or not changes.keys() & limited.keys():
        return
    not_reached = read_measured(within_tags_of(run, run.baseline).exclude(name__in=run.results.values("name")))
    for metric, most in limited.items():
        if metric in changes:
            before = [Measurement(*case.metrics[metric]) for case in not_reached.values() if metric in case.metrics]
            yield metric_gates.drop_condition(metric, Decimal(most), _change_at_best(changes[metric], before, run))


def _change_at_best(change: MetricChange, before: list[Measurement], run: Run) -> MetricChange:
    """`before` has the baseline's values for the cases that the run has not reached."""
    for measurement in before:
        change.add(measurement, perfect(run.repeats))
    assert run.baseline
    if run.baseline.dataset_version_id != run.dataset_version_id or run.baseline.is_subset:
        change.added = change.added.with_more(run.items - run.done, 0)  # any of them may be new, and lose nothing
    return change


def _on_slices(run: Run) -> Iterator[Condition]:
    figures = gated_slices(run, at_best=True) or {}
    for name, limits in (run.slice_gates or {}).items():
        yield from slice_gates.slice_conditions(name, limits, figures.get(name), run.repeats)
