"""The cheapest of several runs that is shown to be no worse than the best by a margin, as Python code sees it."""

from collections.abc import Sequence
from dataclasses import dataclass

from setpoint_sdk.connection import Connection
from setpoint_sdk.notebook import as_html
from setpoint_sdk.runs import Run
from setpoint_sdk.summaries import Block, as_text, choice_summary
from setpoint_sdk.values import JSONObject


@dataclass(frozen=True)
class Version:
    run: Run
    mean: float  # of the score, or of the metric
    cost: float | None  # of one answer, in dollars
    finding: str  # withinMargin, worse or undecided
    more_cases: int | None  # about how many would show an undecided version to be within the margin


class Choice:
    """`data` is the API's own object."""

    def __init__(
        self,
        connection: Connection,
        run_ids: Sequence[str],
        margin: float | str | None = None,
        metric: str | None = None,
    ) -> None:
        self.connection = connection
        self._query: JSONObject = {"runs": ",".join(run_ids), "margin": margin, "metric": metric}
        self.data: JSONObject = connection.get("/evaluations/choice", **self._query)

    @property
    def url(self) -> str:
        return self.connection.url + str(self.data["url"])

    @property
    def chosen(self) -> Run | None:
        """None if it cannot be told."""
        return next((version.run for version in self.versions if version.run.id == self.data["chosenRunId"]), None)

    @property
    def more_cases(self) -> int | None:
        """About how many more cases could give a choice, or a cheaper one."""
        more: int | None = self.data["moreCases"]
        return more

    @property
    def versions(self) -> list[Version]:
        """Empty if a run is unfinished, or the runs differ in their cases or scoring."""
        return [
            Version(Run(self.connection, each["run"]), each["mean"], each["cost"], each["finding"], each["moreCases"])
            for each in self.data["versions"]
        ]

    def summary(self) -> str:
        return as_text(self.blocks())

    def blocks(self) -> list[Block]:
        """The summary's table and lines."""
        return choice_summary(self.connection, self._query)

    def __repr__(self) -> str:
        return f"<{self.data['summary']}>"

    def _repr_html_(self) -> str:
        return as_html(self.blocks())
