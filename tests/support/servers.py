"""Real HTTP servers on loopback that stand in for agents and model providers."""

import contextlib
import json
import threading
import time
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Request:
    path: str
    headers: Message
    body: bytes
    at: float = field(default_factory=time.monotonic)
    method: str = "POST"

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def prompt(self):
        return self.json["messages"][-1]["content"]


@dataclass
class Reply:
    body: object = ""
    status: int = 200
    headers: dict = field(default_factory=dict)


@dataclass
class Endless:
    chunk: bytes
    pause: float = 0


@dataclass
class Chunks:
    """A body that is sent piece by piece."""

    pieces: object


def completion(content, finish="stop", usage=None, **message):
    return {
        "id": "completion",
        "object": "chat.completion",
        "created": 1,
        "model": "any",
        "choices": [
            {"index": 0, "finish_reason": finish, "message": {"role": "assistant", "content": content, **message}}
        ],
        "usage": usage or {"prompt_tokens": 100, "completion_tokens": 20, "total_tokens": 120},
    }


def provider_error(status, message="No.", code=None, **headers):
    return Reply({"error": {"message": message, "type": code, "code": code}}, status, headers)


class Server(ThreadingHTTPServer):
    """`answer` takes a Request and returns text, bytes, a JSON value or a Reply."""

    request_queue_size = 256

    def __init__(self, answer, host="127.0.0.1"):
        super().__init__((host, 0), _Handler)
        self.answer = answer
        self.url = f"http://{host}:{self.server_port}"
        self.requests = []
        self.active = self.peak = 0
        self.lock = threading.Lock()
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def handle_error(self, request, client_address):
        """A client that hangs up is part of many tests."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        server = self.server
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Request(self.path, self.headers, body, method=self.command)
        with server.lock:
            server.requests.append(request)
            server.active += 1
            server.peak = max(server.peak, server.active)
        try:
            reply = server.answer(request)
        finally:
            with server.lock:
                server.active -= 1
        with contextlib.suppress(ConnectionError):
            self.send(reply if isinstance(reply, Reply) else Reply(reply))

    do_GET = do_PATCH = do_PUT = do_POST

    def send(self, reply):
        if isinstance(reply.body, Endless):
            self.wfile.write(b"HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n")
            while self.wfile.write(reply.body.chunk):
                time.sleep(reply.body.pause)
        if isinstance(reply.body, Chunks):
            self.send_chunks(reply)
            return
        is_text = isinstance(reply.body, str | bytes)
        body = reply.body if is_text else json.dumps(reply.body)
        body = body.encode() if isinstance(body, str) else body
        headers = {"Content-Type": "text/plain" if is_text else "application/json", "Content-Length": len(body)}
        self.send_response(reply.status)
        for name, value in (headers | {key.replace("_", "-"): value for key, value in reply.headers.items()}).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def send_chunks(self, reply):
        self.send_response(reply.status)
        for name, value in (reply.headers | {"Transfer_Encoding": "chunked"}).items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        for piece in reply.body.pieces:
            self.wfile.write(b"%x\r\n%s\r\n" % (len(piece.encode()), piece.encode()))
        self.wfile.write(b"0\r\n\r\n")

    def log_message(self, *arguments):
        pass
