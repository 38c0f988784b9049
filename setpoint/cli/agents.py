"""The `sp agents` and `sp processes` commands.

`show`, `facts` and `listing` print their first argument as JSON if `--json` is given. Otherwise they print a sentence,
`name: value` lines and a table, respectively. `given` leaves out the values that are None.
"""

from pathlib import Path
from typing import Annotated

import typer

from evals.evaluators.scoring.metric_wording import describe_limits
from orchestrator.text import jsontext
from orchestrator.text.jsontext import JSONObject
from setpoint.cli.client import Client, connect, given
from setpoint.cli.documents import read_document
from setpoint.cli.metric_gates import MetricDrops, MetricMinimums, read_metric_gates
from setpoint.cli.terminal import NOT_PASSED, AsJson, facts, group, listing, print_json, say, show, table
from setpoint_sdk.errors import SetpointError

app = group("Agents, their versions and their gates.")
candidates = group("An agent's numbered versions.")
gate = group("The score that a version needs before it can be published.")
processes = group("Processes.")
app.add_typer(candidates, name="candidates")
app.add_typer(gate, name="gate")

Agent = Annotated[str, typer.Argument(help="Its key, name or id.")]
ConfigFile = Annotated[Path, typer.Option("--config", help="A YAML or JSON file with the agent's config.")]


@app.command("list")
def list_agents(as_json: AsJson = False) -> None:
    """List the agents."""
    columns = {
        "Key": lambda agent: agent["key"],
        "Name": lambda agent: agent["name"],
        "Kind": lambda agent: agent["kind"],
        "Live": lambda agent: f"v{agent['liveVersion']}" if agent["liveVersion"] else None,
        "Gate": lambda agent: agent["gate"]["minScore"] if agent["gate"] else None,
    }
    listing(connect().all("/agents"), as_json, columns)


@app.command("show")
def show_agent(agent: Agent, as_json: AsJson = False) -> None:
    """Show an agent and its draft."""
    client = connect()
    stored_agent = client.agent(agent)
    lines = {
        "name": stored_agent["name"],
        "key": stored_agent["key"],
        "id": stored_agent["id"],
        "live version": stored_agent["liveVersion"],
        "gate": _describe_gate(client, stored_agent),
    }
    for name, value in stored_agent["config"].items():
        lines[name] = jsontext.as_text(value)
    lines["page"] = client.url + stored_agent["url"]
    facts(stored_agent, as_json, lines)


@app.command()
def create(key: str, config: ConfigFile, name: str | None = None, as_json: AsJson = False) -> None:
    """Create an agent."""
    created = connect().post("/agents", {"key": key, "name": name or key, "config": read_document(config)})
    show(created, as_json, f"Created {created['key']} ({created['id']}).")


@app.command()
def update(agent: Agent, config: ConfigFile, name: str | None = None, as_json: AsJson = False) -> None:
    """Replace an agent's draft. The live version stays."""
    changed = _change(connect(), agent, given(name=name, config=read_document(config)))
    show(changed, as_json, f"The draft of {changed['key']} is at revision {changed['revision']}.")


@app.command()
def drafts(agent: Agent, as_json: AsJson = False) -> None:
    """List the configs that the draft had before."""
    client = connect()
    columns = {
        "Revision": lambda draft: draft["revision"],
        "Replaced": lambda draft: draft["createdAt"],
        "By": lambda draft: draft["replacedBy"],
    }
    listing(client.all(f"/agents/{client.agent(agent)['key']}/drafts"), as_json, columns)


@app.command()
def restore(
    agent: Agent,
    revision: Annotated[int, typer.Option(min=1, help="A draft that `drafts` lists.")],
    as_json: AsJson = False,
) -> None:
    """Make an earlier config the draft again."""
    client = connect()
    restored = client.post(f"/agents/{client.agent(agent)['key']}/drafts/{revision}/restore")
    show(restored, as_json, f"The draft of {restored['key']} has the config of revision {revision} again.")


@app.command()
def publish(
    agent: Agent, version: Annotated[str, typer.Argument(help="Its number or id.")], as_json: AsJson = False
) -> None:
    """Make a version live. Exits with 1 if a publish check blocks it."""
    client = connect()
    stored_agent = client.agent(agent)
    try:
        candidate = client.candidate(stored_agent, version)
        live = client.post(f"/agents/{stored_agent['key']}/candidates/{candidate['id']}/publish")
    except SetpointError as refusal:
        checks = refusal.extra.get("checks")
        if not isinstance(checks, list):
            raise
        if as_json:
            print_json({"code": refusal.code, "message": refusal.message, "checks": checks})
        else:
            say(f"Version {version} of {stored_agent['name']} cannot be published.", "failed")
            rows = [(check["name"], "passed" if check["passed"] else "failed", check["message"]) for check in checks]
            table(("Check", "Outcome", "Why"), rows)
        raise typer.Exit(NOT_PASSED) from None
    show(live, as_json, f"{stored_agent['name']} v{live['version']} is live.")


@candidates.command("list")
def list_candidates(agent: Agent, as_json: AsJson = False) -> None:
    """List an agent's versions."""
    client = connect()
    columns = {
        "Version": lambda candidate: f"v{candidate['version']}",
        "Status": lambda candidate: candidate["status"],
        "Purpose": lambda candidate: candidate["purpose"],
        "Id": lambda candidate: candidate["id"],
    }
    listing(client.all(f"/agents/{client.agent(agent)['key']}/candidates"), as_json, columns)


# `purpose` is free text that says why the version was made.
@candidates.command("create")
def create_candidate(agent: Agent, purpose: str = "release", as_json: AsJson = False) -> None:
    """Snapshot the draft as the next version."""
    client = connect()
    created = client.post(f"/agents/{client.agent(agent)['key']}/candidates", {"purpose": purpose})
    show(created, as_json, f"Created v{created['version']} ({created['id']}).")


@gate.command("show")
def show_gate(agent: Agent, as_json: AsJson = False) -> None:
    """Show an agent's publish gate."""
    client = connect()
    stored_agent = client.agent(agent)
    show(stored_agent["gate"], as_json, _describe_gate(client, stored_agent))


@gate.command("set")
def set_gate(
    agent: Agent,
    dataset: Annotated[str, typer.Option(help="Its name or id.")],
    min_score: Annotated[str, typer.Option(metavar="NUMBER", help="From 0 to 1.")],
    metric_minimums: MetricMinimums = None,
    metric_drops: MetricDrops = None,
    as_json: AsJson = False,
) -> None:
    """Set an agent's publish gate."""
    client = connect()
    metric_gates = read_metric_gates(metric_minimums, metric_drops)
    setting = given(datasetId=client.dataset(dataset)["id"], minScore=min_score, metricGates=metric_gates)
    changed = _change(client, agent, {"gate": setting})
    show(changed["gate"], as_json, _describe_gate(client, changed))


@gate.command("remove")
def remove_gate(agent: Agent, as_json: AsJson = False) -> None:
    """Remove an agent's publish gate."""
    changed = _change(connect(), agent, {"gate": None})
    show(changed["gate"], as_json, "The gate is removed.")


@processes.command("list")
def list_processes(as_json: AsJson = False) -> None:
    """List the processes, with the nodes that a dataset can be bound to."""
    columns = {
        "Name": lambda process: process["name"],
        "Version": lambda process: f"v{process['version']}",
        "Agent nodes": _agent_nodes,
        "Id": lambda process: process["id"],
    }
    listing(connect().all("/processes"), as_json, columns)


def _agent_nodes(process: JSONObject) -> str:
    return ", ".join(f"{node['id']} ({node['agentKey']})" for node in process["nodes"] if "agentKey" in node)


def _change(client: Client, agent: str, change: JSONObject) -> JSONObject:
    """Sends a change with the revision that was just read, so that it cannot overwrite an edit made in between."""
    stored_agent = client.agent(agent)
    return dict(client.send("PUT", f"/agents/{stored_agent['key']}", {"revision": stored_agent["revision"], **change}))


def _describe_gate(client: Client, agent: JSONObject) -> str:
    if agent["gate"] is None:
        return "None: any version can be published."
    setting = agent["gate"]
    sentences = [f"At least {setting['minScore']} on {client.dataset(setting['datasetId'])['name']}."]
    sentences += [f"The metric {limit}." for limit in describe_limits(setting.get("metricGates", {}))]
    return " ".join(sentences)
