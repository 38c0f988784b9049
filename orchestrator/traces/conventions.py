"""From a span with GenAI or OpenInference names to one of Setpoint's."""

import re
from decimal import Decimal
from typing import Any

from orchestrator import jsontext
from orchestrator.redaction import REDACTED
from orchestrator.traces.otlp import SentSpan
from orchestrator.traces.trace import INPUT_TOKENS, MOST_TOKENS, OUTPUT_TOKENS, Span

_KINDS = {
    **dict.fromkeys(("invoke_agent", "invoke_workflow", "AGENT"), "agent"),
    **dict.fromkeys(("chat", "generate_content", "text_completion", "LLM"), "model"),
    **dict.fromkeys(("execute_tool", "TOOL"), "tool"),
    **dict.fromkeys(("search_memory", "create_memory", "update_memory", "upsert_memory", "delete_memory"), "memory"),
    **dict.fromkeys(("retrieval", "RETRIEVER"), "retrieval"),
}
_NAMES = {
    "agent": ("gen_ai.agent.name", "agent.name", "gen_ai.workflow.name"),
    "model": ("gen_ai.request.model", "gen_ai.response.model", "llm.model_name"),
    "tool": ("gen_ai.tool.name", "tool.name"),
}
_INPUTS = ("gen_ai.tool.call.arguments", "gen_ai.memory.query.text", "gen_ai.retrieval.query.text", "input.value")
_OUTPUTS = ("gen_ai.tool.call.result", "gen_ai.memory.records", "gen_ai.retrieval.documents", "output.value")
_FLAT_MESSAGE = re.compile(
    r"(?:llm\.(input|output)_messages|gen_ai\.(prompt|completion))\.(\d{1,6})\.(?:message\.)?(.+)"
)
# Frameworks offer structured output and hand-offs to a model as tools, which never run as such.
_NOT_TOOLS = ("final_result", "transfer_to_")
# Any header of a request may be one that Setpoint keeps encrypted.
_SECRET = re.compile(r"request\.header|authorization|cookie|password|secret|api[_-]?key|(access|auth)[_-]?token", re.I)


def read_span(sent: SentSpan) -> Span:
    """What is understood moves out of the attributes. The rest stays there, to be shown."""
    rest = {name: REDACTED if _SECRET.search(name) else value for name, value in sent.attributes.items()}
    kind = _kind(rest)
    name = next((rest[key] for key in _NAMES.get(kind, ()) if isinstance(rest.get(key), str)), sent.name)
    facts = {
        "error": sent.error,
        "input": _take(rest, *_INPUTS, "tool_arguments"),
        "output": _take(rest, *_OUTPUTS, "tool_response", "final_result"),
        "service": sent.resource.get("service.name"),
        "agentKey": rest.get("setpoint.agent") or sent.resource.get("setpoint.agent"),
        "build": sent.resource.get("service.version"),
    }
    messages, asked = _messages(rest)
    if kind == "model":
        facts |= {"cost": _usage(rest), **_tools_asked_for(rest, asked)}
    if kind == "memory":
        facts["access"] = "read" if rest["gen_ai.operation.name"] == "search_memory" else "write"
    frame = {"id": sent.id, "parentId": sent.parent_id, "kind": kind, "name": name[:500], "received": True}
    facts |= {"messages": messages or None, "start": sent.start, "end": sent.end, "attributes": rest}
    return frame | {key: value for key, value in facts.items() if value is not None}


def _kind(attributes: dict[str, Any]) -> str:
    stated = (_KINDS.get(str(attributes.get(key))) for key in ("gen_ai.operation.name", "openinference.span.kind"))
    if kind := next(filter(None, stated), None):
        return kind
    if "gen_ai.operation.name" in attributes or "openinference.span.kind" in attributes:
        return "other"
    return "tool" if "gen_ai.tool.name" in attributes else "model" if "gen_ai.request.model" in attributes else "other"


def _take(attributes: dict[str, Any], *names: str) -> Any:
    """JSON comes either as a structured value or as a string."""
    value = next((attributes.pop(name) for name in names if name in attributes), None)
    structured = jsontext.structure(value) if isinstance(value, str) else None
    return value if structured is None else structured


def _usage(attributes: dict[str, Any]) -> Decimal | None:
    """Leaves the token counts under today's names, or none if they make no sense. Returns the cost."""
    counts = [
        _take(attributes, INPUT_TOKENS, "gen_ai.usage.prompt_tokens", "llm.token_count.prompt"),
        _take(attributes, OUTPUT_TOKENS, "gen_ai.usage.completion_tokens", "llm.token_count.completion"),
    ]
    if not any(counts) or not all(map(_is_a_count, counts)):
        return None
    attributes.update(zip((INPUT_TOKENS, OUTPUT_TOKENS), counts, strict=True))
    stated = attributes.get("llm.cost.total", attributes.get("operation.cost"))
    cost = Decimal(str(stated)) if type(stated) in (int, float) else _list_price(attributes)
    return cost if cost is not None and 0 <= cost < 100 else None


def _list_price(attributes: dict[str, Any]) -> Decimal | None:
    from genai_prices import Usage, calc_price  # slow to import

    def count(*names: str) -> int | None:
        return next((attributes[name] for name in names if _is_a_count(attributes.get(name))), None)

    usage = {
        "input_tokens": count(INPUT_TOKENS),
        "output_tokens": count(OUTPUT_TOKENS),
        "cache_read_tokens": count("gen_ai.usage.cache_read.input_tokens", "llm.token_count.prompt_details.cache_read"),
        "cache_write_tokens": count(
            "gen_ai.usage.cache_write.input_tokens",
            "gen_ai.usage.cache_creation.input_tokens",
            "llm.token_count.prompt_details.cache_write",
        ),
    }
    model = next((attributes[name] for name in _NAMES["model"] if name in attributes), "")
    try:
        return calc_price(Usage(**{name: n for name, n in usage.items() if n}), str(model)[:200]).total_price
    except (LookupError, ValueError):
        return None


def _is_a_count(value: Any) -> bool:
    return type(value) is int and 0 <= value <= MOST_TOKENS


def _tools_asked_for(attributes: dict[str, Any], asked: list[str]) -> dict[str, Any]:
    names = [name for name in asked if not name.startswith(_NOT_TOOLS)]
    reasons = str(attributes.get("gen_ai.response.finish_reasons", attributes.get("llm.finish_reason")))
    return {"asksForTools": names or True} if names or ("tool" in reasons and not asked) else {}


def _messages(attributes: dict[str, Any]) -> tuple[list[dict[str, Any]], list[str]]:
    """All of them for showing, and the names of the tools that the reply asks for."""
    system = _take(attributes, "gen_ai.system_instructions")
    sent = _listed(_take(attributes, "gen_ai.input.messages", "pydantic_ai.all_messages", "gen_ai.prompt"), "user")
    replied = _listed(_take(attributes, "gen_ai.output.messages", "gen_ai.completion"), "assistant")
    flat: dict[tuple[bool, int], dict[str, Any]] = {}
    for match in filter(None, map(_FLAT_MESSAGE.fullmatch, list(attributes))):
        place = ((match[1] or match[2]) in ("output", "completion"), int(match[3]))
        flat.setdefault(place, {})[match[4]] = attributes.pop(match[0])
    for (is_reply, _), fields in sorted(flat.items()):
        (replied if is_reply else sent).append(_unflattened(fields))
    calls = [part for message in replied for part in _parts(message) if part.get("type") == "tool_call"]
    everything = [*([{"role": "system", "parts": system}] if system else []), *sent, *replied]
    return list(map(_shown, everything)), [str(call.get("name")) for call in calls]


def _listed(messages: Any, role: str) -> list[dict[str, Any]]:
    items = [] if messages is None else messages if isinstance(messages, list) else [messages]
    return [item if isinstance(item, dict) else {"role": role, "content": item} for item in items]


def _unflattened(fields: dict[str, Any]) -> dict[str, Any]:
    texts = [{"type": "text", "content": value} for key, value in fields.items() if key.endswith(("content", ".text"))]
    calls = [
        {"type": "tool_call", "name": value, "arguments": fields.get(key.removesuffix("name") + "arguments")}
        for key, value in fields.items()
        if key.startswith("tool_calls.") and key.endswith(".name")
    ]
    return {"role": fields.get("role"), "parts": [*texts, *calls]}


def _parts(message: dict[str, Any]) -> list[dict[str, Any]]:
    return _listed(message.get("parts", message.get("content")), "")


def _shown(message: dict[str, Any]) -> dict[str, Any]:
    parts = [part.get("content", part) if part.get("type", "text") == "text" else part for part in _parts(message)]
    return {"role": str(message.get("role") or "message"), "content": "\n".join(map(jsontext.as_text, parts))}
