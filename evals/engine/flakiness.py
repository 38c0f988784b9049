"""Finds flaky cases: those that pass in one run and not in another, though nothing was changed."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from django.db.models import F

from evals.evaluators.scoring.cases import disagree
from evals.runs.models import NEWEST_FIRST, Run, Status
from evals.runs.results.models import Result

FLAKY_WITHIN = 5  # completed runs, counting this one
RUNS_CONSIDERED = 20  # how many of the latest runs are searched for comparable ones
CASES_AT_ONCE = 5000


class Observation(NamedTuple):
    """How a case went in the run at hand."""

    case_digest: str  # a hash of the case's content, which shows whether another run had the same case
    standing: str  # its outcome, or "outage" if that decided it
    build: str | None  # the id of its code that an HTTP agent reported


def comparable_runs(run: Run) -> list[Run]:
    """The latest other runs with the same version, settings, evaluators and judge. A retry replaces its run.

    Runs that are still going, were stopped or used the cache are included, but do not count towards FLAKY_WITHIN.
    """
    if run.submitted:  # its answers were made elsewhere, by code that may differ from run to run
        return []
    others = Run.with_deleted.filter(candidate=run.candidate_id, process_version=run.process_version_id)
    others = others.filter(submitted=False, dataset=run.dataset_id, rescore_of=None)
    # A run and its retries have the same `origin`. So this leaves out the runs that this one is a retry of, and any run
    # whose own retry has completed.
    others = others.exclude(origin=run.origin).exclude(retry__status=Status.COMPLETED)
    others = others.exclude(cached=F("items") * F("repeats"))  # such a run shows nothing, and would crowd out others
    comparable: list[Run] = []
    for other in others.select_related("dataset_version").defer("breakdown").order_by(*NEWEST_FIRST)[:RUNS_CONSIDERED]:
        if sum(earlier.is_completed and not earlier.used_the_cache for earlier in comparable) == FLAKY_WITHIN - 1:
            break
        # `setup` is a run's overrides and pins: all that changes its requests, apart from the version and the cases.
        if other.setup == run.setup and run.is_judged_like(other) and not _may_be_other_code(run, other):
            comparable.append(other)
    return comparable


def _may_be_other_code(run: Run, other: Run) -> bool:
    """An HTTP agent's service is often built from the checkout. What a commit breaks or mends is then no flip."""
    if not (run.commit and other.commit and run.candidate and run.candidate.kind == "http"):
        return False
    return run.commit != other.commit or run.dirty or other.dirty


def flipped_cases(cases: Mapping[str, Observation], others: Iterable[Run]) -> set[str]:
    """The names of those cases that went the other way in one of the other runs.

    That is, they passed in one run and not in the other. Outages, missing verdicts and cached results count on neither
    side.
    """
    builds_of = {other.id: other.builds for other in others}
    rows = Result.objects.filter(run__in=builds_of, name__in=cases, cached=False)
    names = set()
    for run_id, name, digest, standing in rows.values_list("run_id", "name", "case_digest", "standing"):
        case = cases[name]
        other_builds = builds_of[run_id]
        is_another_build = bool(case.build and other_builds) and case.build not in other_builds
        if digest == case.case_digest and not is_another_build and disagree((standing, case.standing)):
            names.add(name)
    return names


def mark_flips_in_overlapping_runs(run: Run) -> int:
    """Marks the cases as flaky that went the other way in a run that overlapped this one, and returns how many.

    It is called once the run has its last result, since the other run may have reached a case after this one did.
    """
    run.evaluated_version.lock()  # of two runs that end together, the second must see the first one's results
    overlapping = [
        other for other in comparable_runs(run) if not other.finished_at or other.finished_at > run.created_at
    ]
    if not overlapping:
        return 0
    unmarked = run.results.filter(flaky=False, cached=False)
    rows = list(unmarked.values_list("name", "case_digest", "standing", "job__build"))
    marked = 0
    for start in range(0, len(rows), CASES_AT_ONCE):
        cases = {name: Observation(*columns) for name, *columns in rows[start : start + CASES_AT_ONCE]}
        marked += run.results.filter(name__in=flipped_cases(cases, overlapping)).update(flaky=True)
    return marked
