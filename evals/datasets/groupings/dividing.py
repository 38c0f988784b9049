"""Divides cases into slices by their tags and metadata, and into classes by their expected outputs.

Cases are added one by one, and are known by their positions. Nothing here reads the database.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from evals.datasets.groupings.models import Group
from evals.evaluators.scoring.slice_names import TAG, flattened, name_of, text_of, values_of_case
from orchestrator.text import jsontext
from orchestrator.text.jsontext import JSONObject

MOST_KEYS_READ = 200
MOST_KEYS_SLICED = 30
MOST_SLICES = 100  # of one key's values
FEW_VALUES = 20  # up to so many, each value is a slice or a class, however rare
RANGES = 5
MOST_CLASSES = 500
MOST_FIELDS_WITH_CLASSES = 10
LONGEST_LABEL = 100
_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,17})(\.[0-9]{1,30})?")  # a leading zero marks a code, such as 02139

Positions = list[int]


@dataclass
class Division:
    by: str
    groups: list[Group] = field(default_factory=list)
    members: list[Positions] = field(default_factory=list)
    note: str = ""
    is_offered: bool = False

    def add(self, name: str, label: str, positions: Positions, *, is_value: bool = False) -> None:
        if positions:
            self.groups.append(Group(name=name, label=label, isValue=is_value))
            self.members.append(sorted(set(positions)))


class Slicer:
    def __init__(self) -> None:
        self._positions: Positions = []
        self._by_value: dict[str, defaultdict[str | None, Positions]] = {TAG: defaultdict(list)}

    def add(self, position: int, tags: Sequence[str], metadata: JSONObject) -> None:
        self._positions.append(position)
        for by, values in values_of_case(tags, metadata).items():
            if by not in self._by_value:
                if len(self._by_value) > MOST_KEYS_READ:
                    continue
                self._by_value[by] = defaultdict(list)
            for value in values:
                self._by_value[by][value].append(position)

    def divisions(self) -> Iterator[Division]:
        """The division by tag, even if there are no tags, and then one for each key."""
        sliced_keys = 0
        for by, by_value in self._by_value.items():
            if sliced_keys == MOST_KEYS_SLICED:
                yield Division(by, note=f"Only the first {MOST_KEYS_SLICED} keys are sliced.")
                continue
            division = self._divide(by, by_value)
            sliced_keys += division.is_offered and by != TAG
            yield division

    def _divide(self, by: str, by_value: dict[str | None, Positions]) -> Division:
        plain = {value: positions for value, positions in by_value.items() if value is not None}
        if not plain:
            return Division(by, note="Its values are long texts or objects." if by_value else "No case has one.")
        others = list(by_value.get(None, ()))
        numbers = {value: positions for value, positions in plain.items() if _NUMBER.fullmatch(value)}
        division = Division(by, is_offered=True)
        if by != TAG and len(numbers) > FEW_VALUES and len(plain) - len(numbers) <= FEW_VALUES:
            _add_ranges(division, numbers)
            division.note = "Its numbers are divided into ranges of about equal size."
            plain = {value: positions for value, positions in plain.items() if value not in numbers}
        shown = _common_values(plain)
        if not shown and not division.groups:
            return Division(by, note="No two cases have the same value.")
        for value in shown:
            division.add(name_of(by, value), value, plain.pop(value), is_value=True)
        if plain:
            division.note = f"Its {len(plain):,} rarest values are taken together."
        others += [position for positions in plain.values() for position in positions]
        division.add(f"{by}:other", "(other)", others)
        with_a_value = {position for positions in by_value.values() for position in positions}
        division.add(f"{by}:none", "(none)", [position for position in self._positions if position not in with_a_value])
        return division


def _common_values(by_value: dict[str, Positions]) -> list[str]:
    """The values that get a slice of their own, the most common first."""
    values = sorted(by_value, key=lambda value: -len(by_value[value]))
    if len(values) > FEW_VALUES:
        values = [value for value in values if len(by_value[value]) > 1]
    return values[:MOST_SLICES]


def _add_ranges(division: Division, by_number: dict[str, Positions]) -> None:
    remaining = sum(map(len, by_number.values()))
    ranges_left = RANGES
    numbers: list[str] = []
    positions: Positions = []
    for number in sorted(by_number, key=Decimal):
        numbers.append(number)
        positions += by_number[number]
        if len(positions) * ranges_left >= remaining:
            label = number if len(numbers) == 1 else f"{numbers[0]} to {number}"
            division.add(f"{division.by}:{numbers[0]}..{number}", label, positions)
            remaining -= len(positions)
            ranges_left -= 1
            numbers = []
            positions = []


class LabelFinder:
    """Finds out whether expected outputs are labels, as a whole or in some of their fields."""

    def __init__(self) -> None:
        self._cases: dict[str, int] = {}  # how many have each field. The field "" is the whole expected output.
        self._by_label: dict[str, defaultdict[str, Positions]] = {}  # without the fields that have too many

    def add(self, position: int, expected: Any) -> None:
        if expected is None:
            return
        structured = jsontext.structure(expected) if isinstance(expected, str) else expected
        fields = flattened(structured) if isinstance(structured, dict) else [("", structured or expected)]
        for path, value in fields:
            if path not in self._cases and len(self._cases) < MOST_KEYS_READ:
                self._cases[path] = 0
                self._by_label[path] = defaultdict(list)
            if path in self._by_label:
                self._add_value(position, path, value)

    def _add_value(self, position: int, path: str, value: Any) -> None:
        self._cases[path] += 1
        label = text_of(value)
        if label and len(label) <= LONGEST_LABEL:
            self._by_label[path][label].append(position)
            if len(self._by_label[path]) > MOST_CLASSES:
                del self._by_label[path]

    def divisions(self) -> list[Division]:
        divisions = []
        for path, by_label in self._by_label.items():
            labelled = sum(map(len, by_label.values()))
            if labelled < 0.9 * self._cases[path]:
                continue
            # Answers to questions repeat too, and numbers most of all. Labels repeat more.
            cases_for_a_label = 10 if all(map(_NUMBER.fullmatch, by_label)) else 2
            labels_repeat = labelled >= cases_for_a_label * len(by_label)
            division = Division(path, is_offered=len(by_label) > 1 and labels_repeat)
            if division.is_offered or len(by_label) <= FEW_VALUES or not path:
                for label, positions in sorted(by_label.items()):
                    division.add(label, label, positions, is_value=True)
                divisions.append(division)
        divisions.sort(key=lambda division: not division.is_offered)
        return divisions[:MOST_FIELDS_WITH_CLASSES]
