"""The `sp evals datasets` commands.

A dataset can be bound to a process's node. Its runs then use that node's model settings, called the profile: either as
they are at the time (live), or as they were saved on the dataset (pinned). An unbound dataset uses the agent's own
settings, the bare config.

`show`, `facts` and `listing` print their first argument as JSON if `--json` is given, and otherwise text for people.
`given` leaves out the values that are None.
"""

from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import quote

import typer

from orchestrator.errors import Refusal
from orchestrator.text import jsontext
from orchestrator.text.figures import count
from orchestrator.text.jsontext import JSONObject
from setpoint.cli.client import Client, connect, given
from setpoint.cli.documents import referenced_files
from setpoint.cli.files import import_with_files
from setpoint.cli.terminal import COULD_NOT_RUN, AsJson, facts, group, listing, print_json, say, show, table, warn

app = group("Datasets and their cases.")

Dataset = Annotated[str, typer.Argument(help="Its name or id.")]
AgentId = Annotated[str | None, typer.Option("--agent-id", "--agent", help="The agent's key, name or id.")]
BindProcess = Annotated[str | None, typer.Option(help="The process's name or id. It goes with --bind-node.")]
BindNode = Annotated[str | None, typer.Option(help="The id of the node that calls the agent.")]
ProfileMode = Annotated[Literal["live", "pinned"] | None, typer.Option(help="Follow the node, or freeze its settings.")]
Mode = Annotated[str | None, typer.Option(help="How answers are compared: exact, contains, json_equal, regex…")]


def path_of(dataset: JSONObject) -> str:
    return f"/evaluations/datasets/{dataset['id']}"


@app.command("list")
def list_datasets(agent_id: AgentId = None, as_json: AsJson = False) -> None:
    """List the datasets."""
    client = connect()
    columns = {
        "Name": lambda dataset: dataset["name"],
        "Cases": lambda dataset: dataset["itemCount"],
        "Version": _version,
        "Profile": _profile,
        "Id": lambda dataset: dataset["id"],
    }
    if agent_id:  # it may be a key or a name
        agent_id = client.agent(agent_id)["id"]
    listing(client.all("/evaluations/datasets", agentId=agent_id), as_json, columns)


@app.command("show")
def show_dataset(dataset: Dataset, as_json: AsJson = False) -> None:
    """Show a dataset."""
    client = connect()
    _show(client, client.dataset(dataset), as_json)


@app.command()
def create(
    name: Annotated[str, typer.Option()],
    description: str | None = None,
    agent_id: AgentId = None,
    bind_process: BindProcess = None,
    bind_node: BindNode = None,
    profile_mode: ProfileMode = None,
    mode: Mode = None,
    as_json: AsJson = False,
) -> None:
    """Create an empty dataset."""
    client = connect()
    body = _fields(client, agent_id, bind_process, bind_node, profile_mode, mode)
    body |= given(name=name, description=description)
    _show(client, client.post("/evaluations/datasets", body), as_json)


@app.command()
def update(
    dataset: Dataset,
    name: str | None = None,
    description: str | None = None,
    agent_id: AgentId = None,
    bind_process: BindProcess = None,
    bind_node: BindNode = None,
    unbind: Annotated[bool, typer.Option("--unbind", help="Evaluate the bare agent config again.")] = False,
    profile_mode: ProfileMode = None,
    mode: Mode = None,
    as_json: AsJson = False,
) -> None:
    """Change a dataset's name, agent or binding. What is left out stays."""
    if unbind and bind_process:
        raise Refusal("Give either --unbind or --bind-process.")
    client = connect()
    body = _fields(client, agent_id, bind_process, bind_node, profile_mode, mode)
    body |= given(name=name, description=description)
    if unbind:
        body |= {"processId": None, "nodeId": None}
    changed = client.send("PATCH", path_of(client.dataset(dataset)), body)
    _show(client, changed, as_json)


@app.command()
def repin(dataset: Dataset, as_json: AsJson = False) -> None:
    """Freeze a pinned dataset's profile anew, as its node is now."""
    client = connect()
    _show(client, client.post(f"{path_of(client.dataset(dataset))}/repin"), as_json)


@app.command("import")
def import_cases(
    dataset: Dataset,
    file: Path,
    inputs: Annotated[list[str] | None, typer.Option("--input", help="A column that is an input. Repeat it.")] = None,
    expected: Annotated[str | None, typer.Option(help="The column with the expected output.")] = None,
    name: Annotated[str | None, typer.Option(help="The column with the cases' names.")] = None,
    mapping: Annotated[str, typer.Option(help="Any other keys of the mapping, as JSON.")] = "{}",
    scoring: Annotated[
        Literal["file", "dataset"] | None, typer.Option(help="Whose scoring holds, if the file has another.")
    ] = None,
    skip_unsupported: Annotated[
        bool, typer.Option("--skip-unsupported", help="Import without the checks that cannot be translated.")
    ] = False,
    doubtful_rows: Annotated[
        Literal["skip", "keep"] | None, typer.Option(help="For totals, units, empty inputs and rows imported before.")
    ] = None,
    skip_rows: Annotated[list[int] | None, typer.Option("--skip-row", help="A row to leave out. Repeat it.")] = None,
    encoding: Annotated[str | None, typer.Option(help="Such as cp1251 or gbk. By default it is recognised.")] = None,
    preview: Annotated[bool, typer.Option("--preview", help="Only say what would be imported.")] = False,
    as_json: AsJson = False,
) -> None:
    """Add all of a file's cases to the draft, or none."""

    # The mapping says how to read the file, and which column holds which part of a case.
    mapping_keys = jsontext.structure(mapping)
    if not isinstance(mapping_keys, dict):
        raise Refusal("--mapping must be a JSON object.")
    mapping_keys |= given(inputs=inputs or None, expected=expected, name=name, scoring=scoring)
    mapping_keys |= given(skipUnsupported=skip_unsupported or None, skipRows=skip_rows or None)
    mapping_keys |= given(doubtfulRows=doubtful_rows, encoding=encoding)
    client = connect()
    # The files that this file refers to, as a promptfoo config may, are sent along under their paths.
    attachments = referenced_files(file, client)
    attached = [("attachments", (quote(path, safe=""), data)) for path, data in attachments.items()]
    path = f"{path_of(client.dataset(dataset))}/import"

    def send(file_name: str, content: bytes, uploaded: dict[str, str]) -> Any:
        form = {"mapping": jsontext.dumps(mapping_keys | given(uploaded=uploaded or None)), "preview": str(preview)}
        return client.call("POST", path, files=[("file", (file_name, content)), *attached], data=form)

    report = import_with_files(client, file, send)
    for note in report["notes"]:
        warn(note)
    if as_json:
        print_json(report)
    elif not preview:
        say(f"Cases added to the draft: {report['created']:,}. Publish it to run them.")
    else:
        _print_preview(report)
    if report["unsupported"] and not as_json:
        table(("Row", "Unsupported"), [(entry["row"] or "", entry["check"]) for entry in report["unsupported"]])
    if not report["ready"]:
        warn("The file cannot be imported so. Mend its rows, or name its columns with --input and --expected.")
        raise typer.Exit(COULD_NOT_RUN)


def _print_preview(report: JSONObject) -> None:
    """Lists what is wrong with the file or, if nothing is, its first cases."""
    say(f"Rows: {report['rows']:,}. Mapping: {jsontext.dumps(report['mapping'])}")
    rows = [(fault["row"] or "", fault["message"]) for fault in report["details"][:50]]
    if not rows:
        for case in report["items"]:
            row_number = case.pop("row")
            rows.append((row_number, jsontext.dumps(case)))
    table(("Row", "Case, or what is wrong"), rows)


@app.command()
def export(
    dataset: Dataset,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="By default, stdout.")] = None,
    kind: Annotated[
        Literal["dataset", "csv", "json", "jsonl", "zip"] | None,
        typer.Option("--format", help="`dataset` has the scoring too, and `zip` also the files. Else by the name."),
    ] = None,
    version: Annotated[int | None, typer.Option(help="By default, the draft.")] = None,
) -> None:
    """Write the dataset as a file that can be imported."""
    client = connect()
    file_format = kind or _format_of(output)
    stored = client.dataset(dataset)
    client.download(f"{path_of(stored)}/export", output, format=file_format, version=version)
    has_own_scoring = stored["scoringConfig"] or stored["evaluators"] or stored["scoringType"] != "binary"
    if has_own_scoring and file_format not in ("dataset", "zip"):
        warn("This file has only the cases. For a copy that scores the same, use --format dataset.")


def _format_of(output: Path | None) -> str:
    if output is None or output.name.lower().endswith(".dataset.json"):
        return "dataset"
    suffix = output.suffix.lower().removeprefix(".")
    if suffix not in ("csv", "json", "jsonl", "zip"):
        raise Refusal(f"End {output} in .dataset.json, .csv, .json, .jsonl or .zip, or give --format.")
    return suffix


@app.command()
def publish(dataset: Dataset, changelog: str = "", as_json: AsJson = False) -> None:
    """Publish the draft as a version that runs can use."""
    client = connect()
    version = client.post(f"{path_of(client.dataset(dataset))}/versions", {"changelog": changelog})
    for warning in version["warnings"]:
        warn(warning)
    show(version, as_json, f"The newest version is v{version['version']}, with {count(version['itemCount'], 'case')}.")


@app.command()
def drafts(dataset: Dataset, as_json: AsJson = False) -> None:
    """List the drafts that a restore replaced."""
    client = connect()
    columns = {
        "Revision": lambda draft: draft["revision"],
        "Cases": lambda draft: draft["itemCount"],
        "Replaced": lambda draft: draft["createdAt"],
        "By": lambda draft: draft["replacedBy"],
    }
    listing(client.all(f"{path_of(client.dataset(dataset))}/drafts"), as_json, columns)


@app.command()
def restore(
    dataset: Dataset,
    version: Annotated[int | None, typer.Option(min=1, help="A published version.")] = None,
    revision: Annotated[int | None, typer.Option(min=1, help="A draft that `drafts` lists.")] = None,
    as_json: AsJson = False,
) -> None:
    """Replace the draft. Its unpublished edits are kept as a replaced draft."""
    if bool(version) == bool(revision):
        raise Refusal("Give either --version or --revision.")
    client = connect()
    source = f"versions/{version}" if version else f"drafts/{revision}"
    _show(client, client.post(f"{path_of(client.dataset(dataset))}/{source}/restore"), as_json)


def _fields(
    client: Client, agent: str | None, process: str | None, node: str | None, profile_mode: str | None, mode: str | None
) -> JSONObject:
    if bool(process) != bool(node):
        raise Refusal("Give both --bind-process and --bind-node, or neither.")
    # An option that is given but empty goes to the server as it is, which refuses it.
    fields = given(agentId=agent, processId=process, nodeId=node, profileMode=profile_mode, scoringConfig=mode)
    if agent:
        fields["agentId"] = client.agent(agent)["id"]
    if process:
        fields["processId"] = client.process(process)["id"]
    if mode:
        fields["scoringConfig"] = {"mode": mode}
    return fields


def _show(client: Client, dataset: JSONObject, as_json: bool) -> None:
    shown = {"Name": dataset["name"], "Id": dataset["id"], "Cases": dataset["itemCount"], "Version": _version(dataset)}
    facts(dataset, as_json, shown | {"Profile": _profile(dataset), "Page": client.url + dataset["url"]})


def _version(dataset: JSONObject) -> str:
    if not dataset["latestVersion"]:
        return "not published"
    return f"v{dataset['latestVersion']}{', edited' if dataset['draftChanged'] else ''}"


def _profile(dataset: JSONObject) -> str:
    return f"{dataset['profileMode']} @ {dataset['nodeId']}" if dataset["processId"] else "bare config"
