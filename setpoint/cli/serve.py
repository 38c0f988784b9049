"""The work of `sp serve`: it listens on a port, starts a robot, sets up the first account, and serves pages."""

import gc
import signal
import socket
from contextlib import ExitStack, suppress
from ipaddress import ip_address

from django.conf import settings
from django.db import connection
from django.urls import get_resolver

from orchestrator.access.accounts.actions import create_sign_in_link
from orchestrator.errors import Refusal
from orchestrator.robots.memory import start_returning_memory
from orchestrator.robots.runtime import DRAIN_SECONDS
from setpoint.cli.robot import SupervisedRobot
from setpoint.cli.startup import database_name, startup_lock, tell_operator
from setpoint.operations.web import serve_until_stopped
from setpoint.provisioning import ensure_a_workspace, ensure_administrator


def run_server(host: str, port: int, *, with_robot: bool, with_demo: bool) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    with ExitStack() as cleanup:
        listener = cleanup.enter_context(_listen(host, port))
        if with_robot:
            cleanup.callback(SupervisedRobot().stop)
            cleanup.callback(_say_stopping)
        with startup_lock():  # several servers may start at once, and only one at a time may set up
            administrator = ensure_administrator()
            if with_demo:
                from setpoint.demo.workspace import start_demo

                start_demo(administrator)
            ensure_a_workspace()
        get_resolver().check()  # imports all views now, and not during the first request
        gc.freeze()  # the garbage collector need not go through what was loaded so far again
        start_returning_memory()

        address, port = listener.getsockname()[:2]
        is_local = ip_address(address).is_loopback
        name = _host_in_urls(host, address)
        settings.ALLOWED_HOSTS.append(name)
        url = settings.PUBLIC_URL or f"http://{name}:{port}"
        tell_operator(f"\nSetpoint is running at {url}\nIts data is in {database_name()}")
        # A shared server's output ends up in logs that others read, so it prints a link only until the first sign-in.
        if (is_local and not settings.PUBLIC_URL) or administrator.last_login is None:
            tell_operator(f"\nSign in once with this link:\n\n    {url}{create_sign_in_link(administrator)}")
        tell_operator("\nCtrl-C stops it.\n")
        connection.close()
        serve_until_stopped(listener, url.partition(":")[0])


def _host_in_urls(host: str, address: str) -> str:
    if ip_address(address).is_unspecified:
        return "localhost"
    return f"[{host}]" if ":" in host else host


def _listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise Refusal(f"Cannot listen on {host}:{port}: {error.strerror}. Choose another port.") from None


def _say_stopping() -> None:
    with suppress(OSError):  # Ctrl-C also ends whatever the output is piped to
        tell_operator(f"Stopping. Calls in flight get {DRAIN_SECONDS} s; another Ctrl-C ends them now.")
