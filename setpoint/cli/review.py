"""The `sp review` commands."""

from typing import Annotated, Literal

import typer

from orchestrator.errors import Refusal
from orchestrator.text import jsontext
from orchestrator.text.figures import count, percent
from orchestrator.text.jsontext import JSONObject
from setpoint.cli.client import Client, connect, given
from setpoint.cli.terminal import AsJson, group, listing, show
from setpoint_sdk.printing import plain

app = group("The review queue.")

Source = Annotated[Literal["evaluation", "production", "trial"] | None, typer.Option()]
Run = Annotated[str | None, typer.Option(help="Its number or id.")]
OneRun = Annotated[str, typer.Argument(help="Its number or id.")]
Agent = Annotated[str | None, typer.Option(help="Its key, name or id.")]
Dataset = Annotated[str | None, typer.Option(help="Its name or id.")]


@app.command("list")
def list_items(
    status: Literal["open", "labelled"] = "open",
    source: Source = None,
    run: Run = None,
    agent: Agent = None,
    dataset: Dataset = None,
    limit: Annotated[int, typer.Option(min=1, max=1000)] = 100,
    as_json: AsJson = False,
) -> None:
    """List the waiting answers, oldest first, or the labelled ones, newest first."""
    client = connect()
    items = client.get("/review/items", status=status, limit=limit, **_filters(client, source, run, agent, dataset))
    columns = {
        "Answer to": lambda item: item["title"],
        "Source": lambda item: item["source"],
        "Inputs": lambda item: plain(jsontext.dumps(item["input"]), 60),
        "Label": lambda item: item["label"],
        "Id": lambda item: item["id"],
    }
    listing(items["items"], as_json, columns)


@app.command()
def remove(ids: Annotated[list[str], typer.Argument(help="As `list` shows them.")], as_json: AsJson = False) -> None:
    """Take these waiting answers out of the queue."""
    _remove(connect(), {"ids": ids}, as_json)


@app.command()
def clear(
    source: Source = None,
    run: Run = None,
    agent: Agent = None,
    dataset: Dataset = None,
    everything: Annotated[bool, typer.Option("--all", help="Needed if no filter is given.")] = False,
    as_json: AsJson = False,
) -> None:
    """Take every waiting answer that fits the filters out of the queue. Labels stay."""
    client = connect()
    filters = _filters(client, source, run, agent, dataset)
    if not filters and not everything:
        raise Refusal("Give a filter, or --all to clear the whole queue.")
    _remove(client, filters | {"all": True}, as_json)


@app.command()
def sample(
    run: OneRun,
    size: Annotated[int, typer.Option(help="How many cases to draw.")] = 100,
    as_json: AsJson = False,
) -> None:
    """Queue a random sample of a run's answers. Their labels correct its pass rate."""
    client = connect()
    result = client.post(f"/evaluations/runs/{client.run(run)['id']}/review", {"pick": "sample", "size": size})
    show(result, as_json, f"Added {count(result['queued'], 'answer')} to the queue.")


@app.command()
def corrected(run: OneRun, as_json: AsJson = False) -> None:
    """Show a run's pass rate, corrected for the judge by the labels on a random sample."""
    client = connect()
    correction = client.get(f"/evaluations/runs/{client.run(run)['id']}/corrected")
    show(correction, as_json, f"Measured: {percent(correction['passRate'])}. {correction['summary']}")


def _filters(client: Client, source: str | None, run: str | None, agent: str | None, dataset: str | None) -> JSONObject:
    """An option that is given but empty is looked up too, and refused, so that it never means "all"."""
    return given(
        source=source,
        runId=None if run is None else client.run(run)["id"],
        agentId=None if agent is None else client.agent(agent)["id"],
        datasetId=None if dataset is None else client.dataset(dataset)["id"],
    )


def _remove(client: Client, body: JSONObject, as_json: bool) -> None:
    result = client.post("/review/items/remove", body)
    line = f"Removed {count(result['removed'], 'answer')} from the queue."
    if result["held"]:
        line += f" Left, because someone is reviewing them: {result['held']:,}."
    show(result, as_json, line)
