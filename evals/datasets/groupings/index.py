"""Makes and reads the groupings of a dataset's version, and finds the cases of a slice."""

import json
from collections.abc import Collection
from typing import NamedTuple

from django.db import transaction
from django.db.models import TextField
from django.db.models.functions import Cast

from evals.datasets.groupings.dividing import Division, LabelFinder, Positions, Slicer
from evals.datasets.groupings.models import Group, Grouping
from evals.datasets.models import Dataset, DatasetVersion
from evals.evaluators.scoring.slice_names import TAG, is_of_metadata, name_of, values_of_case
from orchestrator.jobs.erased import ERASED_INPUTS
from orchestrator.storage.chunks import read_values


class Members(NamedTuple):
    """The positions of a group's cases."""

    known: Positions
    erased: Positions  # their metadata and expected outputs are gone, so each may have been in the group


def groupings_of(version: DatasetVersion, kind: Grouping.Kind) -> list[Grouping]:
    """The version's groupings, without their large columns. They are made first if it has none."""
    rows = version.groupings.defer("groups", "members", "erased").order_by("id")
    groupings = list(rows)
    if not groupings:
        make_groupings(version)
        groupings = list(rows.all())
    return [grouping for grouping in groupings if grouping.kind == kind]


@transaction.atomic
def make_groupings(version: DatasetVersion) -> None:
    lock_dataset(version)
    if version.groupings.exists():
        return
    erased = _erased_positions(version)
    is_erased = set(erased)
    slicer = Slicer()
    label_finder = LabelFinder()
    cases = version.cases.order_by("position")
    for position, tags, metadata, expected in read_values(cases, "position", "tags", "metadata", "expected"):
        slicer.add(position, tags, metadata)
        label_finder.add(position, expected)
    for division in slicer.divisions():
        if division.by == TAG:  # erasing keeps tags
            _store(version, Grouping.Kind.SLICES, division, [])
        else:
            _store(version, Grouping.Kind.SLICES, _without(division, is_erased), erased)
    for division in label_finder.divisions():
        _store(version, Grouping.Kind.CLASSES, division, erased)


def lock_dataset(version: DatasetVersion) -> None:
    """Cases are erased, and groupings deleted, under this lock."""
    list(Dataset.with_deleted.filter(id=version.dataset_id).select_for_update(no_key=True).values_list("id"))


def _without(division: Division, left_out: set[int]) -> Division:
    kept = Division(division.by, note=division.note, is_offered=division.is_offered)
    for group, positions in zip(division.groups, division.members, strict=True):
        remaining = [position for position in positions if position not in left_out]
        kept.add(group["name"], group["label"], remaining, is_value=group["isValue"])
    return kept


def _store(version: DatasetVersion, kind: Grouping.Kind, division: Division, erased: Positions) -> None:
    version.groupings.create(kind=kind, erased=erased, **vars(division))


def _erased_positions(version: DatasetVersion) -> Positions:
    return list(version.cases.filter(inputs=ERASED_INPUTS).order_by("position").values_list("position", flat=True))


def groups_with_members(grouping: Grouping) -> list[tuple[Group, Members]]:
    """Each group with its cases. It is empty if the grouping has been deleted meanwhile."""
    # The column holds only whole numbers, which `json` reads much more quickly than the reader of users' JSON.
    row = Grouping.objects.filter(id=grouping.id).values_list("groups", Cast("members", TextField()), "erased").first()
    if row is None:
        return []
    groups, text, erased = row
    return [(group, Members(positions, erased)) for group, positions in zip(groups, json.loads(text), strict=True)]


def members_of_slices(version: DatasetVersion, names: Collection[str]) -> dict[str, Members]:
    """The cases of each of these slices. For a value that no grouping lists, such as an id, the cases are read."""
    listed: dict[str, Members] = {}
    for slicing in version.groupings.filter(kind=Grouping.Kind.SLICES).only("by", "version"):
        if any(name.startswith(slicing.by) for name in names):
            listed |= {group["name"]: members for group, members in groups_with_members(slicing)}
    unlisted = [name for name in names if name not in listed]
    found = listed | _search(version, unlisted) if unlisted else listed
    return {name: found[name] for name in names}


def _search(version: DatasetVersion, names: Collection[str]) -> dict[str, Members]:
    erased = _erased_positions(version)
    found = {name: Members([], erased if is_of_metadata(name) else []) for name in names}
    for position, tags, metadata in read_values(version.cases.order_by("position"), "position", "tags", "metadata"):
        for by, values in values_of_case(tags, metadata).items():
            for value in values:
                if value is not None and name_of(by, value) in found:
                    found[name_of(by, value)].known.append(position)
    return found
