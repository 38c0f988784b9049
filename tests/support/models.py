"""Stand-ins for a model that calls tools."""

import json

from tests.support.servers import completion


def tool_call(name, arguments=None, **named):
    spelled = arguments if isinstance(arguments, str) else json.dumps(arguments or named)
    call = {"id": f"call-{name}", "type": "function", "function": {"name": name, "arguments": spelled}}
    return completion(None, "tool_calls", tool_calls=[call])


def tool_results(request):
    """Those of the current turn."""
    messages = request.json["messages"]
    asked = max(at for at, message in enumerate(messages) if message["role"] == "user")
    return [message["content"] for message in messages[asked:] if message["role"] == "tool"]


def in_steps(*steps):
    """Makes these tool calls one after the other, and then answers with what the tools returned."""

    def answer(request):
        results = tool_results(request)
        return steps[len(results)] if len(results) < len(steps) else completion(" | ".join(results) or "OK")

    return answer
