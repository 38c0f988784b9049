"""Waits for a run, prints how it went, and chooses the exit status for CI.

A `run` here is the API's JSON for one.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, NoReturn

import typer

from orchestrator.text.jsontext import JSONObject
from setpoint.cli.client import Client
from setpoint.cli.terminal import COULD_NOT_RUN, NOT_PASSED, PASSED, print_json, progress, say, table, warn
from setpoint_sdk.pr_comments import PullRequestComment
from setpoint_sdk.summaries import Block, Table, run_summary
from setpoint_sdk.waiting import wait_for


def _empty_old_report(report: Path | None) -> Path | None:
    """Empties the report file, so that CI does not pick up an earlier green report if this run stops early."""
    if report and report.is_file():
        report.write_bytes(b"")
    return report


Junit = Annotated[Path | None, typer.Option(help="Write JUnit XML here.", callback=_empty_old_report, is_eager=True)]
Markdown = Annotated[
    Path | None, typer.Option(help="Write a Markdown summary here.", callback=_empty_old_report, is_eager=True)
]
Timeout = Annotated[float | None, typer.Option(min=0, help="Seconds after which the run is cancelled.")]
Baseline = Annotated[str | None, typer.Option(help="The run, or the branch, that regressions are counted against.")]
PrComment = Annotated[
    bool, typer.Option("--pr-comment", help="Keep the report in a comment on the job's pull request or merge request.")
]
Cache = Annotated[
    bool | None, typer.Option("--cache/--no-cache", help="Reuse the models' replies to requests that were made before.")
]
FailFast = Annotated[
    bool | None,
    typer.Option("--fail-fast/--no-fail-fast", help="Run likely failures first, and stop once the gate cannot pass."),
]

# Takes a run that has ended, and returns what `--json` prints besides.
Follow = Callable[[JSONObject], JSONObject]


@dataclass
class Reporting:
    """The options that say how long to wait for a run, and how to report it."""

    as_json: bool = False
    junit: Path | None = None
    markdown: Path | None = None
    timeout: float | None = None
    comment: PullRequestComment | None = None
    started: float = field(default_factory=time.monotonic)

    @property
    def seconds_left(self) -> float | None:
        return None if self.timeout is None else self.timeout - (time.monotonic() - self.started)

    @property
    def implies_waiting(self) -> bool:
        return bool(self.junit or self.markdown or self.timeout is not None)

    def finish(self, client: Client, run: JSONObject, follow: Follow | None = None) -> NoReturn:
        """Waits for the run, writes its reports, prints it and exits. `follow` is called before the exit."""
        with progress(f"Run {run['number']}", run["items"]) as advance:
            run = wait_for(client, run, self.seconds_left, advance=advance, warn=warn)
        if self.comment:
            self.comment.report(client, run["id"])
        for kind, target in (("junit", self.junit), ("markdown", self.markdown)):
            if target:
                client.download(f"/evaluations/runs/{run['id']}/export", target, format=kind)
        if not self.as_json:
            print_run(client, run)
        further_keys = follow(run) if follow else {}
        if self.as_json:
            print_json(run | further_keys)
        raise typer.Exit(exit_status(run))


def exit_status(run: JSONObject) -> int:
    if run.get("failedFast"):
        return NOT_PASSED
    if run["status"] != "completed":
        return COULD_NOT_RUN
    return PASSED if run["succeeded"] else NOT_PASSED


def print_run(client: Client, run: JSONObject) -> None:
    print_summary(run_summary(client, run, baseline_option="--baseline "))


def print_summary(blocks: list[Block]) -> None:
    for block in blocks:
        if isinstance(block, Table):
            table(block.headings, block.rows)
        else:
            say(block.text, block.tone)
