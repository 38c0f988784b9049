"""Input that is far larger, or takes far more work, than usual. Tests and a benchmark send it."""

import io
import json
import zipfile
from typing import Literal

import openpyxl
from pydantic import BaseModel


class Equals(BaseModel):
    field: str
    value: int


class And(BaseModel):
    op: Literal["and"]
    of: list["And | Or | Not | Equals"]


class Or(BaseModel):
    op: Literal["or"]
    of: list["And | Or | Not | Equals"]


class Not(BaseModel):
    op: Literal["not"]
    of: list["And | Or | Not | Equals"]


class Search(BaseModel):
    filter: And | Or | Not | Equals


FILTER_SCHEMA = Search.model_json_schema()
# This is what Pydantic writes for `names: list[str] | None`.
NAMES_SCHEMA = {
    "type": "object",
    "properties": {"names": {"anyOf": [{"type": "array", "items": {"type": "string"}}, {"type": "null"}]}},
}


def wrong_filter(depth: int, leaves: int = 1) -> str:
    """An answer for `FILTER_SCHEMA`, whose leaves have a value of the wrong type."""
    level: list[object] = [{"field": "a", "value": "x"}] * leaves
    for _ in range(depth):
        level = [{"op": "and", "of": level}]
    return json.dumps({"filter": level[0]})


def wrong_names(count: int) -> str:
    return '{"names": [' + ",".join(["1"] * count) + "]}"


def yaml_cases(count: int) -> str:
    return "".join(f"- question: q{number}\n  answer: a\n" for number in range(count))


def workbook_with(rows_xml: str, after_rows_xml: str = "") -> bytes:
    """A workbook with the header "question, answer", and below it rows that are given as XML."""
    book = openpyxl.Workbook()
    book.worksheets[0].append(["question", "answer"])
    saved = io.BytesIO()
    book.save(saved)
    result = io.BytesIO()
    with zipfile.ZipFile(saved) as source, zipfile.ZipFile(result, "w", zipfile.ZIP_DEFLATED) as target:
        for name in source.namelist():
            content = source.read(name).replace(b"</sheetData>", f"{rows_xml}</sheetData>{after_rows_xml}".encode())
            target.writestr(name, content, compresslevel=1)
    return result.getvalue()


def workbook_of(rows: int, columns: int) -> bytes:
    return workbook_with(f"<row>{'<c><v>1</v></c>' * columns}</row>" * rows)
