"""An OpenAI-compatible server that answers "OK" after a fixed delay. It prints its base URL.

It is written on bare protocols so that it takes as little as possible from the programs being measured.
"""

import asyncio
import json
import re
import sys
from typing import cast

import uvloop

MODEL = "gpt-6-luna"  # a name with a known price, so that costs are worked out as in real use
_BODY = json.dumps(
    {
        "id": "completion",
        "object": "chat.completion",
        "created": 1,
        "model": MODEL,
        "choices": [{"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": "OK"}}],
        "usage": {"prompt_tokens": 60, "completion_tokens": 2, "total_tokens": 62},
    }
)
REPLY = f"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: {len(_BODY)}\r\n\r\n{_BODY}".encode()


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
            self.received = b""
            asyncio.get_running_loop().call_later(self.delay, self.transport.write, REPLY)


async def serve(delay: float) -> None:
    server = await asyncio.get_running_loop().create_server(lambda: Responder(delay), "127.0.0.1", 0, backlog=1024)
    print(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1", flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    uvloop.run(serve(float(sys.argv[1])))
