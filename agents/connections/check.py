"""Tests a connection with a real request, through the same client and address check as an agent's.

A connection is a workspace's stored access to a model provider. An `Endpoint` is one that is ready for use, with its
key decrypted. A `Network` holds the HTTP clients of one event loop.
"""

import asyncio
from dataclasses import dataclass, field
from functools import partial

from agents.connections.models import Connection
from agents.invocation.invoke import build_invoker
from agents.invocation.targets import Endpoint, endpoint_of
from agents.kinds.prompt.config import PromptConfig
from agents.kinds.prompt.target import PromptTarget
from agents.providers.importing import sdk_import_lock
from orchestrator.calls.call import Call
from orchestrator.calls.failures import ErrorKind, Failure
from orchestrator.outbound.client import Network
from orchestrator.schemas import Name, Schema
from orchestrator.web.waiting import wait_for
from setpoint_sdk.redaction import redact

TIME_LIMIT_SECONDS = 30


class CheckRequest(Schema):
    model: Name | None = None


@dataclass
class Check:
    ok: bool
    message: str
    models: list[str] = field(default_factory=list)


def check_connection(connection: Connection, data: CheckRequest) -> Check:
    """Ask the model for a word or, if none is named, ask the server which models it has."""
    return wait_for(partial(_check, endpoint_of(connection), data.model), only_once=True)


async def _check(endpoint: Endpoint, model: str | None) -> Check:
    network = Network()
    try:
        if model:
            return await _ask(endpoint, model, network)
        return await _list(endpoint, network)
    except Exception as error:  # reporting what goes wrong is the point of the test
        return Check(False, redact(f"The connection cannot be used: {error}", endpoint.credentials))
    finally:
        await network.close()


async def _ask(endpoint: Endpoint, model: str, network: Network) -> Check:
    name = f"{endpoint.name}:{model}"
    config = PromptConfig.parse(
        {"model": name, "prompt": "Say OK.", "maxTokens": 16, "timeoutSeconds": TIME_LIMIT_SECONDS}
    )
    call = Call({}, "trial")  # it has no inputs, and its traffic says that someone is only trying something out
    await build_invoker(PromptTarget("Connection test", config, endpoint), network, retry=False)(call)
    # The tiny token limit may cut the answer off, which still proves that the model is there.
    if call.error and call.error_kind != ErrorKind.CUT_OFF:
        return Check(False, call.error)
    return Check(True, f"{model} answered in {call.seconds:.2f} s.")


async def _list(endpoint: Endpoint, network: Network) -> Check:
    # The providers' SDKs are slow to import, so that waits until now. It can fail if two threads do it at once.
    with sdk_import_lock:
        from agents.providers.clients import build_model
        from agents.providers.listing import list_models

        model = build_model(endpoint, "any", network)
    try:
        async with asyncio.timeout(TIME_LIMIT_SECONDS):
            models = await list_models(endpoint, model)
    except TimeoutError:
        return Check(False, f"The server did not answer within {TIME_LIMIT_SECONDS} s.")
    except Failure as failure:
        return Check(False, redact(failure.message, endpoint.credentials))
    names = [redact(name, endpoint.credentials) for name in models]
    return Check(True, f"Connected. Models listed: {len(models)}.", names)
