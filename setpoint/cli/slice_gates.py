"""The options that set a gate's limits on slices, and the API's `sliceGates` that they stand for."""

from typing import Annotated

import typer

from orchestrator.errors import Refusal
from orchestrator.text.jsontext import JSONObject

SliceMinimums = Annotated[
    list[str] | None,
    typer.Option("--slice-min", metavar="SLICE:NUMBER", help="A slice's lowest average, as tag=vip:0.9. Repeat it."),
]
SliceRegressions = Annotated[
    list[str] | None,
    typer.Option("--slice-max-regressions", metavar="SLICE:COUNT", help="A slice's most regressions. Repeat it."),
]


def read_slice_gates(minimums: list[str] | None, regressions: list[str] | None) -> JSONObject | None:
    """The value of `sliceGates`, or None if neither option was given. The server checks the names and numbers."""
    gates: dict[str, JSONObject] = {}
    options = (("--slice-min", "minPassScore", minimums), ("--slice-max-regressions", "maxRegressions", regressions))
    for option, limit, texts in options:
        for text in texts or ():
            name, _, number = text.rpartition(":")
            if not name or not number:
                raise Refusal(f"Give {option} as SLICE:NUMBER, such as metadata.language=de:1.")
            if limit in gates.setdefault(name, {}):
                raise Refusal(f"{option} is given twice for {name}.")
            gates[name][limit] = int(number) if number.isdecimal() else number
    return gates or None
