"""Waits for work that robots do, with a progress bar."""

import time

from orchestrator.text.jsontext import JSONObject
from setpoint.cli.client import Client
from setpoint.cli.terminal import progress, warn
from setpoint_sdk.errors import Unreachable
from setpoint_sdk.waiting import MAX_OUTAGE_SECONDS


def follow(client: Client, path: str, work: JSONObject, label: str, *, done: str, total: str) -> JSONObject:
    """Reads `path` until the work no longer runs, and returns it. `done` and `total` are the keys of its counts."""
    last_reply_at = time.monotonic()
    if work["status"] == "running" and client.get("/robots")["total"] == 0:
        warn("No robot is up, so the work cannot begin. Start one with `sp robot`.")
    with progress(label, work[total]) as advance:
        while work["status"] == "running":
            time.sleep(0.25)
            try:
                work = client.get(path)
                last_reply_at = time.monotonic()
            except Unreachable:
                if time.monotonic() - last_reply_at > MAX_OUTAGE_SECONDS:
                    raise
            advance(work[done])
    return work
