"""The key under which a request to a model is cached, and the form in which its reply is."""

import json
from dataclasses import dataclass, fields, is_dataclass
from decimal import Decimal
from hashlib import sha256

from pydantic_ai import __version__ as library_version
from pydantic_ai.messages import ModelMessage, ModelMessagesTypeAdapter, ModelResponse

from agents.invocation.targets import Endpoint
from agents.providers.schemas import RequestVariants
from orchestrator.calls.cache.caching import Caching

# Raise it when a change here or in `clients.py` makes the same inputs give another request, or another stored reply.
FORMAT = 2
# What Pydantic AI notes on messages, and never sends.
_NOT_SENT = {"timestamp", "usage", "run_id", "conversation_id"}


def digest_of_setup(endpoint: Endpoint, model_name: str, settings: object, provider_settings: object) -> str:
    """A hash of all that an agent's requests have in common. A gateway may choose the model by the key."""
    connection = [endpoint.name, endpoint.provider, endpoint.url, endpoint.api, endpoint.key]
    return _digest([FORMAT, library_version, connection, model_name, settings, provider_settings])


def request_key(caching: Caching, setup: str, messages: list[ModelMessage], variants: RequestVariants) -> str:
    """`variants` hold the instructions, the tools and the output schema."""
    chat = [[message.kind, message.parts] for message in messages]
    return _digest([str(caching.workspace_id), caching.attempt, setup, variants.variants, chat])


def _digest(value: object) -> str:
    return sha256(json.dumps(value, default=_as_json).encode()).hexdigest()


def _as_json(value: object) -> object:
    if isinstance(value, bytes):  # a file's content
        return sha256(value).hexdigest()
    if is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in fields(value) if field.name not in _NOT_SENT}
    if isinstance(value, set | frozenset):
        return sorted(value)
    return repr(value)


@dataclass(frozen=True)
class ModelReply:
    """A whole reply of a model, with all that is needed to use it again."""

    response: ModelResponse
    reported_cost: Decimal | None  # what the server said that it charged
    refused_the_schema: bool  # so that it went into the prompt
    seconds: float  # how long the model took

    def as_text(self) -> str | None:
        """ASCII text for the cache, or None if the reply cannot be written as JSON."""
        try:
            [response] = ModelMessagesTypeAdapter.dump_python([self.response], mode="json")
        except ValueError:
            return None
        cost = None if self.reported_cost is None else str(self.reported_cost)
        return json.dumps(
            {"response": response, "cost": cost, "refusedTheSchema": self.refused_the_schema, "seconds": self.seconds}
        )

    @classmethod
    def from_text(cls, text: str) -> "ModelReply | None":
        """None if the text cannot be read, as when a server's reply departed from the format."""
        stored = json.loads(text)
        try:
            [response] = ModelMessagesTypeAdapter.validate_python([stored["response"]])
        except ValueError:
            return None
        assert isinstance(response, ModelResponse)
        cost = None if stored["cost"] is None else Decimal(stored["cost"])
        return cls(response, cost, stored["refusedTheSchema"], stored["seconds"])
