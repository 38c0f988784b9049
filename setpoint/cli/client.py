"""The connection through which `sp` commands use a server's API."""

from typing import Any

from orchestrator.errors import Refusal
from orchestrator.text import jsontext
from orchestrator.text.jsontext import JSONObject
from setpoint_sdk.connection import Connection
from setpoint_sdk.credentials import credentials
from setpoint_sdk.values import given

__all__ = ["Client", "connect", "given"]


class Client(Connection):
    """It passes users' JSON on with all of its digits, where the Python client has floats."""

    def encode(self, body: JSONObject) -> str:
        return jsontext.dumps(body)

    def decode(self, text: str) -> Any:
        return jsontext.loads(text, max_depth=None)


def connect() -> Client:
    server = credentials()
    if server is None:
        raise Refusal("No server is configured. Run `sp login URL`, or set SETPOINT_URL and SETPOINT_TOKEN.")
    url, token = server
    return Client(url, token)
