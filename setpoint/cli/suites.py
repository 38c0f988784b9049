"""Evals as code: `sp init` and `sp evals run`."""

import os
import re
import shutil
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any

import typer

from orchestrator.errors import Refusal
from setpoint.cli.client import Client, Json, credentials, given
from setpoint.cli.documents import read_document
from setpoint.cli.outcomes import Ending, Junit, Markdown, Timeout
from setpoint.cli.terminal import AsJson, progress, say, warn

PACKAGE = Path(__file__).parents[1]
STARTER = [PACKAGE / "starter" / "suite.yaml", PACKAGE / "starter" / "agent.py", PACKAGE / "suite.schema.json"]
DEFAULT_CONCURRENCY = 5


def init(folder: Annotated[Path, typer.Argument(help="Where the files go.")] = Path()) -> None:
    """Write a starter suite, with an example agent."""
    if taken := [source.name for source in STARTER[:2] if (folder / source.name).exists()]:
        raise Refusal(f"{folder / taken[0]} exists already. Name another folder: `sp init evals`.")
    folder.mkdir(parents=True, exist_ok=True)
    for source in STARTER:
        shutil.copyfile(source, folder / source.name)
    say(f"Wrote {', '.join(source.name for source in STARTER)}. Run it with: sp evals run {folder / 'suite.yaml'}")


def run(
    file: Annotated[Path, typer.Argument(help="The suite file.")] = Path("suite.yaml"),
    baseline: Annotated[str | None, typer.Option(help="The run that regressions are counted against.")] = None,
    build: Annotated[
        str | None, typer.Option(envvar=["GITHUB_SHA", "CI_COMMIT_SHA"], help="Names the code behind a command.")
    ] = None,
    timeout: Timeout = None,
    junit: Junit = None,
    markdown: Markdown = None,
    as_json: AsJson = False,
) -> None:
    """Sync a suite file, run it and compare it with its last run. Exits as `runs start --wait` does.

    With no server configured, it uses the installation that `sp serve` opens.
    """
    from setpoint.cli.embedded import EmbeddedClient, embedded

    ending, suite, server = Ending(as_json, junit, markdown, timeout), read_suite(file), credentials()
    with nullcontext(Client(*server)) if server else embedded() as client:
        if isinstance(client, EmbeddedClient):
            client.prepare(suite)
        synced = client.post("/evaluations/suites", suite)
        for warning in synced["warnings"]:
            warn(warning)
        chosen = baseline and client.run(baseline)["id"]
        body = _run_options(suite, synced, chosen)
        path = f"/evaluations/datasets/{synced['datasetId']}"
        if "command" in suite["agent"]:
            cases = client.all(f"{path}/versions/{synced['datasetVersion']}/items")
            body |= {"outputs": _answer(suite, file.parent, cases), "concurrency": None} | given(build=build or None)
        started = client.post(f"{path}/{'submissions' if 'outputs' in body else 'runs'}", body)
        ending.finish(client, started, body.get("baselineRunId"))


def read_suite(file: Path) -> Json:
    """With its file of cases inside, and its secrets filled in. The server checks the rest."""
    from base64 import b64encode

    if not file.exists():
        raise Refusal(f"There is no {file}. `sp init` writes a starter.")
    suite = read_document(file)
    suite.pop("$schema", None)
    cases = {"file": suite["cases"]} if isinstance(suite.get("cases"), str) else suite.get("cases")
    if isinstance(cases, dict) and isinstance(cases.get("file"), str):
        suite["cases"] = cases | {"content": b64encode((file.parent / cases["file"]).read_bytes()).decode()}
    return suite | {part: _with_variables(suite[part]) for part in ("agent", "connections") if part in suite}


def _with_variables(value: Any, key: str = "") -> Any:
    """Only where a secret or an address belongs. In a prompt, a value would be stored in clear."""
    if isinstance(value, dict):
        return {name: _with_variables(one, key if key == "headers" else name) for name, one in value.items()}
    if isinstance(value, list):
        return [_with_variables(one) for one in value]
    if isinstance(value, str) and key in ("url", "baseUrl", "apiKey", "headers"):
        return re.sub(r"\$\{(\w+)\}", _variable, value)
    return value


def _variable(match: re.Match[str]) -> str:
    if not os.environ.get(match[1]):
        raise Refusal(f"The suite needs the environment variable {match[1]}, which is empty or not set.")
    return os.environ[match[1]]


def _run_options(suite: Json, synced: Json, chosen: str | None) -> Json:
    gate = dict(suite.get("gate", {}))
    counts_regressions = gate.get("maxRegressions") is not None
    baseline = chosen or synced["baselineRunId" if counts_regressions else "lastRunId"]
    if counts_regressions and not baseline:
        warn("The suite has no earlier run, so maxRegressions applies from the next one on.")
        del gate["maxRegressions"]
    elif not chosen and baseline != synced["lastRunId"]:
        warn("The last run was held back by regressions, so they are still counted against an earlier run.")
    own = {key: suite[key] for key in ("concurrency", "repeats", "minPasses", "maxCost") if key in suite}
    return own | gate | given(baselineRunId=baseline) | {key: synced[key] for key in ("datasetVersion", "candidateId")}


def _answer(suite: Json, folder: Path, cases: list[Json]) -> list[Json]:
    from setpoint.cli.commands import Command

    repeats, at_once = suite.get("repeats", 1), min(suite.get("concurrency") or DEFAULT_CONCURRENCY, 200)
    with progress("Answering", len(cases) * repeats) as advance:
        return Command.of(suite["agent"], folder).answer_all(cases, repeats, at_once, advance)
