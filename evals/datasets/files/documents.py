"""Reads the records of a JSON, JSON Lines or YAML file into a table.

A record is one case as the file states it. The `Table` collects them: `add` takes a record, and `flag` notes one that
cannot be read, so that the rest still can. `unreadable` makes the refusal of a whole file.
"""

import re
from collections.abc import Iterator
from typing import Any

from evals.datasets.files.sizes import ContentSize, TooMuchContent
from evals.datasets.files.tables import LIST_KEYS, Table, unreadable
from evals.datasets.files.yaml_text import load_yaml
from orchestrator.text import jsontext
from orchestrator.text.jsontext import JSONObject

_BLANKS_AND_A_LINE = re.compile(r"(\s*+)([^\n]*)")
_NO_NAN = "NaN and Infinity are not JSON. Use null, or put them in quotes."


def read_json(text: str, table: Table) -> None:
    try:
        document = jsontext.loads(text, allow_nan=True, unique_keys=True)
    except jsontext.TooManyValues:
        raise TooMuchContent from None
    except ValueError as error:
        if str(error).startswith("Extra data") and text.lstrip().startswith("{"):
            return read_json_lines(text, table)
        raise unreadable(f"This is not valid JSON. {error}.") from None
    return _add_document(document, table, may_hold_nan="NaN" in text or "Infinity" in text)


def read_json_lines(text: str, table: Table) -> None:
    size = ContentSize()
    for number, line in _lines_with_content(text):
        size.add_json_text(line)
        try:
            _add_record(number, jsontext.loads(line, unique_keys=True), table)
        except ValueError as error:
            table.flag(number, f"This line is not valid JSON. {str(error).replace('line 1 ', '')}.")


def read_yaml(text: str, table: Table) -> None:
    _add_document(load_yaml(text, table.most_rows), table, may_hold_nan=True)


def _lines_with_content(text: str) -> Iterator[tuple[int, str]]:
    """Yields each line that is not blank, with its number."""
    # Not splitlines: JSON strings may hold the other characters that it splits at.
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    number = 1
    for match in _BLANKS_AND_A_LINE.finditer(text):
        blanks, content = match.groups()
        number += blanks.count("\n")
        indent = blanks.rpartition("\n")[2]
        if content:
            yield number, indent + content


def is_promptfoo_config(document: JSONObject) -> bool:
    """Whether the file is a config of promptfoo, another evaluation tool, which calls its cases `tests`."""
    has_other_cases = document.keys() & (set(LIST_KEYS) - {"tests"})
    has_prompts = "prompts" in document and document.keys() & {"description", "providers", "targets", "tests"}
    if "defaultTest" in document or ((has_prompts or "scenarios" in document) and not has_other_cases):
        return True
    tests = document.get("tests")
    entries = tests if isinstance(tests, list) else [tests]
    return any(isinstance(entry, str) for entry in entries)  # the name of a file of tests


def _add_document(document: Any, table: Table, *, may_hold_nan: bool) -> None:
    records = document
    if isinstance(document, dict) and is_promptfoo_config(document):
        table.document = document
        if may_hold_nan and _holds_nan(document):
            raise unreadable(_NO_NAN)
        tests = document.get("tests")  # tests in other files are added later, by `promptfoo.config`
        records = [test for test in tests if isinstance(test, dict)] if isinstance(tests, list) else []
    elif isinstance(document, dict):
        key = next((key for key in LIST_KEYS if key in document), None)
        if key:
            records = document[key]
            table.document = document
            table.records_key = key
        else:
            records = [document]  # a single case
    if not isinstance(records, list):
        raise unreadable("The file must hold a list of cases. A list that it only points to cannot be read.")
    for number, record in enumerate(records, 1):
        if may_hold_nan and _holds_nan(record):
            table.flag(number, _NO_NAN)
        else:
            _add_record(number, record, table)


def _add_record(number: int, record: Any, table: Table) -> None:
    if isinstance(record, dict):
        table.add(number, record)
    else:
        table.flag(number, "A case must be an object.")


def _holds_nan(value: Any) -> bool:
    """Whether the value holds NaN or an infinity. Finite numbers are read as int or Decimal, so any float is one."""
    if isinstance(value, dict | list):
        return any(map(_holds_nan, value.values() if isinstance(value, dict) else value))
    return isinstance(value, float)
