"""The entry point for reading and writing a workspace's datasets, runs and comparisons."""

import warnings
from collections.abc import Iterable
from datetime import datetime
from typing import Any

from setpoint_sdk.choices import Choice
from setpoint_sdk.comparisons import Comparison
from setpoint_sdk.connecting import default_connection
from setpoint_sdk.datasets import Dataset
from setpoint_sdk.json_values import to_json
from setpoint_sdk.runs import Run
from setpoint_sdk.sessions import read_session, send_feedback
from setpoint_sdk.values import JSONObject


class Client:
    """By default it uses SETPOINT_URL and SETPOINT_TOKEN, else the login of `sp login`, else the local installation."""

    def __init__(self, url: str | None = None, token: str | None = None) -> None:
        self.connection = default_connection(url, token)

    def datasets(self) -> list[Dataset]:
        return [Dataset(self.connection, data) for data in self.connection.all("/evaluations/datasets")]

    def dataset(self, name_or_id: str) -> Dataset:
        return Dataset(self.connection, self.connection.dataset(name_or_id))

    def create_dataset(self, name: str, *, agent: str | None = None, **fields: Any) -> Dataset:
        """`agent` is a key, a name or an id. The other keywords are the API's, such as `evaluators`."""
        body = to_json(fields | {"name": name})
        if agent is not None:
            body["agentId"] = self.connection.agent(agent)["id"]
        return Dataset(self.connection, self.connection.post("/evaluations/datasets", body))

    def runs(self, dataset: Dataset | str | None = None, *, limit: int = 100, **filters: Any) -> list[Run]:
        """The newest runs first, and at most 1,000. The filters are the API's, such as `status`."""
        if isinstance(dataset, str):
            dataset = self.dataset(dataset)
        dataset_id = dataset.id if dataset else None
        page = self.connection.get("/evaluations/runs", datasetId=dataset_id, limit=limit, **filters)
        return [Run(self.connection, data) for data in page["items"]]

    def run(self, number_or_id: int | str) -> Run:
        return Run(self.connection, self.connection.run(str(number_or_id)))

    def search(self, words: str | None = None, *, limit: int = 100, **filters: Any) -> list[JSONObject]:
        """Returns the production jobs with all of these words in their messages: the newest first, and at most 1,000.

        The filters are the API's, such as `tool` and `minCost`. A time may be a `datetime`.
        """
        query = {name: value.isoformat() if isinstance(value, datetime) else value for name, value in filters.items()}
        page = self.connection.get("/jobs", q=words, limit=limit, **{"traffic": "production", **query})
        if page.get("unindexed"):
            warnings.warn(
                f"Jobs that are still being indexed, and may be missing: {page['unindexed']:,}.", stacklevel=2
            )
        return list(page["items"])

    def compare(self, baseline: Run | int | str, candidate: Run | int | str) -> Comparison:
        if not isinstance(candidate, Run):
            candidate = self.run(candidate)
        return candidate.compare(baseline)

    def choose(
        self, runs: Iterable[Run | int | str], *, margin: float | None = None, metric: str | None = None
    ) -> Choice:
        """Finds the cheapest run that is shown to be no worse than the best by the margin, which is 0.05 by default."""
        ids = [(run if isinstance(run, Run) else self.run(run)).id for run in runs]
        return Choice(self.connection, ids, margin, metric)

    def session(self, session_id: str) -> JSONObject:
        """A conversation as the API gives it. Its `turns` are oldest first, each with its `feedback`."""
        return read_session(self.connection, session_id)

    def send_feedback(
        self,
        trace_id: str,
        name: str,
        value: bool | float | str,
        comment: str | None = None,
        *,
        negative: bool | None = None,
    ) -> None:
        """Passes on an end user's rating of a trace, which may arrive later."""
        send_feedback(self.connection, trace_id, name, value, comment, negative)

    def __repr__(self) -> str:
        place = "this machine" if self.connection.is_local else self.connection.url
        return f"<Client for {self.connection.me['workspace']!r} on {place}>"
