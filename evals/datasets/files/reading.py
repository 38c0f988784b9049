"""Reads a file's bytes into a table, after working out its format and its encoding.

A `Table` holds the readable rows as `records` and the unreadable ones as `faults`. For JSON and YAML, its `document` is
the object around the list of records. A `Mapping` holds the user's choices for the import, such as the sheet, the
encoding and the separator. `unreadable` makes the refusal for a file that cannot be read.
"""

from collections.abc import Collection
from pathlib import PurePath
from typing import Any

from evals.datasets.files import documents
from evals.datasets.files.delimited import delimited_rows
from evals.datasets.files.encodings import ENCODINGS, RECOGNISED
from evals.datasets.files.grids import fill_table
from evals.datasets.files.mapping import Mapping
from evals.datasets.files.sizes import TooMuchContent
from evals.datasets.files.tables import Table, unreadable
from evals.datasets.files.yaml_text import load_yaml
from orchestrator.errors import Invalid
from orchestrator.text import jsontext

FORMATS = "CSV, TSV, XLSX, JSON, JSONL or YAML"
_NOT_TEXT = f"This is not a text file or an XLSX workbook. Save it as {FORMATS}, in UTF-8, or choose its encoding."


def read_table(name: str, data: bytes, mapping: Mapping, most_rows: int, known_headers: Collection[str]) -> Table:
    """Reads a file of any supported format. `known_headers` are the column names by which a header row is found."""
    table = Table(most_rows)
    suffix = PurePath(name).suffix.lower()
    try:
        if data.startswith(b"PK\x03\x04"):  # a ZIP archive, as an XLSX file is
            from evals.datasets.files.workbooks import workbook_rows  # slow to import

            fill_table(table, workbook_rows(data, table, mapping.sheet, known_headers), mapping, known_headers)
        elif data:
            _read_text(decode(data, mapping.encoding, table), suffix, table, mapping, known_headers)
        # A config file of promptfoo, another evaluation tool, may name other files that hold its cases.
        if not table.records and not table.faults and not documents.is_promptfoo_config(table.document):
            raise unreadable("The file has no cases." + (" It has only a header row." if table.columns else ""))
    except Invalid as refusal:
        if len(table.sheets) > 1:
            refusal.details = [{**refusal.details[0], "sheets": table.sheets}]  # another one may be readable
        raise
    return table


def load_document(name: str, data: bytes, most_cases: int | None = None) -> Any:
    """Parses a whole YAML or JSON file, and returns its value.

    YAML is slow to read, so it raises TooManyCases as soon as its list of cases has more than `most_cases`.
    """
    text = decode(data, None, Table(0)) if data else ""
    try:
        is_json = name.lower().endswith(".json")
        document = jsontext.loads(text, unique_keys=True) if is_json else load_yaml(text, most_cases)
        jsontext.dumps(document)  # which refuses NaN
    except jsontext.TooManyValues:
        raise TooMuchContent from None
    except ValueError as error:
        raise unreadable(f"This is not valid as JSON. {error}.") from None
    return document


def decode(data: bytes, chosen: str | None, table: Table) -> str:
    """The bytes as text, in the `chosen` encoding or else a detected one.

    If the encoding is not Unicode, the table gets a note that tells the user so.
    """
    from chardet import detect  # slow to import

    encoding = chosen or detect(data, include_encodings=RECOGNISED, max_bytes=len(data), compat_names=False)["encoding"]
    if encoding is None:
        raise unreadable(_NOT_TEXT)
    try:
        text = data.decode(encoding).removeprefix("\ufeff")
    except (LookupError, ValueError):
        raise unreadable(f"The file cannot be read as {encoding}. Choose its encoding, or save it in UTF-8.") from None
    if "\x00" in text[:4096]:
        raise unreadable(_NOT_TEXT)
    if not encoding.lower().startswith(("utf", "ascii")):
        label = ENCODINGS.get(encoding, encoding)
        table.is_unicode = False
        table.note(f"The file is not UTF-8, and is read as {label}. If letters look wrong, choose another encoding.")
    return text


def _read_text(text: str, suffix: str, table: Table, mapping: Mapping, known_headers: Collection[str]) -> None:
    first_character = text.lstrip()[:1]
    if suffix in (".yaml", ".yml"):
        documents.read_yaml(text, table)
    elif suffix in (".jsonl", ".ndjson") and first_character != "[":
        documents.read_json_lines(text, table)
    elif first_character and (suffix == ".json" or (suffix not in (".csv", ".tsv") and first_character in "[{")):
        documents.read_json(text, table)
    else:
        fill_table(table, delimited_rows(text, mapping.separator, known_headers), mapping, known_headers)
