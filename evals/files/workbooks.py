"""XLSX. Cells become the text that a person would read in them."""

import io
import re
import warnings
import zipfile
from collections import defaultdict
from collections.abc import Collection, Iterator
from datetime import datetime, time
from decimal import Decimal
from typing import Any

import openpyxl
from openpyxl.utils import range_boundaries

from evals.files.grids import Row, holds_a_known_header
from evals.files.tables import MAX_COLUMNS, Table, unreadable
from orchestrator.errors import Refusal, TooLarge

MAX_UNPACKED_BYTES = 200 * 2**20
MAX_ROW_NUMBER = 1_048_576
MAX_CELLS = 5_000_000
_UNCALCULATED = re.compile(
    rb'<c r="(\w+)"(?![^>]{0,200}t="str")[^>]{0,200}><f[^>]{0,200}>[^<]*</f>(?:<v ?/>|<v></v>)?</c>'
)
_NUMBER_FORMAT = re.compile(r'(?:^"(?P<prefix>[A-Za-z][\w-]*)")?(?P<zeros>0+)(?:\.(?P<places>0+))?(?P<percent>%?)')

# About styles and drawings, which are not read.
warnings.filterwarnings("ignore", module="openpyxl")


def workbook_rows(data: bytes, table: Table, sheet: str | None, known: Collection[str]) -> Iterator[Row]:
    try:
        _check_size(data)
        book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
        table.sheets = [one.title for one in book.worksheets if one.sheet_state == "visible"]
        if sheet and sheet not in table.sheets:
            raise unreadable(f"There is no sheet named {sheet}. The sheets are {', '.join(table.sheets)}.")
        chosen = book[sheet] if sheet else _likeliest([book[title] for title in table.sheets], known)
        if len(table.sheets) > 1:
            table.notes.append(f"Only the sheet {chosen.title} is read.")
        yield from _with_merged_cells(_sheet_rows(chosen), _inspect(chosen, table))
    except Refusal:
        raise
    except Exception as error:  # a damaged archive fails in whichever layer meets the damage first
        raise unreadable(f"This is not an XLSX workbook that can be read ({type(error).__name__}).") from None


def _check_size(data: bytes) -> None:
    # A member is never unpacked beyond the size that it states.
    if sum(member.file_size for member in zipfile.ZipFile(io.BytesIO(data)).infolist()) > MAX_UNPACKED_BYTES:
        raise TooLarge(f"A workbook may unpack to {MAX_UNPACKED_BYTES // 2**20} MiB.")


def _likeliest(sheets: list[Any], known: Collection[str]) -> Any:
    """A workbook often opens with a sheet of notes."""
    if len(sheets) == 1:
        return sheets[0]
    with_header = (sheet for sheet in sheets if holds_a_known_header(_sheet_rows(sheet), known))
    return next(with_header, None) or next((sheet for sheet in sheets if any(_sheet_rows(sheet))), sheets[0])


def _inspect(sheet: Any, table: Table) -> dict[int, list[tuple[int, int]]]:
    """What streaming the cells does not show. Returns the merges that run down: by first row, column and last row."""
    with sheet._get_source() as source:
        xml = source.read()
    if found := _UNCALCULATED.search(xml):
        raise unreadable(f"The formula in {found[1].decode()} has no saved value. Open the workbook and save it again.")
    if re.search(rb'<row [^>]{0,300}hidden="(?:1|true)"', xml):
        table.notes.append("The sheet has hidden rows, which are read like the others.")
    merges = defaultdict(list)
    for reference in re.findall(rb'<mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"', xml):
        column, first, _, last = range_boundaries(reference.decode())
        merges[first or 0].append(((column or 1) - 1, last or 0))
    return merges


def _with_merged_cells(rows: Iterator[Row], merges: dict[int, list[tuple[int, int]]]) -> Iterator[Row]:
    spanning: dict[int, tuple[int, str]] = {}
    for number, cells in rows:
        spanning = {column: span for column, span in spanning.items() if span[0] >= number}
        spanning |= {column: (last, cells[column]) for column, last in merges.get(number, ()) if column < len(cells)}
        width = max(len(cells), max(spanning, default=0) + 1)
        yield (
            number,
            [spanning[at][1] if at in spanning else cells[at] if at < len(cells) else "" for at in range(width)],
        )


def _sheet_rows(sheet: Any) -> Iterator[Row]:
    sheet.reset_dimensions()  # many programs state them wrongly
    cells_seen = 0
    for number, cells in enumerate(sheet.iter_rows(), 1):
        cells_seen += len(cells)
        if number > MAX_ROW_NUMBER or cells_seen > MAX_CELLS:
            raise TooLarge(f"A sheet may have up to {MAX_CELLS:,} cells, in up to {MAX_COLUMNS:,} columns.")
        texts = [_text(cell, number) for cell in cells]
        while texts and not texts[-1]:
            texts.pop()
        if texts:
            yield number, texts


def _text(cell: Any, row: int) -> str:
    value = cell.value
    if value is None:
        return ""
    if cell.data_type == "e":
        raise unreadable(f"The cell {cell.coordinate} holds the error {value}.", row)
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | float):
        return _number(value, cell.number_format)
    if isinstance(value, datetime):
        return value.date().isoformat() if value.time() == time() else value.isoformat(sep=" ")
    return str(value)


def _number(value: float, pattern: str) -> str:
    """With the format's zeros, percent sign and leading text. It is never rounded, and gets no currency or grouping."""
    number = Decimal(f"{value:.15g}" if isinstance(value, float) else value)  # all the digits that a spreadsheet keeps
    shape = _NUMBER_FORMAT.search(pattern.partition(";")[0])
    if shape is None:
        return f"{number:f}"
    number = (number * 100).normalize() if shape["percent"] else number
    whole, _, fraction = f"{number:f}".partition(".")
    fraction = fraction.ljust(len(shape["places"] or ""), "0")
    digits = ".".join(filter(None, (whole.zfill(len(shape["zeros"])), fraction)))
    return (shape["prefix"] or "") + digits + shape["percent"]
