"""Chooses the server that the client talks to."""

from setpoint_sdk.connection import Connection
from setpoint_sdk.credentials import credentials
from setpoint_sdk.errors import SetpointError


def default_connection(url: str | None = None, token: str | None = None) -> Connection:
    """Connects to the configured server."""
    server = credentials(url, token)
    if server is None:
        raise SetpointError("No server is configured. Run `sp login URL`, or set SETPOINT_URL and SETPOINT_TOKEN.")
    return Connection(*server)
