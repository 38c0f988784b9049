"""Converts chat messages to Pydantic AI's message classes."""

from dataclasses import dataclass, field
from uuid import UUID

from pydantic_ai.messages import (
    BinaryContent,
    ModelMessage,
    ModelRequest,
    ModelResponse,
    SystemPromptPart,
    TextPart,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)

from agents.invocation.chats import Message, ToolCall, files_in_messages
from orchestrator.calls.call import Call
from orchestrator.calls.failures import ErrorKind, Failure
from orchestrator.calls.files import find_files, read_files, split_at_files
from orchestrator.files.models import StoredFile
from orchestrator.text import jsontext


@dataclass(frozen=True)
class Attachments:
    """The files of a chat, and their bytes, by id."""

    files: dict[str, StoredFile] = field(default_factory=dict)
    contents: dict[str, bytes] = field(default_factory=dict)

    def put_into(self, text: str) -> str | list[str | BinaryContent]:
        """A file's name is not sent, since it may give the answer away."""
        parts = split_at_files(text, self.files) if self.files else []
        if not any(isinstance(part, StoredFile) for part in parts):
            return text
        return [
            part if isinstance(part, str) else BinaryContent(self.contents[str(part.id)], media_type=part.media_type)
            for part in parts
        ]


NO_ATTACHMENTS = Attachments()


async def read_attachments(chat: list[Message], call: Call, workspace_id: UUID | None) -> Attachments:
    file_ids = files_in_messages(chat, call)
    if not file_ids:
        return NO_ATTACHMENTS
    files = await find_files(workspace_id, set(file_ids))
    if any(file.needs_password for file in files.values()):
        raise Failure(ErrorKind.BAD_REQUEST, "A model cannot read a PDF that needs a password. Upload it without one.")
    return Attachments(files, await read_files([files[file_id] for file_id in file_ids]))


def for_the_model(messages: list[Message], attachments: Attachments = NO_ATTACHMENTS) -> list[ModelMessage]:
    tool_names: dict[str, str] = {}
    converted: list[ModelMessage] = []
    for message in messages:
        text = jsontext.encodable(message["content"])
        match message["role"]:
            case "user":
                converted.append(ModelRequest([UserPromptPart(attachments.put_into(text))]))
            case "system":
                converted.append(ModelRequest([SystemPromptPart(text)]))
            case "assistant":
                calls = [_tool_call(call) for call in message.get("tool_calls", ())]
                tool_names |= {call.tool_call_id: call.tool_name for call in calls}
                text_parts = [TextPart(text)] if text or not calls else []
                converted.append(ModelResponse([*text_parts, *calls]))
            case "tool" if message["tool_call_id"] in tool_names:
                call_id = message["tool_call_id"]
                converted.append(ModelRequest([ToolReturnPart(tool_names[call_id], text, call_id)]))
            case _:
                raise Failure(ErrorKind.BAD_REQUEST, "A tool message of the chat answers no earlier tool call.")
    return converted


def _tool_call(call: ToolCall) -> ToolCallPart:
    return ToolCallPart(call["function"]["name"], call["function"]["arguments"], call["id"])


def files_sent_in(messages: list[ModelMessage]) -> list[BinaryContent]:
    contents = [part.content for message in messages for part in message.parts if isinstance(part, UserPromptPart)]
    lists = [content for content in contents if not isinstance(content, str)]
    return [entry for entries in lists for entry in entries if isinstance(entry, BinaryContent)]


def texts_sent_in(messages: list[ModelMessage]) -> list[str]:
    texts = []
    for message in messages:
        for part in message.parts:
            content = getattr(part, "content", "")
            entries = content if isinstance(content, list) else [content]
            texts += [str(entry) for entry in entries if not isinstance(entry, BinaryContent)]
    return texts
