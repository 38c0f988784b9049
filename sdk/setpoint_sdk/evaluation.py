"""`Eval`: runs a Python function over cases, scores its answers and stores them as a run."""

import os
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import TYPE_CHECKING, Any

from setpoint_sdk.attempts import Task
from setpoint_sdk.case_files import with_downloaded_files
from setpoint_sdk.cases import Cases, is_a_file, read_dataset
from setpoint_sdk.connecting import default_connection
from setpoint_sdk.connection import Connection
from setpoint_sdk.pr_comments import PullRequestComment
from setpoint_sdk.printing import warn
from setpoint_sdk.progress import progress_bar
from setpoint_sdk.recording import Recording
from setpoint_sdk.runs import Run
from setpoint_sdk.scorers import Scorer, name_of
from setpoint_sdk.stopping import Cancelled, Interruption, sigterm_as_an_exception
from setpoint_sdk.values import Case, JSONObject, given

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

DEFAULT_CONCURRENCY = 5
MOST_CONCURRENCY = 1000


class Eval:
    """A suite whose agent is a Python function. Runs with the same `name` are compared with each other.

    Give either `cases`, or the name of a `dataset` on the server, whose evaluators then apply too. `timeout` is in
    seconds, for each attempt's task and again for its scorers. `options` are any further keys of a suite file.
    `cache` is for the judges on the server: Setpoint does not see the task's own calls.
    """

    def __init__(
        self,
        name: str,
        *,
        task: Callable[..., Any],
        cases: Cases | None = None,
        dataset: str | None = None,
        dataset_version: int | None = None,
        scorers: Iterable[Callable[..., Any]] = (),
        evaluators: Iterable[Mapping[str, Any]] = (),
        gate: Mapping[str, Any] | None = None,
        concurrency: int = DEFAULT_CONCURRENCY,
        repeats: int | None = None,
        min_passes: int | None = None,
        fail_fast: bool | None = None,
        cache: bool | None = None,
        timeout: float | None = None,
        baseline: str | int | None = None,
        build: str | None = None,
        pr_comment: bool = False,
        progress: bool = True,
        options: Mapping[str, Any] | None = None,
        connection: Connection | None = None,
    ) -> None:
        if (cases is None) == (dataset is None) or (dataset_version is not None and dataset is None):
            raise TypeError("Give either `cases`, or a `dataset` and optionally its `dataset_version`.")
        if not isinstance(concurrency, int) or not 1 <= concurrency <= MOST_CONCURRENCY:
            raise ValueError(f"The concurrency is a whole number from 1 to {MOST_CONCURRENCY:,}.")
        if timeout is not None and not timeout > 0:
            raise ValueError("The timeout is a number of seconds above 0, or None.")
        self.name = name
        self._task = Task(task)
        self._cases: Any = cases if cases is None or is_a_file(cases) else list(cases)  # type: ignore[arg-type]
        self._dataset = dataset
        self._dataset_version = dataset_version
        self._scorers = distinct_scorers(scorers)
        self._evaluators = list(evaluators)
        self._gate = gate
        self._concurrency = concurrency
        self._timeout = timeout
        self._baseline = baseline
        self._build = build
        self._pr_comment = pr_comment
        self._progress = progress
        self._options = dict(options or {}) | given(
            repeats=repeats, minPasses=min_passes, failFast=fail_fast, cache=cache
        )
        self._connection = connection

    def run(self) -> Run:
        """Runs it, and returns the run once it is scored. A run that did not pass raises nothing: see `assert_gate`."""
        with sigterm_as_an_exception():
            return self._run(None, Interruption())

    async def run_async(self) -> Run:
        """As `run`, but async tasks and scorers run on the caller's event loop. Cancelling it interrupts the run."""
        import asyncio

        loop = asyncio.get_running_loop()
        interruption = Interruption()

        def run_or_interruption() -> Run | KeyboardInterrupt:
            try:
                return self._run(loop, interruption)
            except KeyboardInterrupt as cause:  # it is returned, since asyncio would take it for Ctrl-C
                return cause

        with sigterm_as_an_exception(interruption):
            running = asyncio.ensure_future(asyncio.to_thread(run_or_interruption))
            try:
                ending = await asyncio.shield(running)
            except asyncio.CancelledError:
                interruption.request(Cancelled())
                await running  # it sends what it has
                raise
            if isinstance(ending, KeyboardInterrupt):
                raise ending
            return ending

    def _run(self, callers_loop: "AbstractEventLoop | None", interruption: Interruption) -> Run:
        with PullRequestComment(self.name, enabled=self._pr_comment) as comment:
            run = self._record(callers_loop, interruption)
            comment.report(run.connection, run.id)
        if self._progress:
            print(run.summary(), file=sys.stderr, flush=True)
        return run

    def _record(self, callers_loop: "AbstractEventLoop | None", interruption: Interruption) -> Run:
        # These import asyncio, which is slow to import.
        from setpoint_sdk.event_loops import EventLoop
        from setpoint_sdk.runner import Runner

        connection = self._connection or default_connection()
        recording, known_cases = self._open(connection)
        with recording:
            for warning in recording.warnings:
                warn(warning)
            if self._progress and not connection.is_local:
                warn(f"Run {recording.run.number}: {recording.url}")
            cases = known_cases or recording.cases()
            repeats = recording.run.data["repeats"]
            with (
                with_downloaded_files(connection, cases) as cases,
                self._bar("Answering", len(cases) * repeats) as advance,
            ):
                runner = Runner(
                    recording,
                    self._task,
                    self._scorers,
                    concurrency=self._concurrency,
                    timeout=self._timeout,
                    loop=EventLoop(callers_loop),
                    stop=interruption.stop,
                )
                runner.run(cases, repeats, advance, recording.order)
            interruption.raise_if_requested()
            with self._bar("Scoring", len(cases)) as advance_scoring:

                def show_scoring(done: int) -> None:
                    interruption.raise_if_requested()
                    advance_scoring(done)

                return recording.finish(advance=show_scoring)

    def _open(self, connection: Connection) -> tuple[Recording, Sequence[Case] | None]:
        """Returns the recording, and the cases unless only the server can read them."""
        cases = self._cases
        scoring: JSONObject = {"evaluators": []}
        if self._dataset is not None:
            cases, scoring = read_dataset(connection, self._dataset, self._dataset_version)
        # A scorer of another evaluation could give no verdict here.
        inherited = [spec for spec in scoring.pop("evaluators") if spec["type"] != "scorer"]
        recording = Recording.open(
            self.name,
            cases=cases,
            task=_label_of(self._task.function),
            scorers=[scorer.spec() for scorer in self._scorers],
            evaluators=[*inherited, *self._evaluators],
            gate=self._gate,
            options=scoring | self._options,
            baseline=self._baseline,
            build=self._build or os.environ.get("GITHUB_SHA") or os.environ.get("CI_COMMIT_SHA"),
            connection=connection,
        )
        return recording, None if is_a_file(cases) else cases

    def _bar(self, title: str, total: int) -> AbstractContextManager[Callable[[int], None]]:
        return progress_bar(title, total) if self._progress else nullcontext(lambda done: None)


def distinct_scorers(functions: Iterable[Callable[..., Any]]) -> list[Scorer]:
    scorers: dict[str, Scorer] = {}
    for scorer in map(Scorer.of, functions):
        if scorer.name in scorers:
            raise ValueError(f'Two scorers are named {scorer.name}. Rename one: scorer(function, name="…").')
        scorers[scorer.name] = scorer
    return list(scorers.values())


def _label_of(function: Callable[..., Any]) -> str:
    if isinstance(function, partial):
        return _label_of(function.func)
    return f"{getattr(function, '__module__', None) or 'builtins'}:{name_of(function)}"[:200]
