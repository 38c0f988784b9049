"""The base of every input schema. The API, the forms and the command all validate through these."""

import math
import re
from collections.abc import Callable, Mapping
from decimal import Decimal
from types import NoneType, UnionType
from typing import Annotated, Any, ClassVar, Self, Union, get_args, get_origin

import pydantic
from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, StringConstraints
from pydantic.alias_generators import to_camel
from pydantic_core import CoreSchema, ErrorDetails, InitErrorDetails

from orchestrator.errors import Invalid
from orchestrator.text.jsontext import JSONObject

MOST_KEYS = 1000  # in an object that a schema reads. Each unknown key costs an error of its own.
MOST_WRONG_ENTRIES = 1000  # a list's later entries are not looked at
_WORDING = {
    "missing": "This is required.",
    "extra_forbidden": "Unknown key.",
    "model_type": "Expected a JSON object.",
    "dict_type": "Expected a JSON object.",
    "string_too_short": "This cannot be empty.",
    "string_unicode": "This is not valid Unicode text.",
    "uuid_parsing": "This is not an id.",
}


class Schema(pydantic.BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, alias_generator=to_camel, defer_build=True)

    @classmethod
    def parse(cls, data: object, context: object = None) -> Self:
        """Validates the data, or raises Invalid. Validators get `context`: in the API, the request's workspace."""
        try:
            return cls.model_validate(data, context=context)
        except pydantic.ValidationError as error:
            raise as_invalid(error) from None

    @pydantic.model_validator(mode="before")
    @classmethod
    def _has_few_enough_keys(cls, data: object) -> object:
        if isinstance(data, dict) and len(data) > MOST_KEYS:
            raise ValueError(f"This object has {len(data):,} keys, most of which are unknown")
        return data

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: pydantic.GetCoreSchemaHandler) -> CoreSchema:
        core_schema = handler(source)
        _stop_long_collections_at_a_fault(core_schema)
        return core_schema

    def as_json(self) -> JSONObject:
        """Returns the fields that were given, under their names in the API."""
        return self.model_dump(by_alias=True, exclude_unset=True)

    def given(self) -> Mapping[str, Any]:
        """Returns the fields that were given, under their names in Python."""
        return {name: getattr(self, name) for name in self.model_fields_set}


class Change(Schema):
    """A partial update. What is left out stays; null is refused, except for the fields in `clearable`."""

    clearable: ClassVar[set[str]] = set()

    @pydantic.field_validator("*")
    @classmethod
    def _not_null(cls, value: object, info: pydantic.ValidationInfo) -> object:
        if value is None and info.field_name not in cls.clearable:
            raise ValueError("This cannot be null. Leave it out to keep the current value")
        return value


def _stop_long_collections_at_a_fault(core_schema: Any) -> None:
    """Makes each list and dictionary that may be very long report only its first wrong entry.

    Pydantic would build an error for each of millions of them. `report_wrong_entries` gives a list more than the first.
    """
    may_be_long = core_schema.get("max_length", math.inf) > MOST_WRONG_ENTRIES
    if core_schema["type"] in ("list", "dict") and may_be_long:
        core_schema["fail_fast"] = True
    inner = [core_schema.get(key) for key in ("schema", "items_schema", "values_schema")]
    if core_schema["type"] == "model-fields":
        inner += core_schema["fields"].values()
    for part in [*inner, *core_schema.get("choices", [])]:
        if isinstance(part, dict):
            _stop_long_collections_at_a_fault(part)


def report_wrong_entries(entries: object, validate: Callable[[object], list[Any]]) -> list[Any]:
    """A `WrapValidator` for a long list. It reports each wrong entry, up to `MOST_WRONG_ENTRIES` faults."""
    if not isinstance(entries, list) or not entries:
        return validate(entries)
    valid = []
    faults: list[InitErrorDetails] = []
    for index, entry in enumerate(entries):
        try:
            valid += validate([entry])
        except pydantic.ValidationError as error:
            faults += [_moved_to(index, fault) for fault in error.errors(include_url=False)]
        if len(faults) >= MOST_WRONG_ENTRIES:
            break
    if faults:
        raise pydantic.ValidationError.from_exception_data("Entries", faults)
    return valid


def _moved_to(index: int, fault: ErrorDetails) -> InitErrorDetails:
    """Returns a fault of a list's only entry as one of the entry at `index`."""
    error = ValueError(_detail(fault, ())["message"])
    return {"type": "value_error", "loc": (index, *fault["loc"][1:]), "input": None, "ctx": {"error": error}}


def bare_type(annotation: Any) -> Any:
    """Returns the type without `Annotated` and `| None`, also in a list's entries."""
    if get_origin(annotation) in (Annotated, Union, UnionType):
        return bare_type(next(part for part in get_args(annotation) if part is not NoneType))
    if get_origin(annotation) is list:
        return list[bare_type(get_args(annotation)[0])]  # type: ignore[misc]
    return annotation


def as_invalid(error: ValueError, *path: str) -> Invalid:
    """Converts a validation error to an Invalid, whose fields' paths start with `path`."""
    if not isinstance(error, pydantic.ValidationError):
        return Invalid.at(".".join(path), f"{str(error).rstrip('.')}.")
    return Invalid.listing([_detail(item, path) for item in error.errors(include_url=False)])


def check_setting(check: Callable[[Any], None], value: Any, *path: str | int) -> None:
    """Calls `check(value)` inside a validator, and reports a ValueError at this path."""
    try:
        check(value)
    except ValueError as error:
        detail: InitErrorDetails = {"type": "value_error", "loc": path, "input": None, "ctx": {"error": error}}
        raise pydantic.ValidationError.from_exception_data("Setting", [detail]) from None


def _detail(error: ErrorDetails, path: tuple[str, ...]) -> dict[str, str]:
    message = _WORDING.get(error["type"])
    if message is None:
        message = error["msg"].removeprefix("Value error, ").rstrip(".") + "."
    steps = [*path, *error["loc"]]
    return {"field": ".".join(map(str, steps)), "message": message}


def _one_line(text: str) -> str:
    if re.search(r"[\x00-\x1f\x7f]", text):
        raise ValueError("Line breaks and control characters are not allowed")
    return text


def _without_nul(text: str) -> str:
    if "\x00" in text:
        raise ValueError("The NUL character is not allowed")
    return text


def _slug(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]*", text):
        raise ValueError("Use letters, digits, hyphens, underscores and dots, starting with a letter or a digit")
    return text


def _identifier(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", text):
        raise ValueError("Use up to 64 letters, digits, hyphens and underscores")
    return text


def _model_name(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9_.-]+:\S+", text):
        raise ValueError("Name a model as connection:model")
    return text


def _not_boolean(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("Input should be a number")
    return value


def _of_ordinary_size(number: Decimal) -> Decimal:
    _, digits, exponent = number.as_tuple()
    if len(digits) > 40 or abs(int(exponent)) > 40:
        raise ValueError("This number has more than 40 digits")
    return number


Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200), AfterValidator(_one_line)]
ModelName = Annotated[Name, AfterValidator(_model_name)]
Note = Annotated[str, StringConstraints(max_length=5000), AfterValidator(_without_nul)]
Slug = Annotated[str, StringConstraints(min_length=1, max_length=80), AfterValidator(_slug)]
Identifier = Annotated[str, AfterValidator(_identifier)]
Count = Annotated[int, Field(strict=True, ge=1, le=2**31 - 1)]
Number = Annotated[Decimal, Field(ge=0), BeforeValidator(_not_boolean), AfterValidator(_of_ordinary_size)]
