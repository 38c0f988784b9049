"""The work of `sp local`, which the Python client and `sp evals run` start when no server is configured.

It serves the installation on a Unix socket that only this user can open, with a robot in the same process. Its first
line of output is JSON, which says how to connect. It stops when its input has a line or ends, so it never outlives the
process that started it.
"""

import gc
import json
import logging
import os
import shutil
import socket
import sys
import tempfile
import threading
from collections.abc import Callable
from contextlib import ExitStack
from importlib import import_module
from pathlib import Path

from django.conf import settings
from django.db import connection

from orchestrator.access.tokens.actions import NewToken, create_token, revoke_token
from orchestrator.robots.process import run_robot
from orchestrator.robots.runtime import this_robot
from setpoint.celery import app
from setpoint.cli.startup import startup_lock
from setpoint.operations.web import serve_until_stopped
from setpoint.provisioning import own_workspace

log = logging.getLogger(__name__)
TOKEN = {"name": "Working with no server", "expiresInDays": 30}


def serve_locally() -> None:
    settings.OWN_MACHINE = True
    cleanup = ExitStack()
    with startup_lock():  # several may start at once, and only one at a time may set up
        actor = own_workspace()
    token, secret = create_token(actor, NewToken.parse(TOKEN))
    cleanup.callback(revoke_token, actor, token.id)
    connection.close()

    folder = tempfile.mkdtemp(prefix="setpoint-")
    cleanup.callback(shutil.rmtree, folder, ignore_errors=True)
    path = str(Path(folder) / "socket")
    listener = socket.create_server(path, family=socket.AF_UNIX)

    import_module(settings.ROOT_URLCONF)
    gc.freeze()  # the garbage collector need not go through what was loaded so far
    gc.enable()

    url = settings.PUBLIC_URL or "http://localhost:8000"
    print(json.dumps({"url": url, "socket": path, "token": secret}), flush=True)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # nobody reads on, and a full pipe would block
    robot = this_robot()
    threading.Thread(target=_work_and_exit, args=[cleanup.close], name="robot", daemon=True).start()
    threading.Thread(target=_stop_on_input, args=[robot.stop], name="input", daemon=True).start()
    serve_until_stopped(listener, url.partition(":")[0])
    robot.stop()  # it was sent SIGTERM or SIGINT
    threading.Event().wait()


def _work_and_exit(clean_up: Callable[[], None]) -> None:
    try:
        run_robot(app)
        clean_up()
    except Exception:
        log.exception("The robot failed.")
        os._exit(1)
    os._exit(0)  # everything is stored; Celery's idle threads would keep the interpreter waiting


def _stop_on_input(stop: Callable[[], None]) -> None:
    sys.stdin.readline()
    stop()
