"""Accepts the regressions of one run, by a line in the suite's gate: `accept: 12`.

The line is reviewed and merged with the change that it excuses, whatever a squash or a rebase does to the commits. So
the target branch accepts the same regressions, at the moment when it gets them. The accepted run is the baseline until
the usual baseline is itself a run that had the line. From then on the line does nothing.
"""

from decimal import Decimal
from fractions import Fraction

from django.db.models import QuerySet

from evals.datasets.models import Dataset
from evals.evaluators.scoring.metrics import MetricTotals
from evals.evaluators.scoring.slices import SliceTotals
from evals.runs.baselines import Choice, successful
from evals.runs.git.columns import SHARED
from evals.runs.models import Run
from evals.runs.options import GateOptions, Limits
from evals.runs.results.models import Outcome, Result
from evals.runs.suites.baselines import whole_suite_runs

Metrics = dict[str, MetricTotals]


def with_acceptance(usual: Choice, dataset: Dataset, number: int, gate: GateOptions) -> Choice:
    """The baseline of a run whose gate accepts the run with this number. `usual` is what it would be otherwise."""
    runs = whole_suite_runs(dataset)
    if usual.run and _has_taken_in(usual.run, number, runs):
        return usual
    accepted = runs.filter(number=number).first()
    if accepted is None:
        problem = f"`accept: {number}` is ignored: Run {number} is no completed run of this whole suite."
        return Choice(usual.run, [*usual.notices, problem])
    if usual.run and _has_gained_since(usual.run, accepted, gate):
        problem = (
            f"`accept: {number}` is out of date: {usual.run} has gained something that {accepted} lacks, "
            "and whose loss nobody accepted. Accept a newer run."
        )
        return Choice(usual.run, [*usual.notices, problem])
    return Choice(accepted, [f"The gate accepts {accepted}, so that is the baseline."])


def _has_taken_in(baseline: Run, number: int, runs: QuerySet[Run]) -> bool:
    """Whether the baseline, or an earlier run of the default branch, succeeded with this acceptance."""
    if baseline.accepted_run == number:
        return True
    return any(successful(runs.filter(SHARED, accepted_run=number, number__lt=baseline.number)))


def _has_gained_since(baseline: Run, accepted: Run, gate: GateOptions) -> bool:
    """Whether the accepted run falls short of today's baseline in more than it fell short of its own.

    If so, the target branch has improved in the meantime, and the accepted run would hide the loss of that too.
    """
    earlier = _usual_baseline_of(accepted)
    if earlier == baseline:
        return False
    not_passing = accepted.results.exclude(outcome=Outcome.PASSED).values("name")
    passed_earlier = Result.objects.filter(run=earlier, outcome=Outcome.PASSED).values("name")
    if baseline.results.filter(outcome=Outcome.PASSED, name__in=not_passing).exclude(name__in=passed_earlier).exists():
        return True
    known = [accepted, earlier] if earlier else [accepted]
    limits_by_slice: dict[str | None, Limits] = {None: gate}
    limits_by_slice.update((gate.slice_gates or {}).items())
    for slice_name, limits in limits_by_slice.items():
        now = _metrics_in(baseline, slice_name)
        others = [_metrics_in(run, slice_name) for run in known]
        for metric, on_metric in (limits.metric_gates or {}).items():
            if on_metric.max_drop is not None and _has_risen(metric, on_metric.max_drop, now, others):
                return True
    return False


def _metrics_in(run: Run, slice_name: str | None) -> Metrics:
    if slice_name is None:
        return run.metrics
    gated = (run.gated_slices or {}).get(slice_name)
    return SliceTotals.restored(gated["totals"], run.repeats).metrics if gated and gated["totals"] else {}


def _has_risen(metric: str, by_more_than: Decimal, now: Metrics, others: list[Metrics]) -> bool:
    means = [other[metric].mean for other in others if metric in other]
    if not means or metric not in now:
        return False
    return now[metric].mean - max(means) > Fraction(by_more_than)


def _usual_baseline_of(run: Run) -> Run | None:
    """The run's baseline or, if that was a run which it accepted, the baseline from before any was accepted."""
    while run.baseline and run.baseline.number == run.accepted_run:
        run = run.baseline
    return run.baseline
