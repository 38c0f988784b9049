"""Runs a suite's agent as a local command, once for each attempt at each case.

The command reads a case's inputs as one line of JSON on its standard input, and prints the answer.
"""

import asyncio
import contextlib
import itertools
import os
import shlex
import signal
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from orchestrator.errors import Refusal
from orchestrator.text import jsontext
from orchestrator.text.jsontext import JSONObject
from setpoint.cli.command_files import with_local_files
from setpoint.cli.command_traces import CommandTrace, SpanReceiver
from setpoint_sdk.connection import Connection
from setpoint_sdk.outputs import Output
from setpoint_sdk.recording import Recording
from setpoint_sdk.redaction import redact, secrets_in, without_keys
from setpoint_sdk.tracing.turns import is_switched_off

MOST_BYTES = 8 * 2**20  # the largest answer that is accepted; an HTTP agent has the same limit


@dataclass
class Command:
    words: list[str]
    folder: Path
    seconds: float  # the time limit of one start of the command
    connection: Connection  # from which it gets its cases' files

    @classmethod
    def of(cls, agent: JSONObject, folder: Path, connection: Connection) -> "Command":
        try:
            words = shlex.split(agent["command"]) if isinstance(agent["command"], str) else agent["command"]
        except ValueError as error:
            raise Refusal(f"agent.command: {error}.") from None
        if not words:
            raise Refusal("agent.command: This cannot be empty.")
        return cls(words, folder, float(agent.get("timeoutSeconds") or 120), connection)

    def answer_all(
        self,
        recording: Recording,
        cases: Sequence[JSONObject],
        concurrency: int,
        show_progress: Callable[[int], None],
        seconds_for_all: float | None,
    ) -> None:
        """Adds each attempt's output to the recording. `show_progress` is told how many there are so far."""
        repeats = recording.run.data["repeats"]
        attempts = ((case, attempt) for case in cases for attempt in range(1, repeats + 1))
        done = itertools.count(1)

        async def work(receiver: SpanReceiver | None) -> None:
            for case, attempt in attempts:
                if recording.is_stopped:
                    return
                async with with_local_files(self.connection, [*case["turns"], case["input"]]) as turns:
                    output = await self._converse(turns, CommandTrace(receiver) if receiver else None)
                output.name = case["name"]
                output.attempt = attempt
                recording.add(output)
                show_progress(next(done))

        async def work_together(receiver: SpanReceiver | None) -> None:
            async with asyncio.timeout(seconds_for_all):
                await asyncio.gather(*(work(receiver) for _ in range(concurrency)))

        try:
            with contextlib.nullcontext() if is_switched_off() else contextlib.closing(SpanReceiver()) as receiver:
                asyncio.run(work_together(receiver))
        except TimeoutError:
            raise Refusal("The command took longer than --timeout to answer all cases.") from None

    async def _converse(self, turns: list[JSONObject], trace: CommandTrace | None) -> Output:
        """Runs the command for the inputs of each turn of a case. It stops at the first error."""
        # The command does not get the API token. It is told that this is an evaluation, and gets an id that is the same
        # for all turns of this conversation.
        inherited = {name: value for name, value in os.environ.items() if name != "SETPOINT_TOKEN"}
        environment = inherited | {"SETPOINT_TRAFFIC": "evaluation", "SETPOINT_SESSION": os.urandom(16).hex()}
        started = time.perf_counter()
        answers = []
        for inputs in turns:
            with trace.turn(environment) if trace else contextlib.nullcontext(environment) as variables:
                output = await self._run(jsontext.dumps(inputs).encode() + b"\n", variables)
            if output.error:
                break
            answers.append(output.output)
        output.earlier_outputs = answers[: len(turns) - 1]
        output.seconds = round(time.perf_counter() - started, 6)
        if trace:
            output.extra = {"trace": trace.as_submitted()}
        return output

    async def _run(self, inputs: bytes, environment: dict[str, str]) -> Output:
        pipe = asyncio.subprocess.PIPE
        try:
            process = await asyncio.create_subprocess_exec(
                *self.words,
                cwd=self.folder,
                env=environment,
                start_new_session=True,
                stdin=pipe,
                stdout=pipe,
                stderr=pipe,
            )
        except OSError as error:
            raise Refusal(
                f"The command {self.words[0]} cannot be started in {self.folder}: {error.strerror}."
            ) from None
        cleanup = asyncio.create_task(_kill_children_after_exit(process))
        try:
            async with asyncio.timeout(self.seconds):
                answer, error_output, _ = await asyncio.gather(
                    _read_answer(process), _read_end_of_stderr(process), _write_inputs(process, inputs)
                )
                return _outcome(await process.wait(), answer, error_output, secrets_in(environment))
        except TimeoutError:
            return Output(error=f"No answer within {self.seconds:g} s.", timed_out=True)
        finally:
            cleanup.cancel()
            _kill(process)
            await process.wait()


def _kill(process: asyncio.subprocess.Process) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)  # with whatever it started


async def _kill_children_after_exit(process: asyncio.subprocess.Process) -> None:
    """Kills what the command left running. Such a child holds the pipes open, so `wait` would never return."""
    while process.returncode is None:  # noqa: ASYNC110
        await asyncio.sleep(0.1)
    _kill(process)


async def _write_inputs(process: asyncio.subprocess.Process, inputs: bytes) -> None:
    assert process.stdin
    with contextlib.suppress(ConnectionError):  # it need not read its inputs
        process.stdin.write(inputs)
        await process.stdin.drain()
    process.stdin.close()


async def _read_answer(process: asyncio.subprocess.Process) -> bytes:
    assert process.stdout
    answer = bytearray()
    while chunk := await process.stdout.read(2**16):
        answer += chunk
        if len(answer) > MOST_BYTES:
            _kill(process)
    return bytes(answer)


async def _read_end_of_stderr(process: asyncio.subprocess.Process) -> str:
    assert process.stderr
    tail = b""
    while chunk := await process.stderr.read(2**16):
        tail = (tail + chunk)[-(2**16) :]
    return tail.decode(errors="replace").strip()


def _outcome(status: int, answer: bytes, error_output: str, secrets: list[str]) -> Output:
    if len(answer) > MOST_BYTES:
        return Output(error=f"The answer is larger than {MOST_BYTES // 2**20} MiB.")
    if status:
        last_line = redact(error_output, secrets).rpartition("\n")[2][:1000]
        return Output(error=f"The command ended with status {status}. {last_line}".strip())
    try:
        text = answer.decode("utf-8-sig").removesuffix("\n").removesuffix("\r")
    except UnicodeError:
        return Output(error="The answer is not UTF-8 text.")
    if without_keys(text, secrets) != text:  # this ignores secrets so short that they may be ordinary words
        return Output(error="The answer holds a secret from the environment, so it was not sent.")
    return Output(output=text) if text.strip() else Output(error="The command printed no answer.")
