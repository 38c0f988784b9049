"""Reads chat messages from spans, in the many shapes that conventions and model providers give them.

A "mask" is what a library puts in place of a value that it hides, such as [REDACTED]. `decoded` turns JSON text into
its object or list, and leaves any other value as it is.
"""

import re
from typing import Any

from orchestrator.text import jsontext
from orchestrator.text.jsontext import JSONObject
from orchestrator.traces.evidence import decoded, is_broken_json, is_only_a_mask
from orchestrator.traces.received import Message, ToolCall, ToolResult

_ROLES = {"human": "user", "ai": "assistant", "model": "assistant"}
_CALL_KEYS = ("tool_calls", "function_call", "function_call_name")
_MESSAGE_KEYS = {
    "role",
    "type",
    "message",
    "content",
    "contents",
    "parts",
    "finish_reason",
    "tool_calls",
    "tool_call_id",
    "function_call",
    "function_call_name",
}
_TEXT_TYPES = ("text", "input_text", "output_text")
_REASONING_TYPES = ("reasoning", "thinking", "redacted_thinking")
_RESULT_TYPE = re.compile(r"(tool|call)[_-](response|result|output)$")
_CALL_TYPE = re.compile(r"[_-]call$|tool_use$")
_DEEPEST_PATH = 8  # an attribute's name is split at no more than this many dots, which limits the nesting
# In a flattened attribute's name, these words only say what a list holds, and are dropped.
_ITEM_WORDS = re.compile(r"\b(message|message_content|tool_call)\.")


def read_messages(value: Any, role: str) -> list[Message]:
    """A message that states no role gets `role`. Text that is cut off or redacted gives one unreadable message."""
    if value is None:
        return []
    value = decoded(value)
    if is_broken_json(value) or is_only_a_mask(value):
        return [Message(role, other_parts=[value], is_unreadable=True)]
    return [_message(item, role) for item in _as_list(value)]


def take_flattened(attributes: JSONObject, prefix: str, role: str) -> list[Message]:
    """Reads messages from attributes such as PREFIX.0.message.tool_calls.0.tool_call.id, and removes those."""
    tree: JSONObject = {}
    start = f"{prefix}."
    keys = [key for key in attributes if key.startswith(start)]
    for key in keys:
        dotted_path = _ITEM_WORDS.sub("", key.removeprefix(start))
        *path, last = dotted_path.split(".", _DEEPEST_PATH)
        if not path or not path[0].isdecimal():
            continue
        branch = tree
        for step in path:
            if not isinstance(branch.get(step), dict):
                branch[step] = {}
            branch = branch[step]
        branch[last] = attributes.pop(key)
    return read_messages(_with_lists(tree), role) if tree else []


def _with_lists(tree: Any) -> Any:
    """Turns each object whose keys are all numbers into a list."""
    if not isinstance(tree, dict):
        return tree
    if all(key.isdecimal() for key in tree):
        in_numeric_order = sorted(tree, key=lambda key: (len(key), key))  # int() refuses very long numbers
        return [_with_lists(tree[key]) for key in in_numeric_order]
    return {key: _with_lists(value) for key, value in tree.items()}


def _as_list(value: Any) -> list[Any]:
    if value is None:
        return []
    return value if isinstance(value, list) else [value]


def _first(fields: JSONObject, *names: str) -> Any:
    for name in names:
        if fields.get(name) is not None:
            return fields[name]
    return None


def _text(fields: JSONObject, *names: str) -> str | None:
    value = _first(fields, *names)
    return None if value is None else jsontext.as_text(value)


def _message(fields: Any, role: str) -> Message:
    if not isinstance(fields, dict):
        fields = {"content": fields}
    elif fields and not fields.keys() & _MESSAGE_KEYS:  # no message, but a question or an answer in JSON
        fields = {"content": jsontext.dumps(fields)}
    if isinstance(fields.get("message"), dict):  # one choice of a completion
        fields = fields["message"]
    role = str(fields.get("role") or role)
    message = Message(_ROLES.get(role, role))
    content = _first(fields, "parts", "contents", "content")
    if role == "tool" and not isinstance(content, list):
        call_id = _text(fields, "tool_call_id", "id")
        message.tool_results.append(ToolResult(call_id, _text(fields, "name"), content))
        return message
    if content is None and "type" in fields:  # the Responses API lists calls and results beside the messages
        content = fields
    for part in _as_list(content):
        _add_part(message, part)
    if fields.keys().isdisjoint(_CALL_KEYS):
        return message
    # Some libraries record a call both as a part of the content and in a field of its own.
    listed_calls = _listed_tool_calls(fields)
    listed_ids = {call.id for call in listed_calls}
    message.tool_calls = listed_calls + [call for call in message.tool_calls if call.id not in listed_ids]
    return message


def _listed_tool_calls(fields: JSONObject) -> list[ToolCall]:
    listed = decoded(_first(fields, "tool_calls", "function_call"))
    calls = [_tool_call(call) for call in _as_list(listed)]
    if "function_call_name" in fields:
        calls.append(ToolCall(str(fields["function_call_name"]), None, fields.get("function_call_arguments_json")))
    return calls


def _add_part(message: Message, part: Any) -> None:
    if not isinstance(part, dict):
        part = {"content": part}
    kind = str(part.get("type", "text"))
    text = _text(part, "content", "text", "thinking")
    if kind in _REASONING_TYPES or part.get("thought"):
        message.reasoning += text or ""
    elif _RESULT_TYPE.search(kind):
        message.tool_results.append(_tool_result(part))
    elif _CALL_TYPE.search(kind) or "function_call" in part:
        message.tool_calls.append(_tool_call(part))
    elif kind in _TEXT_TYPES and text is not None and not is_only_a_mask(text):
        message.text += text
    elif part.keys() - {"type"}:
        message.other_parts.append(part)


def _tool_result(part: JSONObject) -> ToolResult:
    result = _first(part, "result", "response", "output", "content")
    if isinstance(result, dict) and result.keys() == {"type", "value"}:  # as Vercel's SDK wraps it
        result = result["value"]
    call_id = _text(part, "toolCallId", "tool_use_id", "call_id", "id")
    return ToolResult(call_id, _text(part, "name", "toolName"), result)


def _tool_call(fields: Any) -> ToolCall:
    if not isinstance(fields, dict):
        return ToolCall("")
    function = _first(fields, "function", "function_call")
    if isinstance(function, dict):
        fields = fields | function
    name = _text(fields, "name", "toolName") or ""
    arguments = decoded(_first(fields, "arguments", "args", "input"))
    return ToolCall(name, _text(fields, "toolCallId", "call_id", "id"), arguments)
