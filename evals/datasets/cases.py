"""Changes to the cases of a dataset's draft.

A case's content is the columns in `CONTENT`, and its `digest` is a hash of them. Its `revision` counts its changes, so
that a change which was based on an older one can be refused. Positions give the order, and start `POSITION_STEP` apart,
so that a case can be put between two others.

The dataset keeps its number of cases and all their tags. Its `edited` says that the draft was edited after the newest
version was published. `open_draft` locks the dataset, and refuses an archived one.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from hashlib import sha256
from typing import Annotated, Any
from uuid import UUID

from django.db import transaction
from django.db.models import Max, QuerySet
from django.utils import timezone
from pydantic import AfterValidator, Field, PlainValidator, ValidationInfo, WrapValidator, field_validator

from evals.datasets.actions import open_draft
from evals.datasets.files.sizes import ContentSize
from evals.datasets.models import CONTENT, POSITION_STEP, Case, Dataset
from evals.datasets.names import assign_names, copy_name, name_faults
from evals.datasets.order import position_beside
from evals.datasets.simulation import Simulate, require_fit
from evals.evaluators.registry import Specs
from orchestrator.access.workspaces.models import Workspace
from orchestrator.calls.canned import ToolResponses
from orchestrator.errors import Conflict, Invalid, NotFound, TooLarge
from orchestrator.files.actions import use_files
from orchestrator.schemas import Change, Count, Name, Schema, as_invalid, report_wrong_entries
from orchestrator.storage.bulk import insert_rows, update_rows
from orchestrator.storage.chunks import read_each
from orchestrator.storage.records import new_id
from orchestrator.text import jsontext
from orchestrator.text.jsontext import JSONObject

MOST_TAGS = 50
MOST_TURNS = 50
_COLUMN_OF_FIELD = {"input": "inputs", "expected_output": "expected"}  # where the API and the database differ


def _as_object(value: Any) -> JSONObject:
    if isinstance(value, str):
        try:
            value = jsontext.loads(value)
        except ValueError as error:
            raise ValueError(f"Expected a JSON object, or one written as a string. {error}") from None
    if not isinstance(value, dict):
        raise ValueError("Expected a JSON object, or one written as a string")
    return value


Inputs = Annotated[JSONObject, PlainValidator(_as_object, json_schema_input_type=JSONObject | str)]
Tags = Annotated[list[Name], Field(max_length=MOST_TAGS), AfterValidator(lambda tags: list(dict.fromkeys(tags)))]
Metadata = Annotated[JSONObject, Field(description="Your own facts about the case. Never sent to the agent.")]
Turns = Annotated[
    list[Inputs], Field(max_length=MOST_TURNS, description="The inputs of earlier turns, sent before `input`.")
]


class NewCase(Schema):
    name: Name | None = None
    input: Inputs
    expected_output: Any = None
    tags: Tags = Field(default_factory=list)
    evaluators: Specs = Field(default_factory=list)
    source_trace_id: Name | None = None  # the trace that the case was made from
    turns: Turns = Field(default_factory=list)
    tool_responses: ToolResponses = Field(default_factory=list)
    metadata: Metadata = Field(default_factory=dict)
    simulate: Simulate | None = None

    @field_validator("simulate")
    @classmethod
    def _fits_the_case(cls, simulate: JSONObject | None, info: ValidationInfo) -> JSONObject | None:
        if "input" in info.data:  # otherwise the inputs have a fault of their own
            require_fit(simulate, info.data["input"], info.data.get("turns", []))
        return simulate


def _read_cases(items: object, validate: Callable[[object], list[NewCase]], info: ValidationInfo) -> list[NewCase]:
    """Validates a list of cases. Too many for the request's workspace are refused first, since each takes time."""
    if isinstance(items, list) and isinstance(info.context, Workspace):
        _refuse_more_than(info.context.max_import_cases, len(items))
        _refuse_too_much_json_in_texts(items)
    return report_wrong_entries(items, validate)


def _refuse_too_much_json_in_texts(items: list[object]) -> None:
    """Limits the inputs that are written as strings, since the limits on a request's body do not look inside those."""
    size = ContentSize()
    for item in items:
        if not isinstance(item, dict):
            continue
        turns = item["turns"] if isinstance(item.get("turns"), list) else []
        for inputs in [item.get("input"), *turns]:
            if isinstance(inputs, str):
                size.add_json_text(inputs)


CaseList = Annotated[list[NewCase], Field(min_length=1), WrapValidator(_read_cases)]


class NewCases(Schema):
    items: CaseList


class CaseChange(Change):
    clearable = {"expected_output", "simulate"}  # the fields that may be set to null

    revision: Count
    name: Name | None = None
    input: Inputs | None = None
    expected_output: Any = None
    tags: Tags | None = None
    evaluators: Specs | None = None
    turns: Turns | None = None
    tool_responses: ToolResponses | None = None
    metadata: Metadata | None = None
    simulate: Simulate | None = None


class Selection(Schema):
    ids: Annotated[list[UUID], Field(min_length=1, max_length=10_000)]


class TagChange(Schema):
    add: Tags = []
    remove: Tags = []


class Tagging(TagChange, Selection):
    pass


def refuse_too_many(dataset: Dataset, count: int) -> None:
    _refuse_more_than(dataset.workspace.max_import_cases, count)


def _refuse_more_than(limit: int, count: int) -> None:
    if count > limit:
        raise TooLarge(f"This workspace takes up to {limit:,} cases at once. An owner can raise that (maxImportCases).")


@transaction.atomic
def add_cases(dataset: Dataset, items: Sequence[NewCase]) -> list[dict[str, object]]:
    """Adds all of the cases to the draft, or none. Returns the new rows."""
    refuse_too_many(dataset, len(items))
    open_draft(dataset)
    use_files_of_cases(dataset, items)
    return append_cases(dataset, contents_of(items, dataset.case_names()))


def use_files_of_cases(dataset: Dataset, items: Sequence[NewCase]) -> None:
    """Raises Invalid if a case refers to a file that the workspace does not have. Call it in the saving transaction."""
    values: dict[str, object] = {}
    for index, item in enumerate(items):
        values[f"items.{index}.input"] = item.input
        if item.turns:
            values[f"items.{index}.turns"] = item.turns
    try:
        use_files(dataset.workspace_id, values)
    except Invalid as refusal:
        details = [{**detail, "row": int(detail["field"].split(".")[1]) + 1} for detail in refusal.details]
        raise Invalid(refusal.message, code=refusal.code, details=details) from None


def contents_of(items: Sequence[NewCase], existing: set[str]) -> list[dict[str, object]]:
    """The columns of each new case, with a name that no other case has."""
    faults = name_faults([item.name for item in items], existing)
    if faults:
        details = [
            {"field": f"items.{index}.name", "row": index + 1, "message": message} for index, message in faults.items()
        ]
        raise Invalid.listing(details)
    names = assign_names([(item.name, item.input) for item in items], existing)
    contents = []
    for item, name in zip(items, names, strict=True):
        content = {_COLUMN_OF_FIELD.get(field, field): value for field, value in item}
        content["name"] = name
        contents.append(content)
    return contents


def append_cases(dataset: Dataset, contents: Iterable[Mapping[str, object]]) -> list[dict[str, object]]:
    """Inserts cases that are already validated, and returns the new rows. Call `open_draft` first."""
    last = dataset.cases.aggregate(last=Max("position"))["last"] or 0
    shared = {"dataset_id": dataset.id, "created_at": timezone.now(), "revision": 1}
    rows = [
        {"id": new_id(), "position": last + number * POSITION_STEP, "digest": digest_of(content), **content, **shared}
        for number, content in enumerate(contents, 1)
    ]
    insert_rows(Case, rows)
    tags = set(dataset.tags)
    for row in rows:
        assert isinstance(row["tags"], list)
        tags.update(row["tags"])
    dataset.change(case_count=dataset.case_count + len(rows), tags=sorted(tags), edited=True)
    return rows


@transaction.atomic
def change_case(case: Case, data: CaseChange) -> Case:
    dataset = case.dataset
    current = reopen(case)
    if data.revision != current.revision:
        message = f"Someone changed this case in the meantime: it is now at revision {current.revision}."
        raise Conflict(message, code="stale_revision")
    if data.name and dataset.cases.filter(name=data.name).exclude(id=case.id).exists():
        raise Invalid.at("name", f"The dataset already has a case named {data.name}.")
    use_files(dataset.workspace_id, {"input": data.input, "turns": data.turns})
    given = {_COLUMN_OF_FIELD.get(name, name): value for name, value in data.given().items()}
    content = current.content() | {name: given[name] for name in CONTENT if name in given}
    _require_fitting_simulation(Case(**content))
    if digest_of(content) != current.digest:
        retagged = content["tags"] != current.tags
        current.change(**content, digest=digest_of(content), revision=current.revision + 1)
        dataset.change(edited=True, tags=_tags_in_use(dataset) if retagged else dataset.tags)
    return current


def _require_fitting_simulation(case: Case) -> None:
    try:
        require_fit(case.simulate, case.inputs, case.turns)
    except ValueError as error:
        raise as_invalid(error, "simulate") from None


@transaction.atomic
def duplicate_case(case: Case) -> Case:
    dataset = case.dataset
    current = reopen(case)
    new_name = copy_name(current.name, is_taken=lambda name: dataset.cases.filter(name=name).exists())
    content = current.content() | {"name": new_name}
    copy = dataset.cases.create(**content, digest=digest_of(content), position=position_beside(current, after=True))
    dataset.change(case_count=dataset.case_count + 1, edited=True)
    return copy


@transaction.atomic
def delete_cases(dataset: Dataset, chosen: QuerySet[Case]) -> int:
    open_draft(dataset)
    deleted, _ = chosen.filter(dataset=dataset).delete()
    if deleted:
        dataset.change(case_count=dataset.case_count - deleted, tags=_tags_in_use(dataset), edited=True)
    return deleted


@transaction.atomic
def tag_cases(dataset: Dataset, chosen: QuerySet[Case], data: TagChange) -> int:
    open_draft(dataset)
    changed = []
    for case in read_each(chosen.filter(dataset=dataset)):
        tags = [tag for tag in dict.fromkeys([*case.tags, *data.add]) if tag not in data.remove]
        if len(tags) > MOST_TAGS:
            raise Invalid.at("add", f"The case {case.name} would have more than {MOST_TAGS} tags.")
        if tags != case.tags:
            digest = digest_of(case.content() | {"tags": tags})
            changed.append({"id": case.id, "tags": tags, "digest": digest, "revision": case.revision + 1})
    if changed:
        update_rows(Case, changed)
        dataset.change(tags=_tags_in_use(dataset), edited=True)
    return len(changed)


def reopen(case: Case) -> Case:
    """Locks the case's dataset, and reads the case again. Raises NotFound if it was deleted."""
    open_draft(case.dataset)
    current = case.dataset.cases.filter(id=case.id).first()
    if current is None:
        raise NotFound("Someone deleted this case in the meantime.")
    return current


def digest_of(content: Mapping[str, object]) -> str:
    # Stored digests of cases without metadata or a simulated user do not cover those keys, and must stay valid.
    covered = {name: value for name, value in content.items() if name not in ("metadata", "simulate") or value}
    return sha256(jsontext.dumps(covered).encode()).hexdigest()


def _tags_in_use(dataset: Dataset) -> list[str]:
    tag_lists = dataset.cases.values_list("tags", flat=True).distinct()
    return sorted({tag for tags in tag_lists for tag in tags})
