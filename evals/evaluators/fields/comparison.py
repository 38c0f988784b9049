"""Compares an answer with the expected output, field by field.

A field is a single value at any depth, or an empty object or list. Its name is its dotted path without the places in
lists, so `lines.amount` names the amount of every line. An invented field is one that only the answer has.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Any, NamedTuple

from evals.evaluators.fields.assignment import best_pairs
from evals.evaluators.fields.rules import ListRule, Rule, ValueRule
from evals.evaluators.verdicts import NoVerdict
from orchestrator.text import jsontext

EVERY_FIELD = "*"  # the name under which a spec gives a rule to the whole answer
ABSENT = object()
LONGEST_NAME = 200
MOST_MISTAKES = 10  # that are kept to be shown
MOST_STEPS = 300_000  # for one answer. A step is about the work of comparing two short values.
_CHARACTERS_IN_A_STEP = 200
_CHARACTER_PAIRS_IN_A_STEP = 40_000  # the time for an edit distance grows with the product of the lengths
_COLUMNS_IN_A_STEP = 10
_FEW_PAIRS = 2500  # of entries. Two lists that make no more are searched for their very best pairing.
TOO_MUCH_WORK = "The answer is too large to compare by field. Match the entries of long lists by a key."

# The places of an answer's entry and of an expected one. An entry without a partner has None beside it.
Pair = tuple[int | None, int | None]


class Position(NamedTuple):
    """A place in the two values, with the rules that hold there."""

    name: str
    path: str  # like the name, but with the places in lists, as in lines.0.amount
    values: ValueRule
    lists: ListRule

    def entry(self, place: int) -> "Position":
        # A key belongs to one list. The lists inside its entries are only in any order.
        return Position(self.name, _joined(self.path, str(place)), self.values, ListRule(self.lists.is_ordered))


class Mistake(NamedTuple):
    position: Position
    found: Any  # ABSENT for a missing field
    expected: Any  # ABSENT for an invented field


@dataclass
class Tally:
    """How many fields of each name were expected, right and invented."""

    expected: Counter[str] = field(default_factory=Counter)
    right: Counter[str] = field(default_factory=Counter)
    invented: Counter[str] = field(default_factory=Counter)
    first_mistakes: list[Mistake] = field(default_factory=list)
    mistakes: int = 0

    def count_as_right(self, position: Position) -> None:
        if position.values.name != "ignore":
            self.expected[position.name] += 1
            self.right[position.name] += 1

    def note(self, mistake: Mistake) -> None:
        self.mistakes += 1
        if len(self.first_mistakes) < MOST_MISTAKES:
            self.first_mistakes.append(mistake)


class Comparer:
    """Compares one answer. Its methods raise NoVerdict once they have taken MOST_STEPS together."""

    def __init__(self, rules: Mapping[str, Rule]) -> None:
        self._rules = rules
        self._steps_left = MOST_STEPS
        self._names_around_rules = {""}  # of the objects and lists in which a field has a rule
        for name in rules:
            self._names_around_rules.update(name[:place] for place, letter in enumerate(name) if letter == ".")

    def position_of(self, path: str | None) -> Position:
        """The position of a dotted path, or of the whole answer."""
        position = self._with_rule(Position("", "", ValueRule(), ListRule()), EVERY_FIELD)
        for key in path.split(".") if path else ():
            member = self._member(position, key)
            is_named_by_a_rule = member.name in self._rules or member.name in self._names_around_rules
            is_a_place = key.isdecimal() and not is_named_by_a_rule
            position = position.entry(int(key)) if is_a_place else member
        return position

    def compare(self, found: Any, expected: Any, position: Position) -> Tally:
        tally = Tally()
        self._compare(found, expected, position, tally)
        return tally

    def field_names(self, value: Any, position: Position) -> Iterator[str]:
        """The name of each field in the value that is not ignored."""
        self._count(1)
        if value is ABSENT or self._is_ignored(position):
            return
        if isinstance(value, dict) and value:
            for key, part in value.items():
                yield from self.field_names(part, self._member(position, key))
        elif isinstance(value, list) and value:
            for entry in value:
                yield from self.field_names(entry, position)
        elif position.values.name != "ignore":
            yield position.name

    def _compare(self, found: Any, expected: Any, position: Position, tally: Tally) -> None:
        self._count(1)
        if self._is_ignored(position):
            return
        if expected in ({}, []) and type(found) is type(expected):
            self._compare_with_empty(found, expected, position, tally)
        elif isinstance(found, dict) and isinstance(expected, dict):
            for key in expected | found:
                self._compare(found.get(key, ABSENT), expected.get(key, ABSENT), self._member(position, key), tally)
        elif isinstance(found, list) and isinstance(expected, list):
            self._compare_lists(found, expected, position, tally)
        elif self._is_right(found, expected, position.values):
            tally.count_as_right(position)
        else:
            self._count_as_wrong(found, expected, position, tally)

    def _compare_with_empty(self, found: Any, expected: Any, position: Position, tally: Tally) -> None:
        """An empty object or list is right if the answer's has nothing but ignored fields."""
        if found and list(self.field_names(found, position)):
            self._count_as_wrong(found, expected, position, tally)
        else:
            tally.count_as_right(position)

    def _count_as_wrong(self, found: Any, expected: Any, position: Position, tally: Tally) -> None:
        missed = list(self.field_names(expected, position))
        is_one_wrong_value = missed and not isinstance(found, dict | list)
        invented = [] if is_one_wrong_value else list(self.field_names(found, position))
        tally.expected.update(missed)
        tally.invented.update(invented)
        if missed or invented:
            tally.note(Mistake(position, found, expected))

    def _is_right(self, found: Any, expected: Any, rule: ValueRule) -> bool:
        if found is ABSENT or expected is ABSENT or isinstance(found, dict | list) or isinstance(expected, dict | list):
            return False
        self._count_reading(found)
        self._count_reading(expected)
        if rule.name == "similarity" and isinstance(found, str) and isinstance(expected, str) and found != expected:
            self._count(len(found) * len(expected) // _CHARACTER_PAIRS_IN_A_STEP)
        if rule.name in ("number", "date", "similarity"):
            self._count(2)
        return rule.accepts(found, expected)

    def _compare_lists(self, found: list[Any], expected: list[Any], position: Position, tally: Tally) -> None:
        pairs: list[Pair]
        if position.lists.is_ordered:
            pairs = list(zip_longest(range(len(found)), range(len(expected))))
        else:
            pairs = self._pair_in_any_order(found, expected, position)
        for found_place, expected_place in pairs:
            found_entry = ABSENT if found_place is None else found[found_place]
            expected_entry = ABSENT if expected_place is None else expected[expected_place]
            shown_place = found_place if expected_place is None else expected_place
            self._compare(found_entry, expected_entry, position.entry(shown_place or 0), tally)

    def _pair_in_any_order(self, found: list[Any], expected: list[Any], position: Position) -> list[Pair]:
        """Gives each expected entry a partner or None, and then lists the answer's entries that are left over."""
        self._count(len(found) + len(expected))
        texts = [jsontext.dumps(entry) for entry in found]
        self._count(sum(map(len, texts)) // _CHARACTERS_IN_A_STEP)
        # The entries are sorted, so that the answer's order cannot decide between two equally good pairings.
        found_by_key = defaultdict[Hashable, dict[int, Any]](dict)
        for place in sorted(range(len(found)), key=texts.__getitem__):
            found_by_key[self._key_of(found[place], position)][place] = found[place]
        expected_by_key = defaultdict[Hashable, dict[int, Any]](dict)
        for place, entry in enumerate(expected):
            expected_by_key[self._key_of(entry, position)][place] = entry

        partners: dict[int, int] = {}
        for key, expected_entries in expected_by_key.items():
            partners |= self._best_partners(found_by_key[key], expected_entries, position.entry(0))
        taken = set(partners.values())
        pairs: list[Pair] = [(partners.get(place), place) for place in range(len(expected))]
        pairs += [(place, None) for place in range(len(found)) if place not in taken]
        return pairs

    def _key_of(self, entry: Any, position: Position) -> Hashable:
        key = position.lists.key
        if key is None or not jsontext.has(entry, key):
            return ABSENT
        for step in key.split("."):
            position = self._member(position, step)
        if position.values.name == "ignore":  # a key that is not scored still tells the entries apart
            position = position._replace(values=ValueRule())
        return self._normal_form(jsontext.follow(entry, key), position)

    def _best_partners(self, found: dict[int, Any], expected: dict[int, Any], position: Position) -> dict[int, int]:
        """The pairing with the most right fields, from an expected entry's place to that of the answer's entry."""
        if len(found) == len(expected) == 1:
            return dict(zip(expected, found, strict=True))
        partners = self._equal_partners(found, expected, position) if len(found) * len(expected) > _FEW_PAIRS else {}
        taken = set(partners.values())
        rows = [place for place in expected if place not in partners]
        columns = [place for place in found if place not in taken]
        self._count(len(rows) * len(columns))  # before the table is built, so that a hopeless search does not begin
        gains = [
            [self.compare(found[column], expected[row], position).right.total() for column in columns] for row in rows
        ]
        for row, column in best_pairs(gains, lambda columns_seen: self._count(1 + columns_seen // _COLUMNS_IN_A_STEP)):
            partners[rows[row]] = columns[column]
        return partners

    def _equal_partners(self, found: dict[int, Any], expected: dict[int, Any], position: Position) -> dict[int, int]:
        """Pairs the entries that are equal under their rules, in time that grows only with their number."""
        places_by_form = defaultdict[Hashable, list[int]](list)
        for place, entry in found.items():
            places_by_form[self._normal_form(entry, position)].append(place)
        partners = {}
        for place, entry in expected.items():
            equal_places = places_by_form[self._normal_form(entry, position)]
            if equal_places:
                partners[place] = equal_places.pop()
        return partners

    def _normal_form(self, value: Any, position: Position) -> Hashable:
        self._count(1)
        if isinstance(value, dict):
            members = {key: self._member(position, key) for key in value}
            scored = [key for key in value if not self._is_ignored(members[key])]
            return "object", frozenset((key, self._normal_form(value[key], members[key])) for key in scored)
        if isinstance(value, list):
            forms = tuple(self._normal_form(entry, position) for entry in value)
            return "list", forms if position.lists.is_ordered else frozenset(Counter(forms).items())
        self._count_reading(value)
        return position.values.normal_form(value)

    def _member(self, position: Position, key: str) -> Position:
        name = _joined(position.name, key)
        member = Position(name, _joined(position.path, key), position.values, ListRule(position.lists.is_ordered))
        return self._with_rule(member, name)

    def _with_rule(self, position: Position, name: str) -> Position:
        rule = self._rules.get(name)
        if rule is None:
            return position
        return position._replace(values=rule.values or position.values, lists=rule.lists or position.lists)

    def _is_ignored(self, position: Position) -> bool:
        """Whether the field is ignored, and nothing inside it has a rule of its own."""
        if position.values.name != "ignore":
            return False
        return position.name not in self._names_around_rules

    def _count_reading(self, value: Any) -> None:
        if isinstance(value, str):
            self._count(len(value) // _CHARACTERS_IN_A_STEP)

    def _count(self, steps: int) -> None:
        self._steps_left -= steps
        if self._steps_left < 0:
            raise NoVerdict.grouped_by_reason(TOO_MUCH_WORK)


def _joined(path: str, key: str) -> str:
    """The path with one more key. A long one is cut, or a huge key would be copied for every value below it."""
    joined = f"{path}.{key[: LONGEST_NAME + 1]}" if path else key
    return joined if len(joined) <= LONGEST_NAME else f"{joined[:LONGEST_NAME]}…"
