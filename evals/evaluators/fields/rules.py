"""The rules by which `json_fields` compares a field, such as "number 0.5" or "any_order, ignore_case"."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from decimal import Decimal
from fractions import Fraction
from typing import Any, Literal

import regex
from rapidfuzz.distance import Levenshtein

from evals.evaluators.fields.dates import DateOrder, read_date
from evals.evaluators.numbers import read_number
from evals.evaluators.subject import normalized
from orchestrator.text import jsontext

DEFAULT_TOLERANCE = "0.01"
DEFAULT_SIMILARITY = "0.8"
# A currency's symbol before or after a number, as in "-$1,250.50" or "12 €".
_WITH_A_CURRENCY = regex.compile(
    r"(?P<sign>[-−+]?)(?:(?P<currency>\p{Sc})\s?(?P<digits>\S+)|(?P<digits>\S+?)\s?(?P<currency>\p{Sc}))"
)
KNOWN_RULES = (
    "exact, ignore_case, number 0.01, number 1%, date, date day_first, date month_first, similarity 0.8 and ignore, "
    "and for a list in_order, any_order and key NAME"
)


@dataclass(frozen=True)
class ValueRule:
    """How two single values are compared. Values that it cannot read, such as null for a date, must be equal."""

    name: Literal["exact", "ignore_case", "number", "date", "similarity", "ignore"] = "exact"
    limit: Fraction = Fraction(0)  # the tolerance of a number, or the lowest similarity of a text
    is_relative: bool = False  # the tolerance is a share of the expected number
    date_order: DateOrder | None = None

    def normal_form(self, value: Any) -> Hashable:
        """A form of a single value that is equal for the spellings which this rule takes to be the same."""
        if self.name == "number":
            number = _as_number(value)
            if number is not None:
                return number
        if isinstance(value, str) and self.name == "ignore_case":
            return " ".join(normalized(value).casefold().split())
        if isinstance(value, str) and self.name == "date":
            return read_date(value, self.date_order) or value
        return (isinstance(value, bool), value)  # in Python, True equals 1

    def accepts(self, found: Any, expected: Any) -> bool:
        if self.name == "similarity" and isinstance(found, str) and isinstance(expected, str):
            longest = max(len(found), len(expected), 1)
            return found == expected or 1 - Fraction(Levenshtein.distance(found, expected), longest) >= self.limit
        found_form = self.normal_form(found)
        expected_form = self.normal_form(expected)
        if isinstance(found_form, Fraction) and isinstance(expected_form, Fraction):
            tolerance = self.limit * abs(expected_form) if self.is_relative else self.limit
            return abs(found_form - expected_form) <= tolerance and not _currencies_differ(found, expected)
        return found_form == expected_form


@dataclass(frozen=True)
class ListRule:
    """How the entries of two lists are paired."""

    is_ordered: bool = True
    key: str | None = None  # the field that two entries must share to be a pair


@dataclass(frozen=True)
class Rule:
    """What a spec says of one field. A part that is None is taken from the object or list around the field."""

    values: ValueRule | None = None
    lists: ListRule | None = None


def read_rule(text: str) -> Rule:
    """Reads a rule for values, one for lists, or both with a comma between them. Raises ValueError for other text."""
    rule = Rule()
    for part in text.split(","):
        name, _, argument = part.strip().partition(" ")
        read = _read_part(name, argument.strip())
        if isinstance(read, ValueRule) and rule.values is None:
            rule = replace(rule, values=read)
        elif isinstance(read, ListRule) and rule.lists is None:
            rule = replace(rule, lists=read)
        else:
            raise ValueError("A field can have one rule for its values, and one for the order of its entries")
    return rule


def _read_part(name: str, argument: str) -> ValueRule | ListRule:
    match name, argument:
        case (("exact" | "ignore_case" | "ignore") as plain, ""):
            return ValueRule(plain)
        case ("number", _):
            is_relative = argument.endswith("%")
            tolerance = _limit(argument.removesuffix("%") if argument else DEFAULT_TOLERANCE)
            return ValueRule("number", tolerance / 100 if is_relative else tolerance, is_relative)
        case ("date", ""):
            return ValueRule("date")
        case ("date", ("day_first" | "month_first") as order):
            return ValueRule("date", date_order=order)
        case ("similarity", _):
            lowest = _limit(argument or DEFAULT_SIMILARITY)
            if lowest > 1:
                raise ValueError("A similarity is from 0 to 1")
            return ValueRule("similarity", lowest)
        case ("in_order" | "any_order", ""):
            return ListRule(is_ordered=name == "in_order")
        case ("key", _) if argument:
            return ListRule(is_ordered=False, key=argument)
    written = f"{name} {argument}".strip()
    raise ValueError(f"“{written}” is no rule. The rules are {KNOWN_RULES}")


def _limit(text: str) -> Fraction:
    number = read_number(text)
    if number is None or number < 0:
        raise ValueError(f"“{text}” is not a number of 0 or more")
    return Fraction(number)


def _as_number(value: Any) -> Fraction | None:
    """The value as a number, also if it is text such as "$1,250.50". A number with a huge exponent gives None."""
    if isinstance(value, bool) or not isinstance(value, str | int | float | Decimal):
        return None
    text, _ = _split_off_currency(value)
    number = read_number(text)
    return None if number is None else Fraction(number)


def _split_off_currency(value: Any) -> tuple[str, str | None]:
    """The value's text without a currency's symbol, and that symbol."""
    text = jsontext.as_text(value).strip()
    match = _WITH_A_CURRENCY.fullmatch(text)
    return (match["sign"] + match["digits"], match["currency"]) if match else (text, None)


def _currencies_differ(found: Any, expected: Any) -> bool:
    _, found_currency = _split_off_currency(found)
    _, expected_currency = _split_off_currency(expected)
    return bool(found_currency and expected_currency and found_currency != expected_currency)
