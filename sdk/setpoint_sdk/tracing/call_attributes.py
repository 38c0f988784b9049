"""Describes a decorated function's call in the attributes of OpenTelemetry's GenAI conventions."""

import dataclasses
import inspect
import json
from collections.abc import Callable, Collection, Mapping
from datetime import date, time
from decimal import Decimal
from enum import Enum
from pathlib import PurePath
from typing import Any, Literal
from uuid import UUID

from setpoint_sdk.values import JSONObject, given

Kind = Literal["agent", "tool", "retriever", "model"]

OPERATIONS = {"agent": "invoke_agent", "tool": "execute_tool", "retriever": "retrieval", "model": "chat"}
_NAMES = {"agent": "gen_ai.agent.name", "tool": "gen_ai.tool.name", "model": "gen_ai.request.model"}
MOST_CHARACTERS = 1_000_000  # of one input or output


def of_function(kind: Kind, name: str) -> JSONObject:
    attributes = {"gen_ai.operation.name": OPERATIONS[kind]}
    if kind in _NAMES:
        attributes[_NAMES[kind]] = name
    return attributes


def named_arguments(function: Callable[..., Any], args: Any, kwargs: Any, hidden: Collection[str]) -> JSONObject:
    """Returns the call's arguments by name, with defaults, and with `**kwargs` among the others."""
    signature = inspect.signature(function)
    bound = signature.bind(*args, **kwargs)
    bound.apply_defaults()
    arguments = {}
    for position, (name, value) in enumerate(bound.arguments.items()):
        if signature.parameters[name].kind is inspect.Parameter.VAR_KEYWORD:
            arguments.update(value)
        elif position > 0 or name not in ("self", "cls"):
            arguments[name] = value
    return {name: "[redacted]" if name in hidden else value for name, value in arguments.items()}


def of_arguments(kind: Kind, arguments: JSONObject) -> JSONObject:
    if kind == "tool":
        return {"gen_ai.tool.call.arguments": _as_text(arguments)}
    if kind == "model":
        return _of_prompt(arguments)
    values = list(arguments.values())
    if len(values) == 1 and isinstance(values[0], dict):  # a task gets the case's inputs like this
        return {"input.value": _as_text(values[0])}
    return {"input.value": _as_text(arguments)}


def of_result(kind: Kind, result: object) -> JSONObject:
    if kind == "model":
        return _of_reply(result)
    return {"output.value": _as_text(result)}


def of_usage(
    input_tokens: int | None, output_tokens: int | None, cached_tokens: int | None, cost: float | None, model: object
) -> JSONObject:
    attributes = {
        "gen_ai.usage.input_tokens": input_tokens,
        "gen_ai.usage.output_tokens": output_tokens,
        "gen_ai.usage.cache_read.input_tokens": cached_tokens,
        "gen_ai.usage.cost": None if cost is None else str(cost),
        "gen_ai.response.model": model,
    }
    return given(**attributes)


def _of_prompt(arguments: JSONObject) -> JSONObject:
    attributes = {}
    if isinstance(arguments.get("model"), str):
        attributes["gen_ai.request.model"] = arguments["model"]
    if isinstance(arguments.get("messages"), list):
        attributes["gen_ai.input.messages"] = _as_text(arguments["messages"])
    else:
        attributes["input.value"] = _as_text(arguments)
    return attributes


def _of_reply(result: object) -> JSONObject:
    """Reads a text, or a reply of Chat Completions, of the Responses API or of Anthropic's Messages API."""
    if isinstance(result, str):
        return {"gen_ai.output.messages": _as_text([{"role": "assistant", "content": result}])}
    reply = json.loads(_as_json(result))
    if not isinstance(reply, dict) or not isinstance(reply.get("usage") or reply.get("choices"), dict | list):
        return {"output.value": _as_text(result)}
    messages = reply.get("choices") or reply.get("output") or [{"role": "assistant", "content": reply.get("content")}]
    attributes = {"gen_ai.output.messages": _as_text(messages), "gen_ai.response.id": reply.get("id")}
    return given(**attributes) | _of_reported_usage(reply.get("usage") or {}, reply.get("model"))


def _of_reported_usage(usage: JSONObject, model: object) -> JSONObject:
    input_tokens = usage.get("input_tokens", usage.get("prompt_tokens"))
    output_tokens = usage.get("output_tokens", usage.get("completion_tokens"))
    details = usage.get("input_tokens_details") or usage.get("prompt_tokens_details") or {}
    # Anthropic counts these two apart from the input tokens.
    read = usage.get("cache_read_input_tokens") or 0
    written = usage.get("cache_creation_input_tokens") or 0
    if input_tokens is not None and "input_tokens" in usage:
        input_tokens += read + written
    attributes = of_usage(input_tokens, output_tokens, details.get("cached_tokens") or read, None, model)
    return attributes | {"gen_ai.usage.cache_write.input_tokens": written}


def _as_text(value: object) -> str:
    text = value if isinstance(value, str) else _as_json(value)
    return text if len(text) <= MOST_CHARACTERS else f"{text[:MOST_CHARACTERS]}…"


def _as_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, default=_simpler)


def _simpler(value: Any) -> object:
    """Any other object is only named. Its `repr` may hold a key, and reading it may use it up."""
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, Decimal):
        return float(value)
    if isinstance(value, date | time | UUID | PurePath):
        return str(value)
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, set | frozenset):
        return list(value)
    if dataclasses.is_dataclass(type(value)):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value) if field.repr}
    if hasattr(type(value), "model_dump"):  # Pydantic
        return value.model_dump()
    if type(value).__module__ == "numpy":
        return value.tolist()
    return f"[not serializable: {type(value).__name__}]"
