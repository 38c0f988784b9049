"""Reads a calendar date from the ways in which documents write one."""

import re
from datetime import date
from typing import Literal

DateOrder = Literal["day_first", "month_first"]

LONGEST_DATE = 60  # characters
# These are not taken from `calendar`, whose names depend on the server's locale.
_MONTH_NAMES = (
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
)
_DAY = r"(?P<day>\d{1,2})(?:st|nd|rd|th|\.)?"
_MONTH_NAME = r"(?P<month>[a-z]{3,9})\.?"
_TIME = r"[t ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:z|[+-]\d\d:?\d\d)?"
_UNAMBIGUOUS_FORMS = (
    re.compile(rf"(?P<year>\d{{4}})[-/.](?P<month>\d{{1,2}})[-/.](?P<day>\d{{1,2}})(?:{_TIME})?"),
    re.compile(r"(?P<year>\d{4})年(?P<month>\d{1,2})月(?P<day>\d{1,2})日"),
    re.compile(rf"{_DAY}[ -]{_MONTH_NAME},?[ -](?P<year>\d{{4}})"),
    re.compile(rf"{_MONTH_NAME} {_DAY},? (?P<year>\d{{4}})"),
)
_YEAR_LAST = re.compile(r"(\d{1,2})[-/.](\d{1,2})[-/.](\d{4})")


def read_date(text: str, order: DateOrder | None) -> date | None:
    """The date that the whole text spells, or None. Without an order, 04/01/2027 is None, since it may be two dates."""
    if len(text) > LONGEST_DATE:
        return None
    text = " ".join(text.lower().split())
    for form in _UNAMBIGUOUS_FORMS:
        match = form.fullmatch(text)
        if match:
            return _date(match["year"], match["month"], match["day"])
    match = _YEAR_LAST.fullmatch(text)
    if match is None:
        return None
    first, second, year = match.groups()
    readings = {"day_first": _date(year, second, first), "month_first": _date(year, first, second)}
    if order:
        return readings[order]
    possible = set(readings.values()) - {None}
    return possible.pop() if len(possible) == 1 else None


def _date(year: str, month: str, day: str) -> date | None:
    try:
        return date(int(year), _month_number(month), int(day))
    except ValueError:
        return None


def _month_number(month: str) -> int:
    for number, name in enumerate(_MONTH_NAMES, start=1):
        if name.startswith(month):
            return number
    return int(month)
