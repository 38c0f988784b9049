"""The `sp evals runs` commands.

`given` leaves out the options that are None. `Reporting.finish` waits for the run, writes its reports, prints it and
exits, so it never returns.
"""

from pathlib import Path
from typing import Annotated, Literal

import typer

from orchestrator.errors import Refusal
from orchestrator.text.figures import percent
from orchestrator.text.jsontext import JSONObject
from setpoint.cli import comparing, slices
from setpoint.cli.client import Client, connect, given
from setpoint.cli.datasets import Dataset, ProfileMode, path_of
from setpoint.cli.metric_gates import MetricDrops, MetricMinimums, read_metric_gates
from setpoint.cli.outcomes import Baseline, Cache, FailFast, Junit, Markdown, PrComment, Reporting, Timeout, print_run
from setpoint.cli.slice_gates import SliceMinimums, SliceRegressions, read_slice_gates
from setpoint.cli.terminal import AsJson, group, listing, print_json, show, warn
from setpoint_sdk.baselines import baseline_options
from setpoint_sdk.git import git_options
from setpoint_sdk.pr_comments import PullRequestComment
from setpoint_sdk.runs import FORMAT_OF_SUFFIX

app = group("Evaluation runs.")

Run = Annotated[str, typer.Argument(help="Its number or id.")]
Wait = Annotated[
    bool, typer.Option("--wait", help="Exit with 0 if it passes, 1 if not, and 2 if it does not complete.")
]
MaxCost = Annotated[str | None, typer.Option(metavar="DOLLARS", help="The run stops there.")]


@app.command()
def start(
    context: typer.Context,
    dataset: Dataset,
    agent: Annotated[str | None, typer.Option(help="By default, the dataset's.")] = None,
    agent_version: Annotated[str | None, typer.Option(help="A number, an id, live or draft. By default, live.")] = None,
    process: Annotated[str | None, typer.Option(help="Evaluate this process in place of an agent.")] = None,
    dataset_version: Annotated[int | None, typer.Option(help="By default, the newest.")] = None,
    profile_mode: ProfileMode = None,
    concurrency: int | None = None,
    repeats: int | None = None,
    min_passes: int | None = None,
    tags: Annotated[list[str] | None, typer.Option("--tag", help="Only cases with this tag. Repeat it.")] = None,
    min_pass_score: Annotated[str | None, typer.Option(metavar="NUMBER", help="The gate's lowest average.")] = None,
    max_regressions: Annotated[int | None, typer.Option(help="The gate's most, against the baseline.")] = None,
    metric_minimums: MetricMinimums = None,
    metric_drops: MetricDrops = None,
    slice_minimums: SliceMinimums = None,
    slice_regressions: SliceRegressions = None,
    baseline: Baseline = None,
    max_cost: MaxCost = None,
    cache: Cache = None,
    fail_fast: FailFast = None,
    wait: Wait = False,
    timeout: Timeout = None,
    junit: Junit = None,
    markdown: Markdown = None,
    pr_comment: PrComment = False,
    as_json: AsJson = False,
) -> None:
    """Start a run. Asking for a report, a comment or a time-out implies --wait."""
    # Runs of the same dataset with another agent, or on other cases, have comments of their own.
    subject = " ".join(filter(None, [dataset, agent, process, *(tags or ())]))
    comment = context.with_resource(PullRequestComment(subject, enabled=pr_comment))
    reporting = Reporting(as_json, junit, markdown, timeout, comment)
    if process and (agent or agent_version):
        raise Refusal("Give either --process or an agent.")
    client = connect()
    found = client.dataset(dataset)
    body = given(
        datasetVersion=found["latestVersion"] if dataset_version is None else dataset_version,
        profileMode=profile_mode,
        concurrency=concurrency,
        repeats=repeats,
        minPasses=min_passes,
        tags=tags or None,
        minPassScore=min_pass_score,
        maxRegressions=max_regressions,
        metricGates=read_metric_gates(metric_minimums, metric_drops),
        sliceGates=read_slice_gates(slice_minimums, slice_regressions),
        maxCost=max_cost,
        cache=cache,
        failFast=fail_fast,
    )
    body |= baseline_options(client, baseline) | git_options()
    if found["draftChanged"] and found["latestVersion"]:
        warn(f"{found['name']} has edits that are not published. This run does not include them.")
    if process:
        # The API calls a process an automation here.
        body |= {"datasetId": found["id"], "automationId": client.process(process)["id"]}
        run = client.post("/evaluations/run", body)
    else:
        run = client.post(f"{path_of(found)}/runs", body | _version_options(client, found, agent, agent_version))
    _report_start(client, run, wait or pr_comment, reporting)


@app.command("list")
def list_runs(
    dataset: Annotated[str | None, typer.Option(help="Its name or id.")] = None,
    status: Literal["queued", "running", "completed", "failed", "cancelled"] | None = None,
    branch: str | None = None,
    limit: Annotated[int, typer.Option(min=1, max=1000)] = 20,
    as_json: AsJson = False,
) -> None:
    """List the newest runs."""
    client = connect()
    dataset_id = client.dataset(dataset)["id"] if dataset else dataset
    runs = client.get("/evaluations/runs", datasetId=dataset_id, status=status, branch=branch, limit=limit)
    columns = {
        "Run": lambda run: run["number"],
        "Dataset": lambda run: f"{run['datasetName']} v{run['datasetVersion']}",
        # `subject` is the version that was evaluated, and `badge` a short label such as "pinned".
        "Of": lambda run: run["subject"],
        "Profile": lambda run: run["profile"]["badge"],
        "Status": lambda run: "failed fast" if run.get("failedFast") else run["status"],
        "Pass rate": lambda run: None if run.get("failedFast") else percent(run["passRate"]),
        "Regressions": lambda run: run["regressions"],
        "Gate": lambda run: run["gate"]["status"],
        "Checkout": lambda run: _describe_checkout(run["git"]),
    }
    listing(runs["items"], as_json, columns)


@app.command("show")
def show_run(
    run: Run,
    wait: Wait = False,
    timeout: Timeout = None,
    junit: Junit = None,
    markdown: Markdown = None,
    as_json: AsJson = False,
) -> None:
    """Show how a run went, and which cases did not pass."""
    reporting = Reporting(as_json, junit, markdown, timeout)
    client = connect()
    found = client.run(run)
    if wait or reporting.implies_waiting:
        reporting.finish(client, found)
    if as_json:
        print_json(found)
    else:
        print_run(client, found)


@app.command()
def cancel(run: Run, as_json: AsJson = False) -> None:
    """Stop a run. Its results so far are kept."""
    cancelled = _act(connect(), run, "cancel")
    show(cancelled, as_json, f"Run {cancelled['number']} is cancelled.")


@app.command()
def resume(run: Run, max_cost: MaxCost = None, wait: Wait = False, as_json: AsJson = False) -> None:
    """Go on with a run that failed or was cancelled."""
    client = connect()
    _report_start(client, _act(client, run, "resume", given(maxCost=max_cost)), wait, Reporting(as_json))


@app.command()
def retry(run: Run, wait: Wait = False, as_json: AsJson = False) -> None:
    """Start a run that redoes only outages, time-outs and missing verdicts."""
    client = connect()
    _report_start(client, _act(client, run, "retry"), wait, Reporting(as_json))


app.command()(comparing.compare)
app.command()(slices.slices)
app.command()(slices.classes)


@app.command()
def export(
    run: Run,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="By default, stdout.")] = None,
    kind: Annotated[
        Literal["csv", "json", "junit", "markdown", "slices-csv", "classes-csv"] | None, typer.Option("--format")
    ] = None,
    baseline: Annotated[str | None, typer.Option(help="The run, or the branch, to set it against.")] = None,
) -> None:
    """Write a run's results. Without --format, the file's name tells it."""
    client = connect()
    file_format: str | None = kind
    if output and not kind:
        file_format = FORMAT_OF_SUFFIX.get(output.suffix.lower())
    named = baseline_options(client, baseline or None)
    against = {"baseline": named.get("baselineRunId"), "baselineBranch": named.get("baselineBranch")}
    run_id = client.run(run)["id"]
    client.download(f"/evaluations/runs/{run_id}/export", output, format=file_format, **against)


def _describe_checkout(git: JSONObject | None) -> str:
    if git is None:
        return ""
    words = [git["branch"], git["commit"][:7], "dirty" if git["dirty"] else ""]
    if git["pullRequest"]:
        words.append(f"#{git['pullRequest']}")
    return " ".join(filter(None, words))


def _version_options(client: Client, dataset: JSONObject, agent: str | None, version: str | None) -> JSONObject:
    """Returns the keys of a new run that say which version of which agent it evaluates."""
    if not agent and version in (None, "draft"):
        return {"draft": version == "draft"}
    if not (agent or dataset["agentId"]):
        raise Refusal(f"{dataset['name']} has no agent. Name one with --agent.")
    found = client.agent(agent or dataset["agentId"])
    if version == "draft" or (version is None and not found["liveVersion"]):
        snapshot = client.post(f"/agents/{found['key']}/candidates", {"purpose": "evaluation"})
        return {"candidateId": snapshot["id"]}
    return {"candidateId": client.candidate(found, version or "live")["id"]}


def _act(client: Client, run: str, action: str, body: JSONObject | None = None) -> JSONObject:
    return dict(client.post(f"/evaluations/runs/{client.run(run)['id']}/{action}", body))


def _report_start(client: Client, run: JSONObject, wait: bool, reporting: Reporting) -> None:
    line = f"Run {run['number']} ({run['id']}) has started: {client.page(run['url'])}"
    if wait or reporting.implies_waiting:
        warn(line)
        reporting.finish(client, run)
    show(run, reporting.as_json, line)
