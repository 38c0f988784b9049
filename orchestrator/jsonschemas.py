"""Users' JSON Schemas, compiled so that a `$ref` can reach neither the network nor a file."""

from typing import Annotated, Any, NoReturn

import jsonschema_rs
from pydantic import AfterValidator

from orchestrator import jsontext

_CONSTRAINING = {
    *("type", "enum", "const", "$ref", "$dynamicRef", "allOf", "anyOf", "oneOf", "not", "if"),
    *("properties", "required", "additionalProperties", "patternProperties", "propertyNames", "unevaluatedProperties"),
    *("minProperties", "maxProperties", "dependentRequired", "dependentSchemas", "dependencies"),
    *("items", "prefixItems", "contains", "minItems", "maxItems", "uniqueItems", "unevaluatedItems"),
    *("pattern", "minLength", "maxLength", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
}


class SchemaChecker:
    def __init__(self, schema: dict[str, Any]) -> None:
        try:
            self._validator = jsonschema_rs.validator_for(schema, retriever=_no_retrieval)
        except (ValueError, jsonschema_rs.ReferencingError) as error:
            raise ValueError(f"This is not a valid JSON Schema: {getattr(error, 'message', error)}") from None

    def first_fault(self, value: Any) -> str | None:
        """Raises ValueError for a value that cannot be checked, such as text with half a surrogate pair."""
        error = next(iter(self._validator.iter_errors(value)), None)
        if error is None:
            return None
        path = ".".join(map(str, error.instance_path))
        return f"{path}: {error.message[:300]}" if path else error.message[:300]

    def fault_in_text(self, answer: str) -> str | None:
        try:
            fault = self.first_fault(jsontext.loads(answer))
        except ValueError:
            return "The answer ignores the output schema: it is not valid JSON."
        return fault and f"The answer does not fit the output schema: {fault}."


def _no_retrieval(uri: str) -> NoReturn:
    raise ValueError("only references within the schema are followed")


def _compiles(schema: dict[str, Any]) -> dict[str, Any]:
    SchemaChecker(schema)
    if schema and _CONSTRAINING.isdisjoint(schema):
        raise ValueError(
            'This schema would accept anything. Describe fields under "properties", and list them in "required"'
        )
    return schema


def _is_for_an_object(schema: dict[str, Any]) -> dict[str, Any]:
    if schema.get("type", "object") != "object":
        raise ValueError('Providers take only a schema whose type is "object"')
    return schema


JSONSchema = Annotated[dict[str, Any], AfterValidator(_compiles)]
ObjectSchema = Annotated[JSONSchema, AfterValidator(_is_for_an_object)]
