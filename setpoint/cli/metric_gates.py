"""The options that set a gate's limits on named metrics, and the API's `metricGates` that they stand for."""

from typing import Annotated

import typer

from orchestrator.errors import Refusal
from orchestrator.text.jsontext import JSONObject

MetricMinimums = Annotated[
    list[str] | None, typer.Option("--metric-min", metavar="NAME=NUMBER", help="A metric's lowest mean. Repeat it.")
]
MetricDrops = Annotated[
    list[str] | None,
    typer.Option("--metric-max-drop", metavar="NAME=NUMBER", help="How far a metric may drop. Repeat it."),
]


def read_metric_gates(minimums: list[str] | None, drops: list[str] | None) -> JSONObject | None:
    """The value of `metricGates`, or None if neither option was given. The server checks the names and numbers."""
    gates: dict[str, dict[str, str]] = {}
    for option, limit, texts in (("--metric-min", "min", minimums), ("--metric-max-drop", "maxDrop", drops)):
        for text in texts or ():
            name, _, number = text.partition("=")
            if not name or not number:
                raise Refusal(f"Give {option} as NAME=NUMBER, such as mrr=0.8.")
            if limit in gates.setdefault(name, {}):
                raise Refusal(f"{option} is given twice for {name}.")
            gates[name][limit] = number
    return gates or None
