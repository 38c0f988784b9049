"""What every pytest session loads: the options, the mark, the fixture, and a watch for marked tests."""

import os
from collections.abc import Generator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from setpoint_sdk.pytest_plugin.case import Case
from setpoint_sdk.pytest_plugin.skipped_files import files_with_evaluations

if TYPE_CHECKING:
    from setpoint_sdk.pytest_plugin.reporting import Reporting

MARK = "setpoint"
CASE = pytest.StashKey[Case]()


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("setpoint", "evaluations with Setpoint")
    group.addoption("--setpoint-baseline", metavar="RUN", help="The run, or the branch, to compare with.")
    group.addoption("--setpoint-junit", metavar="FILE", help="Write the run as JUnit XML. {name} is the evaluation's.")
    group.addoption("--setpoint-markdown", metavar="FILE", help="Write the run's report as Markdown.")
    group.addoption("--setpoint-pr-comment", action="store_true", help="Keep the report in a pull request's comment.")
    group.addoption("--setpoint-off", action="store_true", help="Run marked tests as ordinary ones, and store nothing.")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        f"{MARK}(name, gate=None, scorers=(), evaluators=()): "
        "the test is a case of this Setpoint evaluation, whose gate decides the exit status",
    )
    runs_no_tests = config.getoption("collectonly", False) or config.getoption("setuponly", False)
    if not config.getoption("setpoint_off") and not runs_no_tests:
        config.pluginmanager.register(Watch(config), "setpoint-watch")


@pytest.fixture
def setpoint(request: pytest.FixtureRequest) -> Case:
    """Records the input, the output, the expected output and the scores of a test that has the mark `setpoint`."""
    if request.node.get_closest_marker(MARK) is None:
        pytest.fail(f'The fixture setpoint needs the mark @pytest.mark.{MARK}("NAME") on its test.', pytrace=False)
    case: Case = request.node.stash.setdefault(CASE, Case())
    return case


class Watch:
    """Starts the plugin's two halves once there is a marked test."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._is_worker = hasattr(config, "workerinput")  # of xdist
        self._items: list[pytest.Item] = []  # also those that are deselected later
        self._files: dict[Path, str] = {}  # how collecting each went: "passed", "skipped" or "failed"
        self._failures: list[pytest.TestReport] = []  # from before the first marked test was heard of
        self._skipped_files: set[Path] = set()  # with evaluations. `Reporting` takes out those that a run counts.
        self._reporting: Reporting | None = None

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        self._items.append(item)

    @pytest.hookimpl(hookwrapper=True)  # the older form, since any project's pluggy must be able to load this
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Generator[None, Any, None]:
        result = yield
        if result.excinfo:
            return
        report = result.get_result()
        is_in_a_file = any(isinstance(node, pytest.File) for node in collector.listchain())
        if not report.passed or (is_in_a_file and collector.path not in self._files):
            self._files[collector.path] = report.outcome
        if report.skipped:  # xdist passes the report on to the process that prints
            report.setpoint_skipped_files = files_with_evaluations(collector.path)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if not self._is_worker:
            self._skipped_files.update(map(Path, getattr(report, "setpoint_skipped_files", ())))

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        if not any(item.get_closest_marker(MARK) for item in session.items):
            return
        from setpoint_sdk.pytest_plugin.answering import Answering
        from setpoint_sdk.pytest_plugin.planning import make_plan

        plan = make_plan(session, self._items, self._files)
        self._config.pluginmanager.register(Answering(plan, send_plan=self._is_worker), "setpoint-answering")
        if not self._is_worker:
            self._start_reporting(plan.to_text())

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if self._is_worker:
            return
        if self._reporting is None and hasattr(report, "setpoint_plan"):
            self._start_reporting(report.setpoint_plan)
        if self._reporting:
            self._reporting.take(report)
        elif report.failed:
            self._failures.append(report)

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        """An evaluation that was skipped must not pass for one whose gate held."""
        is_filtered = self._config.getoption("keyword") or self._config.getoption("markexpr")
        if is_filtered and self._reporting is None and session.exitstatus != pytest.ExitCode.NO_TESTS_COLLECTED:
            self._skipped_files.clear()  # the filter has selected other tests, and no evaluation
        if self._skipped_files and session.exitstatus in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED):
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: "pytest.TerminalReporter") -> None:
        if not self._skipped_files:
            return
        terminalreporter.section("Setpoint: skipped evaluations", red=True)
        for file in sorted(self._skipped_files):
            terminalreporter.line(f"{os.path.relpath(file)} was skipped as a whole.")
        terminalreporter.line("No gate has judged these tests, so pytest fails. With --setpoint-off, it does not.")

    def _start_reporting(self, plan: str) -> None:
        from setpoint_sdk.pytest_plugin.reporting import Reporting

        self._reporting = Reporting(self._config, plan, self._skipped_files)
        self._config.pluginmanager.register(self._reporting, "setpoint-reporting")
        self._reporting.start()
        for report in self._failures:
            self._reporting.take(report)
