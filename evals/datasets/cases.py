"""Changes to the cases of a dataset's draft."""

import re
from collections import Counter
from collections.abc import Sequence
from hashlib import sha256
from typing import Annotated, Any

from django.db import transaction
from django.db.models import Max
from django.utils import timezone
from pydantic import AfterValidator, Field, PlainValidator

from evals.datasets.actions import open_draft
from evals.datasets.models import Case, Dataset
from evals.evaluators.registry import Specs
from orchestrator import jsontext
from orchestrator.errors import Conflict, Invalid, NotFound, TooLarge
from orchestrator.schemas import Change, Count, Name, Schema
from orchestrator.storage.bulk import insert_rows
from orchestrator.storage.records import new_id

POSITION_STEP = 2**20
CONTENT = ("name", "inputs", "expected", "tags", "evaluators")
_COLUMNS = {"input": "inputs", "expected_output": "expected"}


def _object(value: Any) -> dict[str, Any]:
    if isinstance(value, str):
        try:
            value = jsontext.loads(value)
        except ValueError as error:
            raise ValueError(f"Expected a JSON object, or one written as a string. {error}") from None
    if not isinstance(value, dict):
        raise ValueError("Expected a JSON object, or one written as a string")
    return value


Inputs = Annotated[dict[str, Any], PlainValidator(_object, json_schema_input_type=dict[str, Any] | str)]
Tags = Annotated[list[Name], Field(max_length=50), AfterValidator(lambda tags: list(dict.fromkeys(tags)))]


class NewCase(Schema):
    name: Name | None = None
    input: Inputs
    expected_output: Any = None
    tags: Tags = Field(default_factory=list)
    evaluators: Specs = Field(default_factory=list)


class NewCases(Schema):
    items: Annotated[list[NewCase], Field(min_length=1)]


class CaseChange(Change):
    clearable = {"expected_output"}

    revision: Count
    name: Name | None = None
    input: Inputs | None = None
    expected_output: Any = None
    tags: Tags | None = None
    evaluators: Specs | None = None


@transaction.atomic
def add_cases(dataset: Dataset, items: Sequence[NewCase]) -> list[dict[str, Any]]:
    """All or none. Returns the new rows."""
    if len(items) > (limit := dataset.workspace.max_import_cases):
        raise TooLarge(f"This workspace takes up to {limit:,} cases at once (maxImportCases).")
    open_draft(dataset)
    names = _assign_names(items, set(dataset.cases.values_list("name", flat=True)))
    last = dataset.cases.aggregate(last=Max("position"))["last"] or 0
    shared = {"dataset_id": dataset.id, "created_at": timezone.now(), "revision": 1}
    rows = []
    for number, (name, item) in enumerate(zip(names, items, strict=True), 1):
        content = dict(zip(CONTENT, (name, item.input, item.expected_output, item.tags, item.evaluators), strict=True))
        position = last + number * POSITION_STEP
        rows.append({"id": new_id(), "position": position, "digest": _digest(content), **content, **shared})
    insert_rows(Case, rows)
    dataset.change(case_count=dataset.case_count + len(rows), edited=True)
    return rows


@transaction.atomic
def change_case(case: Case, data: CaseChange) -> Case:
    dataset = case.dataset
    open_draft(dataset)
    current = dataset.cases.filter(id=case.id).first()
    if current is None:
        raise NotFound("Someone deleted this case in the meantime.")
    if data.revision != current.revision:
        message = f"Someone changed this case in the meantime: it is now at revision {current.revision}."
        raise Conflict(message, code="stale_revision")
    if data.name and dataset.cases.filter(name=data.name).exclude(id=case.id).exists():
        raise Invalid.at("name", f"The dataset already has a case named {data.name}.")
    given = {_COLUMNS.get(name, name): value for name, value in data.given().items()}
    content = {name: given.get(name, getattr(current, name)) for name in CONTENT}
    if _digest(content) != current.digest:
        current.change(**content, digest=_digest(content), revision=current.revision + 1)
        dataset.change(edited=True)
    return current


@transaction.atomic
def delete_case(case: Case) -> None:
    dataset = case.dataset
    open_draft(dataset)
    deleted, _ = dataset.cases.filter(id=case.id).delete()
    dataset.change(case_count=dataset.case_count - deleted, edited=True)


def _digest(content: dict[str, Any]) -> str:
    return sha256(jsontext.dumps(content).encode()).hexdigest()


def _assign_names(items: Sequence[NewCase], existing: set[str]) -> list[str]:
    given = Counter(item.name for item in items if item.name)
    faults = [
        {"field": f"items.{index}.name", "row": index + 1, "message": message}
        for index, item in enumerate(items)
        if item.name and (message := _name_fault(item.name, existing, given))
    ]
    if faults:
        raise Invalid.listing(faults)
    taken, copies = existing | set(given), Counter[str]()
    return [item.name or _unused(_name_from(item.input), taken, copies) for item in items]


def _name_fault(name: str, existing: set[str], given: Counter[str]) -> str | None:
    if name in existing:
        return f"The dataset already has a case named {name}."
    return f"The name {name} is used more than once." if given[name] > 1 else None


def _name_from(inputs: dict[str, Any]) -> str:
    """From the content and not the row number, so that runs still line up after cases are moved."""
    first_text = next((value for value in inputs.values() if isinstance(value, str)), "")
    words = "-".join(re.findall(r"\w+", first_text[:200])[:6])[:40].strip("-")
    return f"{words or 'case'}-{_digest(inputs)[:6]}"


def _unused(stem: str, taken: set[str], copies: Counter[str]) -> str:
    while True:
        copies[stem] += 1
        name = stem if copies[stem] == 1 else f"{stem}-{copies[stem]}"
        if name not in taken:
            taken.add(name)
            return name
