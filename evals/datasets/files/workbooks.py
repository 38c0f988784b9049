"""Reads the rows of an XLSX workbook. Cells become the text that a person would read in them.

The `Table` collects what the user is to be told about the file. A `Row` is a row's number and the texts of its cells. A
`BadCell` is the text of a cell with an error, which is reported only if a case needs that column.
"""

import io
import re
import warnings
import zipfile
from collections import defaultdict
from collections.abc import Collection, Iterator
from datetime import datetime, time, timedelta
from functools import partial
from typing import Any

import openpyxl
from openpyxl.utils import range_boundaries

from evals.datasets.files.grids import Row, holds_a_known_header
from evals.datasets.files.number_formats import show_number
from evals.datasets.files.tables import MAX_CELLS, BadCell, Table, TooManyCells, unreadable
from orchestrator.errors import Refusal, TooLarge

MAX_UNPACKED_BYTES = 200 * 2**20
MAX_ROW_NUMBER = 1_048_576  # Excel's own limit
# openpyxl reads about 100,000 filled cells a second, and even goes through the sheets that are not chosen.
MAX_FILLED_CELLS = 1_000_000
TAGS_OF_A_FILLED_CELL = 10  # at most, in the workbook's XML, with those of its row and its shared text
MAX_OTHER_TAGS = 2_000_000  # such as those of styles, and of empty cells that have a format
MAX_MERGES = 100_000
_WHAT_TO_DO = "Save the sheet with the cases as CSV."
# A cell in a sheet's XML that has a formula but no saved value.
_UNCALCULATED = re.compile(
    rb'<c r="(\w+)"(?![^>]{0,200}t="str")[^>]{0,200}><f[^>]{0,200}>[^<]*</f>(?:<v ?/>|<v></v>)?</c>'
)

Merges = dict[int, list[tuple[int, int]]]  # merged cells by their first row: each one's column and last row

# openpyxl warns about styles and drawings, which are not read here.
warnings.filterwarnings("ignore", module="openpyxl")


def workbook_rows(data: bytes, table: Table, sheet: str | None, known_headers: Collection[str]) -> Iterator[Row]:
    """Yields the rows of the named sheet. Without a name, it looks for a sheet with one of `known_headers`."""
    try:
        _check_size(data)
        book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
        table.sheets = [worksheet.title for worksheet in book.worksheets if worksheet.sheet_state == "visible"]
        if sheet and sheet not in table.sheets:
            raise unreadable(f"There is no sheet named {sheet}. The sheets are {', '.join(table.sheets)}.")
        chosen = book[sheet] if sheet else _sheet_with_cases([book[title] for title in table.sheets], known_headers)
        if len(table.sheets) > 1:
            table.notes.append(f"Only the sheet {chosen.title} is read.")
        hidden = [worksheet.title for worksheet in book.worksheets if worksheet.title not in table.sheets]
        if hidden:
            table.notes.append(f"Hidden sheets are not read: {', '.join(hidden)[:300]}.")
        merges, uncalculated = _merges_and_uncalculated(chosen, table)
        yield from _with_merged_cells(_sheet_rows(chosen, table, uncalculated), merges)
    except Refusal:
        raise
    except Exception as error:  # a damaged archive fails in whichever layer meets the damage first
        raise unreadable(f"This is not an XLSX workbook that can be read ({type(error).__name__}).") from None


def _check_size(data: bytes) -> None:
    """Refuses a workbook that would take long to read. Counting tags is a hundred times quicker than parsing them."""
    archive = zipfile.ZipFile(io.BytesIO(data))
    filled_cells = 0
    merges = 0
    tags = 0
    # The stated sizes can be trusted: zipfile never unpacks a member beyond its own.
    if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
        raise TooLarge(f"A workbook may unpack to {MAX_UNPACKED_BYTES // 2**20} MiB. {_WHAT_TO_DO}")
    for block in _blocks_of(archive):
        filled_cells += block.count(b"</c>") + block.count(b":c>")  # the second ends a tag such as </x:c>
        merges += block.count(b"mergeCell ")
        tags += block.count(b"<")
        if filled_cells > MAX_FILLED_CELLS:
            raise TooLarge(f"A workbook may have {MAX_FILLED_CELLS:,} filled cells in all. {_WHAT_TO_DO}")
    if merges > MAX_MERGES or tags > filled_cells * TAGS_OF_A_FILLED_CELL + MAX_OTHER_TAGS:
        raise TooLarge(f"The workbook has too many formatted or merged cells. {_WHAT_TO_DO}")


def _blocks_of(archive: zipfile.ZipFile) -> Iterator[bytes]:
    for member in archive.infolist():
        with archive.open(member) as source:
            yield from iter(partial(source.read, 2**20), b"")


def _sheet_with_cases(sheets: list[Any], known_headers: Collection[str]) -> Any:
    """The first sheet with a known header, or else with any content. A workbook often opens with a sheet of notes."""
    if len(sheets) == 1:
        return sheets[0]
    for sheet in sheets:
        # `Table(0)` is a throwaway table, so that the user gets no notes on sheets that are only looked at.
        if holds_a_known_header(_sheet_rows(sheet, Table(0)), known_headers):
            return sheet
    for sheet in sheets:
        if any(_sheet_rows(sheet, Table(0))):
            return sheet
    return sheets[0]


def _merges_and_uncalculated(sheet: Any, table: Table) -> tuple[Merges, set[str]]:
    """Finds the merged cells, and the formulas without a saved value, in the sheet's XML.

    Streaming the cells shows neither. It also notes hidden rows and columns on the table.
    """
    with sheet._get_source() as source:
        xml = source.read()
    if re.search(rb'<col [^>]{0,300}hidden="(?:1|true)"', xml):
        table.notes.append("The sheet has hidden columns, which are read like the others.")
    if re.search(rb'<row [^>]{0,300}hidden="(?:1|true)"', xml):
        table.notes.append("The sheet has hidden rows, which are read like the others.")
    merges = defaultdict(list)
    for reference in re.findall(rb'<mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"', xml):
        column, first, _, last = range_boundaries(reference.decode())
        merges[first or 0].append(((column or 1) - 1, last or 0))
        if first != last:
            table.note("A cell that is merged over several rows is read in each of them.")
    return merges, {reference.decode() for reference in _UNCALCULATED.findall(xml)}


def _with_merged_cells(rows: Iterator[Row], merges: Merges) -> Iterator[Row]:
    """Yields the rows, with a merged cell's text repeated in each row that it spans."""
    spanning: dict[int, tuple[int, str]] = {}  # by column: the last row of the merged cell, and its text
    for number, cells in rows:
        spanning = {column: (last, text) for column, (last, text) in spanning.items() if last >= number}
        spanning |= {column: (last, cells[column]) for column, last in merges.get(number, ()) if column < len(cells)}
        width = max(len(cells), max(spanning, default=0) + 1)
        texts = list(cells) + [""] * (width - len(cells))
        for column, (_, text) in spanning.items():
            texts[column] = text
        yield number, texts


def _sheet_rows(sheet: Any, table: Table, uncalculated: Collection[str] = ()) -> Iterator[Row]:
    sheet.reset_dimensions()  # many programs state them wrongly
    cells_seen = 0
    for number, cells in enumerate(sheet.iter_rows(), 1):
        cells_seen += len(cells)
        if number > MAX_ROW_NUMBER:
            raise TooLarge(f"A sheet may have up to {MAX_ROW_NUMBER:,} rows.")
        if cells_seen > MAX_CELLS:
            raise TooManyCells
        texts = [_text(cell, table, uncalculated) for cell in cells]
        while texts and not texts[-1]:
            texts.pop()
        if texts:
            yield number, texts


def _text(cell: Any, table: Table, uncalculated: Collection[str]) -> str:
    value = cell.value
    if value is None and getattr(cell, "coordinate", None) in uncalculated:
        fault = f"The formula in {cell.coordinate} has no saved value. Open the workbook and save it again."
        return BadCell.showing("#NO VALUE", fault)
    if value is None:
        return ""
    if cell.data_type == "e":
        return BadCell.showing(value, f"The cell {cell.coordinate} holds the error {value}.")
    if isinstance(value, bool):
        table.note("TRUE and FALSE are written as true and false.")
        return str(value).lower()
    if isinstance(value, int | float):
        shown = show_number(value, cell.number_format)
        if shown.differs:
            table.note("Numbers are read without the rounding, grouping, currency or unit that the sheet shows.")
        return shown.text
    if isinstance(value, datetime | time | timedelta):
        table.note("Dates and times are written as 2026-03-01 and 14:30:00, however the sheet shows them.")
        return _date_or_time(value)
    return str(value)


def _date_or_time(value: datetime | time | timedelta) -> str:
    if isinstance(value, datetime):
        return value.date().isoformat() if value.time() == time() else value.isoformat(sep=" ")
    if isinstance(value, timedelta) and value.days > 0:
        hours, rest = divmod(value, timedelta(hours=1))
        return f"{hours}{str(rest).removeprefix('0')}"
    return str(value)
