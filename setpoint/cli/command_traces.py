"""Takes the spans of a suite's command on a loopback port, to submit them with its answers.

Each start of the command gets an address of its own, so it needs no token, and its spans cannot reach another case.
"""

import base64
import logging
import os
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any
from wsgiref.types import WSGIEnvironment

from orchestrator.errors import Refusal
from orchestrator.text.jsontext import JSONObject
from setpoint_sdk.redaction import REDACTED, SHORTEST_KEY_IN_AN_ANSWER, secrets_in, without_keys
from setpoint_sdk.tracing.ids import new_span_id, new_trace_id
from setpoint_sdk.tracing.setup import COMMAND_ENDPOINT
from setpoint_sdk.tracing.turns import MOST_BYTES
from setpoint_sdk.values import given

MOST_CONNECTIONS = 500
TOO_LARGE = f"The command sent more than {MOST_BYTES // 2**20} MiB of spans, so some were left out."
HELD_A_SECRET = "Spans held a secret from the environment, so they were not sent."
# They hold the key for the user's own collector, which may be the user's token for Setpoint.
HEADERS = ("OTEL_EXPORTER_OTLP_HEADERS", "OTEL_EXPORTER_OTLP_TRACES_HEADERS")
DEFAULTS = {"OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT": "100000"}
SETTINGS = {
    "OTEL_EXPORTER_OTLP_TRACES_PROTOCOL": "http/protobuf",
    "OTEL_TRACES_SAMPLER": "always_on",
    "OTEL_BSP_MAX_QUEUE_SIZE": "100000",
    # Spans then come when the command flushes them. Sent on a timer, those of a command that ends without flushing
    # could look whole without their last part.
    "OTEL_BSP_SCHEDULE_DELAY": "3600000",
}


@dataclass
class _Turn:
    span_id: str
    otlp_json: list[str] = field(default_factory=list)
    otlp_protobuf: list[str] = field(default_factory=list)
    incomplete: str | None = None


class CommandTrace:
    """The spans of one attempt. The command is started once for each of its turns."""

    def __init__(self, receiver: "SpanReceiver") -> None:
        self._receiver = receiver
        self._id = f"{new_trace_id():032x}"
        self._turns: list[_Turn] = []
        self._room = MOST_BYTES

    @contextmanager
    def turn(self, environment: Mapping[str, str]) -> Iterator[dict[str, str]]:
        """Yields the environment for one start of the command. Spans are taken until the block ends."""
        turn = _Turn(f"{new_span_id():016x}")
        self._turns.append(turn)
        with self._receiver.address_for(lambda request: self._take(turn, request)) as url:
            kept = {name: value for name, value in environment.items() if name not in (*HEADERS, "TRACESTATE")}
            own = {
                "TRACEPARENT": f"00-{self._id}-{turn.span_id}-01",
                "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": url,
                COMMAND_ENDPOINT: url,
            }
            yield DEFAULTS | kept | SETTINGS | _past_the_proxy(environment) | own

    def as_submitted(self) -> JSONObject:
        """It has an id even without spans, since the command may have sent them to the server itself."""
        turns = [
            given(
                spanId=turn.span_id,
                otlpJson=turn.otlp_json or None,
                otlpProtobuf=turn.otlp_protobuf or None,
                incomplete=turn.incomplete,
            )
            for turn in self._turns
        ]
        return {"id": self._id, "turns": turns}

    def _take(self, turn: _Turn, request: WSGIEnvironment) -> None:
        """Raises Refusal. The server finds out whether the export can be read."""
        try:
            body = _without_secrets(_body_of(request, self._room))
        except Refusal as refusal:
            turn.incomplete = refusal.message
            raise
        self._room -= len(body)
        if request.get("CONTENT_TYPE", "").startswith("application/json"):
            turn.otlp_json.append(body.decode("utf-8-sig", errors="replace"))
        else:
            turn.otlp_protobuf.append(base64.b64encode(body).decode())


def _body_of(request: WSGIEnvironment, room: int) -> bytes:
    body: bytes = request["wsgi.input"].read(room + 1)
    encoding = request.get("HTTP_CONTENT_ENCODING", "").lower()
    if encoding not in ("", "identity") and len(body) <= room:
        from orchestrator.traces.otlp import inflate

        body = inflate(body, encoding)
    if len(body) > room:
        raise Refusal(TOO_LARGE)
    return body


def _without_secrets(body: bytes) -> bytes:
    """A mask is as long as its secret, since protobuf states the length of each text."""
    secrets = [secret for secret in secrets_in(os.environ) if len(secret) >= SHORTEST_KEY_IN_AN_ANSWER]
    for secret in map(os.fsencode, secrets):
        body = body.replace(secret, REDACTED.encode().ljust(len(secret), b"*"))
    text = body.decode(errors="replace")
    if without_keys(text, secrets) != text:  # it has one in an escaped form
        raise Refusal(HELD_A_SECRET)
    return body


def _past_the_proxy(environment: Mapping[str, str]) -> dict[str, str]:
    if not any(name.lower() in ("http_proxy", "all_proxy") for name in environment):
        return {}
    hosts = environment.get("no_proxy") or environment.get("NO_PROXY")
    if hosts == "*":
        return {}
    return dict.fromkeys(["no_proxy", "NO_PROXY"], f"{hosts},127.0.0.1" if hosts else "127.0.0.1")


class SpanReceiver:
    """Serves OTLP/HTTP until it is closed."""

    def __init__(self) -> None:
        from waitress.server import create_server

        self._takers: dict[str, Callable[[WSGIEnvironment], None]] = {}  # by the path of their address
        self._lock = threading.Lock()
        self._sockets: dict[int, Any] = {}
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # it warns whenever a request has to wait
        self._server: Any = create_server(
            self._answer, self._sockets, host="127.0.0.1", port=0, threads=1, connection_limit=MOST_CONNECTIONS
        )
        self._thread = threading.Thread(target=self._server.run, daemon=True)
        self._thread.start()

    @contextmanager
    def address_for(self, take: Callable[[WSGIEnvironment], None]) -> Iterator[str]:
        path = f"/{os.urandom(16).hex()}/v1/traces"
        self._takers[path] = take
        try:
            yield f"http://127.0.0.1:{self._server.effective_port}{path}"
        finally:
            with self._lock:
                del self._takers[path]

    def close(self) -> None:
        from waitress.wasyncore import close_all

        self._server.task_dispatcher.shutdown()
        self._server.trigger.pull_trigger(lambda: close_all(self._sockets))  # in the server's own thread
        self._thread.join()

    def _answer(self, request: WSGIEnvironment, respond: Callable[..., object]) -> Iterable[bytes]:
        status = "200 OK"
        with self._lock:
            take = self._takers.get(request["PATH_INFO"])
            try:
                if take and request["REQUEST_METHOD"] == "POST":
                    take(request)
                else:
                    status = "404 Not Found"
            except Refusal:
                status = "400 Bad Request"
        is_json = request.get("CONTENT_TYPE", "").startswith("application/json")
        respond(status, [("Content-Type", "application/json" if is_json else "application/x-protobuf")])
        return [b"{}" if is_json else b""]
