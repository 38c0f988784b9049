"""The OpenAPI document, and the page that shows it."""

import re
from collections.abc import Iterator
from functools import cache
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_GET
from drf_spectacular.openapi import AutoSchema
from drf_spectacular.renderers import OpenApiJsonRenderer
from drf_spectacular.utils import OpenApiParameter
from pydantic import BaseModel
from pydantic.alias_generators import to_camel, to_snake

from orchestrator.text.jsontext import JSONObject
from orchestrator.web.pages.views import render

# A route's tag, which is its heading in the document, is the noun that its module is named after, except for these.
_TAGS = {"definitions": "Agents", "cases": "Datasets", "evaluators": "Judges", "submitted_traces": "Submissions"}
_VERBS = {"GET": "Read", "POST": "Create", "PUT": "Change", "PATCH": "Change", "DELETE": "Delete"}


class Operations(AutoSchema):
    """Gives each route its tag and summary. The settings name it as the schema class for drf-spectacular."""

    def get_override_parameters(self) -> list[Any]:
        """Describes the route's query. Doing that for all routes at start-up would take a tenth of its time."""
        query_schema = getattr(getattr(self.view, self.method.lower()), "query_schema", None)
        return list(query_parameters(query_schema)) if query_schema else []

    def get_tags(self) -> list[str]:
        """Returns the route's tag, by which generated clients group it. `evals.api.runs` gives "Runs"."""
        if hasattr(self.view, "tag"):
            return [self.view.tag]
        module_path = type(self.view).__module__.split(".")
        noun = [name for name in module_path if name != "api"][-1]
        return [_TAGS.get(noun, noun.capitalize())]

    def get_summary(self) -> str:
        words = to_snake(type(self.view).__name__.removesuffix("API")).replace("_", " ")
        is_an_action = self.method == "POST" and not hasattr(self.view, "get")
        if is_an_action:
            return words.capitalize()
        return f"{_VERBS[self.method]} {words}"


def query_parameters(query: type[BaseModel]) -> Iterator[OpenApiParameter]:
    schema = query.model_json_schema()
    for name, field in schema.get("properties", {}).items():
        description = field.pop("description", "")
        # An optional field is "anyOf" its type and null, but a query string has no null.
        (field_type,) = [option for option in field.pop("anyOf", [{}]) if option.get("type") != "null"]
        if "$ref" in field_type:
            definition = field_type["$ref"].rpartition("/")[2]
            field_type = schema["$defs"][definition]
        keywords = {key: value for key, value in (field_type | field).items() if value is not None and key != "title"}
        is_required = name in schema.get("required", ())
        yield OpenApiParameter(name, keywords, required=is_required, description=description, explode=False)


def tidy(result: JSONObject, **_: Any) -> JSONObject:
    """Puts path parameters in camelCase, like every other name, and removes rules that would refuse a valid reply.

    drf-spectacular calls it with the finished document, as a postprocessing hook.
    """
    result["paths"] = {_camel_case_path(path): operations for path, operations in result["paths"].items()}
    for operations in result["paths"].values():
        for operation in operations.values():
            for parameter in operation.get("parameters", ()):
                if parameter["in"] == "path":
                    parameter["name"] = to_camel(parameter["name"])
    _loosen(result["components"])
    return result


def _camel_case_path(path: str) -> str:
    return re.sub(r"(?<=\{)\w+(?=\})", lambda parameter: to_camel(parameter[0]), path)


def _loosen(part: Any) -> None:
    """Removes, in place, the schema rules that a valid reply could break."""
    if isinstance(part, dict):
        if {} in part.get("oneOf", ()):  # null would fit both "anything" and "null", and so neither
            del part["oneOf"]
        if part.get("format") == "int64":
            part.pop("maximum", None)
            part.pop("minimum", None)
        for child in part.values():
            _loosen(child)
    elif isinstance(part, list):
        for child in part:
            _loosen(child)


@require_GET
def document(request: HttpRequest) -> HttpResponse:
    return HttpResponse(_document_as_json(), content_type=OpenApiJsonRenderer.media_type)


@cache
def _document_as_json() -> bytes:
    """Writing it takes seconds, and anyone may ask for it."""
    from drf_spectacular.generators import SchemaGenerator  # which imports the schema class from this module

    schema = SchemaGenerator().get_schema(public=True)  # type: ignore[no-untyped-call]
    return bytes(OpenApiJsonRenderer().render(schema))


@require_GET
def reference(request: HttpRequest) -> HttpResponse:
    return render(request, "api_reference.html", {})
