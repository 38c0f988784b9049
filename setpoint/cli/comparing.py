"""The `sp evals runs compare` command."""

from typing import Annotated

import typer

from setpoint.cli.client import connect
from setpoint.cli.outcomes import print_summary
from setpoint.cli.terminal import AsJson, print_json
from setpoint_sdk.choices import Choice
from setpoint_sdk.summaries import Line, comparison_summary

Margin = Annotated[
    str | None, typer.Option(metavar="NUMBER", help="How far below the best a version may score. By default, 0.05.")
]
Metric = Annotated[str | None, typer.Option(metavar="NAME", help="Choose by this metric in place of the score.")]

CASES_OF_ONE = 100
CASES_OF_SEVERAL = 5


def compare(
    baseline: Annotated[str, typer.Argument(help="Its number or id.")],
    candidates: Annotated[list[str], typer.Argument(help="Up to six numbers or ids.")],
    margin: Margin = None,
    metric: Metric = None,
    limit: Annotated[
        int | None,
        typer.Option(
            min=1, max=1000, help=f"Most cases listed: {CASES_OF_ONE}, or {CASES_OF_SEVERAL} for each of several runs."
        ),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Set runs against a baseline, regressions first.

    With three or more runs, a margin or a metric, also name the cheapest that is shown to be as good as the best.
    """
    client = connect()
    baseline_id = client.run(baseline)["id"]
    candidate_ids = list(dict.fromkeys(client.run(candidate)["id"] for candidate in candidates))
    are_several = len(candidate_ids) > 1
    choice = None
    if are_several or margin is not None or metric is not None:
        choice = Choice(client, [baseline_id, *candidate_ids], margin, metric)
    joined_ids = ",".join(candidate_ids)
    if as_json:
        found = client.get(
            "/evaluations/compare", baseline=baseline_id, candidate=joined_ids, limit=limit or CASES_OF_ONE
        )
        print_json(found | {"choice": choice.data if choice else None})
        return
    most_cases = limit or (CASES_OF_SEVERAL if are_several else CASES_OF_ONE)
    print_summary(comparison_summary(client, baseline_id, joined_ids, most_cases))
    if choice:
        print_summary([Line(""), *choice.blocks()])
