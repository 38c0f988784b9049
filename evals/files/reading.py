"""From a file's bytes to a table."""

from collections.abc import Collection
from pathlib import PurePath
from typing import Any

from evals.files import documents
from evals.files.delimited import delimited_rows
from evals.files.grids import fill_table
from evals.files.mapping import Mapping
from evals.files.tables import Table, unreadable
from orchestrator import jsontext

FORMATS = "CSV, TSV, XLSX, JSON, JSONL or YAML"


def read_table(name: str, data: bytes, mapping: Mapping, most_rows: int, known: Collection[str]) -> Table:
    table, suffix = Table(most_rows), PurePath(name).suffix.lower()
    if data.startswith(b"PK\x03\x04"):
        from evals.files.workbooks import workbook_rows  # slow to import

        fill_table(table, workbook_rows(data, table, mapping.sheet, known), mapping, known)
    elif data:
        _read_text(_decode(data, mapping.encoding, table), suffix, table, mapping, known)
    if not table.records and not table.faults:
        raise unreadable("The file has no cases." + (" It has only a header row." if table.columns else ""))
    return table


def load_document(name: str, data: bytes) -> Any:
    """A whole YAML or JSON file."""
    text = _decode(data, None, Table(0)) if data else ""
    try:
        document = (
            jsontext.loads(text, unique_keys=True) if name.lower().endswith(".json") else documents.load_yaml(text)
        )
        jsontext.dumps(document)  # which refuses NaN
    except ValueError as error:
        raise unreadable(f"This is not valid as JSON. {error}.") from None
    return document


def _decode(data: bytes, encoding: str | None, table: Table) -> str:
    from bs4 import UnicodeDammit  # slow to import

    decoded = UnicodeDammit(data, [encoding] if encoding else [], user_encodings=["utf-8", "windows-1252"])
    text = decoded.unicode_markup or ""
    if "\x00" in text[:4096] or decoded.contains_replacement_characters:
        raise unreadable(f"This is not a text file or an XLSX workbook. Save it as {FORMATS}, in UTF-8.")
    if not (decoded.original_encoding or "utf-8").startswith("utf"):
        table.notes.append(
            f"The file is not UTF-8, and is read as {decoded.original_encoding}. Check its accented letters."
        )
    return text


def _read_text(text: str, suffix: str, table: Table, mapping: Mapping, known: Collection[str]) -> None:
    first = text.lstrip()[:1]
    if suffix in (".yaml", ".yml"):
        documents.read_yaml(text, table)
    elif suffix in (".jsonl", ".ndjson") and first != "[":
        documents.read_json_lines(text, table)
    elif first and (suffix == ".json" or (suffix not in (".csv", ".tsv") and first in "[{")):
        documents.read_json(text, table)
    else:
        fill_table(table, delimited_rows(text, mapping.separator, known), mapping, known)
