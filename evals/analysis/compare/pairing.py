"""The cases of two runs, lined up by name: how each one changed, and whether the changes could be noise.

A case's outcome is "passed", "failed", "error" (the agent's call failed) or "ungraded" (a verdict is missing). A group
here is a kind of change. A result's digests are hashes of its answer and of its case.
"""

from collections import Counter
from collections.abc import Collection
from typing import Literal, get_args

from evals.evaluators.scoring.cases import OUTAGE, change_since
from evals.evaluators.scoring.statistics import PairedTest
from evals.runs.models import Run
from evals.runs.results.scoring_changes import ComparedResult, outdated_results

# How a case can differ between two runs, in the order in which a comparison lists them.
Group = Literal["regressed", "noVerdict", "improved", "outcomeChanged", "oneRunOnly", "outputChanged", "same"]
GROUPS: tuple[Group, ...] = get_args(Group)
NO_EVIDENCE = (OUTAGE, "ungraded")  # a result like this says nothing about the agent

ResultsByName = dict[str, ComparedResult]


class Pairing:
    """Sorts the cases of two runs into groups, and tests whether the changes could be noise.

    `before` holds the baseline's results, and `now` the other run's. A result's `standing` is its outcome, or "outage"
    if that decided it.

    A `PairedTest` takes the numbers of regressions, of improvements and of cases compared. It may also take the numbers
    of cases that could be hidden regressions, and of improvements that are doubtful. `change` gives the size of the
    change, and `test` whether it could be noise.
    """

    def __init__(self, before: ResultsByName, now: ResultsByName, scored_differently: Collection[str]) -> None:
        names = now | before
        self.groups = {name: _group(before.get(name), now.get(name), name in scored_differently) for name in names}
        self.members: dict[Group, list[str]] = {group: [] for group in GROUPS}
        for name, group in self.groups.items():
            self.members[group].append(name)
        self.added = len(names) - len(before)
        self.removed = len(names) - len(now)
        regressions = len(self.members["regressed"])
        improvements = len(self.members["improved"])

        # The change in the pass rate. An ungraded case counts as not passed, or a broken judge would hide a fall.
        in_both = [name for name in now if name in before]
        paired = [
            name for name in in_both if before[name].standing not in NO_EVIDENCE and name not in scored_differently
        ]
        lost_verdicts = sum(before[name].outcome == "passed" and now[name].outcome == "ungraded" for name in paired)
        self.change = PairedTest(regressions + lost_verdicts, improvements, len(paired))

        # The significance test. It is also told which cases may hide a regression or overstate an improvement.
        removed_passes = sum(result.outcome == "passed" and name not in now for name, result in before.items())
        unpaired_not_passed = sum(now[name].outcome != "passed" for name in set(in_both) - set(paired))
        possible_regressions = lost_verdicts + removed_passes + unpaired_not_passed
        improved_from_error = sum(before[name].standing == "error" for name in self.members["improved"])
        graded = sum(now[name].outcome != "ungraded" for name in paired)
        self.test = PairedTest(regressions, improvements, graded, possible_regressions, improved_from_error)

        # The changes of outcome that are neither a regression nor an improvement, by their old and new outcome.
        self.other_changes: Counter[tuple[str, str]] = Counter()
        for name in self.members["outcomeChanged"] + self.members["noVerdict"]:
            if before[name].outcome != now[name].outcome:
                self.other_changes[before[name].outcome, now[name].outcome] += 1


def read_results(run: Run) -> ResultsByName:
    rows = run.results.order_by("position").values_list("name", *ComparedResult._fields)
    return {row[0]: ComparedResult(*row[1:]) for row in rows}


def pair_runs(baseline: Run, baseline_results: ResultsByName, run: Run) -> Pairing:
    results = read_results(run)
    return Pairing(baseline_results, results, find_scored_differently(baseline, run, baseline_results, results))


def find_scored_differently(baseline: Run, run: Run, before: ResultsByName, now: ResultsByName) -> Collection[str]:
    """The cases whose outcome may have changed through their scoring, and not through the agent."""
    # These are the cases whose result in the baseline cannot be compared, because the case or its checks changed.
    outdated = outdated_results(baseline, run, before, now)
    if not (baseline.rescore_of_id or run.rescore_of_id):
        return outdated
    # A re-score exists because the scoring changed: either the dataset's, or that of some cases.
    if repr(baseline.dataset_version.plan) != repr(run.dataset_version.plan):
        return now.keys()
    edited = {name for name in now.keys() & before.keys() if now[name].case_digest != before[name].case_digest}
    return edited | outdated


def _group(before: ComparedResult | None, now: ComparedResult | None, is_scored_differently: bool) -> Group:
    if before is None or now is None:
        return "oneRunOnly"
    if "ungraded" in (before.outcome, now.outcome):
        return "noVerdict"
    if before.outcome == now.outcome:
        return "same" if before.output_digest == now.output_digest else "outputChanged"
    if is_scored_differently:
        return "outcomeChanged"
    change = change_since(before.standing, now.outcome)
    if change == "regressed":
        return "regressed"
    if change == "improved":
        return "improved"
    return "outcomeChanged"
