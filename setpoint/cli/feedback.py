"""The `sp feedback` commands."""

from typing import Annotated, Literal

import typer

from orchestrator.text import jsontext
from orchestrator.text.figures import count
from setpoint.cli.client import Client, connect, given
from setpoint.cli.review import Agent
from setpoint.cli.terminal import AsJson, group, listing, show
from setpoint.cli.traces import TraceId
from setpoint_sdk.sessions import send_feedback

app = group("End users' ratings and comments.")

RatingName = Annotated[str | None, typer.Option(help="Only ratings of this name.")]


@app.command(context_settings={"ignore_unknown_options": True})  # so that the value may be -1
def send(
    trace_id: TraceId,
    name: Annotated[str, typer.Argument(help="What is rated, such as thumbs.")],
    value: Annotated[str, typer.Argument(help="true, false, a number or a short text.")],
    comment: str | None = None,
    negative: Annotated[bool | None, typer.Option(help="Left out, the value decides.")] = None,
    as_json: AsJson = False,
) -> None:
    """Rate a trace, in place of an earlier rating of that name."""
    sent = send_feedback(connect(), trace_id, name, jsontext.loosely(value), comment, negative)
    show(sent, as_json, "The feedback is stored.")


@app.command("list")
def list_feedback(
    agent: Agent = None,
    name: RatingName = None,
    negative: Annotated[bool | None, typer.Option()] = None,
    limit: Annotated[int, typer.Option(min=1, max=1000)] = 100,
    as_json: AsJson = False,
) -> None:
    """List feedback, newest first."""
    client = connect()
    page = client.get("/feedback", agentId=_agent_id(client, agent), name=name, negative=negative, limit=limit)
    columns = {
        "Trace": lambda item: item["traceId"],
        "Name": lambda item: item["name"],
        "Value": lambda item: jsontext.as_text(item["value"]),
        "Negative": lambda item: "yes" if item["negative"] else "",
        "Comment": lambda item: item["comment"],
    }
    listing(page["items"], as_json, columns)


@app.command()
def review(
    agent: Agent = None,
    name: RatingName = None,
    period: Literal["day", "week", "month"] = "day",
    as_json: AsJson = False,
) -> None:
    """Put the production runs that got negative feedback into the review queue."""
    client = connect()
    reply = client.post("/review/feedback", given(agentId=_agent_id(client, agent), name=name, period=period))
    show(reply, as_json, f"Added {count(reply['queued'], 'answer')} to the queue.")


def _agent_id(client: Client, agent: str | None) -> str | None:
    return None if agent is None else str(client.agent(agent)["id"])
