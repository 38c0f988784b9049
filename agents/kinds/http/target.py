"""Calls an HTTP agent: fills in its request, sends it, and returns the answer.

The request is a template. Its placeholders can name the inputs and, under `RESERVED` ("setpoint"), the values that
Setpoint adds. An agent with a `preset` speaks OpenAI's Chat Completions, so Setpoint writes the messages for it, with
up to `HISTORY_TURNS` earlier turns of the conversation.
"""

from dataclasses import dataclass
from functools import partial
from uuid import UUID

from agents.definitions.config import HANDLES_TOOL_RESPONSES
from agents.definitions.models import Agent
from agents.invocation.chats import Message, answer_with_history
from agents.invocation.targets import AnswerBuilder, Target
from agents.kinds.base import MissedToolResponses
from agents.kinds.http.chat_preset import HISTORY_TURNS, messages_for, read_completion, with_content_parts
from agents.kinds.http.config import RESERVED, HttpConfig
from orchestrator.calls.call import Answer, Call
from orchestrator.calls.http import Sender, Service
from orchestrator.calls.templates import Scope
from orchestrator.outbound.guard import Destination
from orchestrator.text.jsontext import JSONObject
from orchestrator.text.placeholders import input_names

# How long checks of the trace wait for the agent's spans. OpenTelemetry's SDKs export every 5 s.
DEFAULT_TRACE_WAIT_SECONDS = 15
_TOOL_RESPONSES = f"{RESERVED}.toolResponses"


@dataclass(frozen=True)
class HttpTarget(Target):
    name: str
    config: HttpConfig
    service: Service  # the request, with its headers decrypted and its address's approval looked up
    agent_id: UUID
    profile: JSONObject  # model settings, such as the temperature, which the body template may pass on

    def build_answer(self, builder: AnswerBuilder) -> Answer:
        """Returns the async function that takes a call and its inputs, and gives the agent's answer."""
        config = self.config
        reader = read_completion if config.preset else None
        sender = Sender(self.service, builder.network, self._trace_wait_seconds, reader)

        async def ask(call: Call, inputs: JSONObject, messages: list[Message] | None = None) -> str:
            from_setpoint: dict[str, object] = {
                "profile": self.profile,
                "toolResponses": list(call.tool_responses),
                "sessionId": call.session_id,
            }
            if messages:
                files = await sender.files_of(call)
                from_setpoint["messages"] = [with_content_parts(message, files) for message in messages]
            return await sender.send(call, Scope(inputs, {RESERVED: from_setpoint}), inputs)

        async def ask_as_a_chat(call: Call, inputs: JSONObject) -> str:
            messages = messages_for(config.prompt, inputs)
            return await answer_with_history(call, self.agent_id, HISTORY_TURNS, messages, partial(ask, call, inputs))

        return ask_as_a_chat if config.preset else ask

    @property
    def _trace_wait_seconds(self) -> float:
        if self.config.trace_wait_seconds is None:
            return DEFAULT_TRACE_WAIT_SECONDS
        return float(self.config.trace_wait_seconds)

    @property
    def output_schema(self) -> JSONObject | None:
        return self.config.output_schema

    @property
    def destinations(self) -> list[Destination]:
        return [self.service.destination]

    @property
    def credentials(self) -> list[str]:
        return self.service.credentials

    @property
    def input_names(self) -> list[str]:
        return self.config.inputs_named

    def missed_tool_responses(self) -> MissedToolResponses | None:
        """Returns the words for refusing a case with canned responses, if the agent would run its real tools."""
        if self._is_sent_tool_responses() or self._keeps_tools_from_acting():
            return None
        advice = (
            f"Put {{{{ {_TOOL_RESPONSES} }}}} in the agent's body template. "
            f"If the service keeps its tools from acting in evaluations, set {HANDLES_TOOL_RESPONSES} on the agent."
        )
        return MissedToolResponses(f"the HTTP agent {self.name}", advice)

    def _is_sent_tool_responses(self) -> bool:
        placeholders = input_names([self.config.url, self.config.body])
        return any(name == RESERVED or name.startswith(_TOOL_RESPONSES) for name in placeholders)

    def _keeps_tools_from_acting(self) -> bool:
        if self.config.handles_tool_responses:
            return True
        # The setting is about the service, so the draft's also holds for published versions that call the same URL.
        draft = Agent.objects.get(id=self.agent_id).config
        return bool(draft.get(HANDLES_TOOL_RESPONSES)) and draft.get("url") == self.config.url
