"""Chooses the baseline of a run that is started from a git checkout, and is of no suite.

Its agent lives on the server, so the baseline is a run of the live version, as it is without a checkout. The git rule
chooses among those runs. Otherwise a worse version could become the baseline by being evaluated on the default branch.
"""

from collections.abc import Iterator

from django.db.models import Q

from evals.datasets.bindings.invocation import Invocation
from evals.datasets.models import Dataset
from evals.runs.baselines import (
    Choice,
    default_baseline,
    first_unspoiled,
    full_runs_of_live,
    having_profile,
    held_baseline,
    live_runs,
    successful,
)
from evals.runs.git.checkout import Checkout
from evals.runs.git.columns import SHARED
from evals.runs.git.history import beyond_history_notice, in_history
from evals.runs.models import EvaluatedVersion, Run


def live_baseline(
    dataset: Dataset, evaluated: EvaluatedVersion, invocation: Invocation | None, limits: list[str], checkout: Checkout
) -> Choice:
    def held(among: Q) -> Run | None:
        return held_baseline(dataset, evaluated, invocation, limits, among)

    def ancestors() -> Iterator[Run]:
        runs = full_runs_of_live(dataset, evaluated).defer("breakdown")
        return having_profile(in_history(runs, checkout), invocation)

    # What the default branch has not met stays unmet there. It says nothing about a branch that left it earlier.
    baseline = held(SHARED) if checkout.is_on_default_branch else None
    baseline = baseline or first_unspoiled(successful(ancestors()))
    if baseline:
        return Choice(baseline)
    # Without a gate, only a perfect run is successful. A dataset need never have had one.
    baseline = held(SHARED) or first_unspoiled(ancestors()) or default_baseline(dataset, evaluated, invocation)
    if baseline is None:
        own = checkout.same_branch
        baseline = held(own) or first_unspoiled(live_runs(dataset, evaluated, invocation, own))
    if limits and baseline and baseline.on_default_branch and baseline.commit not in checkout.history:
        return Choice(baseline, [beyond_history_notice(checkout, baseline)])
    return Choice(baseline)
