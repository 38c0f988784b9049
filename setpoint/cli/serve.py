import gc
import signal
import socket
from contextlib import ExitStack, suppress
from ipaddress import ip_address

import waitress
from django.conf import settings
from django.urls import get_resolver

from orchestrator.accounts.actions import create_sign_in_link
from orchestrator.errors import Refusal
from orchestrator.robots.runtime import DRAIN_SECONDS
from setpoint.cli.robot import SupervisedRobot
from setpoint.demo.workspace import start_demo
from setpoint.provisioning import ensure_a_workspace, ensure_administrator
from setpoint.wsgi import application

THREADS = 12


def run_server(host: str, port: int, *, with_robot: bool, with_demo: bool) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    with ExitStack() as cleanup:
        listener = cleanup.enter_context(_listen(host, port))
        if with_robot:
            cleanup.callback(SupervisedRobot().stop)
            cleanup.callback(_say_stopping)
        administrator = ensure_administrator()
        if with_demo:
            start_demo(administrator)
        ensure_a_workspace()
        get_resolver().check()
        gc.freeze()

        address, port = listener.getsockname()[:2]
        is_local = ip_address(address).is_loopback
        name = "localhost" if ip_address(address).is_unspecified else f"[{host}]" if ":" in host else host
        settings.ALLOWED_HOSTS.append(name)
        url = settings.PUBLIC_URL or f"http://{name}:{port}"
        print(f"\nSetpoint is running at {url}\nIts data is in {settings.HOME}")
        # A shared server's output ends up in logs that others read.
        if (is_local and not settings.PUBLIC_URL) or administrator.last_login is None:
            print(f"\nSign in once with this link:\n\n    {url}{create_sign_in_link(administrator)}")
        print("\nCtrl-C stops it.\n", flush=True)
        waitress.serve(
            application,
            sockets=[listener],
            threads=THREADS,
            ident="Setpoint",
            url_scheme=url.partition(":")[0],
            max_request_body_size=settings.DATA_UPLOAD_MAX_MEMORY_SIZE * 5 // 4,  # it would spool 1 GB for anyone
            connection_limit=500,
            asyncore_use_poll=True,
        )


def _listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise Refusal(f"Cannot listen on {host}:{port}: {error.strerror}. Choose another port.") from None


def _say_stopping() -> None:
    with suppress(OSError):  # Ctrl-C also ends whatever the output is piped to
        print(f"Stopping. Calls in flight get {DRAIN_SECONDS} s; another Ctrl-C ends them now.", flush=True)
