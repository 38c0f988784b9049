"""Writes cases in Setpoint's own import format. Each writer yields pieces of text, so that a download can stream."""

import csv
import io
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from evals.datasets.files.cells import to_cell
from orchestrator.text import jsontext
from orchestrator.text.jsontext import JSONObject

# A case, by the names of its columns in the database. `COLUMNS` are those of the file.
Content = Mapping[str, object]
COLUMNS = (
    "name",
    "inputs",
    "expected_output",
    "expected_text",
    "expected_json",
    "tags",
    "evaluators",
    "source_trace_id",
    "turns",
    "tool_responses",
    "metadata",
    "simulate",
)
DATASET_MARK = "setpointDataset"  # marks the file of a whole dataset; its value is the version of the format
_TEXT_COLUMNS = ("name", "expected_text", "source_trace_id")  # CSV has these as plain text, and the others as JSON


def write_json_lines(cases: Iterable[Content]) -> Iterator[str]:
    return (f"{jsontext.dumps(_record(case))}\n" for case in cases)


def write_json(cases: Iterable[Content]) -> Iterator[str]:
    yield "["
    for index, case in enumerate(cases):
        yield f"{',' if index else ''}\n  {jsontext.dumps(_record(case))}"
    yield "\n]\n"


def write_dataset(settings: Mapping[str, object], cases: Iterable[Content]) -> Iterator[str]:
    yield "{\n"
    for key, value in {DATASET_MARK: 1, **settings}.items():
        yield f'"{key}": {jsontext.dumps(value)},\n'
    yield '"cases": '
    yield from write_json(cases)
    yield "}\n"


def write_csv(cases: Iterable[Content]) -> Iterator[str]:
    yield f"\ufeff{csv_line(COLUMNS)}"  # without the byte order mark, Excel reads UTF-8 as a legacy encoding
    for case in cases:
        record = _record(case)
        if "expected_text" in record and not _fits_a_cell(record["expected_text"]):
            record["expected_json"] = record.pop("expected_text")
        yield csv_line(_cell(column, record[column]) if column in record else "" for column in COLUMNS)


# For each format, its writer and its content type.
WRITERS: dict[str, tuple[Callable[[Iterable[Content]], Iterator[str]], str]] = {
    "csv": (write_csv, "text/csv; charset=utf-8"),
    "json": (write_json, "application/json"),
    "jsonl": (write_json_lines, "application/jsonl"),
}


def _record(case: Content) -> JSONObject:
    """The case by the file's columns. The type of its expected output decides which of three columns holds it."""
    record: JSONObject = {"name": case["name"], "inputs": case["inputs"]}
    expected = case["expected"]
    if isinstance(expected, dict):
        record["expected_output"] = expected
    elif isinstance(expected, str):
        record["expected_text"] = expected
    elif expected is not None:
        record["expected_json"] = expected
    optional_columns = COLUMNS[COLUMNS.index("tags") :]
    return record | {name: case[name] for name in optional_columns if case[name]}


def _fits_a_cell(text: str) -> bool:
    """Whether the text would be read back unchanged from a CSV cell. If not, it is written as JSON."""
    return bool(text.strip()) and "\x00" not in text and jsontext.encodable(text) == text


def _cell(column: str, value: Any) -> str:
    """The value as a cell's text. `to_cell` keeps a spreadsheet from taking that text for a formula."""
    return to_cell(value if column in _TEXT_COLUMNS else jsontext.dumps(value))


def csv_line(cells: Iterable[str]) -> str:
    line = io.StringIO()
    csv.writer(line).writerow(cells)
    return line.getvalue()
