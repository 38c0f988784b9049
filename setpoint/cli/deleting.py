"""The commands that delete and erase. Each says first what goes, and asks."""

import sys
import time
from typing import Annotated

import typer

from orchestrator.errors import Refusal
from orchestrator.text.jsontext import JSONObject
from setpoint.cli.client import Client, connect
from setpoint.cli.datasets import Dataset
from setpoint.cli.runs import Run
from setpoint.cli.terminal import AsJson, group, show, warn

app = group("Delete runs, datasets, traces and people's data for good, or erase a case.")

Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")]
_ENDINGS = {
    "wiping": "A robot will wipe the database's files of it shortly.",
    "needs_wipe": "The database's files may still hold its text, until an administrator runs `sp admin wipe`.",
    "done": "The database's files no longer hold its text.",
}


@app.command()
def run(run: Run, yes: Yes = False, as_json: AsJson = False) -> None:
    """Delete an evaluation run, with its retries and re-scores."""
    client = connect()
    _delete(client, {"runId": client.run(run)["id"]}, yes, as_json)


@app.command()
def dataset(dataset: Dataset, yes: Yes = False, as_json: AsJson = False) -> None:
    """Delete a dataset, with all of its versions and runs."""
    client = connect()
    _delete(client, {"datasetId": client.dataset(dataset)["id"]}, yes, as_json)


@app.command()
def case(dataset: Dataset, name: str, yes: Yes = False, as_json: AsJson = False) -> None:
    """Erase a case's content from the draft and every version, job and trace. Its scores stay."""
    client = connect()
    _delete(client, {"datasetId": client.dataset(dataset)["id"], "caseName": name}, yes, as_json)


@app.command()
def trace(trace_id: str, yes: Yes = False, as_json: AsJson = False) -> None:
    """Delete a trace and the later turns of its session."""
    _delete(connect(), {"traceId": trace_id}, yes, as_json)


@app.command()
def session(session_id: str, yes: Yes = False, as_json: AsJson = False) -> None:
    """Delete everything of one conversation."""
    _delete(connect(), {"sessionId": session_id}, yes, as_json)


@app.command()
def user(user_id: str, yes: Yes = False, as_json: AsJson = False) -> None:
    """Delete everything of one end user."""
    _delete(connect(), {"userId": user_id}, yes, as_json)


def _delete(client: Client, target: JSONObject, yes: bool, as_json: bool) -> None:
    preview = client.post("/deletions/preview", target)
    if preview["obstacle"]:
        raise Refusal(preview["obstacle"])
    warn(f"{preview['title']}. This cannot be undone.")
    for heading, lines in (("What goes:", preview["goes"]), ("What stays:", preview["stays"])):
        warn(heading)
        for line in lines:
            warn(f"  {line}")
    if not yes:
        _ask()
        target = target | {"goes": preview["goes"]}  # more may have come to it while the question was open
    deletion = client.post("/deletions", target)
    if deletion["status"] == "deleting":
        warn("There is a lot to delete, so a robot goes on with it. Ctrl-C stops only the waiting.")
    while deletion["status"] == "deleting":
        time.sleep(1)
        deletion = client.get(f"/deletions/{deletion['id']}")
    verb = "Erased" if "caseName" in target else "Deleted"
    show(deletion, as_json, f"{verb} {deletion['subject']}. {_ENDINGS[deletion['status']]}")


def _ask() -> None:
    if not sys.stdin.isatty():
        raise Refusal("Nothing was deleted. Add --yes to go ahead without being asked.")
    if not typer.confirm("Go ahead?", err=True):
        raise Refusal("Nothing was deleted.")
