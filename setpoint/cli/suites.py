"""The `sp init` and `sp evals run` commands. They work on a suite: a file with an agent, its cases and a gate.

To sync a suite is to send it to the server, which creates or updates its agent and its dataset. If the agent is a
command, `sp` runs that program on this machine and submits the answers, and the server only scores them.
"""

import os
import re
import shutil
import signal
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Annotated, Any

import typer

from orchestrator.errors import Refusal
from orchestrator.text.jsontext import JSONObject
from setpoint.cli.client import connect_or_work_locally, given
from setpoint.cli.comparing import Margin
from setpoint.cli.documents import read_document
from setpoint.cli.files import sync_with_files
from setpoint.cli.matrices import Matrix
from setpoint.cli.outcomes import Baseline, Cache, FailFast, Junit, Markdown, PrComment, Reporting, Timeout
from setpoint.cli.terminal import AsJson, progress, say, warn
from setpoint_sdk.baselines import baseline_options
from setpoint_sdk.connection import Connection
from setpoint_sdk.errors import SetpointError
from setpoint_sdk.git import git_options_for, path_in_repository
from setpoint_sdk.pr_comments import PullRequestComment
from setpoint_sdk.recording import Recording
from setpoint_sdk.redaction import is_secret

PACKAGE = Path(__file__).parents[1]
FILES_TO_EDIT = [PACKAGE / "starter" / "suite.yaml", PACKAGE / "starter" / "agent.py"]
STARTER = [*FILES_TO_EDIT, PACKAGE / "suite.schema.json"]
DEFAULT_CONCURRENCY = 5
FEW_CASES = 5000
VARIABLE = r"\$\{(\w+)\}"


def init(folder: Annotated[Path, typer.Argument(help="Where the files go.")] = Path()) -> None:
    """Write a starter suite, with an example agent."""
    for source in FILES_TO_EDIT:
        if (folder / source.name).exists():
            raise Refusal(f"{folder / source.name} exists already. Name another folder: `sp init evals`.")
    folder.mkdir(parents=True, exist_ok=True)
    for source in STARTER:
        shutil.copyfile(source, folder / source.name)
    say(f"Wrote {', '.join(source.name for source in STARTER)}. Run it with: sp evals run {folder / 'suite.yaml'}")


def run(
    file: Annotated[Path, typer.Argument(help="The suite file.")] = Path("suite.yaml"),
    baseline: Baseline = None,
    build: Annotated[
        str | None, typer.Option(envvar=["GITHUB_SHA", "CI_COMMIT_SHA"], help="Names the code behind a command.")
    ] = None,
    python: Annotated[
        str | None,
        typer.Option(envvar="SETPOINT_PYTHON", help="The interpreter for a task. By default, the project's."),
    ] = None,
    cache: Cache = None,
    fail_fast: FailFast = None,
    matrix: Annotated[bool, typer.Option(help="Try the suite's matrix too, if it has one.")] = True,
    margin: Margin = None,
    timeout: Timeout = None,
    junit: Junit = None,
    markdown: Markdown = None,
    pr_comment: PrComment = False,
    as_json: AsJson = False,
) -> None:
    """Sync a suite file, run it and compare it with its baseline. Exits as `runs start --wait` does.

    With no server configured, it uses the installation that `sp serve` opens.
    """
    # A job that CI cancels must clean up as after Ctrl-C.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    source = path_in_repository(file) if pr_comment else None
    with PullRequestComment(source=source, enabled=pr_comment) as comment:
        reporting = Reporting(as_json, junit, markdown, timeout, comment)
        options = given(cache=cache, failFast=fail_fast, margin=margin, matrix=None if matrix else [])
        _run_suite(file, baseline, build, python, options, reporting)


def _run_suite(
    file: Path, baseline: str | None, build: str | None, python: str | None, options: JSONObject, reporting: Reporting
) -> None:
    """`options` come from the command line, and take the place of the file's."""
    from setpoint.cli.python_tasks import TaskProcess, has_a_task, project_interpreter

    suite = _read_if_small(file)  # so that a mistake in it is reported before an installation is opened
    with connect_or_work_locally() as client, ExitStack() as cleanup:
        if suite is None:
            suite = read_suite(file, client.most_cases())
        task = None
        if has_a_task(suite):
            task = TaskProcess(python or project_interpreter(file.parent), lambda: reporting.seconds_left)
            cleanup.callback(task.close)
            task.load(suite, file.parent)
        synced = sync_with_files(client, suite, file.parent)
        if reporting.comment:
            reporting.comment.begin(suite["name"])
        for warning in synced["warnings"]:
            warn(warning)
        body = (
            _run_options(suite | options, synced) | baseline_options(client, baseline or None) | git_options_for(file)
        )
        path = f"/evaluations/datasets/{synced['datasetId']}"
        if task or "command" in suite["agent"]:
            body |= {"concurrency": None, "build": build or None}
            opened = client.post(f"{path}/recordings", body)
            if task:
                started = task.answer(client, opened, suite)
            else:
                started = _answer_by_command(client, opened, suite, file.parent, reporting.seconds_left)
        else:
            started = client.post(f"{path}/runs", body)
        has_a_matrix = bool((suite | options).get("matrix"))
        follow = Matrix(client, suite, options.get("margin"), reporting).follow if has_a_matrix else None
        try:
            reporting.finish(client, started, follow)
        except KeyboardInterrupt:
            with suppress(SetpointError):
                client.post(f"/evaluations/runs/{started['id']}/cancel")
            raise


def _read_if_small(file: Path) -> JSONObject | None:
    """Returns the suite, or None if it has so many cases that the workspace's limit should be known first."""
    from evals.datasets.files.tables import TooManyCases

    try:
        return read_suite(file, FEW_CASES)
    except TooManyCases:
        return None


def read_suite(file: Path, most_cases: int) -> JSONObject:
    """Returns the suite, with its file of cases embedded and its variables filled in. The server checks the rest."""
    from base64 import b64encode

    if not file.exists():
        raise Refusal(f"There is no {file}. `sp init` writes a starter.")
    suite = read_document(file, most_cases)
    suite.pop("$schema", None)
    cases = suite.get("cases")
    if isinstance(cases, str):
        cases = {"file": cases}
    if isinstance(cases, dict) and isinstance(cases.get("file"), str):
        content = (file.parent / cases["file"]).read_bytes()
        suite["cases"] = cases | {"content": b64encode(content).decode()}
    for part in ("agent", "connections"):
        if part in suite:
            suite[part] = _with_variables(suite[part])
    return suite


def _with_variables(value: Any, key: str = "", *, is_in_a_body: bool = False) -> Any:
    """Fills in `${NAME}`, but only where a secret or an address belongs. In a prompt it would be stored in clear.

    `key` is the key under which the value stands. Everything within `headers` or `secrets` counts as being under it.
    """
    is_in_a_body = is_in_a_body or key == "body"
    if isinstance(value, dict):
        return {
            name: _with_variables(child, key if key in ("headers", "secrets") else name, is_in_a_body=is_in_a_body)
            for name, child in value.items()
        }
    if isinstance(value, list):
        return [_with_variables(child, is_in_a_body=is_in_a_body) for child in value]
    if isinstance(value, str) and is_in_a_body:
        _refuse_secrets_in_a_body(value, key)
    if isinstance(value, str) and key in ("url", "baseUrl", "apiKey", "headers", "secrets"):
        if key in ("url", "baseUrl"):
            _refuse_secrets_in(value)
        return re.sub(VARIABLE, _variable, value)
    return value


def _refuse_secrets_in(url: str) -> None:
    query = re.sub(VARIABLE, _variable, url).partition("?")[2]
    for name in re.findall(VARIABLE, url):
        value = os.environ[name]
        is_in_the_query = value in query or (bool(query) and "?" in value)
        if is_secret(name) or is_in_the_query:
            raise Refusal(f"{name} may be a secret, and URLs are stored and shown. {_advice_for(name)}")


def _refuse_secrets_in_a_body(text: str, key: str) -> None:
    for name in re.findall(VARIABLE, text):
        if is_secret(name) or key in ("apiKey", "headers", "secrets"):
            raise Refusal(f"{name} may be a secret, and a body is stored and shown. {_advice_for(name)}")


def _advice_for(variable: str) -> str:
    return (
        f'Give the request `secrets: {{key: "${{{variable}}}"}}`, and write {{{{ secrets.key }}}} in its place. '
        "A connection takes `apiKey`."
    )


def _variable(match: re.Match[str]) -> str:
    if not os.environ.get(match[1]):
        raise Refusal(f"The suite needs the environment variable {match[1]}, which is empty or not set.")
    return os.environ[match[1]]


def _run_options(suite: JSONObject, synced: JSONObject) -> JSONObject:
    options: JSONObject = {
        key: suite[key]
        for key in ("concurrency", "repeats", "minPasses", "maxCost", "cache", "failFast")
        if key in suite
    }
    options |= suite.get("gate", {}) | {"fromSuite": True}
    options |= {"datasetVersion": synced["datasetVersion"], "candidateId": synced["candidateId"]}
    return options


def _answer_by_command(
    client: Connection, run: JSONObject, suite: JSONObject, folder: Path, seconds: float | None
) -> JSONObject:
    """Sends the command's answers to the open run as they come. Returns the run, which may still be scoring."""
    from setpoint.cli.commands import Command

    concurrency = min(suite.get("concurrency") or DEFAULT_CONCURRENCY, 200)
    with Recording(client, run) as recording:
        command = Command.of(suite["agent"], folder, client)
        # These are read as the server has them, with all their digits.
        cases = client.all(f"/evaluations/datasets/{run['datasetId']}/versions/{run['datasetVersion']}/items")
        if recording.order:
            cases = [cases[position - 1] for position in recording.order]
        with progress("Answering", len(cases) * run["repeats"]) as advance:
            command.answer_all(recording, cases, concurrency, advance, seconds)
        return recording.close().data
