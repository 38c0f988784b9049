"""The `sp evals cache` commands. With no server configured, they work on the installation that suites use."""

from setpoint.cli.client import connect_or_work_locally
from setpoint.cli.terminal import AsJson, facts, group, say

app = group("The cache of model calls.")


@app.command("show")
def show_cache(as_json: AsJson = False) -> None:
    """Show how much it holds."""
    with connect_or_work_locally() as client:
        cache = client.get("/cache")
    lines = {
        "replies": f"{cache['replies']:,}",
        "size": f"{cache['bytes'] / 2**20:,.1f} of {cache['maxBytes'] / 2**20:,.0f} MB",
        "days kept": cache["maxDays"],
    }
    facts(cache, as_json, lines)


@app.command()
def clear() -> None:
    """Empty it. Runs keep their answers."""
    with connect_or_work_locally() as client:
        client.send("DELETE", "/cache")
    say("The cache is empty.")
