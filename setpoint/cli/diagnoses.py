"""The `sp evals diagnoses` commands. A `diagnosis` here is the API's JSON for one."""

from typing import Annotated
from uuid import UUID

import typer

from orchestrator.errors import Refusal
from orchestrator.text.jsontext import JSONObject
from setpoint.cli.client import Client, connect, given
from setpoint.cli.following import follow
from setpoint.cli.terminal import COULD_NOT_RUN, AsJson, group, listing, print_json, say, show, table

app = group("Why it fails: a model groups failures by their causes.")

PATH = "/evaluations/diagnoses"
Diagnosis = Annotated[str, typer.Argument(help="Its id, as `list` shows it.")]
MaxCost = Annotated[str | None, typer.Option(metavar="DOLLARS", help="It stops before a call that would go over this.")]
Wait = Annotated[bool, typer.Option("--wait", help="Exit with 0 if it completes, and 2 if it stops.")]
Where = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME=VALUE", help="In place of a run: a filter of Agent Runs, such as since=7d."),
]


@app.command()
def start(
    run: Annotated[str | None, typer.Argument(help="Its number or id.")] = None,
    where: Where = None,
    model: Annotated[str | None, typer.Option(help="As connection:model. By default, the default judge.")] = None,
    size: Annotated[int | None, typer.Option(help="The most failures to group. By default, 200.")] = None,
    batch_size: Annotated[int | None, typer.Option(help="The most failures in one call. By default, 50.")] = None,
    max_cost: MaxCost = None,
    wait: Wait = False,
    as_json: AsJson = False,
) -> None:
    """Have a model group the failures of a run, or of the production runs that fit the filters."""
    if (run is None) == (not where):
        raise Refusal("Give either a run, or filters such as --where agent=support --where since=7d.")
    client = connect()
    subject = {"traces": _filters(where or [])} if run is None else {"runId": client.run(run)["id"]}
    body = given(model=model, size=size, batchSize=batch_size, maxCost=max_cost) | subject
    _report(client, client.post(PATH, body), wait, as_json)


@app.command("list")
def list_diagnoses(
    run: Annotated[str | None, typer.Option(help="Its number or id.")] = None,
    limit: Annotated[int, typer.Option(min=1, max=1000)] = 20,
    as_json: AsJson = False,
) -> None:
    """List the newest diagnoses."""
    client = connect()
    found = client.get(PATH, runId=None if run is None else client.run(run)["id"], limit=limit)
    columns = {
        "Of": lambda diagnosis: diagnosis["subject"],
        "Model": lambda diagnosis: diagnosis["madeByModel"],
        "Status": lambda diagnosis: diagnosis["status"],
        "Id": lambda diagnosis: diagnosis["id"],
    }
    listing(found["items"], as_json, columns)


@app.command("show")
def show_diagnosis(diagnosis: Diagnosis, wait: Wait = False, as_json: AsJson = False) -> None:
    """Show the causes, with their counts."""
    client = connect()
    _report(client, client.get(_path_of(diagnosis)), wait, as_json)


@app.command()
def failures(
    diagnosis: Diagnosis,
    cause: Annotated[int | None, typer.Option(help="Its number, or 0 for those that are not grouped.")] = None,
    limit: Annotated[int, typer.Option(min=1, max=1000)] = 100,
    as_json: AsJson = False,
) -> None:
    """List the failures, with the causes that the model gave them."""
    found = connect().get(f"{_path_of(diagnosis)}/failures", cause=cause, limit=limit)
    columns = {
        "Failure": lambda failure: failure["name"],
        "Cause": lambda failure: failure["causeName"] or "Not grouped",
        "Why": lambda failure: failure["reason"],
        "Trace": lambda failure: failure["traceId"],
    }
    listing(found["items"], as_json, columns)


@app.command()
def cancel(diagnosis: Diagnosis, as_json: AsJson = False) -> None:
    """Stop the grouping. The causes so far are kept."""
    show(connect().post(f"{_path_of(diagnosis)}/cancel"), as_json, "The grouping is cancelled.")


@app.command()
def resume(diagnosis: Diagnosis, max_cost: MaxCost = None, wait: Wait = False, as_json: AsJson = False) -> None:
    """Send the failures that the model has not read."""
    client = connect()
    _report(client, client.post(f"{_path_of(diagnosis)}/resume", given(maxCost=max_cost)), wait, as_json)


def _filters(pairs: list[str]) -> JSONObject:
    filters: JSONObject = {"traffic": "production"}
    for pair in pairs:
        name, _, value = pair.partition("=")
        if not value:
            raise Refusal(f"Give a filter as NAME=VALUE, such as since=7d, and not as {pair}.")
        filters[name] = value
    return filters


def _path_of(diagnosis_id: str) -> str:
    try:
        return f"{PATH}/{UUID(diagnosis_id)}"
    except ValueError:
        raise Refusal("Give a diagnosis's id, as `sp evals diagnoses list` shows it.") from None


def _report(client: Client, diagnosis: JSONObject, wait: bool, as_json: bool) -> None:
    if wait:
        diagnosis = follow(client, _path_of(diagnosis["id"]), diagnosis, "Grouping", done="read", total="failures")
    if as_json:
        print_json(diagnosis)
    else:
        _print(client, diagnosis)
    if wait and diagnosis["status"] != "completed":
        raise typer.Exit(COULD_NOT_RUN)


def _print(client: Client, diagnosis: JSONObject) -> None:
    say(f"{diagnosis['subject']}. The grouping is made by a model, {diagnosis['madeByModel']}, and may be wrong.")
    rows = [(cause["number"], cause["name"], cause["count"], cause["description"]) for cause in diagnosis["causes"]]
    if diagnosis["notGrouped"]:
        not_read = diagnosis["failures"] - diagnosis["read"]
        note = f"The model has yet to read {not_read:,}." if not_read else ""
        rows.append((0, "Not grouped", diagnosis["notGrouped"], note))
    table(("Number", "Cause", "Failures", "Description"), rows)
    if diagnosis["canResume"]:
        say(f"The grouping stopped. {diagnosis['error'] or 'It was cancelled.'}", "error")
        say(f"To group the rest, run: sp evals diagnoses resume {diagnosis['id']}")
    say(client.page(diagnosis["url"]))
