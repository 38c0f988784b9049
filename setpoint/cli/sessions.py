"""The `sp sessions` commands."""

from typing import Annotated

import typer

from orchestrator.text import jsontext
from setpoint.cli.client import connect
from setpoint.cli.terminal import AsJson, group, print_json, say, show, warn
from setpoint_sdk.sessions import read_session

app = group("Sessions: the runs that together are one conversation.")

SessionId = Annotated[str, typer.Argument(help="As the agent or its caller named it.")]


@app.command("show")
def show_session(session_id: SessionId, as_json: AsJson = False) -> None:
    """Show a conversation with its feedback, oldest turn first."""
    client = connect()
    session = read_session(client, session_id)
    if as_json:
        print_json(session)
        return
    for number, turn in enumerate(session["turns"], 1):
        say(f"Turn {number}, trace {turn['traceId']}")
        say(f"Inputs: {jsontext.dumps(turn['inputs'])}")
        if turn["output"] is not None:
            say(f"Answer: {turn['output']}")
        if turn["error"]:
            say(f"Error: {turn['error']}", "error")
        for entry in turn["feedback"]:
            line = f"Feedback: {entry['name']} {jsontext.as_text(entry['value'])} {entry['comment']}"
            say(line, "failed" if entry["negative"] else "")
        say()
    say(client.page(session["url"]))


@app.command()
def capture(
    session_id: SessionId,
    dataset: Annotated[str, typer.Option(help="Its name or id.")],
    mask: Annotated[bool, typer.Option("--mask", help="Replace personal data and secrets with stand-ins.")] = False,
    skip_duplicates: Annotated[bool, typer.Option("--skip-duplicates", help="Unless a case asks the same.")] = False,
    tag: Annotated[list[str] | None, typer.Option(help="Can be repeated.")] = None,
    as_json: AsJson = False,
) -> None:
    """Add the conversation to a dataset's draft as one case, with its turns and what its tools answered."""
    client = connect()
    body = {"sessionId": session_id, "mask": mask, "skipDuplicates": skip_duplicates, "tags": tag or []}
    reply = client.post(f"/evaluations/datasets/{client.dataset(dataset)['id']}/captures", body)
    for warning in reply["warnings"]:
        warn(warning)
    if mask:
        found = ", ".join(f"{kind} {number:,}" for kind, number in reply["masked"].items())
        warn(f"Masked: {found or 'nothing was found'}.")
    show(reply, as_json, f"Added the case {reply['items'][0]['name']}." if reply["items"] else "Nothing was added.")
