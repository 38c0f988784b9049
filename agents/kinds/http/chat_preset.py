"""The `openai-chat` preset: an HTTP agent whose service speaks Chat Completions."""

from dataclasses import replace
from typing import Any

from agents.invocation.chats import Message, asked_messages
from orchestrator.calls.endings import ending_of, require_a_normal_ending
from orchestrator.calls.failures import ErrorKind, Failure
from orchestrator.calls.files import split_at_files
from orchestrator.calls.http_files import stand_in_for
from orchestrator.calls.replies import ParsedReply, read_answer
from orchestrator.calls.requests import HttpRequest
from orchestrator.files.models import StoredFile
from orchestrator.outbound.client import Reply
from orchestrator.text import jsontext
from orchestrator.text.jsonmatch import quote
from orchestrator.text.jsontext import JSONObject
from orchestrator.text.thinking import split_thinking

HISTORY_TURNS = 20  # the most earlier questions and answers of a conversation that are sent with a new question


def messages_for(prompt: str | None, inputs: JSONObject) -> list[Message]:
    """Returns the messages to send. Without a prompt, a lone text input is the user's message as it stands.

    Otherwise they are the messages of an input that holds a whole chat, or else one message from the user: the
    filled-in prompt or, without one, the inputs as JSON.
    """
    values = list(inputs.values())
    if not prompt and len(values) == 1 and isinstance(values[0], str):
        return [{"role": "user", "content": values[0]}]
    return asked_messages(prompt, inputs)


def with_content_parts(message: Message, files: dict[str, StoredFile]) -> Message | JSONObject:
    """Returns a user's message with its files as content parts. The sender fills in their bytes."""
    parts = split_at_files(message["content"], files) if files and message["role"] == "user" else []
    if not any(isinstance(part, StoredFile) for part in parts):
        return message
    return {**message, "content": [_content_part(part) for part in parts]}


def _content_part(part: str | StoredFile) -> JSONObject:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    url = f"data:{part.media_type};base64,{stand_in_for(part)}"
    if part.is_pdf:
        return {"type": "file", "file": {"filename": "document.pdf", "file_data": url}}
    return {"type": "image_url", "image_url": {"url": url}}


def read_completion(reply: Reply, request: HttpRequest) -> ParsedReply:
    """Returns the answer in a Chat Completions reply, without the model's thinking. Raises Failure."""
    answer = read_answer(reply, request)
    text = answer.text if answer.is_streamed else _content_of(answer.text)
    _, text = split_thinking(text)
    if not text.strip():
        raise Failure(ErrorKind.BAD_ANSWER, "The agent gave no answer.")
    return replace(answer, text=text)


def _content_of(body: str) -> str:
    completion = jsontext.structure(body)
    error = _field(completion, "error") or _field(completion, "choices.0.error")
    if error:
        raise Failure(ErrorKind.OUTAGE, f"The agent reported an error: {jsontext.as_text(error)}", transient=True)
    if not isinstance(_field(completion, "choices.0.message"), dict):
        raise Failure(ErrorKind.BAD_ANSWER, f"The reply is not a chat completion: {quote(body)}.")
    content = _field(completion, "choices.0.message.content") or ""
    if isinstance(content, list):
        content = "".join(str(_field(part, "text")) for part in content if _field(part, "type") == "text")
    text = jsontext.as_text(content)
    is_refused = _field(completion, "choices.0.message.refusal")
    calls = _field(completion, "choices.0.message.tool_calls") or _field(completion, "choices.0.message.function_call")
    # The ending is the finish reason. Any but a normal one, such as a cut-off or a request for tools, is a Failure.
    ending = ending_of(_field(completion, "choices.0.finish_reason") or "stop", asks_for_tools=bool(calls))
    try:
        require_a_normal_ending("refusal" if is_refused else ending)
    except Failure as failure:
        failure.output = text or None
        raise
    return text


def _field(value: Any, path: str) -> Any:
    """Returns the value at a dotted path, or None."""
    return jsontext.follow(value, path) if jsontext.has(value, path) else None
