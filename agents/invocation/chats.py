"""Builds the messages for a chat model: from a prompt or an input that is a chat, after any earlier turns.

A file stands in a message's text as its reference. It becomes a content part only in the request that is sent.
"""

from collections.abc import Awaitable, Callable
from typing import Any, NotRequired, TypedDict
from uuid import UUID

from agents.tools.memory import MemoryStore
from orchestrator.calls.call import Call
from orchestrator.calls.failures import ErrorKind, Failure
from orchestrator.calls.files import ids_in_texts
from orchestrator.calls.templates import Scope
from orchestrator.text import jsontext, placeholders
from orchestrator.text.file_references import file_ids_in, reference_to
from orchestrator.text.jsontext import JSONObject
from orchestrator.traces.spans import StoredMessage


class CalledFunction(TypedDict):
    name: str
    arguments: str


class ToolCall(TypedDict):
    id: str
    type: str
    function: CalledFunction


class Message(StoredMessage):
    """A message as Chat Completions has it, except that `content` is always text. Spans store it as it is."""

    tool_calls: NotRequired[list[ToolCall]]
    tool_call_id: NotRequired[str]


AnswerMessages = Callable[[list[Message]], Awaitable[str]]

# Each role, also under the names that LangChain and Gemini have for it.
_ROLES = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "human": "user",
    "assistant": "assistant",
    "ai": "assistant",
    "model": "assistant",
    "tool": "tool",
}


def asked_messages(prompt: str | None, inputs: JSONObject) -> list[Message]:
    """Returns the messages of the input that is a chat, if there is one, or else one message from the user."""
    value = _only_value(prompt, inputs)
    if _is_a_chat(value):
        return [_read_message(number, message) for number, message in enumerate(value, 1)]
    text = Scope(inputs).text(prompt) if prompt else jsontext.dumps(inputs)
    return [{"role": "user", "content": text}]


def _only_value(prompt: str | None, inputs: JSONObject) -> Any:
    """Returns the value for a prompt that is just one placeholder or, without a prompt, the only input. Else None."""
    if prompt:
        name = placeholders.only_name(prompt.strip())
        return None if name is None else Scope(inputs).value(name)
    if len(inputs) == 1:
        return next(iter(inputs.values()))
    return None


async def answer_with_history(
    call: Call, agent_id: UUID | None, most_turns: int, asked: list[Message], answer: AnswerMessages
) -> str:
    """Calls `answer` with the conversation's earlier turns before `asked`, and remembers this turn for the next."""
    brings_its_history = any(message["role"] == "assistant" for message in asked)
    # `turns` are a call's own earlier turns. A `session` is an id that joins separate calls into one conversation.
    is_conversation = bool(call.turns or call.user or call.session)
    if brings_its_history or not is_conversation or not most_turns:
        return await answer(asked)

    system = [message for message in asked if message["role"] == "system"]
    questions = [message for message in asked if message["role"] != "system"]
    # `agent_path` names the nodes and hand-offs that led to this agent, so two nodes that call one agent have two
    # conversations.
    key = f"history {call.agent_path}".strip()
    # `store.use` calls a function with the agent's memory, which is a dictionary, and keeps what it changes there.
    store = MemoryStore.of_conversation(call, agent_id)
    earlier: list[Message] = []
    # A turn is its question, its answer, and a reference to each file in the question.
    for question, reply, *files in await store.use(lambda content: content.get(key, [])[-most_turns:]):
        call.further_files += file_ids_in(files)
        earlier += [{"role": "user", "content": question}, {"role": "assistant", "content": reply}]
    output = await answer([*system, *earlier, *questions])
    references = map(reference_to, files_in_messages(questions, call))
    turn = ["\n\n".join(message["content"] for message in questions), output, *references]

    def add_turn(content: JSONObject) -> None:
        content[key] = [*content.get(key, []), turn][-most_turns:]

    await store.use(add_turn)
    return output


def files_in_messages(messages: list[Message], call: Call) -> list[str]:
    """Returns the id of each of the call's files that stands in one of the user's messages."""
    return ids_in_texts((message["content"] for message in messages if message["role"] == "user"), call.file_ids)


def _role(message: object) -> str | None:
    """Returns the message's role as Chat Completions names it, or None if the value is not a message."""
    if not isinstance(message, dict) or not ("content" in message or "tool_calls" in message):
        return None
    return _ROLES.get(str(message.get("role", message.get("type"))).lower())


def _is_a_chat(value: object) -> bool:
    """Whether the value is a list of messages that awaits an answer.

    A list that ends with the assistant's message is a transcript, and is sent as data.
    """
    if not isinstance(value, list) or not value:
        return False
    return all(map(_role, value)) and _role(value[-1]) in ("user", "tool")


def _read_message(number: int, given: JSONObject) -> Message:
    message: Message = {"role": str(_role(given)), "content": _text(number, given.get("content"))}
    if message["role"] != "user" and file_ids_in(given):
        raise Failure(ErrorKind.BAD_REQUEST, f"Message {number} of the chat has a file, which only a user can send.")
    if message["role"] == "tool":
        message["tool_call_id"] = str(given.get("tool_call_id"))
    try:
        if given.get("tool_calls"):
            message["tool_calls"] = [_tool_call(call) for call in given["tool_calls"]]
    except (AttributeError, KeyError, TypeError):
        raise Failure(
            ErrorKind.BAD_REQUEST, f"A tool call in message {number} of the chat has no id or name."
        ) from None
    return message


def _tool_call(call: JSONObject) -> ToolCall:
    function = call.get("function", call)
    arguments = function.get("arguments", function.get("args")) or {}
    called: CalledFunction = {"name": str(function["name"]), "arguments": jsontext.as_text(arguments)}
    return {"id": str(call["id"]), "type": "function", "function": called}


def _text(number: int, content: object) -> str:
    if not isinstance(content, list):
        return "" if content is None else jsontext.as_text(content)
    texts = [_text_of_part(part) for part in content]
    if not all(isinstance(text, str) for text in texts):
        raise Failure(ErrorKind.BAD_REQUEST, f"Message {number} of the chat has a part that is not text or a file.")
    return "\n".join(map(str, texts))


def _text_of_part(part: object) -> object:
    """A part that holds a reference is that file, whichever provider's words are around it."""
    if not isinstance(part, dict):
        return part
    texts = [jsontext.dumps(reference_to(file_id)) for file_id in file_ids_in(part)]
    if not texts:
        return part.get("text")
    if isinstance(part.get("text"), str):
        texts.insert(0, part["text"])
    return "\n".join(texts)
