"""The process in which `sp evals run` has a suite's Python task answered and scored, by the project's interpreter.

That interpreter need not have this package or its dependencies: `sp` has it load this copy, and only the standard
library is used here. The two talk over a socket, in JSON objects with one key each:

1. `sp` sends `load`, with the names of the functions. The reply is `loaded`, or `error`.
2. `sp` sends `answer`, with the cases. This process sends an `output` for each attempt, and then `done`.
   For a scorer that takes the trace, it sends `readTrace` in between, and waits for `trace` or `error`.
"""

import json
import os
import signal
import sys
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from functools import reduce
from importlib import import_module
from multiprocessing.connection import Connection as Socket
from pathlib import Path
from typing import Any, cast

from setpoint_sdk.attempts import Task
from setpoint_sdk.case_files import FILE_KEY
from setpoint_sdk.connection import Connection
from setpoint_sdk.errors import SetpointError
from setpoint_sdk.evaluation import distinct_scorers
from setpoint_sdk.event_loops import EventLoop
from setpoint_sdk.outputs import Output
from setpoint_sdk.redaction import secrets_in
from setpoint_sdk.runner import Runner
from setpoint_sdk.scorers import Scorer, scorer
from setpoint_sdk.stopping import described
from setpoint_sdk.values import JSONObject


class Channel:
    """One end of the socket. A `Path` stands for a case's file."""

    def __init__(self, socket: Socket) -> None:
        self.socket = socket
        self._sending = threading.Lock()

    def send(self, kind: str, content: object = None) -> None:
        message = json.dumps({kind: content}, default=lambda path: {FILE_KEY: os.fspath(path)})
        with self._sending:
            self.socket.send_bytes(message.encode())

    def receive(self) -> tuple[str, Any]:
        """Raises EOFError if the other process has ended."""
        ((kind, content),) = json.loads(self.socket.recv_bytes()).items()
        return kind, content


class _Recorder:
    """Stands in for the `Recording` and the `Connection`, which `sp` has."""

    is_stopped = False  # `sp` stops this process with a signal

    def __init__(self, channel: Channel) -> None:
        self.connection = cast(Connection, self)
        self._channel = channel
        self._asking = threading.Lock()

    def add(self, output: Output) -> None:
        self._channel.send("output", asdict(output))

    def post(self, path: str, body: JSONObject) -> Any:
        with self._asking:
            self._channel.send("readTrace", body)
            kind, content = self._channel.receive()
        if kind == "error":
            raise SetpointError(content)
        return content


def main(descriptor: int) -> None:
    os.set_inheritable(descriptor, False)  # or a program that the task starts would hide this process's end
    channel = Channel(Socket(descriptor))
    signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        _serve(channel)
    except (KeyboardInterrupt, EOFError, ConnectionError):  # `sp` has stopped this process, or has ended
        sys.exit(1)


def _serve(channel: Channel) -> None:
    _, names = channel.receive()
    sys.path[:0] = names["folders"]
    try:
        task, scorers = _load(names)
    except SetpointError as error:
        channel.send("error", error.message)
        return
    # Importing may have added secrets to the environment, as from a .env file.
    channel.send("loaded", {"scorers": [found.spec() for found in scorers], "secrets": secrets_in(os.environ)})

    _, work = channel.receive()
    runner = Runner(
        _Recorder(channel),
        task,
        scorers,
        concurrency=work["concurrency"],
        timeout=work["timeout"],
        loop=EventLoop(),
        stop=threading.Event(),
    )
    cases = [case | {key: _with_paths(case[key]) for key in ("input", "turns")} for case in work["cases"]]
    runner.run(cases, work["repeats"], lambda done: None, work["order"])
    channel.send("done")


def _load(names: JSONObject) -> tuple[Task, list[Scorer]]:
    with _mistakes_at("agent.task"):
        task = Task(_find(names["task"]))
    scorers = []
    for index, settings in enumerate(names["scorers"]):
        with _mistakes_at(f"scorers.{index}"):
            scorers.append(_scorer(settings))
    with _mistakes_at("scorers"):
        return task, distinct_scorers(scorers)


def _scorer(settings: JSONObject) -> Scorer:
    """The suite's settings go before those of the function's decorator."""
    function = _find(settings["function"])
    own = function if isinstance(function, Scorer) else scorer(function, name=settings.get("name"))
    return scorer(
        own.function,
        name=settings.get("name", own.name),
        version=own.version,
        threshold=settings.get("threshold", own.threshold),
        track_only=settings.get("trackOnly", own.track_only),
    )


@contextmanager
def _mistakes_at(key: str) -> Iterator[None]:
    try:
        yield
    except (SetpointError, TypeError, ValueError) as error:
        raise SetpointError(f"{key}: {error}") from None


def _find(name: str) -> Any:
    module_name, _, path = name.partition(":")
    if not module_name or not path or module_name.endswith(".py") or "/" in module_name:
        raise SetpointError(f"Write {name} as module:function, such as support.bot:answer.")
    try:
        module = import_module(module_name)
    except (Exception, SystemExit) as error:
        is_missing = isinstance(error, ModuleNotFoundError) and f"{module_name}.".startswith(f"{error.name}.")
        if not is_missing:
            traceback.print_exc()
        raise SetpointError(f"{sys.executable} cannot import {module_name}. {described(error)}") from None
    try:
        return reduce(getattr, path.split("."), module)
    except AttributeError:
        raise SetpointError(f"{getattr(module, '__file__', None) or module_name} has no {path}.") from None


def _with_paths(value: Any) -> Any:
    if isinstance(value, dict) and list(value) == [FILE_KEY]:
        return Path(value[FILE_KEY])
    if isinstance(value, dict):
        return {key: _with_paths(part) for key, part in value.items()}
    if isinstance(value, list):
        return [_with_paths(part) for part in value]
    return value
