"""Which settings never reach the provider. Pydantic AI leaves out what a model does not take, and says nothing."""

import asyncio
import contextlib
import json
import warnings
from collections.abc import Iterable
from typing import Any, cast

from pydantic_ai.direct import model_request
from pydantic_ai.messages import ModelRequest
from pydantic_ai.models import Model

from agents.invocation.providers import build_model, provider_settings
from agents.invocation.targets import PromptTarget
from orchestrator.outbound.client import Network, Unreachable

warnings.filterwarnings("ignore", "Sampling parameters")  # the run and the trace say so, where people look

_takes_temperature: dict[tuple[object, ...], bool] = {}


class _Tap:
    """In place of the network: it keeps the request, and sends nothing."""

    body = b"{}"

    def channel(self, destination: object) -> "_Tap":
        return self

    async def send(self, method: str, url: str, headers: Iterable[tuple[str, str]], body: bytes) -> None:
        self.body = body
        raise Unreachable


async def dropped_settings(target: PromptTarget, model: Model) -> list[str]:
    config, found = target.config, []
    if config.temperature is not None and not await _temperature_is_sent(target):
        found.append(f"{config.model} does not take a temperature, so {config.temperature} is not sent.")
    if config.strict and config.output_schema is None:
        found.append("Strict mode has no effect without an output schema.")
    elif config.strict and not model.profile.get("supports_json_schema_output"):
        found.append(f"{config.model} has no strict mode. It is asked to follow the schema, and its answer is checked.")
    return found


def dropped_settings_now(target: PromptTarget) -> list[str]:
    """For callers without an event loop."""
    model = build_model.__wrapped__(target.endpoint, target.config.model_name, cast(Network, _Tap()))
    return asyncio.run(dropped_settings(target, model))


async def _temperature_is_sent(target: PromptTarget) -> bool:
    endpoint, config = target.endpoint, target.config
    key = (endpoint.provider, endpoint.url, config.model_name, config.temperature)
    if key not in _takes_temperature:
        tap = _Tap()
        model = build_model.__wrapped__(endpoint, config.model_name, cast(Network, tap))
        settings: Any = provider_settings(endpoint, model) | {"temperature": float(config.temperature or 0)}
        with contextlib.suppress(Exception):  # the tap always refuses, and each SDK wraps that in its own way
            await model_request(model, [ModelRequest.user_text_prompt("?")], model_settings=settings, instrument=False)
        sent = json.loads(tap.body)
        _takes_temperature[key] = not sent or "temperature" in sent.get("generationConfig", sent)
    return _takes_temperature[key]
