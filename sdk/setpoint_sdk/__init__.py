"""The Python client of Setpoint. Whatever is slow to import is imported where it is first used."""

from setpoint_sdk.errors import GateFailed, NotFound, SetpointError, Unreachable
from setpoint_sdk.runs import Metric, Run

__all__ = [
    "GateFailed",
    "Metric",
    "NotFound",
    "Run",
    "SetpointError",
    "Unreachable",
]
