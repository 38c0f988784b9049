import pytest

from orchestrator.errors import Invalid
from orchestrator.schemas import Schema
from orchestrator.text.jsonschemas import JSONSchema, SchemaChecker
from tests.evals.evaluators.judging import verdict
from tests.support.oversized import FILTER_SCHEMA, NAMES_SCHEMA, wrong_filter, wrong_names

TEXT_OR_OBJECT = {"anyOf": [{"type": "string"}, {"properties": {"id": {"type": "integer"}}}]}
INTO_A_BRANCH = {"properties": {"a": TEXT_OR_OBJECT, "b": {"$ref": "#/properties/a/anyOf/1/properties/id"}}}


class Holder(Schema):
    held: JSONSchema


@pytest.mark.parametrize(
    ("schema", "answer", "fault"),
    [
        (FILTER_SCHEMA, wrong_filter(2), "is not valid under any of the schemas"),
        (FILTER_SCHEMA, wrong_filter(12), "it is nested too deeply to say where"),
        (NAMES_SCHEMA, wrong_names(2), "names: [1,1] is not valid under any"),
        (NAMES_SCHEMA, wrong_names(50_000), "it is too large to say where"),
        (INTO_A_BRANCH, '{"b": "x"}', 'b: "x" is not of type "integer"'),
        (INTO_A_BRANCH | {"$schema": "http://json-schema.org/draft-04/schema#"}, '{"b": "x"}', 'b: "x" is not of'),
        (TEXT_OR_OBJECT | {"unevaluatedProperties": False}, '{"id": 1, "more": 2}', "('more' was unexpected)"),
        ({"oneOf": [{"type": "integer"}, {"minimum": 0}]}, "1", "valid under more than one"),
        ({"properties": {"a": {"const": {"anyOf": [1]}}, "b": False}}, '{"a": {"anyOf": [1]}, "b": 1}', ": b: "),
    ],
    ids=range(9),
)
def test_a_fault_is_explained_unless_that_would_take_long(schema, answer, fault):
    assert fault in SchemaChecker(schema).fault_in_text(answer)


@pytest.mark.parametrize("twice", [lambda one: [one, one], lambda one: [{"items": one}, {"items": one}]])
def test_references_that_multiply_are_refused(twice):
    definitions = {f"d{level}": {"allOf": twice({"$ref": f"#/$defs/d{level + 1}"})} for level in range(40)}
    with pytest.raises(Invalid, match="more than 1,000,000 schemas to one value"):
        Holder.parse({"held": {"$defs": definitions | {"d40": {}}, "$ref": "#/$defs/d0"}})


def test_a_large_recursive_schema_is_taken():
    any_node = {"anyOf": [{"$ref": f"#/$defs/n{number}"} for number in range(40)]}
    definitions = {f"n{number}": {"properties": {"of": any_node}} for number in range(40)}
    assert Holder.parse({"held": {"$defs": definitions, **any_node}}).held["$defs"] == definitions


@pytest.mark.parametrize("negate", [False, True])
def test_a_pattern_that_reaches_its_limit_fails_the_check(negate):
    spec = {"type": "json_schema", "schema": {"pattern": "^(?:(?!x)a*)*$"}, "not": negate}
    found = verdict(spec, f'"{"a" * 50}c"')
    assert (found.outcome, "too long to check" in found.reason) == ("failed", True)


@pytest.mark.parametrize(
    ("answer", "is_unique"),
    [
        ("[1, 1.0]", False),
        ('[{"a": 1, "b": [2]}, {"b": [2.0], "a": 1}]', False),
        ('[1, true, "1", [1], [true], 0, false, null, [], {}, ["boolean", 1]]', True),
        ("[1000000000000000000000000000001, 1000000000000000000000000000002, 1e999999999]", True),
        ('"aa"', True),
    ],
)
def test_unique_items_compares_as_json_does(answer, is_unique):
    fault = SchemaChecker({"uniqueItems": True}).fault_in_text(answer)
    assert fault is None if is_unique else "is in the list more than once" in fault
    assert SchemaChecker({"uniqueItems": False}).fault_in_text(answer) is None


def test_a_pattern_that_reaches_its_limit_does_not_satisfy_the_keyword_not():
    checker = SchemaChecker({"not": {"pattern": "^(?:(?!x)a*)*$"}})
    assert "too long to check" in checker.fault_in_text(f'"{"a" * 50}c"')
