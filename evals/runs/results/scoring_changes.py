"""Finds the cases that a baseline scored differently from a run. A change in their outcome may not be the agent's."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from evals.datasets.models import VersionCase
from evals.evaluators.base import Evaluator
from evals.runs.models import Run
from orchestrator.text import jsontext

CASES_AT_ONCE = 5000


class ComparedResult(NamedTuple):
    """The columns of a case's result that are compared with another run's."""

    outcome: str
    output_digest: str  # a hash of the answer
    standing: str  # the outcome, or "outage" if that decided it
    case_digest: str  # a hash of the case, which changes when the case is edited


class Scoring(NamedTuple):
    question: str  # all that the agent is given, and the expected output
    checks: frozenset[str]


def outdated_results(
    baseline: Run, run: Run, before: Mapping[str, ComparedResult], now: Mapping[str, ComparedResult]
) -> set[str]:
    """The names of the cases whose result in the baseline (`before`) cannot be compared with the run's (`now`).

    A failure in the baseline stays comparable while all the checks that it faced still apply. A pass is given up only
    if the very same answer now fails, so an edit of the dataset never excuses a changed answer that fails.
    """
    names = [name for name in now if name in before and _depends_on_scoring(before[name], now[name])]
    # With the same dataset-wide evaluators and the same judge, only an edited case can be scored differently.
    if baseline.is_judged_like(run):
        names = [name for name in names if before[name].case_digest != now[name].case_digest]
    outdated = set()
    for start in range(0, len(names), CASES_AT_ONCE):
        batch = names[start : start + CASES_AT_ONCE]
        old_scorings = _scorings(baseline, batch)
        for name, new in _scorings(run, batch).items():
            old = old_scorings[name]
            if before[name].standing == "failed":
                still_holds = old.checks <= new.checks  # no check that it may have failed is gone
            else:
                still_holds = new.checks <= old.checks  # it has passed every check that applies now
            if old.question != new.question or not still_holds:
                outdated.add(name)
    return outdated


def _depends_on_scoring(before: ComparedResult, now: ComparedResult) -> bool:
    """Whether a change of scoring would matter: the case failed before, or the answer that passed then fails now."""
    if before.standing == "passed":
        return now.outcome == "failed" and now.output_digest == before.output_digest
    return before.standing == "failed"


def _scorings(run: Run, names: Collection[str]) -> dict[str, Scoring]:
    version = run.dataset_version
    plan = version.plan
    scorings = {}
    for case in version.cases.filter(name__in=names):
        evaluators = plan.for_case(case.evaluators, case.expected is not None)
        checks = [describe_check(evaluator, case, run) for evaluator in evaluators if not evaluator.is_tracked_only]
        scorings[case.name] = Scoring(describe_question(case), frozenset(checks))
    return scorings


def describe_question(case: VersionCase) -> str:
    """A text that is equal for two cases that give the agent the same, and expect the same."""
    return jsontext.dumps([*case.question(), case.expected])


def describe_check(evaluator: Evaluator, case: VersionCase, run: Run) -> str:
    """A text that is equal for two evaluators with the same settings and judge, and the same metadata to read."""
    uses_default_judge = evaluator.model_to_ask is not None and evaluator.model_to_ask.is_default
    default_judge = run.default_judge if uses_default_judge else None
    metadata = case.metadata if evaluator.uses_case_metadata else None
    return repr((evaluator.judging_settings, default_judge, metadata))
