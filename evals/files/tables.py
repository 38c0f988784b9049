"""What every reader returns: records under named columns, whatever the file's format."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from orchestrator.errors import Invalid, TooLarge

MAX_COLUMNS = 1000


def unreadable(message: str, row: int | None = None) -> Invalid:
    details = [{"field": "file", "row": row, "message": message}]
    return Invalid(f"Row {row}: {message}" if row else message, code="unreadable_file", details=details)


def plain(column: str) -> str:
    """`Expected Output`, `expected-output` and `expectedOutput` are all `expected_output`."""
    return re.sub(r"[\s-]+", "_", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", column.strip())).lower()


@dataclass
class Table:
    most_rows: int
    has_cells: bool = False  # a sheet, in which every value is text
    columns: dict[str, None] = field(default_factory=dict)
    records: list[tuple[int, dict[str, Any]]] = field(default_factory=list)  # by the row number that a person sees
    faults: list[tuple[int, str]] = field(default_factory=list)
    document: dict[str, Any] = field(default_factory=dict)  # what stood around the list of records
    notes: list[str] = field(default_factory=list)
    sheets: list[str] = field(default_factory=list)

    def add(self, row: int, record: dict[str, Any]) -> None:
        self._count_a_row()
        self.records.append((row, record))
        if not self.has_cells:
            self.name_columns(record)

    def flag(self, row: int, message: str) -> None:
        self._count_a_row()
        self.faults.append((row, message))

    def name_columns(self, names: Iterable[str]) -> None:
        self.columns.update(dict.fromkeys(names))
        if len(self.columns) > MAX_COLUMNS:
            raise TooLarge(f"A file may have up to {MAX_COLUMNS:,} columns.")

    def column(self, *names: str) -> str | None:
        """The first of these plain names that the table has, as the file spells it."""
        spellings = {plain(column): column for column in reversed(self.columns)}
        return next((spellings[name] for name in names if name in spellings), None)

    def _count_a_row(self) -> None:
        if len(self.records) + len(self.faults) >= self.most_rows:
            raise TooLarge(f"The file has more than {self.most_rows:,} cases, this workspace's limit (maxImportCases).")
