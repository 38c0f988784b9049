"""The `sp evals optimisations` commands. An `optimisation` here is the API's JSON for one."""

import difflib
from typing import Annotated
from uuid import UUID

import typer

from orchestrator.errors import Refusal
from orchestrator.text.jsontext import JSONObject
from setpoint.cli.client import Client, connect, given
from setpoint.cli.following import follow
from setpoint.cli.terminal import COULD_NOT_RUN, AsJson, group, listing, print_json, say, show

app = group("Search for better instructions for a prompt agent.")

PATH = "/evaluations/optimisations"
Optimisation = Annotated[str, typer.Argument(help="Its id, as `list` shows it.")]
MaxCost = Annotated[str | None, typer.Option(metavar="DOLLARS", help="For the agent, judges and proposing model.")]
MaxCalls = Annotated[int | None, typer.Option(help="Each answer, judge's verdict and proposal is one call.")]
Wait = Annotated[bool, typer.Option("--wait", help="Exit with 0 if it completes, and 2 if it stops.")]


@app.command()
def start(
    dataset: Annotated[str, typer.Argument(help="Its name or id.")],
    agent: Annotated[str | None, typer.Option(help="Its key. By default, the dataset's agent.")] = None,
    version: Annotated[str | None, typer.Option(help="The version to start from. By default, the live one.")] = None,
    draft: Annotated[bool, typer.Option("--draft", help="Start from the draft of the dataset's agent.")] = False,
    model: Annotated[str | None, typer.Option(help="The proposing model, as connection:model.")] = None,
    rounds: Annotated[int | None, typer.Option(help="Each makes one proposal. By default, 10.")] = None,
    max_cost: MaxCost = None,
    max_calls: MaxCalls = None,
    wait: Wait = False,
    as_json: AsJson = False,
) -> None:
    """Optimise an agent's instructions on a dataset. The result is a candidate, which is not published."""
    client = connect()
    found = client.dataset(dataset)
    body = given(datasetId=found["id"], draft=draft, model=model, rounds=rounds, maxCost=max_cost, maxCalls=max_calls)
    if agent or version:
        wanted = agent or found["agentId"]
        if not wanted:
            raise Refusal("The dataset has no agent. Name one with --agent.")
        body["candidateId"] = client.candidate(client.agent(wanted), version or "live")["id"]
    _report(client, client.post(PATH, body), wait, as_json)


@app.command("list")
def list_optimisations(limit: Annotated[int, typer.Option(min=1, max=1000)] = 20, as_json: AsJson = False) -> None:
    """List the newest optimisations."""
    columns = {
        "Agent": lambda one: f"{one['agentKey']} v{one['originalVersion']}",
        "Dataset": lambda one: one["datasetName"],
        "Status": lambda one: one["status"],
        "Gain": lambda one: f"{one['gain']['change']:+.3f}, {one['gain']['finding']}" if one["gain"] else "",
        "Id": lambda one: one["id"],
    }
    listing(connect().get(PATH, limit=limit)["items"], as_json, columns)


@app.command("show")
def show_optimisation(optimisation: Optimisation, wait: Wait = False, as_json: AsJson = False) -> None:
    """Show the gain and the change in the instructions."""
    client = connect()
    _report(client, client.get(_path_of(optimisation)), wait, as_json)


@app.command()
def cancel(optimisation: Optimisation, as_json: AsJson = False) -> None:
    """Stop it. What it has paid for is kept."""
    show(connect().post(f"{_path_of(optimisation)}/cancel"), as_json, "The optimisation is cancelled.")


@app.command()
def resume(
    optimisation: Optimisation,
    max_cost: MaxCost = None,
    max_calls: MaxCalls = None,
    wait: Wait = False,
    as_json: AsJson = False,
) -> None:
    """Go on where it stopped."""
    client = connect()
    resumed = client.post(f"{_path_of(optimisation)}/resume", given(maxCost=max_cost, maxCalls=max_calls))
    _report(client, resumed, wait, as_json)


def _path_of(optimisation_id: str) -> str:
    try:
        return f"{PATH}/{UUID(optimisation_id)}"
    except ValueError:
        raise Refusal("Give an optimisation's id, as `sp evals optimisations list` shows it.") from None


def _report(client: Client, optimisation: JSONObject, wait: bool, as_json: bool) -> None:
    if wait:
        path = _path_of(optimisation["id"])
        optimisation = follow(client, path, optimisation, "Rounds", done="roundsDone", total="rounds")
    if as_json:
        print_json(optimisation)
    else:
        _print(client, optimisation)
    if wait and optimisation["status"] != "completed":
        raise typer.Exit(COULD_NOT_RUN)


def _print(client: Client, optimisation: JSONObject) -> None:
    say(optimisation["summary"])
    gain = optimisation["gain"]
    if gain:
        low, high = gain["interval"]
        scores = f"Held-out score {gain['scoreBefore']:.3f} → {gain['scoreAfter']:.3f}."
        say(f"{scores} 95% interval of the gain {low:+.3f} to {high:+.3f}, p = {gain['pValue']:.2g}.")
        before = optimisation["originalInstructions"].splitlines()
        after = optimisation["instructions"].splitlines()
        for line in difflib.unified_diff(before, after, "original", "optimised", lineterm=""):
            say(line)
    if optimisation["candidateVersion"]:
        say(f"The candidate is {optimisation['agentKey']} v{optimisation['candidateVersion']}.")
    cost = "not known" if optimisation["cost"] is None else f"${optimisation['cost']:.4f}"
    say(f"Calls: {optimisation['calls']:,}. Cost: {cost}.")
    if optimisation["canResume"]:
        say(f"To go on, run: sp evals optimisations resume {optimisation['id']}")
    say(client.page(optimisation["url"]))
