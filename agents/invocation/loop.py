"""A prompt agent at work: it asks the model, carries out the tools that it calls, and asks again."""

from typing import Any

from pydantic_ai.messages import (
    ModelMessage,
    ModelRequest,
    ModelResponse,
    TextPart,
    ToolReturnPart,
    UserPromptPart,
)

from agents.connections.models import Provider
from agents.invocation.prompt import ModelCaller, request_parameters
from agents.invocation.targets import PromptTarget
from agents.tools.memory import Shelf
from agents.tools.toolbox import Toolbox
from orchestrator import jsontext
from orchestrator.calls.call import Call
from orchestrator.calls.failures import ErrorKind, Failure
from orchestrator.calls.templates import Scope
from orchestrator.jsonschemas import SchemaChecker
from orchestrator.outbound.client import Network

RESTATE = "Give that answer again, as JSON that fits the schema."


class PromptAgent:
    def __init__(self, target: PromptTarget, network: Network, toolbox: Toolbox, retry: bool) -> None:
        config = self._config = target.config
        self._agent_id = target.agent_id
        self._toolbox = toolbox
        self._caller = ModelCaller(target, network, retry)
        self._system = [{"role": "system", "content": config.instructions}] if config.instructions else []
        # On self-hosted servers a schema suppresses tool calls, so there it comes in a last step without tools.
        is_apart = toolbox.offers and config.output_schema and target.endpoint.provider == Provider.COMPATIBLE
        self._late_schema = SchemaChecker(config.output_schema or {}) if is_apart else None
        self._closing = request_parameters(config, self._caller.model, (), with_schema=True)
        self._usual = request_parameters(config, self._caller.model, toolbox.offers.values(), with_schema=not is_apart)

    async def __call__(self, call: Call, inputs: dict[str, Any]) -> str:
        config = self._config
        prompt = Scope(inputs).text(config.prompt) if config.prompt else jsontext.dumps(inputs)
        if not (config.history_turns and (call.turns or call.session)):
            return await self._work(call, [], prompt)

        key = f"history {call.place}".strip()  # two nodes that call one agent are two conversations

        def add_turn(content: dict[str, Any]) -> None:
            content[key] = [*content.get(key, []), [prompt, answer]][-config.history_turns :]

        shelf = Shelf.of_conversation(call, self._agent_id)
        history = await shelf.use(lambda content: content.get(key, [])[-config.history_turns :])
        answer = await self._work(call, history, prompt)
        await shelf.use(add_turn)
        return answer

    async def _work(self, call: Call, history: list[list[str]], prompt: str) -> str:
        said = [*(text for turn in history for text in turn), prompt]
        messages = [_message(text, is_reply=bool(at % 2)) for at, text in enumerate(said)]
        shown = self._system + [{"role": ("user", "assistant")[at % 2], "content": t} for at, t in enumerate(said)]
        parameters = self._usual
        for step in range(1, self._config.max_steps + 1):
            response, text = await self._caller.ask(call, messages, parameters, shown)
            messages.append(response)
            if not response.tool_calls:
                if not self._late_schema or parameters is self._closing or not self._late_schema.fault_in_text(text):
                    return text
                messages.append(_message(RESTATE))
                parameters, shown = self._closing, [{"role": "assistant", "content": text}, _shown(RESTATE)]
            elif step < self._config.max_steps:  # a tool must not act for an answer that can no longer come
                messages.append(await self._use_tools(call, response))
                shown = []
        raise Failure(ErrorKind.STEP_LIMIT, f"The agent had no answer after {self._config.max_steps} steps.")

    async def _use_tools(self, call: Call, response: ModelResponse) -> ModelRequest:
        results = []
        for asked in response.tool_calls:
            exact = asked.args if isinstance(asked.args, str) else jsontext.dumps(asked.args or {}, allow_nan=True)
            result = await self._toolbox.run(call, asked.tool_name, exact)
            if not isinstance(jsontext.structure(exact), dict):
                asked.args = {}  # some servers fail every later request that replays broken arguments
            results.append(ToolReturnPart(asked.tool_name, jsontext.encodable(result), asked.tool_call_id))
        return ModelRequest(results)


def _message(text: str, *, is_reply: bool = False) -> ModelMessage:
    text = jsontext.encodable(text)
    return ModelResponse([TextPart(text)]) if is_reply else ModelRequest([UserPromptPart(text)])


def _shown(prompt: str) -> dict[str, str]:
    return {"role": "user", "content": prompt}
