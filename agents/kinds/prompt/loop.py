"""Runs a prompt agent: asks the model, carries out the tools that it calls, and asks again until it answers.

A prompt agent is one that Setpoint runs itself, from instructions, a model and tools. An HTTP agent, in contrast, runs
in someone else's service.
"""

from functools import partial

from pydantic_ai.messages import ModelRequest, ModelResponse, ToolReturnPart

from agents.invocation.chats import Message, answer_with_history, asked_messages, files_in_messages
from agents.invocation.targets import AnswerBuilder
from agents.kinds.prompt.target import PromptTarget
from agents.providers.caller import ModelCaller
from agents.providers.messages import for_the_model, read_attachments
from agents.providers.schemas import request_variants, takes_schema_with_tools
from agents.tools.toolbox import Toolbox
from orchestrator.calls.call import Call
from orchestrator.calls.failures import ErrorKind, Failure
from orchestrator.calls.files import note_unsent_files
from orchestrator.text import jsontext
from orchestrator.text.jsonschemas import SchemaChecker
from orchestrator.text.jsontext import JSONObject
from orchestrator.text.thinking import without_code_fence

# Sent when an answer does not fit a schema that the model could not be given together with its tools.
RESTATE: Message = {"role": "user", "content": "Give that answer again, as JSON that fits the schema."}


class PromptAgent:
    def __init__(self, target: PromptTarget, builder: AnswerBuilder) -> None:
        config = target.config
        toolbox = Toolbox(target, builder.network, builder.build)
        self._config = config
        self._agent_id = target.agent_id
        self._workspace_id = target.workspace_id
        self._toolbox = toolbox
        self._caller = ModelCaller(target, builder.network, builder.retry)
        self._system: list[Message] = []
        if config.instructions:
            self._system.append({"role": "system", "content": config.instructions})
        model = self._caller.model
        # Some models do not take a schema together with tools. They get it in a last step, which has no tools.
        self._deferred_schema: SchemaChecker | None = None
        if toolbox.offers and config.output_schema and not takes_schema_with_tools(target, model):
            self._deferred_schema = SchemaChecker(config.output_schema)
        tools = toolbox.offers.values()  # the tools that the model is offered
        # The variants are ways to send one request, from the one that enforces the schema best to the weakest. The next
        # is tried when a server refuses one.
        self._with_tools = request_variants(target, model, tools, with_schema=self._deferred_schema is None)
        self._without_tools = request_variants(target, model, (), with_schema=True)

    async def __call__(self, call: Call, inputs: JSONObject) -> str:
        config = self._config
        asked = asked_messages(config.prompt, inputs)
        note_unsent_files(call, inputs, files_in_messages(asked, call))
        answer = partial(self._answer, call)
        # In a conversation, this puts the earlier turns before `asked`, and remembers this turn for the next.
        return await answer_with_history(call, self._agent_id, config.history_turns, asked, answer)

    async def _answer(self, call: Call, chat: list[Message]) -> str:
        messages = for_the_model(chat, await read_attachments(chat, call, self._workspace_id))
        untraced = self._system + chat  # each model span shows only the messages that the trace does not have yet
        request = self._with_tools
        for step in range(1, self._config.max_steps + 1):
            response, text = await self._caller.ask(call, messages, request, untraced)
            messages.append(response)
            if response.tool_calls:
                if step < self._config.max_steps:  # a tool must not act for an answer that can no longer come
                    messages.append(await self._use_tools(call, response))
                    untraced = []
                continue
            if self._config.output_schema is not None:
                text = _unfenced_json(text)
            if request is self._without_tools or not self._breaks_deferred_schema(text):
                return text
            messages.extend(for_the_model([RESTATE]))
            request = self._without_tools
            untraced = [{"role": "assistant", "content": text}, RESTATE]
        raise Failure(ErrorKind.STEP_LIMIT, f"The agent had no answer after {self._config.max_steps} steps.")

    def _breaks_deferred_schema(self, text: str) -> bool:
        return self._deferred_schema is not None and bool(self._deferred_schema.fault_in_text(text))

    async def _use_tools(self, call: Call, response: ModelResponse) -> ModelRequest:
        results = []
        for tool_call in response.tool_calls:
            if isinstance(tool_call.args, str):
                arguments = tool_call.args
            else:
                arguments = jsontext.dumps(tool_call.args or {}, allow_nan=True)
            result = await self._toolbox.run(call, tool_call.tool_name, arguments)
            if not isinstance(jsontext.structure(arguments), dict):
                tool_call.args = {}  # some servers fail every later request that replays broken arguments
            results.append(ToolReturnPart(tool_call.tool_name, jsontext.encodable(result), tool_call.tool_call_id))
        return ModelRequest(results)


def _unfenced_json(text: str) -> str:
    """Returns the JSON inside a Markdown code fence. Any other text stays as it is."""
    inside = without_code_fence(text)
    if inside is text or jsontext.structure(inside) is None:
        return text
    return inside
