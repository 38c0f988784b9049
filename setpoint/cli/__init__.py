"""The `sp` command. Whatever is slow to import is imported inside a command, so that `sp --help` stays quick."""

import sys
import traceback

import typer

from orchestrator.errors import Refusal
from setpoint.cli import (
    agents,
    cache,
    datasets,
    deleting,
    diagnoses,
    feedback,
    files,
    generations,
    login,
    optimisations,
    preferences,
    review,
    runs,
    server,
    sessions,
    suites,
    traces,
)
from setpoint.cli.terminal import COULD_NOT_RUN, group, warn
from setpoint_sdk.errors import SetpointError

app = typer.Typer(
    help="Run AI agents over known cases and score the answers.",
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
evals = group("Datasets, runs and suite files.")
evals.command("run")(suites.run)
evals.add_typer(datasets.app, name="datasets")
evals.add_typer(generations.app, name="generations")
evals.add_typer(diagnoses.app, name="diagnoses")
evals.add_typer(runs.app, name="runs")
evals.add_typer(cache.app, name="cache")
evals.add_typer(preferences.app, name="preferences")
evals.add_typer(optimisations.app, name="optimisations")

for command in (server.serve, server.robot, login.login, login.logout, login.whoami, suites.init):
    app.command()(command)
app.command(hidden=True)(server.local)
app.add_typer(evals, name="evals")
app.add_typer(agents.app, name="agents")
app.add_typer(agents.processes, name="processes")
app.add_typer(files.app, name="files")
app.add_typer(traces.app, name="traces")
app.add_typer(sessions.app, name="sessions")
app.add_typer(feedback.app, name="feedback")
app.add_typer(review.app, name="review")
app.add_typer(deleting.app, name="delete")
app.add_typer(server.admin, name="admin")


def main() -> None:
    """Runs the command. Exit status 1 means that the agent did not pass, so anything else that goes wrong gives 2."""
    try:
        status = app(prog_name="sp", standalone_mode=False) or 0
        sys.exit(min(status, COULD_NOT_RUN))  # Ctrl-C comes as 130
    except (Refusal, SetpointError) as refusal:
        _print_refusal(refusal)
    except (typer.Abort, KeyboardInterrupt):
        warn("Interrupted.")
    except OSError as error:
        warn(f"Error: {error.filename}: {error.strerror}." if error.filename else f"Error: {error}")
    except Exception as error:
        if hasattr(error, "show"):  # a mistake on the command line, which prints the usage
            error.show()
        else:
            traceback.print_exc()
    sys.exit(COULD_NOT_RUN)


def _print_refusal(refusal: Refusal | SetpointError) -> None:
    warn(f"Error: {refusal.message}")
    if len(refusal.details) > 1:  # a single one is in the message already
        for detail in refusal.details[:20]:
            place = detail.get("field") or f"row {detail.get('row')}"
            warn(f"  {place}: {detail['message']}")
