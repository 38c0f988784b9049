"""Turns the import page's choices into a mapping, which says which column has which role, such as name or inputs.

The server keeps no copy of the file: the browser sends it again with every change.

A `Table` is the file as it was read, and a `Preview` is what importing it would do. A preview's `faults` are the rows
that need fixing, and its `doubts` those that are probably no cases, such as a row of totals. A preset says how to read
the files of one other tool.
"""

from collections import defaultdict
from dataclasses import dataclass
from hashlib import sha256

from django.http import QueryDict

from evals.datasets.files.mapping import ROLES, Mapping
from evals.datasets.files.tables import MAX_COLUMNS, Table
from evals.datasets.imports.preview import Preview
from orchestrator.text import jsontext
from orchestrator.text.jsontext import JSONObject

MOST_FAULTS_SHOWN = 100
MOST_NESTED_FIELDS = 20
ROLE_LABELS = {
    "": "Leave out",
    "inputs": "Input",
    "expected": "Expected output",
    "name": "Name",
    "tags": "Tags",
    "metadata": "Metadata",
    "inputs_from": "All inputs, as JSON",
    "evaluators": "Evaluators, as JSON",
    "turns": "Earlier turns, as JSON",
    "tool_responses": "Tool responses, as JSON",
    "simulate": "Simulated user’s goal",
    "source_trace_id": "Source trace id",
}


@dataclass
class ColumnChoice:
    name: str
    example: object
    role: str
    rename: str


@dataclass
class FlaggedRow:
    row: int
    reason: str
    is_skipped: bool


def flagged_rows(preview: Preview) -> list[FlaggedRow]:
    """The first rows that need fixing, and those that were ticked to be left out."""
    reasons: defaultdict[int, list[str]] = defaultdict(list)
    for row, reason in preview.faults[:MOST_FAULTS_SHOWN]:
        # The fault for a doubtful row ends with advice on what to do. That is cut off, since the page gives its own.
        is_a_doubt = row in preview.doubts and reason.startswith(preview.doubts[row])
        reasons[row].append(preview.doubts[row] if is_a_doubt else reason)
    flagged = [FlaggedRow(row, " ".join(texts), is_skipped=False) for row, texts in reasons.items()]
    flagged += [FlaggedRow(row, preview.doubts.get(row, ""), is_skipped=True) for row in preview.mapping.skip_rows]
    return sorted(flagged, key=lambda flagged_row: flagged_row.row)


def reading_options(posted: QueryDict) -> JSONObject:
    """The posted options for how to read the file. They are dropped when another file is chosen."""
    # `file_seen` is the name of the file for which the page was last drawn.
    if posted.get("file_seen") != posted.get("file_name"):
        return {}
    names = ("sheet", "preset", "separator", "encoding", "scoring", "doubtfulRows")
    options: JSONObject = {name: posted[name] for name in names if posted.get(name)}
    # The digits are cut short, because int() refuses very long numbers.
    header = posted.get("header", "")
    if header.isdecimal():
        options["headerRow"] = int(header[:6])
    else:
        options["header"] = header != "none"
    options["skipRows"] = [int(row[:9]) for row in posted.getlist("skip_rows") if row.isdecimal()]
    options["skipUnsupported"] = "skip_unsupported" in posted
    return options


def layout_of(table: Table, preset: str | None) -> str:
    """A digest of the file's columns. The user's choices for them are kept for any file that has the same digest."""
    return sha256(jsontext.dumps([list(table.columns), preset]).encode()).hexdigest()[:16]


def posted_roles(posted: QueryDict, table: Table) -> JSONObject:
    """The part of a mapping that says what each column becomes."""
    by_role: defaultdict[str, dict[str, str]] = defaultdict(dict)  # each role's columns, by their new names
    for index, column in enumerate(_offered_columns(table)):
        role = posted.get(f"role-{index}", "")
        new_name = posted.get(f"rename-{index}", "").strip() or column
        by_role[role][new_name] = column

    # Most roles take a single column.
    roles: JSONObject = {}
    for role in ROLES:
        key = Mapping.model_fields[role].alias or role
        roles[key] = next(iter(by_role[role].values()), None)
    roles["inputs"] = by_role["inputs"]
    roles["tags"] = list(by_role["tags"].values())
    roles["metadata"] = by_role["metadata"]
    expected = by_role["expected"]
    is_renamed = any(new_name != column for new_name, column in expected.items())
    if len(expected) > 1 or is_renamed:
        roles["expected"] = expected
    roles["expectedExtract"] = posted.get("extract") or None  # a pattern that picks a part of the expected output
    return roles


def column_choices(preview: Preview) -> list[ColumnChoice]:
    mapping = preview.mapping
    first_record = _first_record(preview.table)
    roles = {column: role for role in ROLES for column in mapping.columns(role)}
    new_names: dict[str | int, str] = {}
    for columns in (mapping.inputs, mapping.expected, mapping.metadata):
        if isinstance(columns, dict):
            new_names |= {column: name for name, column in columns.items() if name != column}
    choices = []
    for column in _offered_columns(preview.table):
        example = jsontext.follow(first_record, column) if jsontext.has(first_record, column) else None
        choices.append(ColumnChoice(column, example, roles.get(column, ""), new_names.get(column, "")))
    return choices


def _offered_columns(table: Table) -> list[str]:
    """The columns, each followed by the fields of the object that it holds in the first record."""
    first_record = _first_record(table)
    paths = []
    for column in table.columns:
        paths.append(column)
        value = first_record.get(column)
        if isinstance(value, dict) and len(value) <= MOST_NESTED_FIELDS:
            paths += [f"{column}.{key}" for key in value]
    return list(dict.fromkeys(paths))[:MAX_COLUMNS]


def _first_record(table: Table) -> JSONObject:
    if not table.records:
        return {}
    _row, record = table.records[0]
    return record
