"""What an attempt at a case gives, on its way to a `Recording`."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from setpoint_sdk.scorers import Verdict
from setpoint_sdk.values import JSONObject


@dataclass(slots=True)
class Output:
    """What one attempt at a case gave: an `output`, or else an `error`."""

    name: str | None = None
    output: Any = None
    error: str | None = None
    attempt: int = 1
    seconds: float | None = None
    timed_out: bool = False
    verdicts: Mapping[str, Verdict] = field(default_factory=dict)  # by the scorer's name
    earlier_outputs: Iterable[Any] = ()  # the answers to the case's earlier turns
    position: int | None = None  # in place of the name: the case's place among all of the suite's, from 1
    extra: JSONObject = field(default_factory=dict)  # further keys of the API's output, such as its trace
