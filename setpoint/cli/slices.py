"""The commands that show a run by slice and by class."""

from decimal import Decimal
from typing import Annotated

import typer

from evals.evaluators.scoring.metric_wording import show_change, show_metric
from evals.evaluators.scoring.slice_wording import what_it_got, worst_case_note
from orchestrator.text.figures import percent
from orchestrator.text.jsontext import JSONObject
from setpoint.cli.client import connect
from setpoint.cli.terminal import AsJson, print_json, say, table

Run = Annotated[str, typer.Argument(help="Its number or id.")]


def slices(
    run: Run,
    by: Annotated[str | None, typer.Option(help="tag, or a metadata key. By default, where a slice got worse.")] = None,
    baseline: Annotated[str | None, typer.Option(help="The run to set it against. By default, its own.")] = None,
    as_json: AsJson = False,
) -> None:
    """Break a run down by tag or by a metadata key."""
    client = connect()
    baseline_id = client.run(baseline)["id"] if baseline else baseline
    reply = client.get(f"/evaluations/runs/{client.run(run)['id']}/slices", by=by, baseline=baseline_id)
    if as_json:
        print_json(reply)
        return
    if reply["summary"]:
        say(reply["summary"], "failed" if reply["worst"] else "")
    metrics = list(dict.fromkeys(metric for row in reply["slices"] for metric in row["metrics"]))
    headings = ["Slice", "Cases", "Pass rate", "95% interval", "Score", *metrics, "Errors", "No verdict"]
    if reply["summary"]:
        headings += ["Change", "Finding"]
    if reply["slices"]:
        table(headings, [_slice_row(row, metrics) for row in reply["slices"]])
    else:
        say(f"There are no slices by {reply['by']}.")
    others = [choice for choice in reply["choices"] if choice != reply["by"]]
    for line in (reply["note"], others and f"Also --by {', '.join(others)}."):
        if line:
            say(line)
    say(client.page(reply["url"]))


def _slice_row(row: JSONObject, metrics: list[str]) -> list[object]:
    low, high = row["passRateInterval"]
    cells = [row["name"], row["cases"], percent(row["passRate"]), f"{percent(low)}–{percent(high)}"]
    cells.append(_show(row["avgScore"]))
    cells += [_show(row["metrics"][metric]["mean"]) if metric in row["metrics"] else "" for metric in metrics]
    cells += [row["errors"], row["noVerdict"]]
    if row["change"]:
        change = row["change"]["passRate"]["change"]
        cells += ["" if change is None else show_change(change), row["change"]["finding"]]
    return cells


def classes(
    run: Run,
    field: Annotated[str | None, typer.Option(help="The field of structured answers that has the label.")] = None,
    limit: Annotated[int, typer.Option(min=0, help="Most confusions listed.")] = 20,
    as_json: AsJson = False,
) -> None:
    """Show a classifier's precision, recall and F1 by class, and its confusions."""
    client = connect()
    reply = client.get(f"/evaluations/runs/{client.run(run)['id']}/classes", field=field)
    if as_json:
        print_json(reply)
        return
    of_field = f" of {reply['field']}" if reply["field"] else ""
    say(f"Accuracy{of_field} {percent(reply['accuracy'])}, macro F1 {_show(reply['macroF1'])}.")
    note = worst_case_note(reply)
    if note:
        say(note, "error")
    figures = ("f1", "precision", "recall")
    rows = [[row["label"], *(_show(row[name]) for name in figures), row["support"]] for row in reply["classes"]]
    table(["Class", "F1", "Precision", "Recall", "Support"], rows)
    confusions = [[row["expected"], what_it_got(row), row["count"]] for row in reply["confusions"][:limit]]
    if confusions:
        say()
        table(["Expected", "Got", "Answers"], confusions)
    say(client.page(reply["url"]))


def _show(value: float) -> str:
    return show_metric(Decimal(str(value)))
