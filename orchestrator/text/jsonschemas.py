"""Users' JSON Schemas, compiled so that a `$ref` can reach neither the network nor a file."""

import re
from collections.abc import Collection, Hashable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, NoReturn, cast
from urllib.parse import unquote

import jsonschema_rs
from pydantic import AfterValidator

from orchestrator.text import jsontext
from orchestrator.text.jsonmatch import quote
from orchestrator.text.jsontext import JSONObject

# Keywords that can make a value invalid.
_CONSTRAINING = {
    # Any value
    "type",
    "enum",
    "const",
    "$ref",
    "$dynamicRef",
    "allOf",
    "anyOf",
    "oneOf",
    "not",
    "if",
    # Objects
    "properties",
    "required",
    "additionalProperties",
    "patternProperties",
    "propertyNames",
    "unevaluatedProperties",
    "minProperties",
    "maxProperties",
    "dependentRequired",
    "dependentSchemas",
    "dependencies",
    # Arrays
    "items",
    "prefixItems",
    "contains",
    "minItems",
    "maxItems",
    "uniqueItems",
    "unevaluatedItems",
    # Texts and numbers
    "pattern",
    "minLength",
    "maxLength",
    "minimum",
    "maximum",
    "exclusiveMinimum",
    "exclusiveMaximum",
    "multipleOf",
}


# Keywords whose value is a schema, or a list of schemas.
_HOLD_SCHEMAS = {
    "allOf",
    "anyOf",
    "oneOf",
    "not",
    "if",
    "then",
    "else",
    "items",
    "prefixItems",
    "additionalItems",
    "contains",
    "additionalProperties",
    "propertyNames",
    "unevaluatedProperties",
    "unevaluatedItems",
}
# Keywords whose value is an object with a schema under each name.
_HOLD_NAMED_SCHEMAS = {"properties", "patternProperties", "dependentSchemas", "dependencies", "$defs", "definitions"}
# Keywords that only describe, and check nothing.
_DESCRIBING = {
    "title",
    "description",
    "default",
    "examples",
    "example",
    "deprecated",
    "readOnly",
    "writeOnly",
    "discriminator",
    "$schema",
    "$id",
    "id",
    "$anchor",
    "$dynamicAnchor",
    "$comment",
    "contentMediaType",
    "contentEncoding",
}
_KEYWORDS = _CONSTRAINING | _HOLD_SCHEMAS | _HOLD_NAMED_SCHEMAS | _DESCRIBING | {"format", "minContains", "maxContains"}
# Keywords that the old drafts of the standard (draft-04 to draft-07) do not have.
_SINCE_2019 = {"prefixItems", "dependentRequired", "dependentSchemas", "unevaluatedProperties", "unevaluatedItems"}
_UNIONS = ("anyOf", "oneOf")
_INTO_A_UNIONS_BRANCH = re.compile(r"/(?:anyOf|oneOf)/\d+(?=/)")  # in a reference such as #/anyOf/0/properties/name
# Keywords whose schemas apply to the same value as the schema that holds them.
_APPLY_IN_PLACE = {"allOf", "anyOf", "oneOf", "not", "if", "then", "else", "dependentSchemas", "dependencies"}
_APPLY_TO_PARTS = (_HOLD_SCHEMAS | {"properties", "patternProperties"}) - _APPLY_IN_PLACE
MOST_SCHEMAS_FOR_ONE_VALUE = 1_000_000
# With a schema that has references, finding where a value is wrong can take twice as long for each level of nesting.
# So it is only done for a value with up to this many levels.
DEEPEST_EXPLAINED = 8
# The library's error holds copies of the wrong value. A value whose copies would take more memory is not explained.
MOST_BYTES_TO_EXPLAIN = 20 * 10**6
_BYTES_OF_A_COPIED_VALUE = 200


class Uncheckable(ValueError):
    """It is not known whether the value fits the schema. The message continues a sentence about the value."""


@dataclass(frozen=True)
class Fault:
    path: str  # empty for the value as a whole
    message: str

    def __str__(self) -> str:
        return f"{self.path}: {self.message}" if self.path else self.message


class SchemaChecker:
    def __init__(self, schema: JSONObject, *, ignore_unknown_formats: bool = True) -> None:
        self._schema = schema
        self._validator = _compile(schema, ignore_unknown_formats=ignore_unknown_formats)
        # With references, the work can double with each level of the value.
        self.has_references = not {"$ref", "$dynamicRef", "$recursiveRef"}.isdisjoint(jsontext.keys_in(schema))

    def first_fault(self, value: Any) -> str | None:
        fault = self.locate_fault(value)
        return None if fault is None else str(fault)

    def locate_fault(self, value: Any) -> Fault | None:
        """Returns where and why the value does not fit the schema, or None if it fits.

        Raises Uncheckable for a value that cannot be checked, such as text with half a surrogate pair.
        """
        try:
            if self._validator.is_valid(value):
                return None
        except ValueError:
            raise Uncheckable("holds text that is not valid Unicode") from None
        if _takes_more_than(MOST_BYTES_TO_EXPLAIN // self._copies_in_an_error, value):
            return Fault("", "it is too large to say where")
        if self.has_references and jsontext.depth_of(value) > DEEPEST_EXPLAINED:
            return Fault("", "it is nested too deeply to say where")
        try:
            self._explainer.validate(value)
        except jsonschema_rs.ValidationError as error:
            if isinstance(error.kind, jsonschema_rs.ValidationErrorKind.BacktrackLimitExceeded):
                raise Uncheckable("takes a pattern of the schema too long to check") from None
            path = ".".join(map(str, error.instance_path))
            return Fault(path[:300], error.message[:300])
        except ValueError:
            pass  # there is no explainer for this schema, or the value also holds text that is not valid Unicode
        return Fault("", "it is not known where")

    def fault_in_text(self, answer: str) -> str | None:
        try:
            fault = self.first_fault(jsontext.loads(answer))
        except jsontext.PastLimit as limit:
            return f"The answer cannot be checked against the output schema. {limit}."
        except Uncheckable as reason:
            return f"The answer {reason}."
        except ValueError:
            return "The answer ignores the output schema: it is not valid JSON."
        if not fault:
            return None
        return f"The answer does not fit the output schema: {fault}."

    @cached_property
    def _explainer(self) -> jsonschema_rs.Validator:
        return _compile(_with_unexplained_branches(self._schema))

    @cached_property
    def _copies_in_an_error(self) -> int:
        """How often an error can hold the wrong value: once for itself, and once for each branch of a union."""
        return 1 + max(map(len, _unions_in(self._schema)), default=0)


class _UniqueItems:
    """The keyword `uniqueItems`. The library's own takes quadratic time for long numbers, such as ids."""

    def __init__(self, parent_schema: JSONObject, value: Any, schema_path: list[str | int]) -> None:
        self._is_required = value is True

    def validate(self, instance: Any) -> None:
        if not self._is_required or not isinstance(instance, list):
            return
        seen = set()
        for entry in instance:
            key = _hashable(entry)
            if key in seen:
                raise ValueError(f"{quote(entry)} is in the list more than once")
            seen.add(key)


def _hashable(value: Any) -> Hashable:
    """Returns a key that is equal for equal JSON values: 1 equals 1.0, but not true."""
    if isinstance(value, dict):
        return frozenset((key, _hashable(part)) for key, part in value.items())
    if isinstance(value, list):
        return ("list", *map(_hashable, value))
    return ("boolean", value) if isinstance(value, bool) else cast(Hashable, value)


def _compile(schema: JSONObject, *, ignore_unknown_formats: bool = True) -> jsonschema_rs.Validator:
    try:
        return jsonschema_rs.validator_for(
            schema,
            retriever=_no_retrieval,
            validate_formats=True,
            ignore_unknown_formats=ignore_unknown_formats,
            keywords={"uniqueItems": _UniqueItems},
        )
    except (ValueError, jsonschema_rs.ReferencingError) as error:
        raise ValueError(f"This is not a valid JSON Schema: {getattr(error, 'message', error)}") from None


def _with_unexplained_branches(schema: JSONObject) -> JSONObject:
    """Returns a schema that accepts the same values, in which each branch of a union only says yes or no.

    For a value that fits no branch of an `anyOf` or a `oneOf`, the library collects every error of every branch. Those
    multiply with each level of a recursive schema. It collects none under `if` or `not`, so the branches go there.
    """
    rewritten: JSONObject = jsontext.loads(jsontext.dumps(schema), None)  # a copy in which no part is shared
    draft = str(schema.get("$schema"))
    # `if` is preferred where the draft has it, because `not` hides a branch's fields from `unevaluatedProperties`.
    has_if = "draft-04" not in draft and "draft-06" not in draft
    steps_to_the_branch = "/if" if has_if else "/not/not"
    for part in _objects_in(rewritten):
        if isinstance(part.get("$ref"), str):
            part["$ref"] = _INTO_A_UNIONS_BRANCH.sub(rf"\g<0>{steps_to_the_branch}", part["$ref"])
    for branches in _unions_in(rewritten):
        for index, branch in enumerate(branches):
            branches[index] = {"if": branch, "else": False} if has_if else {"not": {"not": branch}}
    return rewritten


def _unions_in(schema: JSONObject) -> list[list[Any]]:
    """Returns the list of branches of each `anyOf` and `oneOf`, also of those that only a reference leads to."""
    unions = []
    for part in _objects_in(schema):
        unions += [part[keyword] for keyword in _UNIONS if isinstance(part.get(keyword), list)]
    return unions


def _objects_in(value: Any) -> Iterator[JSONObject]:
    """Yields each object that may be a schema. A reference can name one under any key, such as `components`."""
    if isinstance(value, list):
        for entry in value:
            yield from _objects_in(entry)
    elif isinstance(value, dict):
        yield value
        for keyword, part in value.items():
            if keyword in _HOLD_NAMED_SCHEMAS and isinstance(part, dict):
                yield from _objects_in(list(part.values()))
            elif keyword not in ("const", "enum"):  # these hold values that are compared
                yield from _objects_in(part)


def _takes_more_than(most_bytes: int, value: Any) -> bool:
    """Whether a copy of the value would take more memory than this. It stops counting as soon as that is known."""
    size = 0
    waiting = [value]
    while waiting:
        part = waiting.pop()
        if isinstance(part, str):
            size += len(part)
        elif isinstance(part, dict | list):
            size += len(part) * _BYTES_OF_A_COPIED_VALUE
            if size <= most_bytes:
                waiting.extend(part)
                waiting.extend(part.values() if isinstance(part, dict) else ())
        if size > most_bytes:
            return True
    return False


def _refuse_multiplying_references(schema: JSONObject) -> None:
    """Raises ValueError if references apply very many schemas to one value, as 40 that each name the next twice do."""
    # By a part's identity, the most schemas that it applies to a value or to one of that value's parts. It is None for
    # a recursive part, whose results the library remembers, so that they do not multiply.
    counts: dict[int, int | None] = {}

    def count_of(part: JSONObject) -> int | None:
        if id(part) in counts:
            return counts[id(part)]
        counts[id(part)] = None
        applied = [*_schemas_under(part, _APPLY_IN_PLACE), _target_of(part.get("$ref"), schema)]
        in_place = [count_of(other) for other in applied if isinstance(other, dict)]
        below = [count_of(other) for other in _schemas_under(part, _APPLY_TO_PARTS) if isinstance(other, dict)]
        count = 1 + sum(filter(None, in_place)) + max(filter(None, below), default=0)
        if count > MOST_SCHEMAS_FOR_ONE_VALUE:
            raise ValueError(f"Its references apply more than {MOST_SCHEMAS_FOR_ONE_VALUE:,} schemas to one value")
        if None not in in_place and None not in below:
            counts[id(part)] = count
        return counts[id(part)]

    # A large schema's references can form a path that is too long to follow here. That alone is no fault.
    with suppress(RecursionError):
        count_of(schema)


def _schemas_under(schema: JSONObject, keywords: Collection[str]) -> Iterator[Any]:
    for keyword, value in schema.items():
        if keyword not in keywords:
            continue
        if keyword in _HOLD_NAMED_SCHEMAS and isinstance(value, dict):
            yield from value.values()
        else:
            yield from value if isinstance(value, list) else [value]


def _target_of(reference: object, schema: JSONObject) -> Any:
    """Returns the part of the schema that a reference such as #/$defs/Address names, or None."""
    if not isinstance(reference, str) or not reference.startswith("#/"):
        return None
    target: Any = schema
    for step in unquote(reference).split("/")[1:]:
        try:
            target = jsontext.follow(target, step.replace("~1", "/").replace("~0", "~"))
        except LookupError:
            return None
    return target


def refuse_ignored_keywords(schema: JSONObject) -> None:
    """Raises ValueError for a keyword or format that JSON Schema would ignore. A misspelled rule passes anything."""
    is_old_draft = "draft-0" in str(schema.get("$schema"))
    for part in schemas_in(schema):
        for keyword in part:
            if keyword not in _KEYWORDS and not keyword.startswith("x-"):
                raise ValueError(
                    f'"{keyword[:80]}" is not a keyword of JSON Schema, so it would check nothing. '
                    'Correct it, or start it with "x-" if it is only a note'
                )
            if is_old_draft and keyword in _SINCE_2019:
                raise ValueError(f'"{keyword}" checks nothing in the draft that "$schema" names. Remove "$schema"')
        if isinstance(part.get("format"), str) and not _is_a_known_format(part["format"], schema):
            raise ValueError(
                f'The format "{part["format"][:80]}" is not known in this draft, so it would check nothing'
            )


def schemas_in(schema: Any) -> Iterator[JSONObject]:
    """Returns the schema itself, and every schema that is nested in it."""
    if isinstance(schema, list):
        for entry in schema:
            yield from schemas_in(entry)
    if not isinstance(schema, dict):
        return
    yield schema
    for keyword, value in schema.items():
        if keyword in _HOLD_SCHEMAS:
            yield from schemas_in(value)
        elif keyword in _HOLD_NAMED_SCHEMAS and isinstance(value, dict):
            yield from schemas_in(list(value.values()))


def _is_a_known_format(name: str, schema: JSONObject) -> bool:
    draft = {"$schema": schema["$schema"]} if "$schema" in schema else {}
    try:
        SchemaChecker(draft | {"format": name}, ignore_unknown_formats=False)
    except ValueError:
        return False
    return True


def _no_retrieval(uri: str) -> NoReturn:
    raise ValueError("only references within the schema are followed")


def _compiles(schema: JSONObject) -> JSONObject:
    _refuse_multiplying_references(schema)
    SchemaChecker(schema)
    if schema and _CONSTRAINING.isdisjoint(schema):
        raise ValueError(
            'This schema would accept anything. Describe fields under "properties", and list them in "required"'
        )
    return schema


def _is_for_an_object(schema: JSONObject) -> JSONObject:
    if schema.get("type", "object") != "object":
        raise ValueError('Providers take only a schema whose type is "object"')
    return schema


JSONSchema = Annotated[JSONObject, AfterValidator(_compiles)]
ObjectSchema = Annotated[JSONSchema, AfterValidator(_is_for_an_object)]
