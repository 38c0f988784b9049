"""Pydantic AI models whose every request goes through the outbound guard. Each SDK is imported on first use."""

import os
from functools import lru_cache
from typing import Any

import httpx2
from pydantic_ai.models import Model

from agents.connections.models import DEFAULT_URLS, Provider
from agents.invocation.targets import Endpoint
from agents.invocation.transport import GuardedTransport
from orchestrator.calls.failures import ErrorKind, Failure, network_failure
from orchestrator.outbound.client import Network

NO_KEY = "none"  # the SDKs insist on one
# The SDKs read keys, headers and URLs from these. A connection must send only what it was given.
_SDK_VARIABLES = ("OPENAI_", "AZURE_OPENAI_", "ANTHROPIC_", "GOOGLE_API_", "GOOGLE_GENAI_", "GOOGLE_GEMINI_", "GEMINI_")


@lru_cache(maxsize=64)
def build_model(endpoint: Endpoint, name: str, network: Network, with_tools: bool = False) -> Model:
    for variable in [variable for variable in os.environ if variable.startswith(_SDK_VARIABLES)]:
        os.environ.pop(variable, None)
    transport = GuardedTransport(network, endpoint.destination)
    # The caller's deadline ends a call; this time-out only has to lie beyond it.
    client = httpx2.AsyncClient(transport=transport, trust_env=False, follow_redirects=False, timeout=3700)
    if endpoint.provider == Provider.ANTHROPIC:
        return _anthropic(endpoint, name, client)
    if endpoint.provider == Provider.GOOGLE:
        return _google(endpoint, name, client)
    return _openai(endpoint, name, client, network, with_tools)


def provider_settings(endpoint: Endpoint, model: Model) -> dict[str, Any]:
    if endpoint.provider == Provider.ANTHROPIC:
        # It requires a limit. Left to the model's maximum, every call would have to be streamed.
        return {"max_tokens": 16_000}
    # OpenAI would otherwise keep every case and answer.
    stores = endpoint.provider == Provider.OPENAI or type(model).__name__ == "OpenAIResponsesModel"
    return {"openai_store": False} if stores else {}


async def list_models(endpoint: Endpoint, model: Any) -> list[str]:
    client = model.client
    try:
        if endpoint.provider == Provider.GOOGLE:
            return sorted(model.name.removeprefix("models/") for model in (await client.aio.models.list()).page)
        return sorted(str(model.id) for model in (await client.models.list()).data)
    except Exception as error:  # three SDKs, and whatever they make of a stranger's reply
        message = f"The server did not list its models ({error}). Name a model to test it with a real request."
        raise network_failure(error) or Failure(ErrorKind.SETUP, message) from None


def _openai(endpoint: Endpoint, name: str, client: httpx2.AsyncClient, network: Network, with_tools: bool) -> Model:
    from openai import AsyncOpenAI
    from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
    from pydantic_ai.profiles.openai import OpenAIModelProfile
    from pydantic_ai.providers.azure import AzureProvider
    from pydantic_ai.providers.openai import OpenAIProvider
    from pydantic_ai.providers.openai_compatible import OpenAICompatibleProvider

    from agents.invocation.chat import shorten_chat_calls

    sdk: Any = AsyncOpenAI(base_url=endpoint.url, api_key=endpoint.key or NO_KEY, http_client=client, max_retries=0)
    shorten_chat_calls(sdk, network, endpoint.destination)
    # Pydantic AI would cut <think> tags out of the middle of an answer too. No answer holds these.
    verbatim = OpenAIModelProfile(thinking_tags=("\ud800<", "\ud800>"))
    if endpoint.provider != Provider.COMPATIBLE:
        own = (AzureProvider if endpoint.provider == Provider.AZURE else OpenAIProvider)(openai_client=sdk)
        chat = OpenAIChatModel(name, provider=own, profile=verbatim)
        # Some of OpenAI's models answer, or call tools, only on the Responses API, which many proxies do not carry.
        is_direct = endpoint.url.rstrip("/") == DEFAULT_URLS[Provider.OPENAI]
        is_unknown = endpoint.provider == Provider.AZURE  # a deployment's name does not tell its model
        needs_it = with_tools and (is_unknown or chat.profile.get("openai_chat_function_tools_require_reasoning_off"))
        return OpenAIResponsesModel(name, provider=own, profile=verbatim) if is_direct or needs_it else chat
    # Ollama and its kin know `max_tokens` only.
    profile = OpenAIModelProfile(supports_json_schema_output=True, openai_chat_supports_max_completion_tokens=False)
    provider = OpenAICompatibleProvider("compatible", openai_client=sdk, profile=profile)
    return OpenAIChatModel(name, provider=provider, profile=verbatim)


def _anthropic(endpoint: Endpoint, name: str, client: httpx2.AsyncClient) -> Model:
    from anthropic import AsyncAnthropic
    from pydantic_ai.models.anthropic import AnthropicModel
    from pydantic_ai.providers.anthropic import AnthropicProvider

    url = endpoint.url.rstrip("/").removesuffix("/v1")  # the SDK adds it
    sdk = AsyncAnthropic(base_url=url, api_key=endpoint.key or NO_KEY, http_client=client, max_retries=0)
    return AnthropicModel(name, provider=AnthropicProvider(anthropic_client=sdk))


def _google(endpoint: Endpoint, name: str, client: httpx2.AsyncClient) -> Model:
    from google.genai.types import HttpRetryOptions
    from pydantic_ai.models.google import GoogleModel
    from pydantic_ai.providers.google import GoogleProvider

    provider = GoogleProvider(
        api_key=endpoint.key or NO_KEY,
        base_url=endpoint.url.rstrip("/").removesuffix("/v1beta"),
        http_client=client,
        retry_options=HttpRetryOptions(attempts=1),
    )
    return GoogleModel(name, provider=provider)
