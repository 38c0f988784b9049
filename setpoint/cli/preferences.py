"""The `sp evals preferences` commands. A `preference` here is the API's JSON for one."""

import time
from pathlib import Path
from typing import Annotated, Literal
from uuid import UUID

import typer

from orchestrator.errors import Refusal
from orchestrator.text.figures import count, percent
from orchestrator.text.jsontext import JSONObject
from setpoint.cli.client import Client, connect, given
from setpoint.cli.runs import Run
from setpoint.cli.terminal import COULD_NOT_RUN, AsJson, group, listing, print_json, progress, say, show, table, warn
from setpoint_sdk.errors import Unreachable
from setpoint_sdk.waiting import MAX_OUTAGE_SECONDS

app = group("A judge picks the better of two runs' answers.")

CASES_SHOWN = 20
PATH = "/evaluations/preferences"
Preference = Annotated[str, typer.Argument(help="Its id, as `list` shows it.")]
MaxCost = Annotated[str | None, typer.Option(metavar="DOLLARS", help="The judging stops there.")]
Wait = Annotated[bool, typer.Option("--wait", help="Exit with 0 if it completes, and 2 if it stops.")]


@app.command()
def start(
    baseline: Run,
    candidate: Run,
    rubric: Annotated[str | None, typer.Option(help="What makes one answer better than another.")] = None,
    rubric_file: Annotated[Path | None, typer.Option(exists=True, dir_okay=False, help="Read it from here.")] = None,
    model: Annotated[str | None, typer.Option(help="As connection:model. By default, the default judge.")] = None,
    sample: Annotated[int | None, typer.Option(help="Judge only so many cases, drawn at random.")] = None,
    max_cost: MaxCost = None,
    only_estimate: Annotated[bool, typer.Option("--estimate", help="Show the rubric and the cost, and stop.")] = False,
    wait: Wait = False,
    as_json: AsJson = False,
) -> None:
    """Have a judge compare two runs' answers, in both orders."""
    if rubric_file:
        if rubric is not None:
            raise Refusal("Give either --rubric or --rubric-file.")
        rubric = _read_rubric(rubric_file)
    client = connect()
    body = given(rubric=rubric, model=model, sample=sample, maxCost=max_cost)
    body |= {"baselineRunId": client.run(baseline)["id"], "candidateRunId": client.run(candidate)["id"]}
    estimate = client.post(f"{PATH}/estimate", body)
    if only_estimate:
        show(estimate, as_json, _describe_estimate(estimate))
        for line in [] if as_json else ["", *estimate["rubric"].splitlines()]:
            say(line)
        return
    warn(_describe_estimate(estimate))
    _report(client, client.post(PATH, body), wait, as_json)


@app.command("list")
def list_preferences(
    run: Annotated[str | None, typer.Option(help="The candidate run's number or id.")] = None,
    limit: Annotated[int, typer.Option(min=1, max=1000)] = 20,
    as_json: AsJson = False,
) -> None:
    """List the newest preferences."""
    client = connect()
    found = client.get(PATH, candidateRunId=None if run is None else client.run(run)["id"], limit=limit)
    columns = {
        "Baseline": lambda preference: preference["baselineRunNumber"],
        "Candidate": lambda preference: preference["candidateRunNumber"],
        "Judge": lambda preference: preference["model"],
        "Status": lambda preference: preference["status"],
        "Win rate": lambda preference: percent(preference["winRate"]),
        "Id": lambda preference: preference["id"],
    }
    listing(found["items"], as_json, columns)


@app.command("show")
def show_preference(preference: Preference, wait: Wait = False, as_json: AsJson = False) -> None:
    """Show the wins, losses and ties, and why the first cases were lost."""
    client = connect()
    _report(client, client.get(_path_of(preference)), wait, as_json)


@app.command()
def cases(
    preference: Preference,
    outcome: Literal["win", "loss", "tie", "none", "waiting"] | None = None,
    limit: Annotated[int, typer.Option(min=1, max=1000)] = 100,
    as_json: AsJson = False,
) -> None:
    """List the cases with the judge's reasons. In these, A is the baseline."""
    found = connect().get(f"{_path_of(preference)}/cases", outcome=outcome, limit=limit)
    columns = {
        "Case": lambda case: case["name"],
        "Outcome": lambda case: case["outcome"],
        "Why": lambda case: case["reason"],
    }
    listing(found["items"], as_json, columns)


@app.command()
def cancel(preference: Preference, as_json: AsJson = False) -> None:
    """Stop the judging. The verdicts so far are kept."""
    show(connect().post(f"{_path_of(preference)}/cancel"), as_json, "The judging is cancelled.")


@app.command()
def resume(preference: Preference, max_cost: MaxCost = None, wait: Wait = False, as_json: AsJson = False) -> None:
    """Ask for the verdicts that are missing."""
    client = connect()
    _report(client, client.post(f"{_path_of(preference)}/resume", given(maxCost=max_cost)), wait, as_json)


def _path_of(preference_id: str) -> str:
    try:
        return f"{PATH}/{UUID(preference_id)}"
    except ValueError:
        raise Refusal("Give a preference's id, as `sp evals preferences list` shows it.") from None


def _read_rubric(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig")
    except UnicodeError:
        raise Refusal(f"{path} is not UTF-8 text.") from None


def _describe_estimate(estimate: JSONObject) -> str:
    work = f"{estimate['toJudge']:,} of {count(estimate['cases'], 'case')} to judge"
    calls = f"in up to {count(estimate['calls'], 'call')} to {estimate['model']}"
    cost = "The model has no known price." if estimate["estimate"] is None else f"About ${estimate['estimate']:.4f}."
    return f"{work}, {calls}. {cost}"


def _report(client: Client, preference: JSONObject, wait: bool, as_json: bool) -> None:
    if wait:
        preference = _wait_for(client, preference)
    if as_json:
        print_json(preference)
    else:
        _print(client, preference)
    if wait and preference["status"] != "completed":
        raise typer.Exit(COULD_NOT_RUN)


def _print(client: Client, preference: JSONObject) -> None:
    say(preference["summary"])
    if preference["status"] in ("failed", "cancelled"):
        say(f"The judging stopped. {preference['error'] or 'It was cancelled.'}", "error")
    if preference["canResume"]:
        say(f"To ask for the missing verdicts, run: sp evals preferences resume {preference['id']}")
    losses = client.get(f"{PATH}/{preference['id']}/cases", outcome="loss", limit=CASES_SHOWN)["items"]
    if losses:
        table(("Lost case", "Why (A is the baseline)"), [(case["name"], case["reason"]) for case in losses])
    say(client.page(preference["url"]))


def _wait_for(client: Client, preference: JSONObject) -> JSONObject:
    last_reply_at = time.monotonic()
    if preference["waiting"] and client.get("/robots")["total"] == 0:
        warn("No robot is up, so nothing is being judged. Start one with `sp robot`.")
    with progress("Judging", preference["cases"]) as advance:
        while preference["waiting"]:
            time.sleep(0.25)
            try:
                preference = client.get(f"{PATH}/{preference['id']}")
                last_reply_at = time.monotonic()
            except Unreachable:
                if time.monotonic() - last_reply_at > MAX_OUTAGE_SECONDS:
                    raise
            advance(preference["cases"] - preference["waiting"])
    return preference
