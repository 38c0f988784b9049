"""One case's result in a run."""

import json
from dataclasses import dataclass, field
from typing import Any

from setpoint_sdk.values import JSONObject


@dataclass(frozen=True)
class Result:
    """With repeats, the output and the verdicts are those of an attempt that had the case's outcome."""

    name: str
    outcome: str  # passed, failed, error or ungraded
    score: float  # 0 for an error or an ungraded case, as in the run's average
    reason: str  # the first thing that went wrong, if anything did
    output: Any  # text, or the object or list that the text spells; None for an error
    metrics: dict[str, float | None]  # None is a missing value, which counts as 0
    data: JSONObject = field(repr=False)  # the API's own object, with every field

    @classmethod
    def of(cls, name: str, data: JSONObject) -> "Result":
        output = _structure_or_text(data["output"])
        return cls(name, data["outcome"], float(data["score"] or 0), data["reason"], output, data["metrics"], data)

    def metric_cells(self, names: list[str]) -> dict[str, float | None]:
        """The metrics as a DataFrame's cells: 0 if one is missing, as in the mean, and None if it does not apply."""
        return {f"metric.{name}": (self.metrics[name] or 0.0) if name in self.metrics else None for name in names}


def _structure_or_text(text: str | None) -> Any:
    if text is None or not text.lstrip().startswith(("{", "[")):
        return text
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text
