"""A run, as Python code sees it."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from setpoint_sdk.comparisons import Comparison
from setpoint_sdk.connection import Connection
from setpoint_sdk.errors import GateFailed, SetpointError
from setpoint_sdk.frames import dataframe
from setpoint_sdk.notebook import as_html
from setpoint_sdk.printing import warn
from setpoint_sdk.results import Result
from setpoint_sdk.summaries import Block, as_text, run_summary
from setpoint_sdk.values import JSONObject
from setpoint_sdk.waiting import wait_for

if TYPE_CHECKING:
    import pandas

FORMAT_OF_SUFFIX = {".xml": "junit", ".md": "markdown", ".csv": "csv", ".json": "json"}
_KEY_OF_COLUMN = {  # a DataFrame's columns that come straight from the API
    "input": "input",
    "expected": "expectedOutput",
    "reason": "reason",
    "change": "change",
    "tags": "tags",
    "metadata": "metadata",
    "seconds": "durationSeconds",
    "cost": "cost",
    "trace_id": "traceId",
}


@dataclass(frozen=True)
class Gate:
    status: str  # passed, failed, inconclusive or none
    reasons: list[str]


@dataclass(frozen=True)
class Metric:
    mean: float
    interval: tuple[float, float]  # 95%
    cases: int  # how many it applies to
    missing: int  # of those, the ones with an error or without a verdict, which count as 0


class Run:
    """A run as it was when it was last read. `data` is the API's own object, with every field."""

    def __init__(self, connection: Connection, data: JSONObject) -> None:
        self.connection = connection
        self.data = data
        self._path = f"/evaluations/runs/{data['id']}"

    @property
    def id(self) -> str:
        return str(self.data["id"])

    @property
    def number(self) -> int:
        return int(self.data["number"])

    @property
    def url(self) -> str:
        return self.connection.url + str(self.data["url"])

    @property
    def status(self) -> str:
        """It is queued, running, completed, failed or cancelled."""
        return str(self.data["status"])

    @property
    def succeeded(self) -> bool:
        """Whether it completed, and its gate passed or, without one, every case did."""
        return bool(self.data["succeeded"])

    @property
    def failed_fast(self) -> bool:
        """Whether it stopped because it could no longer pass."""
        return bool(self.data.get("failedFast"))

    @property
    def cached(self) -> int:
        """How many of its answers came from the cache."""
        return int(self.data.get("cached", 0))

    @property
    def pass_rate(self) -> float:
        return float(self.data["passRate"])

    @property
    def avg_score(self) -> float:
        return float(self.data["avgScore"])

    @property
    def metrics(self) -> dict[str, Metric]:
        metrics = {}
        for name, metric in self.data["metrics"].items():
            low, high = metric["interval"]
            metrics[name] = Metric(float(metric["mean"]), (float(low), float(high)), metric["cases"], metric["missing"])
        return metrics

    @property
    def gate(self) -> Gate:
        return Gate(self.data["gate"]["status"], self.data["gate"]["reasons"])

    def results(self, **filters: Any) -> list[Result]:
        """One for each case that has a result. The filters are the API's, such as `outcome` and `tag`."""
        return [Result.of(item["name"], item) for item in self.connection.all(f"{self._path}/results", **filters)]

    def to_dataframe(self, **filters: Any) -> "pandas.DataFrame":
        """A row for each result. The means of `score` and of the metrics' columns are those of a completed run."""
        metrics = list(self.data["metrics"])
        rows = []
        for result in self.results(**filters):
            row = {"name": result.name, "outcome": result.outcome, "score": result.score, "output": result.output}
            row |= {column: result.data.get(key) for column, key in _KEY_OF_COLUMN.items()}
            rows.append(row | result.metric_cells(metrics))
        numbers = ["score", *(f"metric.{name}" for name in metrics)]
        columns = ["name", "outcome", *numbers, "output", *_KEY_OF_COLUMN]
        return dataframe(rows, columns, [*numbers, "seconds", "cost"])

    def compare(self, baseline: "Run | int | str | None" = None) -> Comparison:
        """Sets this run against another, given as a `Run`, a number or an id. By default, against its own baseline."""
        if isinstance(baseline, Run):
            baseline_id = baseline.id
        elif baseline is not None:
            baseline_id = self.connection.run(str(baseline))["id"]
        elif self.data["baselineRunId"]:
            baseline_id = self.data["baselineRunId"]
        else:
            raise SetpointError(f"Run {self.number} has no baseline. Name a run to compare it with.")
        return Comparison(self.connection, baseline_id, self.id)

    def export(self, file: str | os.PathLike[str]) -> None:
        """Writes the run as CSV, JSON, JUnit XML or Markdown, as the file's name says."""
        path = Path(file)
        if path.suffix.lower() not in FORMAT_OF_SUFFIX:
            raise SetpointError(f"End {path.name} in one of {', '.join(FORMAT_OF_SUFFIX)}.")
        self.connection.download(f"{self._path}/export", path, format=FORMAT_OF_SUFFIX[path.suffix.lower()])

    def refresh(self) -> "Run":
        self.data = self.connection.get(self._path)
        return self

    def cancel(self) -> "Run":
        self.data = self.connection.post(f"{self._path}/cancel")
        return self

    def resume(self) -> "Run":
        """Goes on with the cases that have no result."""
        self.data = self.connection.post(f"{self._path}/resume")
        return self

    def retry(self) -> "Run":
        """Starts a new run, which redoes only outages, time-outs and missing verdicts."""
        return Run(self.connection, self.connection.post(f"{self._path}/retry"))

    def wait(self, timeout: float | None = None, *, advance: Callable[[int], None] = lambda done: None) -> "Run":
        """Waits until the run has ended. After `timeout` seconds it cancels the run."""
        self.data = wait_for(self.connection, self.data, timeout, advance=advance, warn=warn)
        return self

    def assert_gate(self) -> None:
        """Raises `GateFailed`, with the run's summary, unless the run succeeded."""
        __tracebackhide__ = True  # pytest then points to the caller
        if not self.succeeded:
            raise GateFailed(self.summary())

    def summary(self, baseline_option: str = "baseline=") -> str:
        """The figures, the comparison with the baseline, the cases that did not pass and the verdict, as text."""
        return as_text(self._summary(baseline_option))

    def _summary(self, baseline_option: str) -> list[Block]:
        return run_summary(self.connection, self.data, baseline_option)

    def __repr__(self) -> str:
        return f"<Run {self.number} {self.status}: {self.data['passed']:,} of {self.data['items']:,} passed>"

    def _repr_html_(self) -> str:
        return as_html(self._summary("baseline="))
