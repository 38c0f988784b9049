"""The target of a prompt agent.

An `Endpoint` is a connection to a model provider, with its key decrypted. A `Service` is an HTTP tool's request, with
its headers decrypted. A `Destination` is a host and port that a call will reach.
"""

from dataclasses import dataclass, field
from uuid import UUID

from agents.invocation.targets import AnswerBuilder, Endpoint, Target
from agents.kinds.base import MissedToolResponses
from agents.kinds.prompt.config import PromptConfig
from agents.providers.importing import sdk_import_lock
from orchestrator.calls.call import Answer
from orchestrator.calls.http import Service
from orchestrator.outbound.guard import Destination
from orchestrator.text.jsontext import JSONObject
from orchestrator.text.placeholders import input_names

_SETTINGS_NEVER_DROPPED = {"maxTokens", "outputSchema"}


@dataclass(frozen=True)
class PromptTarget(Target):
    """A prompt and its model, ready to be called. Judges and connection tests use it too, without an `agent_id`."""

    name: str
    config: PromptConfig
    endpoint: Endpoint
    agent_id: UUID | None = None
    services: dict[str, Service] = field(default_factory=dict)  # by the name of the HTTP tool
    handoffs: dict[str, Target] = field(default_factory=dict)  # by the name of the hand-off tool
    preferred_schema: JSONObject | None = None  # sent only if the provider takes it; answers are not checked by it
    workspace_id: UUID | None = None  # whose files it may be sent

    def build_answer(self, builder: AnswerBuilder) -> Answer:
        """Returns the async function that takes a call and its inputs, and gives the agent's answer."""
        with sdk_import_lock:  # the providers' SDKs fail if two threads import them at once
            from agents.kinds.prompt.loop import PromptAgent

            return PromptAgent(self, builder)

    @property
    def output_schema(self) -> JSONObject | None:
        return self.config.output_schema

    @property
    def destinations(self) -> list[Destination]:
        of_tools = [service.destination for service in self.services.values()]
        return [self.endpoint.destination, *of_tools]

    @property
    def credentials(self) -> list[str]:
        return self.endpoint.credentials

    @property
    def input_names(self) -> list[str]:
        return input_names(self.config.prompt)

    @property
    def handoff_targets(self) -> list[Target]:
        return list(self.handoffs.values())

    @property
    def billed_models(self) -> list[tuple[str, Endpoint]]:
        return [(self.config.model, self.endpoint)]

    @property
    def tool_names(self) -> list[str]:
        return [name for tool in self.config.tools for name in tool.names]

    def missed_tool_responses(self) -> MissedToolResponses | None:
        """Returns why a case's canned responses would not be used. They always are."""
        return None  # Setpoint itself runs the tools

    def dropped_settings(self) -> list[str]:
        """Returns a sentence for each model setting that is not sent, because the model does not take it.

        The first call is slow: it imports the provider's SDK.
        """
        if self.config.profile.keys() <= _SETTINGS_NEVER_DROPPED:  # `profile` has the model settings that are set
            return []
        with sdk_import_lock:
            from agents.providers.dropped import dropped_settings_now

            return dropped_settings_now(self)
