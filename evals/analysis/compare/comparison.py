"""Compares runs of one dataset with a baseline run, case by case. The runs that are compared are called candidates.

Each case falls into a group, such as "regressed" or "same". `GROUPS` lists them, the worst first. A `Pairing` sorts the
cases of two runs into these groups, and its `test` says whether the changes could be noise. Its `other_changes` counts
the changes of outcome that are neither a regression nor an improvement.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property, lru_cache
from itertools import chain
from typing import Annotated
from uuid import UUID

from django.urls import reverse
from pydantic import BeforeValidator, Field

from evals.analysis.compare.labels import distinguishing_labels
from evals.analysis.compare.likeness import Notice, agent_changes, warnings_for
from evals.analysis.compare.metrics import ComparedMetric, news_worst_first
from evals.analysis.compare.pairing import GROUPS, Group, Pairing, pair_runs, read_results
from evals.analysis.preferences.models import Preference
from evals.analysis.preferences.queries import preferences_between
from evals.analysis.slices.sliced import names_in_slice
from evals.datasets.changes import Difference
from evals.datasets.models import VersionCase
from evals.evaluators.scoring.metric_changes import MetricChange
from evals.evaluators.scoring.slice_names import SliceName
from evals.runs.actions import MOST_COMPARED
from evals.runs.models import Run, Status
from evals.runs.queries import listed
from evals.runs.results.metric_pairs import compare_metrics
from evals.runs.results.models import Result
from evals.runs.results.queries import results_by_run_and_name
from evals.runs.results.usage import usage_of
from orchestrator.access.workspaces.models import Member
from orchestrator.errors import Invalid, NotFound
from orchestrator.web.api.endpoints import Paging


class CompareQuery(Paging):
    baseline: UUID
    candidate: Annotated[
        list[UUID], BeforeValidator(lambda text: str(text).split(",")), Field(max_length=MOST_COMPARED)
    ] = Field(description="Up to six run ids, with commas between them.")
    group: Group | None = None
    slice: SliceName | None = Field(None, description="List only its cases. The figures stay those of all cases.")


def comparison_url(runs: Sequence[Run]) -> str:
    baseline, *candidates = runs
    path = reverse("compare", args=[baseline.workspace_id])
    return f"{path}?baseline={baseline.id}&candidate={','.join(str(run.id) for run in candidates)}"


def side_by_side_url(runs: Sequence[Run], is_baseline_chosen: bool) -> str:
    """The comparison page for runs that were started together. Unless a baseline was chosen, it is the first run."""
    chosen = runs[0].baseline if is_baseline_chosen else None
    return comparison_url([chosen, *runs] if chosen else runs)


def default_pair(run: Run) -> tuple[UUID, UUID] | None:
    """The ids of the baseline and the candidate to compare when nobody has chosen a baseline.

    A run is compared with its own baseline, or else with the completed run before it.
    A dataset's first run becomes the baseline of the newest.
    """
    if run.baseline_id:
        return run.baseline_id, run.id
    completed_ids = run.dataset.runs.filter(status=Status.COMPLETED).order_by("number").values_list("id", flat=True)
    previous_id = completed_ids.filter(number__lt=run.number).last()
    if previous_id:
        return previous_id, run.id
    newest_id = completed_ids.filter(number__gt=run.number).last()
    return (run.id, newest_id) if newest_id else None


@dataclass
class Side:
    """One run against the baseline."""

    baseline: Run
    run: Run
    pairing: Pairing
    metric_changes: dict[str, MetricChange]  # empty until both runs have completed

    @cached_property
    def metrics(self) -> list[ComparedMetric]:
        before = self.baseline.metrics
        now = self.run.metrics
        changes = self.metric_changes.items()
        return [ComparedMetric(name, before.get(name), now.get(name), change) for name, change in changes]

    @property
    def finding(self) -> str:
        """The conclusion about the pass rate, unless a metric is clearly worse or the pass rate did not change."""
        finding = self.pairing.test.finding
        news = news_worst_first(self.metrics)
        if news and (finding == "no change" or news[0].change.finding == "clearly worse"):
            return news[0].change.finding
        return finding

    @property
    def summary(self) -> str:
        if not self.is_final:
            return "It cannot be told until both runs have completed."
        news = news_worst_first(self.metrics)
        if not news:
            return self._about_outcomes
        if self.pairing.test.finding == "no change" and not self.pairing.other_changes:
            return f"{news[0].sentence} The outcomes are the same."
        return f"{self._about_outcomes} {news[0].sentence}"

    @property
    def _about_outcomes(self) -> str:
        test = self.pairing.test
        if not self.pairing.other_changes:
            return test.sentence
        moves = [f"{count:,} from {old} to {new}" for (old, new), count in self.pairing.other_changes.most_common()]
        finding = "No case regressed or improved." if test.finding == "no change" else test.sentence
        return f"{finding} Other outcomes changed: {', '.join(moves)}."

    @cached_property
    def preference(self) -> Preference | None:
        """The newest time that a judge was asked which of the two runs answers better."""
        return preferences_between(self.baseline, self.run).first() if self.is_final else None

    @cached_property
    def warnings(self) -> list[Notice]:
        return warnings_for(self.baseline, self.run)

    @cached_property
    def agent_changes(self) -> list[Difference]:
        return agent_changes(self.baseline, self.run)

    @property
    def is_final(self) -> bool:
        return self.baseline.is_completed and self.run.is_completed

    @property
    def has_failed_fast(self) -> bool:
        """Whether one of the two did. Its cases were picked for being likely to fail, so no rate can be compared."""
        return self.baseline.failed_fast or self.run.failed_fast

    @property
    def pass_rate_change(self) -> float | None:
        """The change in the pass rate, over the cases that can be compared. Its confidence interval uses the same."""
        change = self.pairing.change
        if not change.cases or self.has_failed_fast:
            return None
        return (change.improvements - change.regressions) / change.cases

    @property
    def cost_change(self) -> float | None:
        """The change in the agent's cost for one answer, as a share of the baseline's."""
        before = usage_of(self.baseline).cost_per_answer
        now = usage_of(self.run).cost_per_answer
        return float(now / before - 1) if before and now is not None and not self.has_failed_fast else None

    @property
    def latency_change(self) -> float | None:
        """The change in the 95th percentile, in seconds."""
        before = self.baseline.comparable_latency.get("p95")
        now = self.run.comparable_latency.get("p95")
        return None if before is None or now is None else float(now - before)


@dataclass(frozen=True)
class Line:
    """One case in all of the runs. Its group is the worst one that a candidate puts it in."""

    name: str
    group: Group
    baseline: Result | None
    candidates: list[tuple[Group | None, Result | None]]

    @property
    def deciding_result(self) -> Result | None:
        """The result of the first candidate that puts the case in its group."""
        return next((result for group, result in self.candidates if group == self.group), None)

    @property
    def case(self) -> VersionCase:
        candidate_results = [result for _, result in self.candidates]
        results = [self.deciding_result, self.baseline, *candidate_results]
        return next(result.case for result in results if result)


class Comparison:
    def __init__(self, baseline: Run, candidates: Sequence[Run], slice_name: str | None = None) -> None:
        self.baseline = baseline
        self._slice_name = slice_name
        self.runs = [baseline, *candidates]
        self.sides = _sides(baseline, candidates)

    @classmethod
    def of(cls, actor: Member, query: CompareQuery) -> "Comparison":
        ids = [query.baseline, *dict.fromkeys(query.candidate)]
        # A deleted run still has its cases' outcomes, and serves as a baseline.
        runs = listed(Run.with_deleted.filter(workspace=actor.workspace_id)).in_bulk(ids)
        if runs.keys() != set(ids) or any(runs[run_id].deleted_at for run_id in query.candidate):
            raise NotFound("No such run.")
        if len({run.dataset_id for run in runs.values()}) > 1:
            raise Invalid.at("candidate", "Only runs of one dataset can be compared.")
        return cls(runs[ids[0]], [runs[run_id] for run_id in ids[1:]], query.slice)

    @property
    def url(self) -> str:
        return comparison_url(self.runs)

    @property
    def is_changing(self) -> bool:
        """Whether a run or a judge is still at work."""
        is_being_judged = any(side.preference and side.preference.is_active for side in self.sides)
        return is_being_judged or any(run.is_active for run in self.runs)

    @cached_property
    def labels(self) -> dict[Run, str]:
        return distinguishing_labels(self.runs)

    @cached_property
    def members(self) -> dict[Group, list[str]]:
        """The names of the cases in each group. If a slice was chosen, they are only its cases."""
        members = self._all_members()
        if self._slice_name is None:
            return members
        in_slice = names_in_slice(self.baseline, self.runs[1:], self._slice_name)
        return {group: [name for name in names if name in in_slice] for group, names in members.items()}

    def _all_members(self) -> dict[Group, list[str]]:
        """A case is in each group that one of the candidates puts it in, and in "same" only if all of them do."""
        if len(self.sides) == 1:
            return self.sides[0].pairing.members
        members: dict[Group, list[str]] = {}
        differing: set[str] = set()
        for group in GROUPS:
            names = chain.from_iterable(side.pairing.members[group] for side in self.sides)
            members[group] = list(dict.fromkeys(names))
            if group != "same":
                differing.update(members[group])
        members["same"] = [name for name in members["same"] if name not in differing]
        return members

    def names(self, group: Group | None) -> list[str]:
        if group:
            return self.members[group]
        all_names = chain.from_iterable(self.members.values())
        return list(dict.fromkeys(all_names))

    def lines(self, names: Sequence[str]) -> list[Line]:
        results = results_by_run_and_name(self.runs, names)
        lines = []
        for name in names:
            cells = [(side.pairing.groups.get(name), results.get((side.run, name))) for side in self.sides]
            worst = min((group for group, _ in cells if group), key=GROUPS.index)
            lines.append(Line(name, worst, results.get((self.baseline, name)), cells))
        return lines


@dataclass
class _CacheEntry:
    pairing: Pairing | None = None
    metric_changes: dict[str, MetricChange] = field(default_factory=dict)


@lru_cache(maxsize=MOST_COMPARED)
def _cache_entry(baseline_id: UUID, run_id: UUID, end_times: tuple[datetime | None, ...]) -> _CacheEntry:
    """Keeps the pairing of two completed runs while people page through their comparison.

    The end times are in the key, because a run that is restored from a backup can complete a second time.
    """
    return _CacheEntry()


def _sides(baseline: Run, candidates: Sequence[Run]) -> list[Side]:
    baseline_results = None  # read once, and only if a pairing is not in the cache
    sides = []
    for run in candidates:
        is_final = baseline.is_completed and run.is_completed
        if is_final:
            entry = _cache_entry(baseline.id, run.id, (baseline.finished_at, run.finished_at))
        else:
            entry = _CacheEntry()  # the results can still change, so this one is not kept
        if entry.pairing is None:
            if baseline_results is None:
                baseline_results = read_results(baseline)
            if is_final:
                entry.metric_changes = compare_metrics(baseline, run)
            entry.pairing = pair_runs(baseline, baseline_results, run)
        sides.append(Side(baseline, run, entry.pairing, entry.metric_changes))
    return sides
