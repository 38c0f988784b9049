"""Lists the runs that may be the baseline of a run from a git checkout, in the order in which they are preferred.

The rule is: the newest successful run of the target branch, at or before the merge base. The commits of the target
branch that a checkout contains are exactly those at or before the merge base. So the checkout's own history is enough,
and the target branch need not have been fetched. On the default branch, the same rule gives the runs of its ancestors.
"""

from collections.abc import Iterator

from django.db.models import F, Q, QuerySet

from evals.runs.git.checkout import Checkout
from evals.runs.models import NEWEST_FIRST, Run

RUNS_AT_ONCE = 50
# Running an old commit again must not put it ahead of a newer one.
NEWEST_COMMIT_FIRST = (F("committed_at").desc(nulls_last=True), *NEWEST_FIRST)


def in_history(runs: QuerySet[Run], checkout: Checkout) -> Iterator[Run]:
    """The runs of the target branch on commits that the checkout contains, those of the nearest commit first.

    A target that is itself a branch also has the default branch's runs, from before it was branched off.
    """
    of_target = Q(on_default_branch=True)
    if checkout.other_target:
        of_target |= Q(branch=checkout.other_target, dirty=False)
    distances = {commit: distance for distance, commit in enumerate(checkout.history)}
    found = runs.filter(of_target, commit__in=distances).order_by(*NEWEST_FIRST).values_list("id", "commit")
    nearest_first = [run_id for run_id, commit in sorted(found, key=lambda row: distances[row[1]])]
    for start in range(0, len(nearest_first), RUNS_AT_ONCE):
        ids = nearest_first[start : start + RUNS_AT_ONCE]
        by_id = runs.in_bulk(ids)
        yield from (by_id[run_id] for run_id in ids)


def beyond_history(runs: QuerySet[Run], checkout: Checkout) -> Iterator[Run]:
    """The runs of the target branch on any commit, for a checkout whose known history has no suitable run.

    A commit that is younger than the checkout's is no ancestor of it, so the runs of those come last.
    """
    targets = [Q(on_default_branch=True)]
    if checkout.other_target:
        targets.insert(0, Q(branch=checkout.other_target, dirty=False))
    for of_target in targets:
        newest_first = runs.filter(of_target).order_by(*NEWEST_COMMIT_FIRST)
        if checkout.committed_at is None:
            yield from newest_first.iterator(RUNS_AT_ONCE)
            continue
        is_younger = Q(committed_at__gt=checkout.committed_at)
        yield from newest_first.exclude(is_younger).iterator(RUNS_AT_ONCE)
        yield from newest_first.filter(is_younger).iterator(RUNS_AT_ONCE)


def on_branch(runs: QuerySet[Run], branch: str) -> Iterator[Run]:
    """The runs of a branch's commits, the newest commit first."""
    of_branch = runs.filter(branch=branch, dirty=False)
    if of_branch.filter(on_default_branch=True).exists():
        of_branch = of_branch.filter(on_default_branch=True)  # a pull request from it ran a merge with another
    return of_branch.order_by(*NEWEST_COMMIT_FIRST).iterator(RUNS_AT_ONCE)


def name_of_target(checkout: Checkout) -> str:
    return checkout.target_branch or checkout.default_branch or "the default branch"


def beyond_history_notice(checkout: Checkout, baseline: Run) -> str:
    """Says that the baseline came from `beyond_history`, so it may not be the one that the rule asks for."""
    target = name_of_target(checkout)
    instead = f"The baseline is {baseline}, of {baseline.checkout_label}, which may be no ancestor."
    if checkout.shallow:
        return (
            f"The checkout is shallow, and {target} has no successful run on the commits that it has. {instead} "
            "Fetch the whole history to be sure."
        )
    return f"No commit in this checkout's history has a successful run on {target}. {instead}"
