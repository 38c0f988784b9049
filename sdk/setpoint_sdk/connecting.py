"""Chooses the server that the client talks to."""

import threading
from pathlib import Path

from setpoint_sdk.connection import Connection
from setpoint_sdk.credentials import credentials, home_folder

_local_connections: dict[Path, Connection] = {}  # by the installation's folder
_lock = threading.Lock()


def default_connection(url: str | None = None, token: str | None = None) -> Connection:
    """Connects to the configured server or, if there is none, to this user's own installation."""
    server = credentials(url, token)
    if server is not None:
        return Connection(*server)
    from setpoint_sdk.local import LocalInstallation

    home = home_folder()
    with _lock:
        if home not in _local_connections:  # starting takes most of a second, so it is kept for later runs
            local = LocalInstallation.on_path()
            _local_connections[home] = Connection(local.url, local.token, local, is_local=True)
        return _local_connections[home]
