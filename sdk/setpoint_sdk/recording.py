"""A run on the server that takes its outputs from this process, as they are made."""

import json
import os
import weakref
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from types import TracebackType
from typing import Any

from setpoint_sdk.baselines import baseline_options
from setpoint_sdk.cases import Cases, for_the_server, published_cases, sync
from setpoint_sdk.connecting import default_connection
from setpoint_sdk.connection import Connection
from setpoint_sdk.errors import SetpointError, Unreachable
from setpoint_sdk.git import git_options
from setpoint_sdk.json_values import as_text, to_json
from setpoint_sdk.outputs import Output
from setpoint_sdk.printing import warn
from setpoint_sdk.redaction import redact, secrets_in, without_keys
from setpoint_sdk.runs import Run
from setpoint_sdk.scorers import Verdict
from setpoint_sdk.stopping import why_stopped
from setpoint_sdk.unsent_files import UnsentFile
from setpoint_sdk.uploading import Uploader
from setpoint_sdk.values import JSONObject, given
from setpoint_sdk.waiting import MAX_OUTAGE_SECONDS

MOST_BYTES = 8 * 2**20  # in an answer, as for any other agent
LONGEST_MESSAGE = 5000  # of an error or a reason
PATIENCE_WHEN_INTERRUPTED = 5  # seconds. CI kills a job soon after it has asked it to stop.


class Recording:
    """An open run. Any thread can add outputs. As a context manager, it is interrupted by an exception."""

    def __init__(
        self, connection: Connection, run: JSONObject, warnings: Iterable[str] = (), *, secrets: Iterable[str] = ()
    ) -> None:
        """`secrets` are kept out of what is stored, as are those in this process's environment."""
        self.connection = connection
        self.run = Run(connection, run)
        self.warnings = list(warnings)
        self.order: list[int] | None = run.get("order")  # with failFast, the positions to answer, likely failures first
        self._path = f"/evaluations/runs/{run['id']}"
        self._file = UnsentFile(run)
        self._uploader = Uploader(connection, run["id"], self._file)
        self._secrets = [*secrets_in(os.environ), *secrets]
        self._is_open = True
        # A recording that was dropped unfinished must fall silent, or its run would stay open as long as this process.
        weakref.finalize(self, self._uploader.wind_down)

    @classmethod
    def open(
        cls,
        name: str,
        *,
        cases: Cases,
        task: str,
        scorers: Iterable[Mapping[str, Any]] = (),
        evaluators: Iterable[Mapping[str, Any]] = (),
        gate: Mapping[str, Any] | None = None,
        options: Mapping[str, Any] | None = None,
        baseline: str | int | None = None,
        build: str | None = None,
        partial: bool = False,
        connection: Connection | None = None,
    ) -> "Recording":
        """Syncs the suite of this name, and opens a run of it.

        `task` names what answers. Each of the `scorers` has a `name` and a `version`. `options` are any further keys of
        a suite file. With `partial`, the cases are only some of the suite's, and the run is never a baseline.
        """
        from concurrent.futures import ThreadPoolExecutor

        options = dict(options or {})
        specs = [*({"type": "scorer", **spec} for spec in scorers), *evaluators]
        agent = {"kind": "python", "task": task, **options.pop("agent", {})}
        suite = to_json({"gate": gate or {}, **options, "name": name, "agent": agent, "evaluators": specs})
        connection = connection or default_connection()
        suite["cases"] = for_the_server(cases, connection)
        run_options = _run_options(connection, suite, baseline) | given(build=build or None)
        if partial:
            suite["partial"] = True
            run_options["cases"] = _names_of(suite["cases"])
        with ThreadPoolExecutor(1) as pool:  # git takes a while, so it is asked during the sync
            checkout = pool.submit(git_options)
            synced = sync(connection, suite, cases)
        run_options |= checkout.result()
        run_options |= {"datasetVersion": synced["datasetVersion"], "candidateId": synced["candidateId"]}
        run = connection.post(f"/evaluations/datasets/{synced['datasetId']}/recordings", run_options)
        return cls(connection, run, synced["warnings"])

    @property
    def url(self) -> str:
        return self.run.url

    @property
    def is_stopped(self) -> bool:
        """Whether further answers would be wasted, since the run has ended or the server takes no more."""
        uploader = self._uploader
        return uploader.was_cancelled or uploader.has_failed_fast or uploader.refusal is not None

    def cases(self) -> list[JSONObject]:
        """The suite's cases as the server has them, in the order of their positions."""
        return published_cases(self.connection, self.run.data["datasetId"], self.run.data["datasetVersion"])

    def add(self, output: Output) -> None:
        """Queues the output for the server. An answer that cannot be stored becomes an error."""
        if not self._is_open:
            raise SetpointError(f"Run {self.run.number} was finished, and takes no more outputs.")
        sent = given(name=output.name, position=output.position, durationSeconds=output.seconds)
        if output.attempt != 1:
            sent["attempt"] = output.attempt
        self._uploader.add(json.dumps(sent | self._outcome(output) | output.extra))

    def finish(self, timeout: float | None = None, *, advance: Callable[[int], None] = lambda done: None) -> Run:
        """Sends what is left, and waits until the run is scored. A case without an output is an error."""
        return self.close().wait(timeout, advance=advance)

    def close(self) -> Run:
        """As `finish`, but it does not wait for the scoring."""
        if self._uploader.was_cancelled:
            self._close({"interrupted": "It was cancelled while its client was answering."}, MAX_OUTAGE_SECONDS)
        elif self._uploader.has_failed_fast:
            self._close({"interrupted": "Its client stopped answering when it failed fast."}, MAX_OUTAGE_SECONDS)
        else:
            self._close({}, MAX_OUTAGE_SECONDS)
        return self.run

    def interrupt(self, reason: str) -> None:
        """Sends what there is, and cancels the run. It raises no error of its own, which would hide the cause."""
        try:
            self._close({"interrupted": self._message(reason)}, PATIENCE_WHEN_INTERRUPTED)
        except SetpointError as error:
            warn(error.message)

    def __enter__(self) -> "Recording":
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        if error is None and self._is_open:
            self.finish()
        elif error is not None and self._is_open:
            self.interrupt(why_stopped(error))
        elif isinstance(error, KeyboardInterrupt):  # while it waited for the scoring
            with suppress(SetpointError):
                self.connection.call_once("POST", f"{self._path}/cancel")

    def _close(self, finish: JSONObject, patience: float) -> None:
        if not self._is_open:
            return
        self._is_open = False
        try:
            if not self._uploader.drain(patience):
                raise self._uploader.refusal or Unreachable(f"{self.connection.url} does not answer.")
            self.run.data = self.connection.post(f"{self._path}/finish", finish)
            self._file.remove()
        except SetpointError as error:
            message = f"{error.message} {self._keep_for_later(finish)}"
            raise type(error)(message, code=error.code, status=error.status, extra={"file": self._file.path}) from None
        except KeyboardInterrupt:
            warn(self._keep_for_later(finish))
            raise

    def _keep_for_later(self, finish: JSONObject) -> str:
        """Writes what is unsent to the file, and returns what to tell the user."""
        self._uploader.give_up()
        self._file.append([json.dumps({"finish": finish})])
        if not self._file.exists:
            return "The unsent results could not be written to a file."
        return f"The rest is kept in a file. Send it later with setpoint_sdk.send_saved({str(self._file.path)!r})."

    def _outcome(self, output: Output) -> JSONObject:
        try:
            earlier_outputs = [self._answer_text(answer) for answer in output.earlier_outputs]
            answer = None if output.error is not None else self._answer_text(output.output)
        except Exception as error:  # a user's own class may raise anything while it is converted
            return {"error": self._message(f"The answer cannot be stored. {str(error).rstrip('.')}.")}
        outcome: JSONObject = {"earlierOutputs": earlier_outputs} if earlier_outputs else {}
        if output.error is not None:
            return outcome | {"error": self._message(output.error) or "It failed.", "timedOut": output.timed_out}
        verdicts = {name: self._verdict(Verdict.of(verdict, name)) for name, verdict in output.verdicts.items()}
        return outcome | {"output": answer, "verdicts": verdicts}

    def _answer_text(self, answer: object) -> str:
        text = as_text(answer)
        if len(text.encode(errors="surrogatepass")) > MOST_BYTES:
            raise ValueError(f"It is larger than {MOST_BYTES // 2**20} MiB")
        if without_keys(text, self._secrets) != text:  # this ignores secrets so short that they may be ordinary words
            raise ValueError("It holds a secret from the environment")
        return text

    def _verdict(self, verdict: Verdict) -> JSONObject:
        if verdict.reason:
            return {"value": verdict.value, "reason": self._message(verdict.reason)}
        return {"value": verdict.value}

    def _message(self, text: str) -> str:
        return redact(text, self._secrets)[:LONGEST_MESSAGE]


def _run_options(connection: Connection, suite: JSONObject, baseline: str | int | None) -> JSONObject:
    options = {key: suite[key] for key in ("repeats", "minPasses", "cache", "failFast") if key in suite}
    options |= suite["gate"] | {"fromSuite": True}
    return options | baseline_options(connection, baseline)


def _names_of(cases: JSONObject | list[JSONObject]) -> list[str]:
    if isinstance(cases, dict) or not all(case.get("name") for case in cases):
        raise SetpointError("A run of only some of the cases needs them as a list, each with a name.")
    return [case["name"] for case in cases]
