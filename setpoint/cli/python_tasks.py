"""Runs a suite's Python task and scorers in one process of the project's own interpreter, and records their outputs.

`setpoint_sdk/task_process.py` is the other side, and describes the messages.
"""

import os
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing import Pipe
from pathlib import Path
from typing import Any

import setpoint_sdk
from orchestrator.errors import Refusal
from orchestrator.text.jsontext import JSONObject
from setpoint.cli.terminal import progress
from setpoint_sdk.case_files import with_downloaded_files
from setpoint_sdk.connection import Connection
from setpoint_sdk.errors import SetpointError
from setpoint_sdk.evaluation import DEFAULT_CONCURRENCY, MOST_CONCURRENCY
from setpoint_sdk.json_values import to_json
from setpoint_sdk.outputs import Output
from setpoint_sdk.recording import Recording
from setpoint_sdk.scorers import Verdict
from setpoint_sdk.task_process import Channel

DEFAULT_SECONDS = 120  # for one attempt, as for any other agent
SECONDS_TO_END = 3  # after which the process is killed
SECONDS_BETWEEN_LOOKS = 0.1
SCORER_KEYS = {"function", "name", "threshold", "trackOnly"}
# It loads this copy of the client alone. Putting its folder on the path would bring all of Setpoint's packages along.
START = """
import importlib.util, sys
if sys.version_info < (3, 11):
    sys.exit("A suite's task needs Python 3.11 or newer, and %s is %d.%d." % (sys.executable, *sys.version_info[:2]))
sys.path[:] = [folder for folder in sys.path if folder]  # the current folder is added later
spec = importlib.util.spec_from_file_location("setpoint_sdk", sys.argv.pop())
sys.modules["setpoint_sdk"] = importlib.util.module_from_spec(spec)
spec.loader.exec_module(sys.modules["setpoint_sdk"])
from setpoint_sdk.task_process import main
main(int(sys.argv.pop()))
"""


def project_interpreter(folder: Path) -> str:
    """That of the active virtual environment, else of the nearest .venv in the repository, else the one on PATH."""
    environments = [Path(os.environ["VIRTUAL_ENV"])] if os.environ.get("VIRTUAL_ENV") else []
    folders = [folder.resolve(), *folder.resolve().parents]
    # Outside a repository it looks no higher than the current folder, since others may own what lies above.
    top = next((above for above in folders if (above / ".git").exists()), Path.cwd())
    environments += [above / ".venv" for above in folders if above == folders[0] or above.is_relative_to(top)]
    for environment in environments:
        if (environment / "bin" / "python").exists():
            return str(environment / "bin" / "python")
    return shutil.which("python3") or sys.executable


def has_a_task(suite: JSONObject) -> bool:
    agent = suite.get("agent")
    has_one = isinstance(agent, dict) and isinstance(agent.get("task"), str)
    if "scorers" in suite and not has_one:
        raise Refusal("scorers: These need a Python task as the agent. For another agent, use a `python` evaluator.")
    return has_one


def _take_scorers(suite: JSONObject) -> list[JSONObject]:
    """Takes the key `scorers` out of the suite. The server gets them as evaluators, once they are loaded."""
    written = suite.pop("scorers", [])
    if not isinstance(written, list):
        raise Refusal("scorers: Give a list, such as [checks:mrr].")
    scorers = []
    for index, entry in enumerate(written):
        settings = entry if isinstance(entry, dict) else {"function": entry}
        if not isinstance(settings.get("function"), str) or not settings.keys() <= SCORER_KEYS:
            raise Refusal(f"scorers.{index}: Give module:function, or `function` with name, threshold or trackOnly.")
        scorers.append(to_json(settings))
    return scorers


class TaskProcess:
    """`seconds_left` tells how long the whole command may still take, or None."""

    def __init__(self, interpreter: str, seconds_left: Callable[[], float | None]) -> None:
        self._secrets: list[str] = []  # those in the process's environment
        self._seconds_left = seconds_left
        self._is_answering = False
        own_end, other_end = Pipe()
        self._channel = Channel(own_end)
        inherited = {name: value for name, value in os.environ.items() if name != "SETPOINT_TOKEN"}
        try:
            with other_end:
                self._process = subprocess.Popen(
                    [interpreter, "-c", START, str(other_end.fileno()), setpoint_sdk.__file__],
                    env=inherited | {"SETPOINT_TRAFFIC": "evaluation"},
                    stdin=subprocess.DEVNULL,
                    stdout=sys.stderr,  # what the task prints must not get into the output of --json
                    pass_fds=[other_end.fileno()],
                    start_new_session=True,
                )
        except OSError as error:
            raise Refusal(f"The interpreter {interpreter} cannot be started: {error.strerror}.") from None

    def load(self, suite: JSONObject, folder: Path) -> None:
        """Imports the functions, from the suite's folder or the current one. Adds the scorers to its evaluators."""
        folders = [str(folder.resolve()), str(Path.cwd())]
        self._send("load", {"task": suite["agent"]["task"], "scorers": _take_scorers(suite), "folders": folders})
        kind, content = self._receive(lambda: False)
        if kind == "error":
            raise Refusal(content)
        self._secrets = content["secrets"]
        if isinstance(suite.setdefault("evaluators", []), list):  # otherwise the server refuses it
            suite["evaluators"] = [*content["scorers"], *suite["evaluators"]]

    def answer(self, client: Connection, run: JSONObject, suite: JSONObject) -> JSONObject:
        """Sends the answers to the open run as they come. Returns the run, which may still be scoring."""
        work = {
            "repeats": run["repeats"],
            "concurrency": min(suite.get("concurrency") or DEFAULT_CONCURRENCY, MOST_CONCURRENCY),
            "timeout": float(suite["agent"].get("timeoutSeconds") or DEFAULT_SECONDS),
        }
        with Recording(client, run, secrets=self._secrets) as recording:
            with (
                with_downloaded_files(client, recording.cases()) as cases,
                progress("Answering", len(cases) * run["repeats"]) as advance,
            ):
                self._send("answer", work | {"cases": cases, "order": recording.order})
                self._is_answering = True
                try:
                    self._record(recording, advance)
                finally:
                    self._keep_last_outputs(recording)
            return recording.close().data

    def close(self) -> None:
        """Lets the process run its exit handlers, and then ends it with whatever it started."""
        self._channel.socket.close()
        try:
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(SECONDS_TO_END)
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()

    def _record(self, recording: Recording, advance: Callable[[int], None]) -> None:
        done = 0
        while True:
            kind, content = self._receive(lambda: recording.is_stopped)
            if kind == "output":
                recording.add(_as_output(content))
                done += 1
                advance(done)
            elif kind == "readTrace":
                self._read_trace(recording, content)
            else:
                self._is_answering = kind != "done"
                return

    def _keep_last_outputs(self, recording: Recording) -> None:
        """Interrupts a process that is still answering. It then sends the answers that its scorers had not reached."""
        if not self._is_answering:
            return
        self._process.send_signal(signal.SIGINT)
        deadline = time.monotonic() + SECONDS_TO_END
        with suppress(EOFError, ValueError, OSError):  # Ctrl-C may have cut a message in two
            while self._channel.socket.poll(max(0, deadline - time.monotonic())) and time.monotonic() < deadline:
                kind, content = self._channel.receive()
                if kind == "output":
                    recording.add(_as_output(content))

    def _read_trace(self, recording: Recording, body: JSONObject) -> None:
        try:
            self._send("trace", to_json(recording.connection.post("/evaluations/traces/read", body)))
        except SetpointError as error:
            self._send("error", error.message)

    def _send(self, kind: str, content: object) -> None:
        with suppress(ConnectionError):  # if the process has ended, the next `_receive` says how
            self._channel.send(kind, content)

    def _receive(self, is_stopped: Callable[[], bool]) -> tuple[str, Any]:
        while not is_stopped():
            seconds_left = self._seconds_left()
            if seconds_left is not None and seconds_left <= 0:
                raise Refusal("The task took longer than --timeout to answer all cases.")
            has_ended = self._process.poll() is not None
            if self._channel.socket.poll(SECONDS_BETWEEN_LOOKS):
                with suppress(EOFError, OSError):
                    return self._channel.receive()
                time.sleep(SECONDS_BETWEEN_LOOKS)  # it has closed the socket, and is about to end
            if has_ended:
                raise Refusal(f"The task's process ended with status {self._process.returncode}.")
        return "stopped", None


def _as_output(fields: JSONObject) -> Output:
    output = Output(**fields)
    output.verdicts = {name: Verdict(**verdict) for name, verdict in fields["verdicts"].items()}
    return output
