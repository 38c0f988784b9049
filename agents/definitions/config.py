"""What an agent is: a prompt for a model, or a service behind a URL."""

import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, PlainValidator, StrictBool, StringConstraints, field_validator

from orchestrator.jsonschemas import JSONSchema
from orchestrator.outbound.guard import OutboundURL
from orchestrator.schemas import Count, ModelName, Name, Number, Schema

HIDDEN = "********"  # stands for a stored header value; sent back, it keeps that value
_OWN_HEADERS = {"host", "content-length", "transfer-encoding", "connection", "traceparent", "x-setpoint-traffic"}


def _headers(headers: dict[str, str]) -> dict[str, str]:
    for name, value in headers.items():
        if not re.fullmatch(r"[A-Za-z0-9!#$%&'*+.^_`|~-]+", name):
            raise ValueError("A header's name holds only letters, digits and hyphens")
        if name.lower() in _OWN_HEADERS:
            raise ValueError(f"Setpoint sets the header {name} itself")
        if not (value.isascii() and value.isprintable()):
            raise ValueError(f"The value of {name} may hold only visible ASCII characters and spaces")
    return headers


Prompt = Annotated[str, StringConstraints(max_length=1_000_000)]


class BaseConfig(Schema):
    timeout_seconds: Annotated[Number, Field(gt=0, le=3600)] | None = None
    output_schema: JSONSchema | None = None

    @property
    def seconds_allowed(self) -> float:
        return float(self.timeout_seconds or 120)


class PromptConfig(BaseConfig):
    kind: Literal["prompt"] = "prompt"
    model: ModelName
    instructions: Prompt = ""
    prompt: Prompt | None = None
    temperature: Annotated[Number, Field(le=2)] | None = None
    max_tokens: Count | None = None
    strict: StrictBool | None = None

    @property
    def connection_name(self) -> str:
        return self.model.partition(":")[0]

    @property
    def model_name(self) -> str:
        return self.model.partition(":")[2]

    @field_validator("output_schema")
    @classmethod
    def _is_for_an_object(cls, schema: dict[str, Any] | None) -> dict[str, Any] | None:
        if schema is not None and schema.get("type", "object") != "object":
            raise ValueError('Providers take only a schema whose type is "object"')
        return schema


class HttpConfig(BaseConfig):
    kind: Literal["http"]
    url: OutboundURL
    headers: Annotated[dict[str, str], AfterValidator(_headers)] = {}
    body: dict[str, Any] | list[Any] | None = None
    output_path: Name | None = None


Config = PromptConfig | HttpConfig


def read_config(data: Any) -> Config:
    is_http = isinstance(data, dict) and data.get("kind") == "http"
    if isinstance(data, dict) and not is_http and "url" in data:
        raise ValueError('An agent with a url needs "kind": "http"')
    return (HttpConfig if is_http else PromptConfig).model_validate(data)


# A plain union would put the member's name into the path of every error.
AnyConfig = Annotated[Config, PlainValidator(read_config, json_schema_input_type=Config)]
