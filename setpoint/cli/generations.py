"""The `sp evals generations` commands. A `generation` here is the API's JSON for one."""

from base64 import b64encode
from pathlib import Path
from typing import Annotated
from uuid import UUID

import typer

from orchestrator.errors import Refusal
from orchestrator.text import jsontext
from orchestrator.text.figures import count
from orchestrator.text.jsontext import JSONObject
from setpoint.cli.client import Client, connect, given
from setpoint.cli.following import follow
from setpoint.cli.terminal import COULD_NOT_RUN, AsJson, group, listing, print_json, say, show

app = group("Have a model write cases, and accept the good ones.")

PATH = "/evaluations/generations"
Generation = Annotated[str, typer.Argument(help="Its id, as `list` shows it.")]


@app.command()
def start(
    dataset: Annotated[str, typer.Argument(help="Its name or id.")],
    cases: Annotated[int | None, typer.Option("--count", help="How many cases. By default, 20.")] = None,
    guidance: Annotated[str | None, typer.Option(help="What the cases should test.")] = None,
    document: Annotated[list[Path] | None, typer.Option(help="A PDF or a text file. May be repeated.")] = None,
    input_name: Annotated[list[str] | None, typer.Option(help="An input that each case has. May be repeated.")] = None,
    model: Annotated[str | None, typer.Option(help="The model that writes, as connection:model.")] = None,
    max_cost: Annotated[str | None, typer.Option(metavar="DOLLARS")] = None,
    as_json: AsJson = False,
) -> None:
    """Write cases for a dataset, and show them. None is added. Exits with 2 if fewer were written than asked for."""
    client = connect()
    body = given(
        datasetId=client.dataset(dataset)["id"],
        count=cases,
        guidance=guidance,
        documents=[{"name": path.name, "base64": b64encode(path.read_bytes()).decode()} for path in document or []],
        inputNames=input_name or None,
        model=model,
        maxCost=max_cost,
    )
    generation = client.post(PATH, body)
    generation = follow(client, f"{PATH}/{generation['id']}", generation, "Cases", done="written", total="count")
    _report(client, generation, as_json)
    if generation["status"] != "completed":
        raise typer.Exit(COULD_NOT_RUN)


@app.command("list")
def list_generations(limit: Annotated[int, typer.Option(min=1, max=1000)] = 20, as_json: AsJson = False) -> None:
    """List the newest generations."""
    columns = {
        "Dataset": lambda one: one["datasetName"],
        "Status": lambda one: one["status"],
        "Cases": lambda one: one["written"],
        "Id": lambda one: one["id"],
    }
    listing(connect().get(PATH, limit=limit)["items"], as_json, columns)


@app.command("show")
def show_generation(generation: Generation, as_json: AsJson = False) -> None:
    """Show the cases, each with its number."""
    client = connect()
    _report(client, client.get(_path_of(generation)), as_json)


@app.command()
def accept(
    generation: Generation,
    numbers: Annotated[list[int] | None, typer.Argument(help="The cases' numbers, as `show` gives them.")] = None,
    everything: Annotated[bool, typer.Option("--all", help="Accept every case.")] = False,
    expected_outputs: Annotated[bool, typer.Option(help="Keep the expected outputs that the model wrote.")] = True,
    as_json: AsJson = False,
) -> None:
    """Add cases to the dataset's draft."""
    if bool(numbers) == everything:
        raise Refusal("Give either the numbers of the cases to accept, or --all.")
    client = connect()
    ids_by_number = {case["position"]: case["id"] for case in client.all(f"{_path_of(generation)}/cases")}
    for number in numbers or [1]:
        if number not in ids_by_number:
            raise Refusal(f"There is no case {number}. This generation has {count(len(ids_by_number), 'case')}.")
    body = {
        "ids": [ids_by_number[number] for number in numbers or ids_by_number],
        "useExpectedOutputs": expected_outputs,
    }
    accepted = client.post(f"{_path_of(generation)}/accept", body)
    show(accepted, as_json, f"Added {count(accepted['created'], 'case')} to the draft.")


@app.command()
def cancel(generation: Generation, as_json: AsJson = False) -> None:
    """Stop the writing. The cases so far are kept."""
    show(connect().post(f"{_path_of(generation)}/cancel"), as_json, "The generation is cancelled.")


@app.command()
def discard(generation: Generation) -> None:
    """Delete it. The cases that were accepted stay in the dataset."""
    connect().call("DELETE", _path_of(generation))
    say("The generation is discarded.")


def _path_of(generation_id: str) -> str:
    try:
        return f"{PATH}/{UUID(generation_id)}"
    except ValueError:
        raise Refusal("Give a generation's id, as `sp evals generations list` shows it.") from None


def _report(client: Client, generation: JSONObject, as_json: bool) -> None:
    cases = list(client.all(f"{PATH}/{generation['id']}/cases"))
    if as_json:
        print_json(generation | {"cases": cases})
        return
    for case in cases:
        say(f"{case['position']}. {case['topic']}" + (" (added)" if case["accepted"] else ""))
        say(f"   Inputs:   {jsontext.dumps(case['input'])}")
        say(f"   Expected: {jsontext.dumps(case['expectedOutput'])}")
    say(generation["summary"])
    if not all(case["accepted"] for case in cases):
        say(f"To add cases, run this with their numbers or --all: sp evals generations accept {generation['id']}")
    say(client.page(generation["url"]))
