"""The Python client of Setpoint. Each part is imported when it is first used, since pytest always loads the plugin."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from setpoint_sdk.choices import Choice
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
    "Choice",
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

_MODULES = {
    "Choice": "choices",
    "Client": "client",
    "Comparison": "comparisons",
    "Dataset": "datasets",
    "Eval": "evaluation",
    "GateFailed": "errors",
    "Metric": "runs",
    "NotFound": "errors",
    "Output": "outputs",
    "Recording": "recording",
    "Result": "results",
    "Run": "runs",
    "SetpointError": "errors",
    "Unreachable": "errors",
    "Verdict": "scorers",
    "scorer": "scorers",
    "send_saved": "unsent",
}

if not TYPE_CHECKING:  # or a type checker would accept any name

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
