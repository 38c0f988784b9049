"""One call of an agent, from its inputs to everything that is stored about it."""

import secrets
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal
from enum import StrEnum
from typing import Any
from uuid import UUID

from django.utils import timezone

from orchestrator.storage.records import new_id


class ErrorKind(StrEnum):
    OUTAGE = "outage"
    TIMEOUT = "timeout"
    REFUSAL = "refusal"
    CUT_OFF = "cut_off"
    BAD_ANSWER = "bad_answer"
    BAD_REQUEST = "bad_request"
    SETUP = "setup"  # a bad key, no quota, a blocked address: every other call would fail too
    ROBOT_LOST = "robot_lost"
    INTERNAL = "internal"


@dataclass(slots=True)
class Call:
    inputs: dict[str, Any]
    traffic: str
    id: UUID = field(default_factory=new_id)  # of its job, and of its trace
    created_at: datetime = field(default_factory=timezone.now)
    output: str | None = None
    error: str | None = None
    error_kind: ErrorKind | None = None
    spans: list[dict[str, Any]] = field(default_factory=list)
    build: str = ""
    seconds: float = 0
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost: Decimal | None = None

    @property
    def is_unpriced(self) -> bool:
        """It was answered, so it cost something, but how much is not known."""
        return self.cost is None and (self.output is not None or self.input_tokens is not None)

    def fail(self, kind: ErrorKind, message: str) -> None:
        self.error_kind, self.error = kind, message

    def open_span(self, kind: str, name: str) -> dict[str, Any]:
        """The first span is the root. Times are Unix microseconds."""
        parent = self.spans[0]["id"] if self.spans else None
        span = {"id": secrets.token_hex(8), "parentId": parent, "kind": kind, "name": name, "start": _microseconds()}
        self.spans.append(span)
        return span

    def close_span(self, span: dict[str, Any], error: str | None = None) -> None:
        span["end"] = _microseconds()
        if error:
            span["error"] = error

    def job_columns(self) -> dict[str, Any]:
        return {
            "status": "failed" if self.error_kind else "completed",
            "output": self.output,
            "error": self.error,
            "error_kind": self.error_kind.value if self.error_kind else "",
            "spans": self.spans,
            "build": self.build,
            "seconds": self.seconds,
            "input_tokens": self.input_tokens,
            "output_tokens": self.output_tokens,
            "cost": self.cost,
        }


Invoke = Callable[[Call], Awaitable[None]]
"""Fills the call in. It raises nothing but cancellation: a failure is recorded on the call."""


def _microseconds() -> int:
    return time.time_ns() // 1000
