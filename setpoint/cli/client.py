"""The connection through which `sp` commands use a server's API."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from orchestrator.errors import Refusal
from orchestrator.text import jsontext
from orchestrator.text.jsontext import JSONObject
from setpoint_sdk.connection import Connection
from setpoint_sdk.credentials import credentials
from setpoint_sdk.values import given

__all__ = ["Client", "connect", "connect_or_work_locally", "given"]


class Client(Connection):
    """It passes users' JSON on with all of its digits, where the Python client has floats."""

    def encode(self, body: JSONObject) -> str:
        return jsontext.dumps(body)

    def decode(self, text: str) -> Any:
        return jsontext.loads(text, max_depth=None)


@contextmanager
def connect_or_work_locally() -> Iterator[Client]:
    """Yields a client for the configured server or, if there is none, for the installation that `sp serve` opens."""
    server = credentials()
    if server is not None:
        yield Client(*server)
        return
    from setpoint_sdk.local import LocalInstallation

    # -P: a folder named `agents` or `evals` in the working directory must not be imported.
    with LocalInstallation([sys.executable, "-P", "-m", "setpoint"], os.environ) as local:
        yield Client(local.url, local.token, local, is_local=True)


def connect() -> Client:
    server = credentials()
    if server is None:
        raise Refusal("No server is configured. Run `sp login URL`, or set SETPOINT_URL and SETPOINT_TOKEN.")
    url, token = server
    return Client(url, token)
