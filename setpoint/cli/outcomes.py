"""Waits for a run, prints how it went, and chooses the exit status for CI.

A `run` here is the API's JSON for one. The second argument of `say` chooses the line's colour.
"""

import time
from dataclasses import dataclass, field
from decimal import Decimal
from pathlib import Path
from typing import Annotated, NoReturn

import typer

from evals.evaluators.scoring.gates import show_score
from evals.evaluators.scoring.metric_wording import show_change, show_metric
from orchestrator.errors import Refusal
from orchestrator.text.figures import count, percent
from orchestrator.text.jsontext import JSONObject
from setpoint.cli.client import Client, Unreachable
from setpoint.cli.terminal import COULD_NOT_RUN, NOT_PASSED, PASSED, print_json, progress, say, table, warn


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

MAX_OUTAGE_SECONDS = 60  # how long the server may be unreachable, as in a restart, before waiting ends
CASES_SHOWN = 20


@dataclass
class Reporting:
    """The options that say how long to wait for a run, and how to report it."""

    as_json: bool = False
    junit: Path | None = None
    markdown: Path | None = None
    timeout: float | None = None
    started: float = field(default_factory=time.monotonic)

    @property
    def seconds_left(self) -> float | None:
        return None if self.timeout is None else self.timeout - (time.monotonic() - self.started)

    @property
    def implies_waiting(self) -> bool:
        return bool(self.junit or self.markdown or self.timeout is not None)

    def finish(self, client: Client, run: JSONObject, against: str | None = None) -> NoReturn:
        """Waits for the run, writes its reports, prints it and exits.

        `against` is the id of a run to compare it with.
        """
        run = wait_for(client, run, self.seconds_left)
        for kind, target in (("junit", self.junit), ("markdown", self.markdown)):
            if target:
                client.download(f"/evaluations/runs/{run['id']}/export", target, format=kind, baseline=against)
        if self.as_json:
            print_json(run)
        else:
            print_run(client, run, against)
        raise typer.Exit(exit_status(run))


def exit_status(run: JSONObject) -> int:
    if run["status"] != "completed":
        return COULD_NOT_RUN
    return PASSED if run["succeeded"] else NOT_PASSED


def wait_for(client: Client, run: JSONObject, timeout: float | None) -> JSONObject:
    """Polls until the run has ended, ever less often. After the timeout it cancels the run."""
    path = f"/evaluations/runs/{run['id']}"
    started = time.monotonic()
    last_reply_at = started
    has_checked_robots = False
    waits = _WaitReports()
    with progress(f"Run {run['number']}", run["items"]) as advance:
        while _is_active(run):
            waited = time.monotonic() - started
            time.sleep(min(0.03 + waited / 20, 1))
            try:
                run = client.get(path)
                last_reply_at = time.monotonic()
                advance(run["done"])
                waits.report(run)
                if timeout is not None and waited > timeout and _is_active(run):
                    warn("The run took longer than --timeout, and is cancelled.")
                    run = client.post(f"{path}/cancel")
                if waited > 5 and not has_checked_robots:
                    has_checked_robots = True
                    if client.get("/robots")["total"] == 0:
                        warn("No robot is up, so nothing is running. Start one with `sp robot`.")
            except Unreachable:
                if time.monotonic() - last_reply_at > MAX_OUTAGE_SECONDS:
                    raise
            except Refusal as refusal:
                if refusal.code != "run_ended":  # it ended just before it could be cancelled
                    raise
    return run


class _WaitReports:
    """Says when a run begins to wait for a service, and when an outage is over. A rate limit is mentioned once."""

    def __init__(self) -> None:
        self._unavailable: str | None = None  # the service that the run waits for
        self._throttled: set[str] = set()

    def report(self, run: JSONObject) -> None:
        waiting = run.get("waiting")
        unavailable = waiting["service"] if waiting and waiting["reason"] == "outage" else None
        if unavailable != self._unavailable:
            self._unavailable = unavailable
            if waiting and unavailable:
                warn(f"Waiting for a service. {waiting['message']}")
            elif _is_active(run):
                warn(f"Run {run['number']} goes on.")
        if waiting and not unavailable and waiting["service"] not in self._throttled:
            self._throttled.add(waiting["service"])
            warn(f"Throttled. {waiting['message']}")


def _is_active(run: JSONObject) -> bool:
    return run["status"] in ("queued", "running")


def print_run(client: Client, run: JSONObject, against: str | None = None) -> None:
    _print_figures(run)
    for notice in [run["error"], *run["notices"]]:
        if notice:
            say(notice, "error")
    listed_cases: set[str] = set()
    baseline = against or run["baselineRunId"]
    if baseline and run["status"] == "completed":
        say()
        comparison = client.get("/evaluations/compare", baseline=baseline, candidate=run["id"], limit=CASES_SHOWN)
        listed_cases = print_comparison(comparison)
    _print_cases_not_passed(client, run, listed_cases)
    say()
    _print_verdict(run)
    # `publishing` says whether the publish gate would now let the evaluated version be published.
    publishing = client.get(f"/evaluations/runs/{run['id']}")["publishing"]
    if publishing:
        say(publishing["message"], "passed" if publishing["passed"] else "failed")
    say(client.page(run["url"]))


def _print_figures(run: JSONObject) -> None:
    low, high = run["passRateInterval"]
    rate = f"{percent(run['passRate'])}, 95% interval {percent(low)}–{percent(high)}"
    say(f"Run {run['number']} {run['status']}: {run['passed']:,} of {run['items']:,} passed ({rate})")
    counts = f"{run['failed']:,} failed, {count(run['errors'], 'error')}, {run['ungraded']:,} ungraded"
    cost = "" if run["totalCost"] is None else f", ${run['totalCost']:.4f}"
    minimum = None if run["minPassScore"] is None else Decimal(str(run["minPassScore"]))
    # The score is rounded down, with enough digits to show on which side of the minimum it lies.
    score = show_score(Decimal(str(run["avgScore"])), minimum)
    say(f"{counts}. Average score {score}, {run['durationSeconds']:.1f} s{cost}.")
    if run["passHatK"]:
        say(", ".join(f"pass^{k} {_show(chance)}" for k, chance in enumerate(run["passHatK"], start=1)))
    for name, metric in run["metrics"].items():
        low, high = metric["interval"]
        missing = f", {metric['missing']:,} missing and counted as 0" if metric["missing"] else ""
        say(f"{name}: {_show(metric['mean'])} (95% interval {low:.2f}–{high:.2f}{missing})")


def _show(value: float) -> str:
    return show_metric(Decimal(str(value)))


def _print_verdict(run: JSONObject) -> None:
    gate = run["gate"]
    if gate["status"] != "none":
        say(f"Gate {gate['status']}. {' '.join(gate['reasons'])}", gate["status"])
        # "unproven" counts the cases that do not pass now and have no clear outcome in the baseline, so they may be
        # regressions. A gate is "inconclusive" when such doubts leave open whether it is met.
        if run["unmetDrops"]:
            say(f"To accept the change in {', '.join(run['unmetDrops'])}, run again with --baseline {run['number']}.")
        if run["maxRegressions"] is None:
            return
        if (run["regressions"] or 0) > run["maxRegressions"]:
            say(f"To accept these regressions, run again with --baseline {run['number']}.")
        elif run["unproven"] and gate["status"] == "inconclusive":
            say(f"To accept these failures, run again with --baseline {run['number']}.")
    elif run["status"] == "completed" and run["succeeded"]:
        say("All cases passed.", "passed")
    elif run["status"] == "completed":
        say("Not all cases passed.", "failed")


def print_comparison(comparison: JSONObject) -> set[str]:
    """Prints how a run differs from its baseline, and returns the names of the cases that it listed."""
    baseline = comparison["baseline"]
    run = comparison["run"]
    rates = f"{percent(baseline['passRate'])} → {percent(run['passRate'])}"
    say(f"Against Run {baseline['number']}: {rates}. {comparison['summary']}")
    for warning in comparison["warnings"]:
        say(warning["message"], "error")
    if any(metric["finding"] != "no change" for metric in comparison["metrics"].values()):
        headings = ("Metric", f"Run {baseline['number']}", f"Run {run['number']}", "Change", "p", "Finding")
        table(headings, [_metric_row(name, metric) for name, metric in comparison["metrics"].items()])
    changed = [case for case in comparison["items"] if case["change"] not in ("same", "outputChanged")]
    rows = []
    for case in changed:
        # "candidates" has the case's result in each run that is compared with the baseline. Here there is one.
        result = case["candidates"][0]
        rows.append((case["name"], case["change"], _outcome(case["baseline"]), _outcome(result), _reason(result)))
    if rows:
        table(("Case", "Change", f"Run {baseline['number']}", f"Run {run['number']}", "Why"), rows)
    return {case["name"] for case in changed}


def _metric_row(name: str, metric: JSONObject) -> tuple[str, ...]:
    means = ["" if mean is None else _show(mean) for mean in (metric["baseline"], metric["mean"])]
    change = "" if metric["change"] is None else show_change(metric["change"])
    return (name, *means, change, f"{metric['pValue']:.3f}", metric["finding"])


def _print_cases_not_passed(client: Client, run: JSONObject, already_listed: set[str]) -> None:
    counts = {"failed": run["failed"], "error": run["errors"], "ungraded": run["ungraded"]}
    results = []
    for outcome, number in counts.items():
        if number:
            page = client.get(f"/evaluations/runs/{run['id']}/results", outcome=outcome, limit=CASES_SHOWN)
            results += [result for result in page["items"] if result["name"] not in already_listed]
    if results:
        say()
        rows = [(result["name"], result["outcome"], _reason(result)) for result in results[:CASES_SHOWN]]
        table(("Case", "Outcome", "Why"), rows)
    total = sum(counts.values())
    if total > CASES_SHOWN:
        say(f"In all, {total:,} did not pass.")


def _outcome(result: JSONObject | None) -> str:
    return result["outcome"] if result else "not in this run"


def _reason(result: JSONObject | None) -> str:
    return result["reason"] if result else ""
