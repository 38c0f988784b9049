"""Reads what a user has named as the baseline: a run or a branch."""

import re

from setpoint_sdk.connection import Connection
from setpoint_sdk.errors import SetpointError
from setpoint_sdk.git import branch_name
from setpoint_sdk.values import JSONObject

RUN_NUMBER_OR_ID = r"(?i)(run[ #]*|#)?\d+|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"


def baseline_options(connection: Connection, wanted: str | int | None) -> JSONObject:
    """The part of a new run's options that names its baseline. A branch that is named like a run is refs/heads/12."""
    if wanted is None:
        return {}
    name = str(wanted).strip()
    if not name:  # as from a variable that CI has not set
        raise SetpointError("The baseline is empty. Give a run's number or a branch.")
    if re.fullmatch(RUN_NUMBER_OR_ID, name):
        return {"baselineRunId": connection.run(name)["id"]}
    return {"baselineBranch": branch_name(name)}
