"""Tries a suite's `matrix` in a playground, once the suite's own run has ended.

The exit status, the reports and the baseline are those of that run alone. So a variant never passes or fails a job.
"""

import time
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal

from orchestrator.text.jsontext import JSONObject
from setpoint.cli.client import Client, given
from setpoint.cli.outcomes import Reporting, print_summary
from setpoint.cli.terminal import progress, say, warn
from setpoint_sdk.errors import SetpointError
from setpoint_sdk.summaries import playground_summary

PATH = "/evaluations/playgrounds"
MOST_CASES = 2000  # that a playground takes


@dataclass(frozen=True)
class Matrix:
    client: Client
    suite: JSONObject
    margin: str | None
    reporting: Reporting

    def follow(self, run: JSONObject) -> JSONObject:
        """Tries and prints the matrix. Returns what `--json` adds to the run."""
        if run["status"] != "completed":
            warn(f"The matrix is not tried, since run {run['number']} did not complete.")
            return {"matrix": None}
        try:
            return {"matrix": self._try(run)}
        except SetpointError as refusal:
            warn(f"The matrix could not be tried. {refusal.message}")
            return {"matrix": None}

    def _try(self, run: JSONObject) -> JSONObject:
        playground = self.client.post(PATH, self._options(run))
        path = f"{PATH}/{playground['id']}"
        choice_query = given(margin=self.margin)
        self.client.get(f"{path}/choice", **choice_query)  # which refuses a bad margin before anything is paid for
        try:
            playground = self._wait(path, self.client.post(f"{path}/run"))
        except KeyboardInterrupt:
            with suppress(SetpointError):
                self.client.post(f"{path}/stop")
            raise
        if not self.reporting.as_json:
            say("")
            print_summary(playground_summary(self.client, playground["id"], **choice_query))
        return playground | {"choice": self.client.get(f"{path}/choice", **choice_query)}

    def _options(self, run: JSONObject) -> JSONObject:
        """The suite's own agent is the first variant, and has the run's answers. One cap covers both."""
        cap_left = None
        if run["maxCost"] is not None:
            spent = Decimal(str(run["maxCost"] if run["totalCost"] is None else run["totalCost"]))
            cap_left = str(max(Decimal(str(run["maxCost"])) - spent, Decimal(0)))
        return {
            "runId": run["id"],
            "variants": [{"name": "the suite's agent"}, *self.suite["matrix"]],
            "cases": min(run["items"], MOST_CASES),
            "concurrency": run["concurrency"],
            "maxCost": cap_left,
        }

    def _wait(self, path: str, playground: JSONObject) -> JSONObject:
        total = playground["waiting"]
        with progress("Matrix", total) as advance:
            started = time.monotonic()
            while playground["running"]:
                seconds_left = self.reporting.seconds_left
                if seconds_left is not None and seconds_left < 0:
                    warn("The matrix took longer than the timeout, and is stopped.")
                    stopped: JSONObject = self.client.post(f"{path}/stop")
                    return stopped
                time.sleep(min(0.1 + (time.monotonic() - started) / 20, 1))
                playground = self.client.get(path)
                advance(total - playground["waiting"])
        return playground
