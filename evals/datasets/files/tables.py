"""The table that every file reader returns: records under named columns, whatever the file's format."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from orchestrator.errors import Invalid, TooLarge
from orchestrator.text.jsontext import JSONObject

if TYPE_CHECKING:
    from evals.datasets.files.archives import Archive

MAX_COLUMNS = 1000
MAX_CELLS = 5_000_000  # in a sheet, with the empty ones
MAX_NOTES = 50
# The keys under which a file that is one object may hold its list of cases.
LIST_KEYS = ("items", "cases", "tests", "goldens", "examples", "data", "rows", "records")


class TooManyCases(TooLarge):
    def __init__(self, limit: int) -> None:
        super().__init__(f"The file has more than {limit:,} cases, this workspace's limit (maxImportCases).")


class TooManyCells(TooLarge):
    def __init__(self) -> None:
        super().__init__(f"A sheet may have up to {MAX_CELLS:,} cells, with the empty ones. Split it into several.")


def unreadable(message: str, row: int | None = None) -> Invalid:
    details = [{"field": "file", "row": row, "message": message}]
    return Invalid(f"Row {row}: {message}" if row else message, code="unreadable_file", details=details)


def plain(column: str) -> str:
    """A column's name in snake case: `Expected Output` and `expectedOutput` both become `expected_output`."""
    with_words_apart = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", column.strip())
    return re.sub(r"[\s-]+", "_", with_words_apart).lower()


class BadCell(str):
    """A cell with an error in place of a value. It matters only in a column that a case needs."""

    __slots__ = ("fault",)
    fault: str

    @classmethod
    def showing(cls, text: str, fault: str) -> "BadCell":
        cell = cls(text)
        cell.fault = fault
        return cell


def list_rows(rows: Iterable[int]) -> str:
    """Row numbers for a message, such as "rows 3, 7". After ten, the rest are only counted."""
    numbers = list(map(str, dict.fromkeys(rows)))
    more = f" and {len(numbers) - 10:,} more" if len(numbers) > 10 else ""
    noun = "rows" if len(numbers) > 1 else "row"
    return f"{noun} {', '.join(numbers[:10])}{more}"


@dataclass
class Table:
    """A file's records, with what the reader has to tell the user about them."""

    most_rows: int
    has_cells: bool = False  # a sheet, in which every value is text
    columns: dict[str, None] = field(default_factory=dict)  # an ordered set
    records: list[tuple[int, JSONObject]] = field(default_factory=list)  # by the row number that a person sees
    faults: list[tuple[int, str]] = field(default_factory=list)  # each unreadable row's number, and what is wrong
    document: JSONObject = field(default_factory=dict)  # the JSON or YAML object that holds the list of records
    records_key: str | None = None  # the key of that list
    notes: list[str] = field(default_factory=list)
    sheets: list[str] = field(default_factory=list)  # the names of a workbook's visible sheets; empty for other files
    unsupported: list[str] = field(default_factory=list)  # what cannot be imported, and belongs to no one row
    is_unicode: bool = True  # false if the file was read in an older encoding, such as Windows-1252
    archive: "Archive | None" = None  # the ZIP that the file came in, with the files that its cases name

    def note(self, text: str) -> None:
        if text not in self.notes and len(self.notes) <= MAX_NOTES:
            self.notes.append(text if len(self.notes) < MAX_NOTES else "There are more notes than can be listed.")

    def rewrite_texts(self, column: str, rewrite: Callable[[str], Any]) -> bool:
        """Rewrites each text in the column that is not blank. Returns whether there was one."""
        has_text = False
        for _, record in self.records:
            if type(record.get(column)) is str and record[column].strip():
                record[column] = rewrite(record[column])
                has_text = True
        return has_text

    def add(self, row: int, record: JSONObject) -> None:
        self._count_a_row()
        self.records.append((row, record))
        if not self.has_cells:
            self.name_columns(record)

    def flag(self, row: int, message: str) -> None:
        """Records a row that cannot be read."""
        self._count_a_row()
        self.faults.append((row, message))

    def name_columns(self, names: Iterable[str]) -> None:
        self.columns.update(dict.fromkeys(names))
        if len(self.columns) > MAX_COLUMNS:
            raise TooLarge(f"A file may have up to {MAX_COLUMNS:,} columns.")

    def column(self, *names: str) -> str | None:
        """The first of these columns that the table has, as the file spells it. The names are given in snake case."""
        spellings = {plain(column): column for column in reversed(self.columns)}
        return next((spellings[name] for name in names if name in spellings), None)

    def _count_a_row(self) -> None:
        if len(self.records) + len(self.faults) >= self.most_rows:
            raise TooManyCases(self.most_rows)
