"""Reads a run's results once, so that they can be added up for any number of slices."""

import json
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from django.db.models import Q, QuerySet, TextField
from django.db.models.functions import Cast

from evals.datasets.groupings.index import Members, members_of_slices
from evals.evaluators.scoring.metric_changes import MetricChange
from evals.evaluators.scoring.metrics import Measurement
from evals.evaluators.scoring.slices import CaseFigures, SliceTotals, as_an_error, as_perfect
from evals.runs.actions import cases_of
from evals.runs.models import Run
from evals.runs.results.metric_pairs import MeasuredCase, no_changes, outdated_values, within_tags_of
from evals.runs.results.models import Result


class ReadResult(NamedTuple):
    name: str
    case_digest: str
    change: str  # against the run's own baseline
    figures: CaseFigures


class RunCases:
    """A run's results, or those of them that are given."""

    def __init__(self, run: Run, results: QuerySet[Result] | None = None) -> None:
        self.run = run
        self.by_position = _read(run, run.results.all() if results is None else results)
        self.by_name = {result.name: result for result in self.by_position.values()}
        self._not_run: set[int] = set()
        if run.done < run.items:
            self._not_run = set(cases_of(run).values_list("position", flat=True)) - self.by_position.keys()

    def assume_the_rest_is_perfect(self, among: Q) -> None:
        """Gives these cases the best possible result, if they have none."""
        figures = as_perfect(self.run.metric_totals, self.run.repeats)
        for position, name in cases_of(self.run).filter(among).values_list("position", "name"):
            if position in self._not_run:
                self.by_position[position] = self.by_name[name] = ReadResult(name, "", "", figures)
        self._not_run = set()

    def names_at(self, positions: Iterable[int]) -> set[str]:
        return {self.by_position[position].name for position in positions if position in self.by_position}

    def totals_at(self, members: Members) -> SliceTotals | None:
        """None if the run has no case that is known to be in the slice."""
        results = [self.by_position[position].figures for position in members.known if position in self.by_position]
        not_run = len(self._not_run.intersection(members.known))
        if not results and not not_run:
            return None
        erased = sum(position in self.by_position or position in self._not_run for position in members.erased)
        return self.totals_of(results, erased, not_run)

    def totals_of(self, results: list[CaseFigures], erased: int, not_run: int = 0) -> SliceTotals:
        errors = [as_an_error(self.run.metric_totals, self.run.repeats)] * erased
        return SliceTotals.of(results + errors, self.run.repeats, not_run)


def _read(run: Run, results: QuerySet[Result]) -> dict[int, ReadResult]:
    ungraded_attempts = Counter(run.attempts.filter(outcome="ungraded").values_list("position", flat=True))
    # The column holds only whole numbers, which `json` reads much more quickly than the reader of users' JSON.
    metrics_text = Cast("metrics", TextField())
    rows = results.values_list(
        "position", "name", "case_digest", "change", "outcome", "no_verdict", "points", metrics_text
    )
    by_position = {}
    for position, name, digest, change, outcome, no_verdict, points, text in rows:
        ungraded = ungraded_attempts.get(position, 0) if run.repeats > 1 else int(outcome == "ungraded")
        metrics = {metric: Measurement(*figures) for metric, figures in json.loads(text).items()} if text else {}
        figures = CaseFigures(outcome, no_verdict, Measurement(points or 0, 0, ungraded), metrics)
        by_position[position] = ReadResult(name, digest, change, figures)
    return by_position


@dataclass(frozen=True)
class PairedSlice:
    """The names of the cases that are in a slice in either of two runs."""

    known: set[str]
    erased: set[str]  # they may have been in it, and are in doubt
    moved: int  # how many of the known ones are in both runs, and in the slice in only one


class PairedCases:
    """The results of a run and of its baseline, lined up by name."""

    def __init__(self, baseline: Run, now: RunCases, in_baseline: Q | None = None) -> None:
        """`in_baseline` may narrow the baseline's results to those that will be asked for."""
        self.now = now
        self.before = RunCases(baseline, within_tags_of(now.run, baseline).filter(in_baseline or Q()))
        self._outdated: set[tuple[str, str]] = set()
        if now.run.metric_totals:
            self._outdated = outdated_values(baseline, now.run, _measured(self.before), _measured(now))

    def slices(self, members: Mapping[str, Members], of_values: Collection[str]) -> dict[str, PairedSlice]:
        """Pairs the run's slices. Only those named in `of_values` mean the same in another version of the dataset."""
        version = self.before.run.dataset_version
        is_same_version = version.id == self.now.run.dataset_version_id
        earlier_members = {} if is_same_version else members_of_slices(version, of_values)
        slices = {}
        for name, in_run in members.items():
            known = self.now.names_at(in_run.known)
            erased = self.now.names_at(in_run.erased)
            moved = 0
            if name in earlier_members:
                earlier = self.before.names_at(earlier_members[name].known)
                erased |= self.before.names_at(earlier_members[name].erased)
                moved = sum(case in self.now.by_name and case in self.before.by_name for case in known ^ earlier)
                known |= earlier
            slices[name] = PairedSlice(known - erased, erased, moved)
        return slices

    def metric_changes(self, paired: PairedSlice) -> dict[str, MetricChange]:
        """The change of each of the run's metrics in the slice."""
        baseline = self.before.run
        changes = no_changes(baseline, self.now.run, self.now.run.metric_totals)
        if not changes:
            return changes
        for name in paired.known:
            old_values = _values(self.before, name)
            new_values = _values(self.now, name)
            for metric, change in changes.items():
                if metric in old_values or metric in new_values:
                    is_outdated = (name, metric) in self._outdated
                    change.add(old_values.get(metric), new_values.get(metric), is_outdated=is_outdated)
        for change in changes.values():
            for _ in paired.erased:
                change.add(Measurement(0, errors=baseline.repeats), None)
        return changes


def _values(cases: RunCases, name: str) -> dict[str, Measurement]:
    result = cases.by_name.get(name)
    return result.figures.metrics if result else {}


def _measured(cases: RunCases) -> dict[str, MeasuredCase]:
    return {name: MeasuredCase(result.case_digest, result.figures.metrics) for name, result in cases.by_name.items()}
