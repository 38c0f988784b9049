"""One attempt at one case: calling the task for each of its turns, and then the scorers."""

import inspect
import os
import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from functools import partial
from typing import Any

from setpoint_sdk.attempt_traces import AttemptTrace
from setpoint_sdk.connection import Connection
from setpoint_sdk.json_values import as_text, copied
from setpoint_sdk.outputs import Output
from setpoint_sdk.scorers import Scorer, Verdict
from setpoint_sdk.stopping import described_with_its_place
from setpoint_sdk.values import Case

# It waits for an awaitable from a thread that has no event loop, and returns its result.
WaitFor = Callable[[Awaitable[Any]], Any]


class Task:
    """The user's function that answers."""

    def __init__(self, function: Callable[..., Any]) -> None:
        if not callable(function):
            raise TypeError("The task is a function that takes a case's input.")
        self.function = function
        self.is_async = inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(type(function).__call__)
        try:
            signature = inspect.signature(function)
        except ValueError:  # some functions that are written in C have none
            self.takes_session_id = False
            return
        self.takes_session_id = "session_id" in list(signature.parameters)[1:]
        try:
            signature.bind(None, **self.new_session())
        except TypeError as error:
            raise TypeError(f"The task must take a case's input as its one argument: {error}.") from None

    def new_session(self) -> dict[str, str]:
        """The further arguments for all turns of one attempt."""
        return {"session_id": os.urandom(16).hex()} if self.takes_session_id else {}


class Attempt:
    def __init__(self, case: Case, position: int, number: int) -> None:
        self.case = case
        self.position = position
        self.number = number
        self.error: str | None = None
        self.seconds: float | None = None
        self.cancel: Callable[[], object] | None = None  # stops an async task that takes too long
        self._answer: Any = None  # as the task returned it, for the scorers
        self._texts: list[str] = []  # the answers to its turns so far, as they are stored
        self._trace = AttemptTrace()
        self._verdicts: dict[str, Verdict] = {}

    def answer(self, task: Task, wait_for: WaitFor) -> None:
        started = time.perf_counter()
        try:
            session = task.new_session()
            for inputs in self._turns():
                with self._trace.turn():
                    answer = task.function(inputs, **session)
                    if inspect.isawaitable(answer):
                        answer = wait_for(answer)
                self._take(answer)
        except KeyboardInterrupt:
            raise
        except BaseException as error:  # also `sys.exit`: one case's fault must not cost the run its other results
            self.error = described_with_its_place(error)
        self.seconds = time.perf_counter() - started

    async def answer_async(self, task: Task) -> None:
        started = time.perf_counter()
        try:
            session = task.new_session()
            for inputs in self._turns():
                with self._trace.turn():
                    answer = await task.function(inputs, **session)
                self._take(answer)
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            self.error = described_with_its_place(error)
        self.seconds = time.perf_counter() - started

    def score(self, scorers: Sequence[Scorer], wait_for: WaitFor, connection: Connection) -> None:
        """The connection is used only to read the trace, for a scorer that takes it."""
        argument = partial(self._argument, connection=connection)
        has_expected = self.case.get("expectedOutput") is not None
        for scorer in scorers:
            self._verdicts[scorer.name] = scorer.verdict(argument, wait_for, has_expected=has_expected)

    def as_output(self) -> Output:
        output = self._output_without_an_answer(self.error, self.seconds)
        if self.error is None:
            output.output = self._texts[-1]
            output.verdicts = dict(self._verdicts)
        return output

    def as_timed_out(self, seconds: float) -> Output:
        output = self._output_without_an_answer(f"No answer within {seconds:g} s.", seconds)
        output.timed_out = True
        return output

    def as_unscored(self, scorers: Sequence[Scorer], why: str) -> Output:
        """Its output with the verdicts that it has so far."""
        output = self.as_output()
        output.verdicts = {scorer.name: Verdict(None, why) for scorer in scorers} | dict(output.verdicts)
        return output

    def _turns(self) -> Iterator[Any]:
        return map(copied, [*(self.case.get("turns") or ()), self.case["input"]])

    def _take(self, answer: object) -> None:
        """The text is made at once, since a later turn or a scorer may change the object."""
        self._texts.append(as_text(answer))
        self._answer = answer

    def _output_without_an_answer(self, error: str | None, seconds: float | None) -> Output:
        return Output(
            position=self.position,
            attempt=self.number,
            error=error,
            seconds=None if seconds is None else round(seconds, 6),
            earlier_outputs=self._texts[: len(self.case.get("turns") or ())],
            extra=self._trace.output_fields(),
        )

    def _argument(self, name: str, connection: Connection) -> object:
        if name == "output":
            return copied(self._answer)
        if name == "expected":
            return copied(self.case["expectedOutput"])
        if name == "trace":
            return self._trace.for_scorers(connection, self.seconds)
        return copied(self.case.get(name, {}))
