"""A run set against a baseline, as Python code sees it."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from setpoint_sdk.connection import Connection
from setpoint_sdk.frames import dataframe
from setpoint_sdk.notebook import as_html
from setpoint_sdk.results import Result
from setpoint_sdk.summaries import Block, as_text, comparison_summary
from setpoint_sdk.values import JSONObject

if TYPE_CHECKING:
    import pandas

CASES_SHOWN = 20


@dataclass(frozen=True)
class MetricChange:
    baseline: float | None  # the baseline's mean; None if it has no such metric
    mean: float | None
    change: float | None  # over the cases that both runs have
    p_value: float
    finding: str  # such as "clearly worse" or "could be noise"


@dataclass(frozen=True)
class ComparedCase:
    name: str
    change: str  # regressed, noVerdict, improved, outcomeChanged, oneRunOnly, outputChanged or same
    baseline: Result | None  # None if that run has no such case
    candidate: Result | None


class Comparison:
    """`data` is the API's own object, with every figure but without the cases."""

    def __init__(self, connection: Connection, baseline_id: str, candidate_id: str) -> None:
        self.connection = connection
        self._ids = {"baseline": baseline_id, "candidate": candidate_id}
        self.data: JSONObject = connection.get("/evaluations/compare", **self._ids, limit=1)
        del self.data["items"]

    @property
    def url(self) -> str:
        return self.connection.url + str(self.data["url"])

    @property
    def regressions(self) -> int:
        return int(self.data["regressions"])

    @property
    def improvements(self) -> int:
        return int(self.data["improvements"])

    @property
    def p_value(self) -> float:
        """Of the exact McNemar test on the cases' outcomes."""
        return float(self.data["pValue"])

    @property
    def metrics(self) -> dict[str, MetricChange]:
        return {
            name: MetricChange(
                metric["baseline"], metric["mean"], metric["change"], metric["pValue"], metric["finding"]
            )
            for name, metric in self.data["metrics"].items()
        }

    def cases(self, change: str | None = None) -> list[ComparedCase]:
        """All cases with the regressions first, or only those with one kind of change."""
        cases = []
        for item in self.connection.all("/evaluations/compare", **self._ids, group=change):
            name = item["name"]
            sides = [item["baseline"], item["candidates"][0]]
            before, now = [Result.of(name, side) if side else None for side in sides]
            cases.append(ComparedCase(name, item["change"], before, now))
        return cases

    def to_dataframe(self) -> "pandas.DataFrame":
        """A row for each case, with the columns of both runs."""
        metrics = list(self.data["metrics"])
        rows = []
        for case in self.cases():
            row = {"name": case.name, "change": case.change}
            rows.append(row | _cells(case.baseline, "baseline.", metrics) | _cells(case.candidate, "", metrics))
        numbers = ["score", *(f"metric.{name}" for name in metrics)]
        texts = ["outcome", "output", "reason"]
        paired = [f"{side}{column}" for column in [*numbers, *texts] for side in ("baseline.", "")]
        return dataframe(rows, ["name", "change", *paired], paired[: 2 * len(numbers)])

    def summary(self) -> str:
        return as_text(self._summary())

    def _summary(self) -> list[Block]:
        return comparison_summary(self.connection, self._ids["baseline"], self._ids["candidate"], CASES_SHOWN)

    def __repr__(self) -> str:
        runs = f"Run {self.data['run']['number']} against Run {self.data['baseline']['number']}"
        return f"<{runs}: {self.regressions:,} regressed, {self.improvements:,} improved>"

    def _repr_html_(self) -> str:
        return as_html(self._summary())


def _cells(result: Result | None, prefix: str, metrics: list[str]) -> JSONObject:
    if result is None:
        return {}
    cells = {"score": result.score, "outcome": result.outcome, "output": result.output, "reason": result.reason}
    cells |= result.metric_cells(metrics)
    return {prefix + column: value for column, value in cells.items()}
