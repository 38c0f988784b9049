"""Conversations that an agent had elsewhere, as the traces that it would send: one for each turn."""

import json
import secrets
import time

from tests.support.servers import completion
from tests.support.spans import export, model_span, span, tool_span


def turn_spans(session, question, answer, *, at=None, agent="support", tools=(), **attributes):
    """The spans of one turn, its root first. Each tool is its name, its arguments and its result."""
    trace = secrets.token_hex(16)
    attributes |= {"session__id": session} if session else {}
    attributes |= {"output__value": answer} if answer is not None else {}
    root = span(
        trace, gen_ai__operation__name="invoke_agent", gen_ai__agent__name=agent, input__value=question, **attributes
    )
    spans = [root]
    for name, arguments, result in tools:
        content = {"gen_ai__tool__call__arguments": json.dumps(arguments), "gen_ai__tool__call__result": result}
        spans.append(tool_span(trace, root, name, **content))
    return _one_after_another(spans, at)


def _one_after_another(spans, at):
    start = time.time_ns() if at is None else int(at * 1e9)
    for number, one in enumerate(spans):
        one["startTimeUnixNano"] = start + number * 2_000_000
        one["endTimeUnixNano"] = start + number * 2_000_000 + 1_000_000
    spans[0]["endTimeUnixNano"] = spans[-1]["endTimeUnixNano"]
    return spans


def send_turn(api, session, question, answer, **options):
    """Returns the trace's id."""
    spans = turn_spans(session, question, answer, **options)
    export(api, *spans)
    return spans[0]["traceId"]


def chat_as_traces(session, messages, agent):
    """For a chat in OpenAI's format, the spans of each turn. A model's span has the whole chat so far."""
    starts = [index for index, message in enumerate(messages) if message["role"] == "user"]
    began = time.time() - len(starts)
    for number, (start, end) in enumerate(zip(starts, [*starts[1:], len(messages)], strict=True)):
        last = messages[end - 1]
        answer = last["content"] if last["role"] == "assistant" else None
        (root,) = turn_spans(None, messages[start]["content"], answer, agent=agent, gen_ai__conversation__id=session)
        spans = [root]
        for index in range(start + 1, end):
            spans.append(_span_of_message(root, messages, index))
        yield _one_after_another(spans, began + number)


def _span_of_message(root, messages, index):
    message = messages[index]
    if message["role"] == "assistant":
        sent = {"gen_ai__input__messages": json.dumps(messages[:index])}
        return model_span(root["traceId"], root, gen_ai__output__messages=json.dumps([message]), **sent)
    (call,) = messages[index - 1]["tool_calls"]
    return tool_span(
        root["traceId"],
        root,
        message["name"],
        gen_ai__tool__call__id=call["id"],
        gen_ai__tool__call__arguments=call["function"]["arguments"],
        gen_ai__tool__call__result=message["content"],
    )


def calling(tool, **arguments):
    call = {"id": "call", "type": "function", "function": {"name": tool, "arguments": json.dumps(arguments)}}
    return completion(None, "tool_calls", tool_calls=[call])
