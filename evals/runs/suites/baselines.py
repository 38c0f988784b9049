"""Chooses the baseline of a suite's run, when nobody names one.

A run that failed must not become the baseline, or running it again would pass. Deleted runs count like any other.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from django.db.models import Q, QuerySet

from evals.datasets.models import Dataset
from evals.evaluators.scoring.cases import NOT_PASSING
from evals.runs.baselines import Choice, best_to_compare_with, successful, whole_runs
from evals.runs.git.checkout import Checkout
from evals.runs.git.columns import SHARED
from evals.runs.git.history import RUNS_AT_ONCE, beyond_history, beyond_history_notice, in_history, name_of_target
from evals.runs.models import NEWEST_FIRST, Run


@dataclass(frozen=True)
class Source:
    """Runs among which to look for the baseline, the preferred ones first."""

    runs: Iterator[Run]
    notice: Callable[[Run], str] | None = None  # says that one of these is only the next best thing


def whole_suite_runs(dataset: Dataset) -> QuerySet[Run]:
    return whole_runs(dataset).filter(from_suite=True).defer("breakdown")


def last_successful_run(dataset: Dataset, checkout: Checkout | None) -> Choice:
    for source in _sources(whole_suite_runs(dataset), checkout):
        run = best_to_compare_with(successful(source.runs))
        if run:
            return Choice(run, [source.notice(run)] if source.notice else [])
    return Choice(None)


def last_run(dataset: Dataset, checkout: Checkout | None) -> Run | None:
    """An earlier run to compare with, whether or not it succeeded. No limit may be counted against it."""
    for source in _sources(whole_suite_runs(dataset), checkout):
        run = best_to_compare_with(source.runs)
        if run:
            return run
    return None


def suite_baseline(dataset: Dataset, checkout: Checkout | None, *, has_limits: bool) -> Choice:
    """`has_limits` says whether the run's gate limits its regressions or a metric's drop."""
    if not has_limits:
        successful_run = last_successful_run(dataset, checkout).run if checkout else None
        return Choice(successful_run or last_run(dataset, checkout))
    choice = last_successful_run(dataset, checkout)
    if choice.run and not choice.notices:
        latest = last_run(dataset, checkout)
        if latest and not latest.succeeded:
            notice = f"{latest} did not pass, so regressions are counted against the last one that did, {choice.run}."
            return Choice(choice.run, [notice])
    return choice


def spoiled_first_run(dataset: Dataset, checkout: Checkout | None, *, has_minimums: bool) -> Choice:
    """The baseline while no run has succeeded: one that might have, but for an outage or a missing verdict.

    Without it, an outage in a suite's first run would let a worse second run start afresh. What a run needs without a
    baseline still holds: its minimums, or else a pass in every case.
    """
    spoiled = whole_suite_runs(dataset).filter(spoiled__gt=0, passed__gt=0)
    for source in _sources(spoiled, checkout):
        for run in source.runs:
            if run.baseline_limits or (not has_minimums and run.results.filter(standing__in=NOT_PASSING).exists()):
                continue
            notice = f"No run has passed yet, so the baseline is {run}, which an outage or a missing verdict spoiled."
            return Choice(run, [notice], allows_no_regression=not has_minimums)
    return Choice(None)


def no_baseline_notice(checkout: Checkout | None, limit: str) -> str:
    where = f" on a commit of {name_of_target(checkout)}" if checkout else ""
    notice = (
        f"No run of this suite has passed{where} yet, so {limit} has no baseline. "
        "This run goes by its minimums, or else needs every case to pass."
    )
    if checkout and checkout.default_branch is None:
        notice += " Name the default branch in SETPOINT_DEFAULT_BRANCH."
    return notice


def _sources(runs: QuerySet[Run], checkout: Checkout | None) -> list[Source]:
    """Where to look, in order. None of these holds a run of a branch other than the checkout's own or its target.

    All but the first are for want of a better baseline. Without them, missing history would switch the limits off.
    """

    def newest_first(which: Q) -> Iterator[Run]:
        return runs.filter(which).order_by(*NEWEST_FIRST).iterator(RUNS_AT_ONCE)

    if checkout is None:
        return [Source(newest_first(SHARED))]
    none_yet = f"No run of this suite has passed on a commit of {name_of_target(checkout)} yet."
    return [
        Source(in_history(runs, checkout)),
        Source(beyond_history(runs, checkout), lambda run: beyond_history_notice(checkout, run)),
        Source(newest_first(Q(commit="")), lambda run: f"{none_yet} The baseline is {run}, whose branch is not known."),
        Source(
            newest_first(checkout.same_branch),
            lambda run: f"{none_yet} The baseline is {run}, of {run.checkout_label}.",
        ),
    ]
