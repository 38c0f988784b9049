"""The `sp traces` commands."""

from typing import Annotated
from urllib.parse import quote

import typer

from orchestrator.text import jsontext
from setpoint.cli.client import connect
from setpoint.cli.terminal import AsJson, facts, group, listing, table, warn

app = group("Traces: what an agent did in one run.")

TraceId = Annotated[str, typer.Argument(help="The trace's id: 32 hexadecimal digits.")]


@app.command("search")
def search_traces(
    words: Annotated[list[str] | None, typer.Argument(help="Words that must all be in a run's messages.")] = None,
    agent: Annotated[str | None, typer.Option(help="An agent's key, or the name that its traces have.")] = None,
    version: Annotated[str | None, typer.Option(help="The agent's version, such as v3, or its build.")] = None,
    status: Annotated[str | None, typer.Option(help="queued, running, completed or failed.")] = None,
    tool: Annotated[str | None, typer.Option(help="The name of a tool that was called.")] = None,
    user: Annotated[str | None, typer.Option(help="Your id for the end user.")] = None,
    session: Annotated[str | None, typer.Option(help="A conversation's id.")] = None,
    since: Annotated[str | None, typer.Option(help="A time in UTC, or an age such as 30m, 12h or 7d.")] = None,
    until: Annotated[str | None, typer.Option(help="A time or an age, as for --since.")] = None,
    min_cost: Annotated[float | None, typer.Option(help="The lowest cost, in dollars.")] = None,
    max_cost: Annotated[float | None, typer.Option(help="The highest cost, in dollars.")] = None,
    min_seconds: Annotated[float | None, typer.Option(help="The shortest duration.")] = None,
    max_seconds: Annotated[float | None, typer.Option(help="The longest duration.")] = None,
    min_score: Annotated[float | None, typer.Option(help="The monitor's lowest score, from 0 to 1.")] = None,
    max_score: Annotated[float | None, typer.Option(help="The monitor's highest score, from 0 to 1.")] = None,
    feedback: Annotated[str | None, typer.Option(help="From end users: negative, positive, any or none.")] = None,
    feedback_name: Annotated[str | None, typer.Option(help="Only feedback with this name counts.")] = None,
    limit: Annotated[int, typer.Option(help="How many to list, up to 1,000.")] = 20,
    as_json: AsJson = False,
) -> None:
    """List the production runs that have these words and pass these filters, newest first."""
    page = connect().get(
        "/jobs",
        traffic="production",
        q=" ".join(words) if words else None,
        agent=agent,
        version=version,
        status=status,
        tool=tool,
        userId=user,
        sessionId=session,
        since=since,
        until=until,
        minCost=min_cost,
        maxCost=max_cost,
        minSeconds=min_seconds,
        maxSeconds=max_seconds,
        minScore=min_score,
        maxScore=max_score,
        feedback=feedback,
        feedbackName=feedback_name,
        limit=limit,
    )
    listing(
        page["items"],
        as_json,
        {
            "Trace": lambda job: job["traceId"],
            "Started": lambda job: job["createdAt"][:19],
            "Agent": lambda job: job["targetName"],
            "Status": lambda job: job["status"],
            "Inputs": lambda job: jsontext.dumps(job["inputs"])[:80],
            "Answer": lambda job: (job["error"] or job["output"] or "")[:80],
        },
    )
    if page["next"]:
        at_least = "" if page.get("totalIsExact", True) else "at least "
        warn(f"These are the newest {limit:,} of {at_least}{page['total']:,}. Raise --limit for more.")
    if page.get("unindexed"):
        warn(f"Runs that are still being indexed, and may be missing here: {page['unindexed']:,}.")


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
