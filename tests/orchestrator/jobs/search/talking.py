"""Traces of short conversations, and searches for them."""

import json
import secrets
from urllib.parse import urlencode

from tests.support.spans import export, model_span, span, tool_span


def messages(role, text):
    return json.dumps([{"role": role, "parts": [{"type": "text", "content": text}]}])


def conversation(question, *, answer="OK", tool=None, result="done", agent="Shop", seconds=0.001, **on_root):
    trace = secrets.token_hex(16)
    root = span(trace, gen_ai__operation__name="invoke_agent", gen_ai__agent__name=agent, **on_root)
    root["endTimeUnixNano"] = int(root["startTimeUnixNano"]) + int(seconds * 1e9)
    said = {"gen_ai__input__messages": messages("user", question)}
    spans = [root, model_span(trace, root, **said, gen_ai__output__messages=messages("assistant", answer))]
    if tool:
        spans.append(tool_span(trace, root, tool, gen_ai__tool__call__result=result))
    return spans


def talk(api, question, **options):
    """Returns the trace's id."""
    spans = conversation(question, **options)
    export(api, *spans)
    return spans[0]["traceId"]


def found(api, q=None, **filters):
    query = filters if q is None else {"q": q, **filters}
    return [job["traceId"] for job in api.get(f"/jobs?{urlencode(query)}")["items"]]
