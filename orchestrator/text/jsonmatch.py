"""Comparing users' JSON values. Key order is ignored and 2 equals 2.0, but true does not equal 1."""

from collections import Counter, defaultdict, deque
from collections.abc import Sequence
from itertools import islice
from typing import Any, NamedTuple

from rapidfuzz.distance import Prefix

from orchestrator.text import jsontext
from orchestrator.text.unicode import normalize

QUOTED_CHARACTERS = 120
QUOTED_BEFORE_DIFFERENCE = 40
MOST_COMPARISONS = 1_000_000  # of values, in one search for a subset; they take about a second
_ENTRIES_COUNTED_FOR_A_COMPARISON = 5  # going past an entry is that much quicker than comparing it
_FEW_ITEMS = 5  # for so few, building an index of the entries costs more than it saves
_ABSENT = object()


def quote(value: Any) -> str:
    """Returns the start of a value as JSON, for a message."""
    return _cut(jsontext.dumps(value[: QUOTED_CHARACTERS + 1] if isinstance(value, str) else value))


def quote_both(first: Any, second: Any) -> tuple[str, str]:
    """Two values as JSON, for a message about their difference. Long ones are quoted from just before it."""
    first_text = jsontext.dumps(first)
    second_text = jsontext.dumps(second)
    common_start = Prefix.similarity(first_text, second_text)  # this "similarity" is a number of characters
    if common_start < QUOTED_CHARACTERS - QUOTED_BEFORE_DIFFERENCE:
        return _cut(first_text), _cut(second_text)
    start = common_start - QUOTED_BEFORE_DIFFERENCE
    return f"…{_cut(first_text[start:])}", f"…{_cut(second_text[start:])}"


def _cut(text: str) -> str:
    return text if len(text) <= QUOTED_CHARACTERS else f"{text[:QUOTED_CHARACTERS]}…"


def repeats_a_key(text: str) -> bool:
    """Whether the text is JSON with a key stated twice in one object. Programs differ in which value they take."""
    try:
        jsontext.loads(text, unique_keys=True)
    except ValueError:
        # `loosely` parses JSON, repeated keys included. For text that is not JSON, it returns the same object.
        return jsontext.loosely(text) is not text
    return False


def json_equal(left: Any, right: Any) -> bool:
    return first_difference(left, right) is None


class Difference(NamedTuple):
    """A place where two JSON values differ. `detail` and `summary` continue a sentence about the value found."""

    path: str  # such as "to.approver"; empty if the values differ as a whole
    found: Any
    expected: Any

    @property
    def detail(self) -> str:
        """Such as: has "CFO" at approver, not "Manager"."""
        if self.found is _ABSENT or self.expected is _ABSENT:
            return self.summary
        found, expected = quote_both(self.found, self.expected)
        return f"has {found} at {self.path}, not {expected}" if self.path else f"is {found}, not {expected}"

    @property
    def summary(self) -> str:
        """The same without the values, such as: has a wrong approver."""
        if self.found is _ABSENT:
            return f"lacks {self.path}"
        if self.expected is _ABSENT:
            return f"has the unexpected field {self.path}"
        return f"has a wrong {self.path}" if self.path else "is not the expected one"


def first_difference(found: Any, expected: Any, path: str = "") -> Difference | None:
    """Returns where two JSON values first differ, or None. A `path` to them, if given, ends with a dot."""
    if isinstance(found, dict) and isinstance(expected, dict):
        return _first_difference_of_objects(found, expected, path)
    if isinstance(found, list) and isinstance(expected, list) and len(found) == len(expected):
        return _first_difference_of_objects(dict(enumerate(found)), dict(enumerate(expected)), path)
    if isinstance(found, bool) == isinstance(expected, bool) and found == expected:
        return None
    return Difference(path.removesuffix("."), found, expected)


def _first_difference_of_objects(found: dict[Any, Any], expected: dict[Any, Any], path: str) -> Difference | None:
    for key in expected:
        if key not in found:
            return Difference(f"{path}{key}", _ABSENT, expected[key])
    for key in found:
        if key not in expected:
            return Difference(f"{path}{key}", found[key], _ABSENT)
    for key, value in expected.items():
        difference = first_difference(found[key], value, f"{path}{key}.")
        if difference:
            return difference
    return None


class TooManyComparisons(Exception):
    def __init__(self) -> None:
        super().__init__("The two lists are too long to compare.")


class _Comparisons:
    """Counts the work of one search, which can grow with the product of two lists' lengths."""

    def __init__(self) -> None:
        self._left = MOST_COMPARISONS

    def count(self, comparisons: int) -> None:
        self._left -= comparisons
        if self._left < 0:
            raise TooManyComparisons


def is_subset(part: Any, whole: Any) -> bool:
    """Whether `whole` has every field and entry of `part`. Two equal entries need two in `whole`.

    Raises TooManyComparisons for long lists of entries that are much alike.
    """
    return _is_subset(part, whole, _Comparisons())


def _is_subset(part: Any, whole: Any, comparisons: _Comparisons) -> bool:
    comparisons.count(1)
    if isinstance(part, dict):
        if not isinstance(whole, dict):
            return False
        return all(key in whole and _is_subset(part[key], whole[key], comparisons) for key in part)
    if isinstance(part, list):
        return isinstance(whole, list) and _is_sublist(part, whole, comparisons)
    return json_equal(part, whole)


def _is_sublist(wanted: list[Any], entries: list[Any], comparisons: _Comparisons) -> bool:
    """Whether each wanted item is matched by an entry of its own, in any order."""
    comparisons.count((len(wanted) + len(entries)) // _ENTRIES_COUNTED_FOR_A_COMPARISON)
    if _count_scalars(wanted) - _count_scalars(entries):
        return False
    nested = [entry for entry in entries if isinstance(entry, dict | list)]
    items = [item for item in wanted if isinstance(item, dict | list)]
    fitting = []
    for item, possible_places in zip(items, _possible_places(items, nested, comparisons), strict=True):
        # An item that fits as many entries as there are items is sure to get one, so it need not look further.
        places = (place for place in possible_places if _is_subset(item, nested[place], comparisons))
        fitting.append(list(islice(places, len(items))))
        if not fitting[-1]:
            return False
    return each_gets_a_place(fitting, comparisons)


def _possible_places(items: list[Any], entries: list[Any], comparisons: _Comparisons) -> list[Sequence[int]]:
    """For each item, the places of the entries that share its rarest plain field, such as an id."""
    every_place = range(len(entries))
    if len(items) <= _FEW_ITEMS:
        return [every_place] * len(items)
    places_by_field = defaultdict(list)
    for place, entry in enumerate(entries):
        comparisons.count(len(entry) // _ENTRIES_COUNTED_FOR_A_COMPARISON)
        for field in _plain_fields(entry):
            places_by_field[field].append(place)
    possible: list[Sequence[int]] = []
    for item in items:
        choices = [places_by_field[field] for field in _plain_fields(item)]
        possible.append(min(choices, key=len) if choices else every_place)
    return possible


def _plain_fields(value: Any) -> list[tuple[str, Any]]:
    fields = value.items() if isinstance(value, dict) else ()
    return [(key, part) for key, part in fields if not isinstance(part, dict | list)]


def each_gets_a_place(fitting: list[list[int]], comparisons: _Comparisons | None = None) -> bool:
    """Whether each item can have a place, with no place taken twice. `fitting[item]` lists the places that fit it."""
    holders: dict[int, int] = {}
    return all(_assign(item, fitting, holders, comparisons) for item in range(len(fitting)))


def _count_scalars(values: list[Any]) -> Counter[tuple[bool, Any]]:
    return Counter((isinstance(value, bool), value) for value in values if not isinstance(value, dict | list))


def _assign(item: int, fitting: list[list[int]], holders: dict[int, int], comparisons: _Comparisons | None) -> bool:
    """Gives the item a place, moving earlier items to other places if need be (bipartite matching)."""
    # `holders` maps each place that is taken to its item. This is a breadth-first search for a free place.
    # `moves` has, for each place that was reached, the item that would take it and the place that it would leave.
    moves: dict[int, tuple[int, int | None]] = {}
    waiting: deque[tuple[int, int | None]] = deque([(item, None)])
    while waiting:
        mover, leaves = waiting.popleft()
        if comparisons:
            comparisons.count(len(fitting[mover]) // _ENTRIES_COUNTED_FOR_A_COMPARISON)
        for place in fitting[mover]:
            if place in moves:
                continue
            moves[place] = (mover, leaves)
            if place in holders:
                waiting.append((holders[place], place))
                continue
            free: int | None = place
            while free is not None:
                next_holder, vacated = moves[free]
                holders[free] = next_holder
                free = vacated
            return True
    return False


def plain_form(value: Any) -> Any:
    """Returns the value in a normal form, so that differences in how it was written do not count.

    Text loses its surrounding white space, and text that spells a number, true, false, an object or a list becomes
    that. So "9" and 9 have one plain form, as have "APPROVE\\n" and "APPROVE", or "True" and true.
    """
    if isinstance(value, dict):
        return {key: plain_form(part) for key, part in value.items()}
    if isinstance(value, list):
        return [plain_form(part) for part in value]
    if not isinstance(value, str):
        return value
    text = normalize("NFC", value).strip()
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    parsed = jsontext.loosely(text)
    return text if parsed is text else plain_form(parsed)


def without_case(value: Any) -> Any:
    """Returns the value with all of its texts and keys in one case."""
    if isinstance(value, dict):
        return {key.casefold(): without_case(part) for key, part in value.items()}
    if isinstance(value, list):
        return [without_case(part) for part in value]
    return value.casefold() if isinstance(value, str) else value
