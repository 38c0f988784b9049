"""Decides which rule gives a new run its baseline."""

from dataclasses import replace
from uuid import UUID

from evals.datasets.bindings.invocation import Invocation
from evals.datasets.models import Dataset
from evals.runs.baselines import (
    Choice,
    best_to_compare_with,
    default_baseline,
    held_baseline,
    live_runs,
    successful,
    whole_runs,
)
from evals.runs.git.history import on_branch
from evals.runs.git.live_baseline import live_baseline
from evals.runs.models import EvaluatedVersion, Run
from evals.runs.options import RunOptions
from evals.runs.suites.accepting import with_acceptance
from evals.runs.suites.baselines import no_baseline_notice, spoiled_first_run, suite_baseline, whole_suite_runs
from orchestrator.errors import Invalid, NotFound


def choose_baseline(
    dataset: Dataset, evaluated: EvaluatedVersion, options: RunOptions, invocation: Invocation | None
) -> Choice:
    """Returns the run to compare with. `evaluated` is the version of the agent or process that is to be run.

    A run or a branch that the options name comes first. A suite and a git checkout have their own rules. Otherwise, if
    regressions or drops are limited, comes the "held" one: that of an earlier run which did not meet its limit. It is
    kept so that simply running again cannot hide them. The default is the newest unspoiled run of the live version, or
    of the process.
    """
    if options.baseline_run_id:
        return Choice(_named_run(dataset, options.baseline_run_id))
    if options.baseline_branch:
        must_succeed = bool(options.baseline_limits)
        return Choice(run_of_branch(dataset, options.baseline_branch, options.from_suite, must_succeed=must_succeed))
    if options.from_suite:
        return _for_a_suite(dataset, options)
    if options.git:
        choice = live_baseline(dataset, evaluated, invocation, options.baseline_limits, options.git)
    else:
        held = held_baseline(dataset, evaluated, invocation, options.baseline_limits)
        choice = Choice(held or default_baseline(dataset, evaluated, invocation))
    # The baseline would be a completed run of the live version. If there is one, it was passed over as spoiled.
    spoiled_run = None if choice.run else next(live_runs(dataset, evaluated, invocation), None)
    if spoiled_run:
        return Choice(None, [f"There is no baseline: an outage or a missing verdict spoiled {spoiled_run}."])
    return choice


def _for_a_suite(dataset: Dataset, options: RunOptions) -> Choice:
    choice = suite_baseline(dataset, options.git, has_limits=bool(options.baseline_limits))
    if not options.baseline_limits:
        return choice
    if options.accept:
        choice = with_acceptance(choice, dataset, options.accept, options)
    if choice.run is None:
        stand_in = spoiled_first_run(dataset, options.git, has_minimums=options.has_minimums)
        choice = replace(stand_in, notices=[*choice.notices, *stand_in.notices])
    if choice.run is None:
        limit = "maxDrop" if options.max_regressions is None else "maxRegressions"
        return Choice(None, [*choice.notices, no_baseline_notice(options.git, limit)])
    return choice


def _named_run(dataset: Dataset, run_id: UUID) -> Run:
    # A schedule or a suite names its baseline here, and keeps it when it is deleted.
    baseline = Run.with_deleted.filter(workspace=dataset.workspace_id, id=run_id).first()
    if baseline is None:
        raise NotFound("No such run.")
    if baseline.dataset_id != dataset.id:
        raise Invalid.at("baselineRunId", f"{baseline} is of another dataset.")
    if not baseline.is_completed:
        raise Invalid.at("baselineRunId", f"{baseline} has not completed.")
    if baseline.case_names:
        raise Invalid.at("baselineRunId", f"{baseline} ran only some of the cases.")
    return baseline


def run_of_branch(dataset: Dataset, branch: str, from_suite: bool, *, must_succeed: bool) -> Run:
    """The branch's newest successful run. If no limit is counted against it, one that did not succeed will do."""
    if from_suite:
        runs = whole_suite_runs(dataset)
    else:
        runs = whole_runs(dataset).filter(rescore_of=None)
    baseline = best_to_compare_with(successful(on_branch(runs, branch)))
    if baseline is None and not must_succeed:
        baseline = best_to_compare_with(on_branch(runs, branch))
    if baseline is None:
        message = f"{dataset} has no successful run on a branch named {branch}. Give a branch, or a run's number."
        raise Invalid.at("baselineBranch", message)
    return baseline
