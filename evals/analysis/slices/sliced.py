"""A run broken down in one way, with each slice's change against a baseline. Pages, the API and reports share it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from evals.analysis.slices.changes import WORST_FIRST, SliceChange, SliceNews, slice_changes, slice_news
from evals.datasets.groupings.index import members_of_slices
from evals.datasets.groupings.models import Grouping
from evals.evaluators.scoring.slice_names import names_a_value
from evals.runs.models import Run
from evals.runs.slices.figures import SliceFigures, find_slicing, offered, slice_figures, slicings_of
from orchestrator.storage.positions import at_positions


class SliceRow(SliceFigures):
    change: SliceChange | None


@dataclass
class SlicedRun:
    run: Run
    baseline: Run | None

    @cached_property
    def slicings(self) -> list[Grouping]:
        return slicings_of(self.run)

    @cached_property
    def news(self) -> SliceNews | None:
        return slice_news(self.baseline, self.run) if self.baseline else None

    def slicing(self, by: str | None) -> Grouping:
        """By default the one that has the slice which got worse, or else the first that has slices."""
        if by is None and self.news and self.news.worst:
            by = self.news.worst["by"]
        if by is None:
            return (offered(self.slicings) or self.slicings)[0]
        return find_slicing(self.slicings, by)

    def rows(self, slicings: Sequence[Grouping]) -> dict[str, list[SliceRow]]:
        """Each slicing's slices: first those that are clearly worse, and then the lowest score first."""
        figures = slice_figures(self.run, slicings)
        rows = {}
        for slicing in slicings:
            changes = slice_changes(self.baseline, self.run, slicing) if self.baseline and self.news else {}
            slices = [SliceRow(**each, change=changes.get(each["name"])) for each in figures.get(slicing.by, ())]
            rows[slicing.by] = sorted(slices, key=lambda row: not is_worse(row))
        return rows


def is_worse(row: SliceRow) -> bool:
    return row["change"] is not None and row["change"]["finding"] == WORST_FIRST[0]


def names_in_slice(baseline: Run, runs: Sequence[Run], name: str) -> set[str]:
    """The names of the cases that are in the slice in any of these runs. A range or a remainder is the candidates'."""
    one_of_each_version = {run.dataset_version_id: run for run in runs}
    if names_a_value(name):
        one_of_each_version.setdefault(baseline.dataset_version_id, baseline)
    names: set[str] = set()
    for run in one_of_each_version.values():
        members = members_of_slices(run.dataset_version, [name])[name]
        cases = run.dataset_version.cases.filter(at_positions(members.known + members.erased))
        names.update(cases.values_list("name", flat=True))
    return names
