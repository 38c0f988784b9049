"""Turns a sheet's rows of cells into records: it finds the header row, and flags the rows that do not fit it."""

import itertools
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence

from evals.datasets.files.mapping import Mapping
from evals.datasets.files.sizes import ContentSize
from evals.datasets.files.tables import (
    MAX_CELLS,
    MAX_COLUMNS,
    Table,
    TooManyCells,
    list_rows,
    plain,
    unreadable,
)
from orchestrator.errors import TooLarge

Row = tuple[int, Sequence[str]]  # its number in the file, and its cells
ROWS_BEFORE_THE_HEADER = 20  # the header is looked for among this many rows with content
WIDEST_ROW = 16_384  # Excel's own limit, up to which it may pad a row with empty cells
_STARTS_LIKE_JSON = re.compile(r"\s*+[\[{]")
_IS_BLANK = re.compile(r"(```[a-z]*)?")  # a table copied from a chat comes in a code fence


def fill_table(table: Table, rows: Iterable[Row], mapping: Mapping, known_headers: Collection[str]) -> None:
    """Finds the header among the rows, and adds the rest to the table as records.

    `known_headers` are column names that a header is likely to hold, in the form that `plain` gives (snake case).
    `mapping` has the user's choices. Its `header` is True, False for a sheet without a header row, or the names to use
    for such a sheet. Its `header_row` is the header's row number, if the user gave one.
    """
    table.has_cells = True
    remaining = _rows_with_content(_within_limits(rows), first_row=mapping.header_row or 0)
    first_rows = list(itertools.islice(remaining, ROWS_BEFORE_THE_HEADER))
    if not first_rows:
        return
    has_header_row = mapping.header is True
    unnamed: list[str] = []
    if has_header_row:
        header_index = 0 if mapping.header_row else _header_index(first_rows, known_headers)
        header = first_rows[header_index]
        first_rows = first_rows[header_index + 1 :]
        header_number, header_cells = header
        if header_index:
            table.notes.append(f"Row {header_number} is the header. The rows above it are left out.")
        # A last column of remarks often has no header. Unlike a stray cell, it makes every row as wide as the header.
        all_rows_fit_header = len(first_rows) > 1 and all(len(cells) == len(header_cells) for _, cells in first_rows)
        names = _column_names(header, name_trailing=all_rows_fit_header)
        unnamed = [name for name, cell in zip(names, header_cells, strict=True) if name and not cell.strip()]
    else:
        names = _names_without_a_header_row(first_rows, mapping)
    table.name_columns(name for name in names if name)

    # Some programs end every row with a separator, which is allowed. On only some rows, it is a mistake.
    most_cells = len(names)
    if len(first_rows) > 1:
        narrowest = min(len(cells) for _, cells in first_rows)
        most_cells = max(most_cells, narrowest)
    _add_records(table, itertools.chain(first_rows, remaining), most_cells, has_header_row=has_header_row)

    for name in unnamed:  # a column without a header is dropped if it is empty
        if not any(record[name].strip() for _, record in table.records):
            del table.columns[name]


def _within_limits(rows: Iterable[Row]) -> Iterator[Row]:
    """Yields the rows, and raises TooLarge once they have too many cells, or too much text or JSON in them."""
    cell_count = 0
    size = ContentSize()
    for number, cells in rows:
        if len(cells) > WIDEST_ROW:
            raise TooLarge(f"Row {number} has {len(cells):,} cells. A file may have up to {MAX_COLUMNS:,} columns.")
        filled = list(filter(None, cells))
        cell_count += len(filled) or 1
        if cell_count > MAX_CELLS:
            raise TooManyCells
        size.add(characters=sum(map(len, filled)))
        for cell in filter(_STARTS_LIKE_JSON.match, filled):
            size.add_json_text(cell)
        yield number, cells


def _rows_with_content(rows: Iterable[Row], first_row: int) -> Iterator[Row]:
    for number, cells in rows:
        if number >= first_row and not _IS_BLANK.fullmatch("".join(cells).strip()):
            yield number, cells


def _names_without_a_header_row(first_rows: list[Row], mapping: Mapping) -> list[str]:
    """The names that the mapping gives, or else numbered ones."""
    if mapping.header and mapping.header is not True:
        return _column_names((0, mapping.header))
    usual_width = Counter(len(cells) for _, cells in first_rows).most_common(1)[0][0]
    return [f"column_{number}" for number in range(1, usual_width + 1)]


def _add_records(table: Table, rows: Iterable[Row], most_cells: int, *, has_header_row: bool) -> None:
    """Adds the rows that fit the table's columns, flags those that do not, and notes what was left out or filled in."""
    names = list(table.columns)
    width = len(names)
    repeated_headers = []
    short_rows = []
    # Each record has every column under its name, however short its row is.
    size_of_names = ContentSize()
    characters_in_names = sum(map(len, names))
    for number, cells in rows:
        if len(cells) > most_cells or "".join(cells[width:]).strip():
            table.flag(
                number, f"This row has more cells than the header's {width}. Does a cell hold an unquoted separator?"
            )
        elif has_header_row and width > 1 and list(cells[:width]) == names:
            repeated_headers.append(number)
        else:
            # Only a workbook has `sheets`. There it is normal for a row to end at its last filled cell.
            if len(cells) < width and not table.sheets:
                short_rows.append(number)
            size_of_names.add(values=width, characters=characters_in_names)
            table.add(number, dict(itertools.zip_longest(names, cells[:width], fillvalue="")))
    if repeated_headers:
        table.note(f"The header is repeated in {list_rows(repeated_headers)}, which is left out.")
    if short_rows:
        table.note(f"The last cells are missing in {list_rows(short_rows)}, and are read as empty.")


def holds_a_known_header(rows: Iterable[Row], known_headers: Collection[str]) -> bool:
    for _, cells in itertools.islice(rows, ROWS_BEFORE_THE_HEADER):
        if any(plain(cell[:200]) in known_headers for cell in cells):
            return True
    return False


def _header_index(first_rows: list[Row], known_headers: Collection[str]) -> int:
    """Which of the first rows is the header. Titles and remarks above the header fill fewer cells than it does."""
    widths = [_filled_cells(cells) for _, cells in first_rows]
    usual_width = Counter(widths).most_common(1)[0][0] if len(widths) > 2 else max(widths)
    first_full = next(index for index, width in enumerate(widths) if width >= usual_width)
    for index, (_, cells) in enumerate(first_rows):
        # Past the first full row a familiar word may be a value, so only two of them make a header there.
        familiar_words = sum(plain(cell[:200]) in known_headers for cell in cells)
        needed = 2 if index > first_full else 1
        is_widest_so_far = widths[index] > max(widths[:index], default=0)
        if familiar_words >= needed and is_widest_so_far:
            return index
    return first_full


def _filled_cells(cells: Sequence[str]) -> int:
    return sum(1 for cell in cells if cell.strip())


def _column_names(header: Row, *, name_trailing: bool = False) -> list[str]:
    """The names in a header row. A blank cell gets a numbered one, such as column_3.

    Blank cells at the end of the row are taken for padding and keep "", unless `name_trailing` is set.
    """
    row, cells = header
    last_named = max((index for index, cell in enumerate(cells) if cell.strip()), default=0)
    names = []
    for index, cell in enumerate(cells):
        name = cell.strip()
        if not name and (name_trailing or index < last_named):
            name = f"column_{index + 1}"
        names.append(name)
    twice = [name for name, count in Counter(names).items() if name and count > 1]
    if twice:
        raise unreadable(
            f'Two columns are named "{twice[0][:80]}". Rename one, or say that there is no header row.', row
        )
    return names
