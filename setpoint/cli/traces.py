"""The `sp traces` commands."""

from typing import Annotated
from urllib.parse import quote

import typer

from setpoint.cli.client import connect
from setpoint.cli.terminal import AsJson, facts, group, table

app = group("Traces: what an agent did in one run.")

TraceId = Annotated[str, typer.Argument(help="The trace's id: 32 hexadecimal digits.")]


@app.command("show")
def show_trace(trace_id: TraceId, as_json: AsJson = False) -> None:
    """Show a trace's totals and spans, and what was left out of it."""
    client = connect()
    trace = client.get(f"/traces/{quote(trace_id, safe='')}")
    job = client.get(f"/jobs/{trace['jobId']}")
    lines = {
        "agent": job["targetName"],
        "status": job["status"],
        "error": job["error"],
        "tokens in": job["inputTokens"],
        "tokens out": job["outputTokens"],
        "cost": job["cost"],
        "left out": trace["leftOut"],
        "page": client.url + job["url"],
    }
    facts(trace, as_json, lines)
    if not as_json:
        rows = [[span["id"], span["kind"], span["name"], span.get("error")] for span in trace["spans"]]
        table(["Span", "Kind", "Name", "Error"], rows)
