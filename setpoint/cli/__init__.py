"""The `sp` command. Whatever is slow to import is imported inside a command, so that `sp --help` stays quick."""

import sys
import traceback

import typer

from orchestrator.errors import Refusal
from setpoint.cli import agents, datasets, login, runs, server, suites
from setpoint.cli.terminal import COULD_NOT_RUN, group, warn

app = typer.Typer(
    help="Run AI agents over known cases and score the answers.",
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
evals = group("Datasets, runs and suite files.")
evals.command("run")(suites.run)
evals.add_typer(datasets.app, name="datasets")
evals.add_typer(runs.app, name="runs")

for command in (server.serve, server.robot, login.login, login.logout, login.whoami, suites.init):
    app.command()(command)
app.add_typer(evals, name="evals")
app.add_typer(agents.app, name="agents")
app.add_typer(agents.processes, name="processes")
app.add_typer(server.admin, name="admin")


def main() -> None:
    """Status 1 is a verdict on the agent, so whatever else goes wrong is 2."""
    try:
        sys.exit(min(app(prog_name="sp", standalone_mode=False) or 0, COULD_NOT_RUN))  # Ctrl-C comes as 130
    except Refusal as refusal:
        warn(f"Error: {refusal.message}")
        for detail in refusal.details[:20] if len(refusal.details) > 1 else ():
            warn(f"  {detail.get('field') or 'row ' + str(detail.get('row'))}: {detail['message']}")
    except (typer.Abort, KeyboardInterrupt):
        warn("Interrupted.")
    except OSError as error:
        warn(f"Error: {error.filename}: {error.strerror}." if error.filename else f"Error: {error}")
    except Exception as error:
        getattr(error, "show", traceback.print_exc)()  # a mistake on the command line shows its usage
    sys.exit(COULD_NOT_RUN)
