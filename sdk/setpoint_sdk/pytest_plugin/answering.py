"""The half of the plugin that is where tests run. It traces and scores each case, and reports its outcome."""

import functools
import inspect
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict
from typing import Any

import pytest

from setpoint_sdk.attempt_traces import AttemptTrace
from setpoint_sdk.connecting import default_connection
from setpoint_sdk.connection import Connection
from setpoint_sdk.event_loops import EventLoop
from setpoint_sdk.json_values import copied
from setpoint_sdk.pytest_plugin.case import Case
from setpoint_sdk.pytest_plugin.hooks import CASE
from setpoint_sdk.pytest_plugin.messages import Outcome, Plan
from setpoint_sdk.pytest_plugin.planning import SETTINGS
from setpoint_sdk.stopping import described

OUTCOME = pytest.StashKey[Outcome]()


class Answering:
    def __init__(self, plan: Plan, *, send_plan: bool) -> None:
        self._plan = plan
        self._send_plan = send_plan  # the process that prints has not collected the tests itself

    @functools.cached_property
    def _connection(self) -> Connection:
        return default_connection()

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        if item.nodeid in self._plan.cases:
            item.stash[CASE] = Case()

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, None, None]:
        if item.nodeid not in self._plan.cases:
            return (yield)
        outcome = item.stash.setdefault(OUTCOME, Outcome())
        trace = AttemptTrace()
        started = time.perf_counter()
        try:
            with _traced(item, trace):
                return (yield)
        finally:
            outcome.seconds = round(time.perf_counter() - started, 6)
            outcome.trace = trace.finish()
            self._score(item, outcome, trace)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if self._send_plan:
            report.setpoint_plan = self._plan.to_text()  # type: ignore[attr-defined]
            self._send_plan = False
        if item.nodeid in self._plan.cases:
            outcome = item.stash.setdefault(OUTCOME, Outcome())
            _note(outcome, call, report)
            # A plugin that runs a failed test again holds back the report of its teardown.
            if call.when == "teardown" or not report.passed:
                report.setpoint_outcome = _with_the_case(outcome, item).to_text()  # type: ignore[attr-defined]
            if call.when == "teardown":
                del item.stash[OUTCOME]
                item.stash[CASE] = Case()
        return report

    def _score(self, item: pytest.Item, outcome: Outcome, trace: AttemptTrace) -> None:
        """Calls the mark's scorers, while the test's fixtures are still there."""
        case = item.stash.get(CASE, None) or Case()
        scorers = item.stash[SETTINGS].scorers
        if not scorers or case.output_text is None:
            return
        fields = {"input": self._plan.cases[item.nodeid].parameters} | case.fields

        def argument(name: str) -> object:
            if name == "trace":
                return trace.for_scorers(self._connection, outcome.seconds)
            if name == "output":
                return copied(case.output)
            return copied(fields.get("expectedOutput" if name == "expected" else name, {}))

        with closing(EventLoop()) as loop:
            for scorer in scorers:
                verdict = scorer.verdict(argument, loop.wait_for, has_expected=fields.get("expectedOutput") is not None)
                outcome.verdicts[scorer.name] = asdict(verdict)


@contextmanager
def _traced(item: pytest.Item, trace: AttemptTrace) -> Iterator[None]:
    """An async test is traced from within, since its plugin may run it in a task that has another context."""
    if not isinstance(item, pytest.Function) or not inspect.iscoroutinefunction(item.obj):
        with trace.turn():
            yield
        return
    test: Callable[..., Any] = item.obj

    @functools.wraps(test)
    async def traced_test(*args: Any, **kwargs: Any) -> Any:
        __tracebackhide__ = True
        with trace.turn():
            return await test(*args, **kwargs)

    item.obj = traced_test
    try:
        yield
    finally:
        item.obj = test


def _note(outcome: Outcome, call: pytest.CallInfo[None], report: pytest.TestReport) -> None:
    """Notes what went wrong in one phase of the test, or in one of its subtests. The first of each kind stays."""
    raised = call.excinfo.value if call.excinfo else None
    is_expected_failure = hasattr(report, "wasxfail")
    if report.skipped and not is_expected_failure:
        reason = report.longrepr[2] if isinstance(report.longrepr, tuple) else ""
        outcome.error = outcome.error or f"The test was skipped. {reason.removeprefix('Skipped').lstrip(': ')}".strip()
    elif raised is not None and call.when != "call":
        phase = "set-up" if call.when == "setup" else "teardown"
        outcome.error = outcome.error or f"The test's {phase} failed. {described(raised)}"
    elif raised is not None and not _is_an_assertion(raised):
        outcome.error = outcome.error or described(raised)
    elif raised is not None:
        outcome.failure = outcome.failure or described(raised).removeprefix("AssertionError: ")
    elif report.failed:  # by a plugin, such as one for assertions that let the test go on
        outcome.failure = outcome.failure or report.longreprtext or "The test failed."


def _is_an_assertion(raised: BaseException) -> bool:
    if isinstance(raised, BaseExceptionGroup):
        return all(map(_is_an_assertion, raised.exceptions))
    return isinstance(raised, AssertionError | pytest.fail.Exception)


def _with_the_case(outcome: Outcome, item: pytest.Item) -> Outcome:
    case = item.stash.get(CASE, None) or Case()
    outcome.fields = case.fields
    outcome.output = case.output_text
    outcome.scores = case.scores
    return outcome
