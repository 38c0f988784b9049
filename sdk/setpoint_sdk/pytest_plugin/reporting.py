"""The half of the plugin that is where pytest prints. It stores the runs, and lets their gates set the exit status."""

import os
from contextlib import ExitStack
from http import HTTPStatus
from pathlib import Path

import pytest

from setpoint_sdk.baselines import baseline_options
from setpoint_sdk.connecting import default_connection
from setpoint_sdk.connection import Connection
from setpoint_sdk.errors import SetpointError
from setpoint_sdk.git import git_options
from setpoint_sdk.pr_comments import PullRequestComment
from setpoint_sdk.printing import plain
from setpoint_sdk.pytest_plugin.assembling import assemble
from setpoint_sdk.pytest_plugin.comments import SOURCE
from setpoint_sdk.pytest_plugin.messages import Outcome, Plan
from setpoint_sdk.pytest_plugin.stored import StoredCases, check_evaluation
from setpoint_sdk.recording import Recording
from setpoint_sdk.runs import Run

COULD_NOT_RUN = pytest.ExitCode.INTERRUPTED  # 2, as with `sp`
REPORT_FORMATS = ("junit", "markdown")
CUT_SHORT = "pytest stopped before all of its tests had run."
PARTIAL = "Only some of its tests were selected, so this run removes no cases and will be no baseline."


class Reporting:
    def __init__(self, config: pytest.Config, plan: str, skipped_files: set[Path]) -> None:
        self._config = config
        self._plan = Plan.from_text(plan)
        self._skipped_files = skipped_files
        self._stored: dict[str, StoredCases] = {}  # by the evaluation's name
        self._outcomes: dict[str, Outcome] = {}  # by node id
        self._failures_of_cases = 0  # how many of the failures that pytest counts are the gates' to judge
        self._connection: Connection | None = None
        self._comments: dict[str, PullRequestComment] = {}
        self._open_comments = ExitStack()
        self._sections: dict[str, list[str]] = {}  # the lines to print, by heading

    def start(self) -> None:
        """Ends the session at once if its runs could not be stored, since the answers may cost money."""
        problems = list(dict.fromkeys(self._plan.problems))
        for kind in REPORT_FORMATS:
            target = self._config.getoption(f"setpoint_{kind}")
            if target and len(self._plan.evaluations) > 1 and "{name}" not in target:
                problems.append(f"There are several evaluations. Put {{name}} in the path of --setpoint-{kind}.")
        for name in self._plan.evaluations:
            source = self._config.stash.get(SOURCE, None)
            comment = PullRequestComment(name, source=source, enabled=self._config.getoption("setpoint_pr_comment"))
            self._comments[name] = self._open_comments.enter_context(comment)
            for path in self._reports_of(name).values():
                if path.is_file():
                    path.write_bytes(b"")  # an earlier run's report must not pass for this one's
        if problems:
            pytest.exit(f"Setpoint: {' '.join(problems)}", pytest.ExitCode.USAGE_ERROR)
        try:
            connection = default_connection()
            baseline_options(connection, self._config.getoption("setpoint_baseline"))
            self._check_evaluations(connection)
        except SetpointError as error:
            pytest.exit(f"Setpoint: {error.message} With --setpoint-off, the tests run without it.", COULD_NOT_RUN)
        self._connection = connection

    def _check_evaluations(self, connection: Connection) -> None:
        git = git_options()
        for name in self._plan.evaluations:
            try:
                self._stored[name] = check_evaluation(connection, self._plan, name, git)
            except SetpointError as refusal:
                if refusal.status != HTTPStatus.BAD_REQUEST:
                    raise
                pytest.exit(f"Setpoint: A mark of {name} is wrong. {refusal.message}", pytest.ExitCode.USAGE_ERROR)

    def take(self, report: pytest.TestReport) -> None:
        if report.nodeid not in self._plan.cases:
            return
        if report.failed and not hasattr(report, "wasxfail"):
            self._failures_of_cases += 1
        if hasattr(report, "setpoint_outcome"):
            outcome = Outcome.from_text(report.setpoint_outcome)
            del report.setpoint_outcome  # pytest keeps each report until it ends
        elif report.failed and report.when not in ("setup", "call", "teardown"):  # xdist made this report
            outcome = Outcome(error=f"The test's process crashed. {report.longreprtext}")
        elif report.failed:
            outcome = Outcome(failure=report.longreprtext or "The test failed.")
        else:
            return
        earlier = self._outcomes.get(report.nodeid)
        # A test that is run again gets no second chance.
        if earlier is None or _severity(outcome) >= _severity(earlier):
            self._outcomes[report.nodeid] = outcome

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        with self._open_comments:
            if self._connection is None or not self._outcomes:
                session.exitstatus = session.exitstatus or COULD_NOT_RUN
                return
            statuses = [self._store(name, self._connection) for name in self._plan.evaluations]
        if session.exitstatus not in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED):
            return
        only_cases_failed = 0 < session.testsfailed <= self._failures_of_cases
        was_stopped = bool(session.shouldfail or session.shouldstop)
        if only_cases_failed and not was_stopped and not any(statuses) and not self._skipped_files:
            session.exitstatus = pytest.ExitCode.OK
            last_section = list(self._sections.values())[-1]
            last_section.append("The gate allows the cases that failed, so pytest exits with 0.")
        else:
            session.exitstatus = max(session.exitstatus, *statuses)

    def pytest_terminal_summary(self, terminalreporter: "pytest.TerminalReporter") -> None:
        for heading, lines in self._sections.items():
            terminalreporter.section(heading)
            for line in lines:
                terminalreporter.line(line)

    def _store(self, name: str, connection: Connection) -> pytest.ExitCode:
        """Stores and reports one evaluation's run, and returns the exit status that it calls for."""
        lines = self._sections.setdefault(f"Setpoint: {plain(name)}", [])
        if not any(self._plan.cases[node_id].evaluation == name for node_id in self._outcomes):
            lines.append(CUT_SHORT)
            return pytest.ExitCode.TESTS_FAILED
        try:
            run = self._record(name, connection, lines)
            lines += run.summary("--setpoint-baseline ").splitlines()
            self._comments[name].report(connection, run.id)
            for kind, path in self._reports_of(name).items():
                connection.download(f"/evaluations/runs/{run.id}/export", path, format=kind)
        except (SetpointError, OSError) as error:
            lines.append(f"The evaluation could not be completed. {plain(error, 5000)}")
            return COULD_NOT_RUN
        except KeyboardInterrupt:
            lines.append("It was interrupted.")
            return COULD_NOT_RUN
        return pytest.ExitCode.OK if run.succeeded else pytest.ExitCode.TESTS_FAILED

    def _record(self, name: str, connection: Connection, lines: list[str]) -> Run:
        assembled = assemble(self._plan, name, self._outcomes, self._stored[name])
        self._skipped_files -= assembled.skipped_files
        recording = Recording.open(
            name,
            cases=assembled.cases,
            task="pytest",
            gate=self._plan.evaluations[name].gate,
            baseline=self._config.getoption("setpoint_baseline"),
            build=os.environ.get("GITHUB_SHA") or os.environ.get("CI_COMMIT_SHA"),
            partial=assembled.is_partial,
            connection=connection,
        )
        lines += map(plain, recording.warnings)
        with recording:
            for output in assembled.outputs:
                recording.add(output)
            if assembled.is_cut_short:
                recording.interrupt(CUT_SHORT)
                return recording.run.wait()
            if assembled.is_partial:
                lines.append(PARTIAL)
            return recording.finish()

    def _reports_of(self, name: str) -> dict[str, Path]:
        """The files that are asked for, by their format."""
        targets = {kind: self._config.getoption(f"setpoint_{kind}") for kind in REPORT_FORMATS}
        folder = self._config.invocation_params.dir
        return {kind: folder / target.replace("{name}", name) for kind, target in targets.items() if target}


def _severity(outcome: Outcome) -> int:
    if outcome.error is not None:
        return 2
    return 0 if outcome.passed else 1
