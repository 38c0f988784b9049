"""The Python client of Setpoint. Whatever is slow to import is imported where it is first used."""

from setpoint_sdk.errors import GateFailed, NotFound, SetpointError, Unreachable
from setpoint_sdk.evaluation import Eval
from setpoint_sdk.outputs import Output
from setpoint_sdk.recording import Recording
from setpoint_sdk.runs import Metric, Run
from setpoint_sdk.scorers import Verdict, scorer
from setpoint_sdk.unsent import send_saved

__all__ = [
    "Eval",
    "GateFailed",
    "Metric",
    "NotFound",
    "Output",
    "Recording",
    "Run",
    "SetpointError",
    "Unreachable",
    "Verdict",
    "scorer",
    "send_saved",
]
