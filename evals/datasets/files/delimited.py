"""Reads the rows of a CSV or TSV file, and works out its separator."""

import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Collection, Iterator

from evals.datasets.files.grids import WIDEST_ROW, Row, holds_a_known_header
from evals.datasets.files.tables import MAX_CELLS, TooManyCells, unreadable
from orchestrator.text import jsontext

SEPARATORS = {"tab": "\t", "semicolon": ";", "comma": ",", "bar": "|"}  # of two that fit alike, the earlier wins
_LINE_BREAK = re.compile(r"\r\n?|\n")
_BLOCK_CHARACTERS = 2**20
csv.field_size_limit(2**31 - 1)


def delimited_rows(text: str, chosen: str | None, known_headers: Collection[str]) -> Iterator[Row]:
    """Yields each row with its number. `chosen` is the user's separator, and `known_headers` help to find one."""
    stated = re.match(r"sep=([,;|\t])\r?\n", text)  # Excel's own hint
    if stated:
        separator = stated[1]
        text = text[stated.end() :]
    elif chosen:
        separator = SEPARATORS[chosen]
    else:
        separator = max(SEPARATORS.values(), key=lambda candidate: _separator_score(text, candidate, known_headers))
        if separator not in text:
            separator = ","  # the file has one column
    if text.count(separator) > MAX_CELLS:
        _refuse_too_many_cells(text, separator)
    first_line = re.split(r"[\r\n]", text[:2000])[0]
    spaces_follow = first_line.count(separator) == first_line.count(f"{separator} ") > 0
    # Plain TSV has no quoting, and a quote in it is only a character.
    is_plain_tsv = separator == "\t" and not _has_valid_quoting(text)
    reader = csv.reader(
        _lines(text),
        strict=True,
        delimiter=separator,
        skipinitialspace=spaces_follow,
        quoting=csv.QUOTE_NONE if is_plain_tsv else csv.QUOTE_MINIMAL,
    )
    number = 0
    try:
        for number, cells in enumerate(reader, 1):
            yield number, cells
    except csv.Error:
        message = 'A quote is not closed, or text follows a closing one. Inside quotes, write a quote as "".'
        raise unreadable(message, number + 1) from None


def _lines(text: str) -> Iterator[str]:
    """Yields the lines with their line breaks. StringIO takes four bytes a character, so it gets a block at a time."""
    start = 0
    while start < len(text):
        line_break = _LINE_BREAK.search(text, start + _BLOCK_CHARACTERS)
        end = line_break.end() if line_break else len(text)
        yield from io.StringIO(text[start:end], newline="")
        start = end


def _refuse_too_many_cells(text: str, separator: str) -> None:
    """Counts the separators outside quotes. The csv module would build a whole row first, however long it is.

    Those at the end of a line do not count, since Excel pads rows up to the last cell that was ever formatted.
    """
    escaped = re.escape(separator)
    padding = re.compile(rf"{escaped}(?<!{escaped}{escaped}){escaped}{{0,{WIDEST_ROW}}}+(?=[\r\n])")
    separators = 0
    for piece in jsontext.outside_quotes(text):
        separators += padding.sub("", piece).count(separator)
        if separators > MAX_CELLS:
            raise TooManyCells


def _separator_score(text: str, separator: str, known_headers: Collection[str]) -> tuple[bool, int, bool]:
    """How well the separator fits the text, as a key to sort by.

    In order of weight: whether it reveals a known header, how many of the first rows it splits into the same number of
    cells, and whether it splits any.
    """
    start = text[:1_000_000]
    rows = [row for row in itertools.islice(csv.reader(_lines(start), delimiter=separator), 50) if len(row) > 1]
    # A comma between digits may be a decimal one, so it counts for less.
    without_decimal_commas = csv.reader(_lines(re.sub(r"(?<=\d),(?=\d)", "", start)), delimiter=separator)
    widths = Counter(len(row) for row in itertools.islice(without_decimal_commas, 50) if len(row) > 1)
    reveals_a_header = holds_a_known_header(enumerate(rows[:3]), known_headers)
    rows_of_equal_width = max(widths.values(), default=0)
    return reveals_a_header, rows_of_equal_width, bool(rows)


def _has_valid_quoting(text: str) -> bool:
    if '"' not in text:
        return True
    try:
        for _ in csv.reader(_lines(text), delimiter="\t", strict=True):
            pass
    except csv.Error:
        return False
    return True
