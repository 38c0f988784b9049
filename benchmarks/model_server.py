"""An OpenAI-compatible server that answers after a fixed delay. It prints its base URL.

It is written on bare protocols so that it takes as little as possible from the programs being measured. The answer is
"OK", unless the request holds one of the words in SCRIPT. A GET tells when the first request since the last GET came.
"""

import asyncio
import json
import re
import sys
import time
from typing import Any, cast

import uvloop

MODEL = "gpt-6-luna"  # a name with a known price, so that costs are worked out as in real use
LONG = " ".join(f"Line {number} of the invoice matches its order." for number in range(500)) + " OK"
FOREIGN = "請求書は承認されました。Счёт утверждён. تمت الموافقة على الفاتورة. " * 8 + "OK"
RECORD = {"decision": "OK", "lines": [{"item": f"Item {number}", "amount": number * 1.25} for number in range(20)]}


def _http(body: Any) -> bytes:
    data = json.dumps(body, ensure_ascii=False).encode()
    return f"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: {len(data)}\r\n\r\n".encode() + data


def _completion(content: str | None, **more: Any) -> bytes:
    message = {"role": "assistant", "content": content, **more}
    choice = {"index": 0, "finish_reason": "stop" if content else "tool_calls", "message": message}
    usage = {"prompt_tokens": 60, "completion_tokens": 2, "total_tokens": 62}
    return _http(
        {"id": "c", "object": "chat.completion", "created": 1, "model": MODEL, "choices": [choice], "usage": usage}
    )


_CALL = {"id": "call", "type": "function", "function": {"name": "look_up", "arguments": '{"number": "7"}'}}
REPLY = _completion("OK")
SCRIPT = {
    b"POST /v1/service": _http("OK"),
    b"<answer_b-": _completion('{"reason": "It is clearer.", "better": "A"}'),
    b"Rubric:": _completion('{"reason": "It names the invoice and its state.", "pass": true}'),
    b"tool_call_id": REPLY,
    b"look_up": _completion(None, tool_calls=[_CALL]),
    b"at length": _completion(LONG),
    b"abroad": _completion(FOREIGN),
    b"response_format": _completion(json.dumps(RECORD)),
}
_first: list[float] = []


class Responder(asyncio.Protocol):
    def __init__(self, delay: float) -> None:
        self.delay = delay
        self.received = b""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        self.received += data
        head, blank_line, body = self.received.partition(b"\r\n\r\n")
        length = re.search(rb"content-length:\s*(\d+)", head.lower())
        if blank_line and len(body) >= (int(length[1]) if length else 0):
            request, self.received = self.received, b""
            if request.startswith(b"GET"):
                return self.transport.write(_http(_first.pop() if _first else None))
            _first[:] = _first or [time.time()]
            reply = next((reply for word, reply in SCRIPT.items() if word in request), REPLY)
            asyncio.get_running_loop().call_later(self.delay, self.transport.write, reply)
        return None


async def serve(delay: float) -> None:
    server = await asyncio.get_running_loop().create_server(lambda: Responder(delay), "127.0.0.1", 0, backlog=1024)
    print(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1", flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    uvloop.run(serve(float(sys.argv[1])))
