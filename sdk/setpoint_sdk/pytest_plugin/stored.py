"""Asks the server about an evaluation before its tests run."""

import json
from dataclasses import dataclass, field

from setpoint_sdk.cases import published_cases
from setpoint_sdk.connection import Connection
from setpoint_sdk.pytest_plugin.messages import Plan
from setpoint_sdk.values import JSONObject


@dataclass(frozen=True)
class StoredCases:
    of_baseline: list[JSONObject] = field(default_factory=list)  # or the newest, while there is no baseline
    newest: list[JSONObject] = field(default_factory=list)  # as any branch has synced them last


def check_evaluation(connection: Connection, plan: Plan, name: str, git: JSONObject) -> StoredCases:
    """Raises the server's refusal of the name, the gate or an evaluator. Returns the cases that the evaluation had."""
    specs = (spec for case in plan.cases.values() if case.evaluation == name for spec in case.evaluators)
    distinct_specs = {json.dumps(spec): spec for spec in specs}
    outline = {"name": name, "gate": plan.evaluations[name].gate, "evaluators": list(distinct_specs.values())}
    known = connection.post("/evaluations/suites/check", outline | git)
    if known["datasetId"] is None:
        return StoredCases()
    newest = published_cases(connection, known["datasetId"], known["newestVersion"])
    if known["baselineVersion"] in (None, known["newestVersion"]):
        return StoredCases(newest, newest)
    return StoredCases(published_cases(connection, known["datasetId"], known["baselineVersion"]), newest)
