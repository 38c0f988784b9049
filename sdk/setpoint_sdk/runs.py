"""A run, as Python code sees it."""

from collections.abc import Callable
from dataclasses import dataclass

from setpoint_sdk.connection import Connection
from setpoint_sdk.errors import GateFailed
from setpoint_sdk.printing import warn
from setpoint_sdk.summaries import Block, as_text, run_summary
from setpoint_sdk.values import JSONObject
from setpoint_sdk.waiting import wait_for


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
        return run_summary(self.connection, self.data, None, baseline_option)

    def __repr__(self) -> str:
        return f"<Run {self.number} {self.status}: {self.data['passed']:,} of {self.data['items']:,} passed>"
