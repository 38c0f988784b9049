"""The commands that open the installation's own database.

`open_installation` sets Django up, so modules that need Django are imported after it. With `needs_key`, it also checks
that this process has the key that decrypts the stored secrets. A tenant is an organization, which has workspaces.
"""

import gc
import json
import os
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

import typer

from orchestrator.errors import Refusal
from setpoint.cli.startup import database_errors, database_name, open_installation
from setpoint.cli.terminal import COULD_NOT_RUN, AsJson, group
from setpoint.home import data_folder

admin = group("Manage this installation, straight on its database.")


def serve(
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")] = 8000,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    robot: Annotated[bool, typer.Option(help="Start a robot beside the web server.")] = True,
    demo: Annotated[bool, typer.Option("--demo", help="Add a workspace with an example agent and dataset.")] = False,
) -> None:
    """Start the web server and a robot, migrating the database first."""
    open_installation(migrate=True, needs_key=True)
    from setpoint.cli.serve import run_server

    run_server(host, port, with_robot=robot, with_demo=demo)


def robot(supervised: Annotated[bool, typer.Option(hidden=True)] = False) -> None:
    """Start a robot, which runs evaluations and jobs."""
    # A supervised robot is started by another `sp` command, which has migrated the database and checked the key.
    open_installation(migrate=not supervised, needs_key=not supervised)
    from setpoint.cli.robot import run_until_stopped

    run_until_stopped(supervised=supervised)


def local() -> None:
    """Serve the installation to the process that starts this one. The Python client does so when it has no server."""
    gc.disable()  # starting makes many objects and hardly any garbage; `serve_locally` turns it on again
    try:
        with redirect_stdout(sys.stderr):  # the first line on stdout is for that process
            open_installation(migrate=True, needs_key=True)
    except Refusal as refusal:
        typer.echo(json.dumps({"error": refusal.message}))
        raise typer.Exit(COULD_NOT_RUN) from None
    from setpoint.cli.local import serve_locally

    serve_locally()


@admin.command()
def create_workspace(
    name: str,
    owner: Annotated[str, typer.Option(help="The owner's email. Their account is created if it is new.")],
    tenant: Annotated[str, typer.Option(help="Created if it is new.")] = "Default",
    as_json: AsJson = False,
) -> None:
    """Create a workspace with its owner, an API token and a one-time sign-in link."""
    open_installation(migrate=True)
    from setpoint.provisioning import provision_workspace

    created = provision_workspace(name, tenant, owner)
    typer.echo(json.dumps(created) if as_json else "\n".join(f"{key}: {value}" for key, value in created.items()))


@admin.command()
def sign_in_link(
    email: str, create: Annotated[bool, typer.Option("--create", help="Create the account if it is new.")] = False
) -> None:
    """Print a link that signs someone in once, so that they can set a password."""
    open_installation(migrate=True)
    from setpoint.provisioning import link_for

    typer.echo(link_for(email, create=create))


@admin.command()
def approve_address(url: str, workspace: Annotated[str, typer.Option(help="Its name or id.")]) -> None:
    """Let a workspace reach a private host and port, such as http://agent:8000."""
    open_installation(migrate=True)
    from setpoint.provisioning import approve_for

    typer.echo(approve_for(workspace, url))


@admin.command()
def backup(
    file: Path,
    key: Annotated[bool, typer.Option("--with-key/--without-key", help="The key to the stored secrets.")] = False,
) -> None:
    """Write the whole installation to one file. The server may be running."""
    open_installation(migrate=False)
    from setpoint.operations.backups import back_up, has_the_key

    with database_errors():
        written = back_up(file, with_key=key)
        key_is_here = has_the_key()
    typer.echo(f"Wrote {file} from {database_name()}: {written.contents}.")
    if written.missing_files:
        advice = "Unless they were deleted just now, check that SETPOINT_FILES is that of the servers."
        typer.echo(f"It lacks the files that the storage does not have: {written.missing_files:,}. {advice}", err=True)
    if key:
        typer.echo("It holds the key to the stored secrets, so keep it as safe as those.")
        return
    place = _place_of_the_key() if key_is_here else "the servers' SETPOINT_ENCRYPTION_KEY, which this command lacks"
    typer.echo(f"The key to its secrets is not in it. That key is in {place}. Keep a copy apart from the backup.")


def _place_of_the_key() -> str:
    if os.environ.get("SETPOINT_ENCRYPTION_KEY"):
        return "SETPOINT_ENCRYPTION_KEY"
    return str(data_folder() / "encryption-key")


@admin.command()
def restore(
    file: Path,
    replace: Annotated[bool, typer.Option("--replace", help="Delete all that the installation has now.")] = False,
) -> None:
    """Put a backup into this installation's database, of either kind. The server may be running."""
    open_installation(migrate=True, needs_key=True)
    from setpoint.operations import backups

    with database_errors():
        restored = backups.restore(file, replace=replace, key=os.environ.get("SETPOINT_BACKUP_KEY", "").strip())
    typer.echo(f"Restored {file} into {database_name()}: {restored.contents}.")
    if restored.lost_secrets:
        typer.echo(
            f"Secrets of {', '.join(restored.lost_secrets)} could not be decrypted. Enter them again, "
            "or restore once more with --replace and the backup's key in SETPOINT_BACKUP_KEY.",
            err=True,
        )
    if not os.environ.get("SETPOINT_ENCRYPTION_KEY"):
        typer.echo(f"Its secrets are now encrypted with {_place_of_the_key()}, which servers need too.")


@admin.command()
def wipe() -> None:
    """Rewrite the database's files, so that they hold no deleted text. The server may be running, but has to wait."""
    open_installation(migrate=False)
    from evals.deleting.files import wipe_now

    with database_errors():
        waiting = wipe_now()
    typer.echo(f"Wiped the files of {database_name()}. Deletions that waited for it: {waiting:,}.")


@admin.command()
def accept_key() -> None:
    """Go on with this encryption key after the old one was lost. Stored secrets must then be entered again."""
    open_installation(migrate=True)
    from orchestrator.storage import keys

    keys.accept_key()
    typer.echo("Enter again connections' keys, agents' headers and secrets, and webhooks' URLs and secrets.")


@admin.command()
def check() -> None:
    """Run Django's deployment checks, and try the database, the broker and the encryption key."""
    open_installation(migrate=False)
    from django.core.management import CommandError, call_command

    from setpoint.operations.preflight import problems

    all_problems = list(problems())
    try:
        call_command("check", deploy=True, fail_level="WARNING")
    except CommandError as error:
        all_problems.append(str(error))
    if all_problems:
        typer.echo("\n".join(all_problems), err=True)
        raise typer.Exit(COULD_NOT_RUN)
