"""Waits for a run to end. A `run` here is the API's JSON for one."""

import time
from collections.abc import Callable

from setpoint_sdk.connection import Connection
from setpoint_sdk.errors import SetpointError, Unreachable
from setpoint_sdk.values import JSONObject

MAX_OUTAGE_SECONDS = 60  # how long the server may be unreachable, as in a restart, before waiting ends


def wait_for(
    connection: Connection,
    run: JSONObject,
    timeout: float | None,
    *,
    advance: Callable[[int], None],
    warn: Callable[[str], None],
) -> JSONObject:
    """Polls until the run has ended, ever less often. After the timeout it cancels the run.

    `advance` is called with the number of cases that are done.
    """
    path = f"/evaluations/runs/{run['id']}"
    started = time.monotonic()
    last_reply_at = started
    has_checked_robots = False
    waits = _WaitReports(warn)
    while is_active(run):
        waited = time.monotonic() - started
        time.sleep(min(0.03 + waited / 20, 1))
        try:
            run = connection.get(path)
            last_reply_at = time.monotonic()
            advance(run["done"])
            waits.report(run)
            if timeout is not None and waited > timeout and is_active(run):
                warn("The run took longer than its timeout, and is cancelled.")
                run = connection.post(f"{path}/cancel")
            if waited > 5 and not has_checked_robots:
                has_checked_robots = True
                if connection.get("/robots")["total"] == 0:
                    warn("No robot is up, so nothing is running. Start one with `sp robot`.")
        except Unreachable:
            if time.monotonic() - last_reply_at > MAX_OUTAGE_SECONDS:
                raise
        except SetpointError as refusal:
            if refusal.code != "run_ended":  # it ended just before it could be cancelled
                raise
    return run


class _WaitReports:
    """Says when a run begins to wait for a service, and when an outage is over. A rate limit is mentioned once."""

    def __init__(self, warn: Callable[[str], None]) -> None:
        self._warn = warn
        self._unavailable: str | None = None  # the service that the run waits for
        self._throttled: set[str] = set()

    def report(self, run: JSONObject) -> None:
        waiting = run.get("waiting")
        unavailable = waiting["service"] if waiting and waiting["reason"] == "outage" else None
        if unavailable != self._unavailable:
            self._unavailable = unavailable
            if waiting and unavailable:
                self._warn(f"Waiting for a service. {waiting['message']}")
            elif is_active(run):
                self._warn(f"Run {run['number']} goes on.")
        if waiting and not unavailable and waiting["service"] not in self._throttled:
            self._throttled.add(waiting["service"])
            self._warn(f"Throttled. {waiting['message']}")


def is_active(run: JSONObject) -> bool:
    return run["status"] in ("queued", "running")
