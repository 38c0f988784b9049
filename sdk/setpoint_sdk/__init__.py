"""The Python client of Setpoint. Whatever is slow to import is imported where it is first used."""

from setpoint_sdk.client import Client
from setpoint_sdk.comparisons import Comparison
from setpoint_sdk.datasets import Dataset
from setpoint_sdk.errors import GateFailed, NotFound, SetpointError, Unreachable
from setpoint_sdk.evaluation import Eval
from setpoint_sdk.outputs import Output
from setpoint_sdk.recording import Recording
from setpoint_sdk.results import Result
from setpoint_sdk.runs import Metric, Run
from setpoint_sdk.scorers import Verdict, scorer
from setpoint_sdk.unsent import send_saved

__all__ = [
    "Client",
    "Comparison",
    "Dataset",
    "Eval",
    "GateFailed",
    "Metric",
    "NotFound",
    "Output",
    "Recording",
    "Result",
    "Run",
    "SetpointError",
    "Unreachable",
    "Verdict",
    "scorer",
    "send_saved",
]
