"""Turns one record of an imported file into the JSON of a new case.

The mapping says which column is which part of the case, and the preset describes the tool that wrote the file. "Own"
means Setpoint's own file format.

A table `has_cells` if it is a sheet (CSV or a workbook), in which every value is text. A `BadCell` holds a
spreadsheet's error in place of a value. A mapping's `inputs` are columns with one input each, while `inputs_from` is
one column with all of them. `plain` gives a column's name in snake case.
"""

import re
from typing import Any

from evals.datasets.files.cells import from_cell
from evals.datasets.files.mapping import ROLES, Mapping
from evals.datasets.files.presets import OWN, OWN_EXPECTED, Preset
from evals.datasets.files.tables import BadCell, Table, plain
from evals.evaluators.patterns import last_match
from orchestrator.text import jsontext
from orchestrator.text.jsontext import JSONObject

_MISSING = object()
# The columns in which other tools keep a whole object of metadata.
_METADATA_OBJECTS = ("metadata", "additional_metadata", "custom_column_key_values")


class RowReader:
    """Reads the records of one table. The mapping must spell its columns as the file does."""

    def __init__(self, table: Table, mapping: Mapping, preset: Preset) -> None:
        self._table = table
        self._mapping = mapping
        self._preset = preset
        self._json_cells = table.has_cells and preset.json_cells
        # A file in Setpoint's own format is read strictly, so that inputs must be an object, for example. That does not
        # hold if the user has mapped its inputs some other way.
        self._is_own = preset is OWN and mapping.inputs_from == table.column("inputs")
        own_expected = self._is_own and isinstance(mapping.expected, str) and plain(mapping.expected) in OWN_EXPECTED
        self._own_expected = {name: table.column(name) for name in OWN_EXPECTED} if own_expected else {}
        needed = {column for role in ROLES if role != "metadata" for column in mapping.columns(role)}
        self._needed = [column for column in table.columns if column in needed or preset.reads(column)]
        self._metadata_columns = _by_name(mapping.metadata)
        self._object_columns = {
            column
            for key, column in self._metadata_columns.items()
            if plain(key) in _METADATA_OBJECTS or isinstance(mapping.metadata, str)
        }

    def read(self, record: JSONObject) -> JSONObject:
        """The case for this record, in the API's form. Raises ValueError with what is wrong with the record."""
        mapping = self._mapping
        for column in self._needed:
            if isinstance(record.get(column), BadCell):
                raise ValueError(record[column].fault)
        expected = self._expected(record)
        evaluators = list(_json_list(record, mapping.evaluators))
        # In some tools' files, a list of expected outputs means that any one of them is right.
        if self._preset.lists_are_choices and isinstance(expected, list):
            evaluators.append({"type": "one_of"})
        return {
            "name": self._text_in(record, mapping.name),
            "input": self._inputs(record),
            "expectedOutput": expected,
            "tags": [tag for column in mapping.columns("tags") for tag in _tags(_get(record, column))],
            "evaluators": evaluators,
            "sourceTraceId": self._text_in(record, mapping.source_trace_id),
            "turns": _json_list(record, mapping.turns),
            "toolResponses": _json_list(record, mapping.tool_responses),
            "metadata": self._metadata(record),
            "simulate": _simulate(record, mapping.simulate),
        }

    def _metadata(self, record: JSONObject) -> JSONObject:
        """The case's metadata.

        A column such as `metadata` that holds an object is merged in field by field, unless that would overwrite a key.
        """
        cells = {key: _get(record, column) for key, column in self._metadata_columns.items()}
        filled = {key: cell for key, cell in cells.items() if not _is_blank(cell)}
        metadata: JSONObject = {}
        for key, cell in filled.items():
            value = str(cell) if isinstance(cell, BadCell) else self._value(cell)
            if self._metadata_columns[key] in self._object_columns:
                value = jsontext.structure_or_text(value) if isinstance(value, str) else value
                if isinstance(value, dict) and not value.keys() & ({*filled, *metadata} - {key}):
                    metadata |= value
                    continue
            metadata[key] = value
        return metadata

    def _text_in(self, record: JSONObject, column: Any) -> str | None:
        value = _get(record, column)
        return None if _is_blank(value) else self._own_text(jsontext.as_text(value))

    def _own_text(self, text: str) -> str:
        """The text without the apostrophe that Setpoint's CSV export puts before what looks like a formula."""
        return from_cell(text) if self._is_own and self._table.has_cells else text

    def _inputs(self, record: JSONObject) -> JSONObject:
        inputs: JSONObject = {}
        column = self._mapping.inputs_from
        if column is not None:
            inputs |= self._whole_inputs(str(column), _get(record, column))
        for name, column in _by_name(self._mapping.inputs).items():
            value = _get(record, column)
            if value is not _MISSING:
                inputs[name] = self._value(value)
            elif plain(column) not in self._preset.extras:  # those are the tool's optional columns
                raise ValueError(f"{column} is missing.")
        return inputs

    def _whole_inputs(self, column: str, value: Any) -> JSONObject:
        """The inputs from one column that holds them all.

        Outside Setpoint's formats, a bare value becomes one input.
        """
        if _is_blank(value):
            raise ValueError(f"{column} is required.")
        if self._is_own or self._preset.key == "setpoint-items":
            return _require_object(column, value, parse=self._table.has_cells or not self._is_own)
        if self._table.has_cells and str(value).lstrip().startswith("{"):
            return _require_object(column, value, parse=True)
        return value if isinstance(value, dict) else {column: self._value(value)}

    def _expected(self, record: JSONObject) -> Any:
        value = self._whole_expected(record)
        pattern = self._mapping.expected_extract
        if not pattern:
            return value
        extracted = None if value is None else last_match(pattern, [jsontext.as_text(value)])
        if _is_blank(extracted):
            raise ValueError(f"Nothing in the expected output matches {pattern}")
        return extracted

    def _whole_expected(self, record: JSONObject) -> Any:
        chosen = self._mapping.expected
        if self._own_expected:
            return self._own_expected_value(record)
        if isinstance(chosen, list | dict):  # several columns make an object
            values = {name: self._value(_get(record, column)) for name, column in _by_name(chosen).items()}
            if all(_is_blank(value) for value in values.values()):
                return None
            return {name: value for name, value in values.items() if value is not _MISSING}
        value = _get(record, chosen)
        if value is _MISSING or (self._table.has_cells and _is_blank(value)):
            return None
        return self._value(value)

    def _own_expected_value(self, record: JSONObject) -> Any:
        """The expected output in Setpoint's own format, which has a column each for an object, text and other JSON."""
        has_cells = self._table.has_cells
        given = {}
        for name, column in self._own_expected.items():
            value = record.get(column) if column else None
            if value is not None and not (has_cells and value == ""):
                given[name] = value
        if not given:
            return None
        if len(given) > 1:
            raise ValueError(f"Give only one of {' and '.join(given)}.")
        name, value = given.popitem()
        if name == "expected_output":
            return _require_object(name, value, parse=has_cells, hint=" For plain text, use expected_text.")
        if name == "expected_text":
            return self._own_text(jsontext.as_text(value))
        return _parsed(name, from_cell(str(value))) if has_cells else value

    def _value(self, value: Any) -> Any:
        """The value, parsed if it is a cell that spells a JSON object or list and the preset allows that."""
        structured = jsontext.structure(value) if self._json_cells and isinstance(value, str) else None
        return value if structured is None else structured


def _get(record: JSONObject, column: Any) -> Any:
    try:
        return _MISSING if column is None else jsontext.follow(record, column)
    except LookupError:
        return _MISSING


def _json_list(record: JSONObject, column: Any) -> list[Any]:
    value = _get(record, column)
    if _is_blank(value):
        return []
    if isinstance(value, str):
        value = _parsed(column, value)
    return value if isinstance(value, list) else [value]


def _simulate(record: JSONObject, column: Any) -> Any:
    """A simulated user's settings. Plain text is the goal."""
    value = _get(record, column)
    if _is_blank(value):
        return None
    if not isinstance(value, str):
        return value
    return _parsed(column, value) if value.lstrip().startswith("{") else {"goal": value}


def _is_blank(value: Any) -> bool:
    return value is _MISSING or value is None or (isinstance(value, str) and not value.strip())


def _by_name(columns: Any) -> JSONObject:
    """Columns by the name that each gets in the case, whether they were given as one column, a list or a dict."""
    if isinstance(columns, str):
        return {columns: columns}
    if isinstance(columns, dict):
        return columns
    return {column: column for column in columns or []}


def _parsed(column: str, text: str) -> Any:
    try:
        return jsontext.loads(text, unique_keys=True)
    except ValueError as error:
        curly = " It has curly quotes, where JSON needs straight ones." if re.search("[“”]", text) else ""
        raise ValueError(f"{column} is not valid JSON. {error}.{curly}") from None


def _require_object(column: str, value: Any, *, parse: bool, hint: str = "") -> JSONObject:
    if parse and isinstance(value, str) and value.lstrip().startswith("{"):
        value = _parsed(column, value.strip())
    if not isinstance(value, dict):
        raise ValueError(f'{column} must be a JSON object, such as {{"amount": 500}}.{hint}')
    return value


def _tags(value: Any) -> list[str]:
    if isinstance(value, str):
        structured = jsontext.structure(value)
        value = re.split("[,;]", value, maxsplit=10_000) if structured is None else structured
    if isinstance(value, dict):
        value = [f"{key}:{jsontext.as_text(item)}" for key, item in value.items()]
    tags = value if isinstance(value, list) else [value]
    return [jsontext.as_text(tag) for tag in tags if not _is_blank(tag)]
