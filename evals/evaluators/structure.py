"""Checks on the shape of a JSON answer.

Each `compare` gets the `subject`, which is the part of the answer to check, and the `sample`, which is the case with
the whole answer. It returns whether the check holds, what was found, and a `group` by which like failures are counted.
Raising `Unfit` fails a check even if its `not` setting inverts it: the answer lacks the part to be judged.

`subject.json` is that part parsed as JSON, or `NOT_JSON`. A check's `extract` setting is a regular expression that
picks the text to judge. With `not`, `require_readable` raises `Unfit` for JSON that is broken or repeats a key, since
that may hide what is forbidden. A check that sets `checks_only_the_shape` cannot tell a right answer from a wrong one,
so it does not take the place of the automatic comparison with the expected output.
"""

from functools import cached_property
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from evals.evaluators.base import NOT_JSON, Comparison, OutputCheck, Sample, Subject, Unfit
from evals.evaluators.equality import EqualityCheck
from evals.evaluators.text import Contains, Text
from orchestrator.schemas import Name
from orchestrator.text import jsontext
from orchestrator.text.jsonmatch import json_equal, quote
from orchestrator.text.jsonschemas import JSONSchema, SchemaChecker, Uncheckable, refuse_ignored_keywords
from orchestrator.text.jsontext import JSONObject

# Users may give a JSON type by its name in Python.
_PYTHON_NAMES = {
    "dict": "object",
    "list": "array",
    "str": "string",
    "int": "integer",
    "float": "number",
    "bool": "boolean",
}
FieldPath = Annotated[Name, Field(description="Its name, or a path such as lines.0.amount.")]


class FieldEquals(EqualityCheck):
    """One field of a JSON answer has a given value."""

    type: Literal["field_equals"]
    label = "Field equals"
    field: FieldPath
    value: Any = Field(description='Text, a number, true or false. For digits as text, use quotes: "42".')

    def compare(self, subject: Subject, sample: Sample) -> Comparison:
        as_text = self.extract and isinstance(self.value, str)
        return self.compare_json(Subject.of_value(subject.text) if as_text else subject, self.value)


class FieldContains(Contains):
    """One field of a JSON answer contains a text."""

    type: Literal["field_contains"]  # type: ignore[assignment]
    label = "Field contains"
    field: FieldPath
    value: Text


class HasFieldNames(OutputCheck):
    """The answer is an object that has all of these fields, whatever their values."""

    type: Literal["has_field_names"]
    label = "Has field names"
    checks_only_the_shape = True
    names: Annotated[list[Name], Field(min_length=1)]

    def compare(self, subject: Subject, sample: Sample) -> Comparison:
        answer = _require_object(self, subject)
        missing = [name for name in self.names if not jsontext.has(answer, name)]
        if not missing:
            return Comparison(True, f"has {', '.join(self.names)}")
        finding = f"lacks {', '.join(missing)}"
        return Comparison(False, finding, group=finding)


class HasMinFields(OutputCheck):
    """The answer is an object with at least this many fields."""

    type: Literal["has_min_fields"]
    label = "Has min fields"
    checks_only_the_shape = True
    count: Annotated[int, Field(strict=True, ge=0)]

    def compare(self, subject: Subject, sample: Sample) -> Comparison:
        count = len(_require_object(self, subject))
        fields = "1 field" if count == 1 else f"{count} fields"
        if count >= self.count:
            return Comparison(True, f"has {fields}, at least {self.count}")
        return Comparison(False, f"has {fields}, fewer than {self.count}", "has too few fields")


class IsInstance(OutputCheck):
    """The answer is of a JSON type. Text that is not JSON is a string."""

    type: Literal["is_instance"]
    label = "Is instance"
    checks_only_the_shape = True
    value: Annotated[
        Literal["object", "array", "string", "number", "integer", "boolean", "null"],
        BeforeValidator(lambda name: _PYTHON_NAMES.get(str(name), name)),
    ] = Field(title="Type")

    def compare(self, subject: Subject, sample: Sample) -> Comparison:
        self.require_readable(subject)
        actual = _type_of(subject.text if subject.json is NOT_JSON else subject.json)
        if actual == self.value or (actual == "integer" and self.value == "number"):
            return Comparison(True, f"is of type {self.value}")
        finding = f"is of type {actual}, not {self.value}"
        return Comparison(False, finding, group=finding)


class FitsSchema(OutputCheck):
    """The answer is JSON that fits a JSON Schema."""

    type: Literal["json_schema"]
    label = "Fits a JSON Schema"
    checks_only_the_shape = True
    json_schema: JSONSchema = Field(alias="schema", title="Schema")

    @cached_property
    def checker(self) -> SchemaChecker:
        return SchemaChecker(self.json_schema)

    @property
    def needs_own_process(self) -> bool:
        # With `$ref`, the work can double with each level of the answer. Only a process can be ended when time is up.
        return self.checker.has_references

    def check_before_saving(self) -> None:
        super().check_before_saving()
        refuse_ignored_keywords(self.json_schema)

    def compare(self, subject: Subject, sample: Sample) -> Comparison:
        self.require_readable(subject)
        if subject.json is NOT_JSON:
            # This does not raise Unfit, so that the inverted check (`not`) can require an answer that is not JSON.
            return Comparison(False, f"is not JSON: {quote(subject.text)}", "is not JSON")
        try:
            fault = self.checker.locate_fault(subject.json)
        except Uncheckable as reason:
            raise Unfit(f"{self.subject_name} {reason}.") from None
        if fault is None:
            return Comparison(True, "fits the schema")
        place = f" at {fault.path}" if fault.path else ""
        return Comparison(False, f"does not fit the schema: {fault}", f"does not fit the schema{place}")


def _require_object(check: OutputCheck, subject: Subject) -> JSONObject:
    if not isinstance(subject.json, dict):
        raise Unfit(f"{check.subject_name} is not a JSON object.")
    return subject.json


def _type_of(value: Any) -> str:
    for kind, name in ((bool, "boolean"), (dict, "object"), (list, "array"), (str, "string"), (type(None), "null")):
        if isinstance(value, kind):
            return name
    is_whole = isinstance(value, int) or json_equal(value, value.to_integral_value())
    return "integer" if is_whole else "number"
