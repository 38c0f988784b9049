"""An OpenAI-compatible server that limits its rate with a token bucket, or goes down. It prints its base URL.

A POST to /v1/behave sets how it behaves from then on. A GET tells what it has answered since.
"""

import asyncio
import json
import math
import time
from dataclasses import asdict, dataclass, field

import uvloop

from benchmarks.model_server import REPLY


@dataclass
class Behaviour:
    delay: float = 0.05  # the seconds that an answer takes
    rate: float = math.inf  # requests a second
    burst: float = 5
    sends_retry_after: bool = False
    down_after: float = math.inf  # so many answers
    down_for: float = 0  # seconds


@dataclass
class Counts:
    answered: int = 0
    refused: int = 0
    failed: int = 0


@dataclass
class Provider:
    behaviour: Behaviour = field(default_factory=Behaviour)
    counts: Counts = field(default_factory=Counts)
    tokens: float = 0
    filled_at: float = -math.inf
    down_until: float | None = None

    def refusal(self) -> bytes | None:
        """Returns the reply to a request that is not to be answered, or None."""
        behaviour = self.behaviour
        now = time.monotonic()
        if self.down_until is None and self.counts.answered >= behaviour.down_after:
            self.down_until = now + behaviour.down_for
        if self.down_until and now < self.down_until:
            self.counts.failed += 1
            return _reply(503, {"error": {"message": "The server is overloaded.", "code": "server_is_overloaded"}})
        self.tokens = min(behaviour.burst, self.tokens + (now - self.filled_at) * behaviour.rate)
        self.filled_at = now
        if self.tokens < 1:
            self.counts.refused += 1
            seconds = math.ceil((1 - self.tokens) / behaviour.rate)
            header = f"Retry-After: {seconds}\r\n" if behaviour.sends_retry_after else ""
            return _reply(429, {"error": {"message": "Rate limit reached.", "code": "rate_limit_exceeded"}}, header)
        self.tokens -= 1
        self.counts.answered += 1
        return None


def _reply(status: int, body: object, header: str = "") -> bytes:
    text = json.dumps(body)
    head = f"HTTP/1.1 {status} -\r\n{header}Content-Type: application/json\r\nContent-Length: {len(text)}\r\n\r\n"
    return (head + text).encode()


class Server:
    def __init__(self) -> None:
        self.provider = Provider()

    async def talk(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            while True:
                head = await reader.readuntil(b"\r\n\r\n")
                length = head.lower().partition(b"content-length:")[2].partition(b"\r\n")[0]
                body = await reader.readexactly(int(length or 0))
                writer.write(await self._answer(head, body))
        except (asyncio.IncompleteReadError, ConnectionError):
            writer.close()

    async def _answer(self, head: bytes, body: bytes) -> bytes:
        if head.startswith(b"POST /v1/behave"):
            self.provider = Provider(Behaviour(**json.loads(body)))
            return _reply(200, {})
        if head.startswith(b"GET"):
            return _reply(200, asdict(self.provider.counts))
        refusal = self.provider.refusal()
        if refusal:
            return refusal
        await asyncio.sleep(self.provider.behaviour.delay)
        return REPLY


async def serve() -> None:
    server = await asyncio.start_server(Server().talk, "127.0.0.1", 0, backlog=1024)
    print(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1", flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    uvloop.run(serve())
