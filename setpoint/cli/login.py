"""The commands `sp login`, `sp logout` and `sp whoami`."""

import json
import sys
from typing import Annotated

import typer

from setpoint.cli.client import Client, connect
from setpoint.cli.terminal import AsJson, facts, say
from setpoint_sdk.credentials import login_file


def login(url: Annotated[str, typer.Argument(help="The server's address.")] = "http://localhost:8000") -> None:
    """Keep a token for a server. It is asked for, or read from stdin."""
    from setpoint.home import data_folder, private_file

    token = typer.prompt("Token (from Settings ▸ Tokens)", hide_input=True) if sys.stdin.isatty() else sys.stdin.read()
    client = Client(url.rstrip("/"), token.strip())
    data_folder()  # creates it
    private_file(login_file()).write_text(json.dumps({"url": client.url, "token": token.strip()}))
    say(f"Signed in to {client.me['workspace']} as {client.me['email']}.")


def logout() -> None:
    """Forget the stored token. It stays valid until it is revoked."""
    login_file().unlink(missing_ok=True)
    say("The token is forgotten.")


def whoami(as_json: AsJson = False) -> None:
    """Show the server, the workspace and your role."""
    client = connect()
    # `client.me` is what the server says of the token's owner. A tenant is the organization that has the workspace.
    shown = {name.title(): client.me[name] for name in ("tenant", "workspace", "email", "role")}
    # This prints the first argument as JSON, or else the last one as `name: value` lines.
    facts(client.me | {"url": client.url}, as_json, {"Server": client.url, **shown})
