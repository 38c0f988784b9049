"""Reaches this user's own installation when no server is configured, through an `sp local` process.

That process serves the API on a private socket, and opens no port. It ends with this one.
"""

import atexit
import json
import os
import shutil
import subprocess
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress

import httpx2

from setpoint_sdk.errors import SetpointError

# An application often has these for its own database and broker, which Setpoint must not write to.
APPLICATIONS_OWN = ("DATABASE_URL", "CELERY_BROKER_URL")
SECONDS_TO_STOP = 15  # its robot gives the calls in flight 10 s
NOT_INSTALLED = (
    "No server is configured, and the command `sp` is not on PATH. Either set SETPOINT_URL and SETPOINT_TOKEN, or "
    "install Setpoint in an environment of its own, with `pipx install FOLDER` or `pipx install git+URL` of its "
    "repository."
)


class LocalInstallation(httpx2.BaseTransport):
    """Starts the process, and carries requests to it. If it dies, the next request starts another."""

    def __init__(self, sp: Sequence[str], environment: Mapping[str, str]) -> None:
        self._command = [*sp, "local"]
        self._environment = dict(environment)
        self._lock = threading.Lock()
        self._owner = os.getpid()
        self._start()
        atexit.register(self.close)

    @classmethod
    def on_path(cls) -> "LocalInstallation":
        sp = shutil.which("sp")
        if sp is None:
            raise SetpointError(NOT_INSTALLED, code="not_installed")
        return cls([sp], {name: value for name, value in os.environ.items() if name not in APPLICATIONS_OWN})

    def handle_request(self, request: httpx2.Request) -> httpx2.Response:
        with self._lock:
            if os.getpid() != self._owner or self._process.poll() is not None:
                self._start()
            request.headers["Authorization"] = f"Bearer {self.token}"
            transport = self._transport
        request.url = request.url.copy_with(scheme="http")  # the socket has no TLS, whatever the public address has
        return transport.handle_request(request)

    def close(self) -> None:
        atexit.unregister(self.close)
        if os.getpid() != self._owner:  # this is a fork of the process that started it
            return
        try:
            # A line, because a fork of this process may keep the pipe open.
            with suppress(ValueError):  # it was closed before
                self._process.communicate(b"stop\n", timeout=SECONDS_TO_STOP)
        except (subprocess.TimeoutExpired, KeyboardInterrupt):
            self._process.kill()
            self._process.wait()

    def _start(self) -> None:
        # In a session of its own, Ctrl-C reaches only this process, which can then end its run in good order.
        process = subprocess.Popen(
            self._command, env=self._environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True
        )
        assert process.stdout
        greeting = _read_greeting(process.stdout.readline(), self._command[0])
        if "error" in greeting:
            process.kill()
            process.communicate()
            raise SetpointError(greeting["error"], code="local_installation")
        self._process = process
        self._owner = os.getpid()
        self.url = greeting["url"]
        self.token = greeting["token"]
        self._transport = httpx2.HTTPTransport(uds=greeting["socket"], verify=False)


def _read_greeting(line: bytes, program: str) -> dict[str, str]:
    try:
        return dict(json.loads(line))
    except (ValueError, TypeError):
        return {"error": f"{program} did not start. It may be another program, or a Setpoint older than this client."}
