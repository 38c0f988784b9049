"""How rows become the API's JSON."""

from typing import Any

from drf_spectacular.utils import extend_schema_field
from pydantic.alias_generators import to_camel
from rest_framework import renderers, serializers

from orchestrator import jsontext
from orchestrator.storage.fields import JSONTextField


class JSONRenderer(renderers.BaseRenderer):
    media_type = "application/json"
    format = "json"
    charset = None

    def render(self, data: Any, accepted_media_type: Any = None, renderer_context: Any = None) -> bytes:
        return b"" if data is None else jsontext.dumps(data).encode()


@extend_schema_field({})
class AnyJSON(serializers.Field[Any, Any, Any, Any]):
    def to_representation(self, value: Any) -> Any:
        return value


class Shape(serializers.ModelSerializer[Any]):
    """What a route returns. Fields are declared in snake_case and sent in camelCase; users' own keys are untouched."""

    serializer_field_mapping = {**serializers.ModelSerializer.serializer_field_mapping, JSONTextField: AnyJSON}

    def get_fields(self) -> dict[str, Any]:
        fields = super().get_fields()
        for name, field in fields.items():
            field.read_only, field.required = True, False
            if isinstance(field, serializers.SerializerMethodField):
                field.method_name = f"get_{name}"
            elif to_camel(name) != name:
                field.source = field.source or name
        return {to_camel(name): field for name, field in fields.items()}
