"""CSV and TSV."""

import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from evals.files.grids import Row
from evals.files.tables import unreadable

SEPARATORS = ",\t;|"
csv.field_size_limit(2**31 - 1)


def delimited_rows(text: str, *, prefer_tabs: bool) -> Iterator[Row]:
    if stated := re.match(r"sep=(.)\r?\n", text):  # Excel's own hint
        text, separator = text[stated.end() :], stated[1]
    else:
        separator = max("\t,;" if prefer_tabs else SEPARATORS, key=lambda candidate: _evenness(text, candidate))
    first_line = re.split(r"[\r\n]", text[:2000])[0]
    dialect: dict[str, Any] = {
        "delimiter": separator,
        "skipinitialspace": first_line.count(separator) == first_line.count(f"{separator} ") > 0,
    }
    if separator == "\t" and not _has_valid_quoting(text):
        dialect["quoting"] = csv.QUOTE_NONE  # plain TSV has no quoting, and a quote in it is only a character
    number = 0
    try:
        for number, cells in enumerate(csv.reader(_lines(text), strict=True, **dialect), 1):
            yield number, cells
    except csv.Error:
        message = 'A quote is not closed, or text follows a closing one. Inside quotes, write a quote as "".'
        raise unreadable(message, number + 1) from None


def _lines(text: str) -> io.StringIO:
    return io.StringIO(text, newline="")


def _evenness(text: str, separator: str) -> tuple[bool, int]:
    """Whether the separator splits a line near the top, and how many of the first rows it splits alike."""
    rows = csv.reader(_lines(text[:1_000_000]), delimiter=separator)
    widths = [len(row) for row in itertools.islice(rows, 50) if len(row) > 1]
    if not widths:
        return False, 0
    return True, Counter(widths).most_common(1)[0][1]


def _has_valid_quoting(text: str) -> bool:
    try:
        return '"' not in text or all(True for _ in csv.reader(_lines(text), delimiter="\t", strict=True))
    except csv.Error:
        return False
