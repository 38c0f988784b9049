"""One call of an agent or a process, from its inputs to everything that is stored about it."""

import random
import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal
from typing import Any
from uuid import UUID

from django.utils import timezone

from orchestrator.calls.failures import ErrorKind, Failure
from orchestrator.traces.ids import new_trace_id
from orchestrator.traces.trace import Span

MOST_SPANS = 2000


@dataclass(slots=True)
class Call:
    inputs: dict[str, Any]
    traffic: str
    id: UUID = field(default_factory=new_trace_id)  # of its job, and of its trace
    created_at: datetime = field(default_factory=timezone.now)
    output: str | None = None
    error: str | None = None
    error_kind: ErrorKind | None = None
    spans: list[Span] = field(default_factory=list)
    build: str = ""
    seconds: float | None = 0
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost: Decimal | None = None
    is_unpriced: bool = False  # something answered, and so cost something, but how much is not known

    session: str = ""
    turns: Sequence[dict[str, Any]] = ()  # the inputs of earlier turns, which are sent first
    tool_responses: Sequence[dict[str, Any]] = ()
    used_responses: set[int] = field(default_factory=set)
    private_memory: dict[object, dict[str, Any]] = field(default_factory=dict)
    notices: set[str] = field(default_factory=set)
    _open: list[Span] = field(default_factory=list)
    _uncounted: bool = False

    @property
    def is_evaluation(self) -> bool:
        return self.traffic == "evaluation"

    @property
    def session_id(self) -> str:
        return self.session or self.id.hex

    @property
    def place(self) -> str:
        """The node and the hand-offs through which the agent now at work was reached."""
        return "/".join(span["name"] for span in self._open if span["kind"] in ("node", "tool"))

    def fail(self, kind: ErrorKind, message: str) -> None:
        self.error_kind, self.error = kind, message

    @contextmanager
    def span(self, kind: str, name: str, **facts: Any) -> Iterator[Span]:
        """A child of the innermost open span: a call does one thing at a time. Times are Unix microseconds."""
        if len(self.spans) >= MOST_SPANS:
            raise Failure(ErrorKind.STEP_LIMIT, f"The call took more than {MOST_SPANS:,} steps in all.")
        own, parent = f"{random.getrandbits(64):016x}", self._open[-1]["id"] if self._open else None
        span = {"id": own, "parentId": parent, "kind": kind, "name": name, "start": _microseconds(), **facts}
        self.spans.append(span)
        self._open.append(span)
        try:
            yield span
        except Failure as failure:
            span["error"] = failure.message
            raise
        finally:
            self._open.pop()
            span["end"] = _microseconds()

    def add_usage(self, tokens: tuple[int, int] | None, cost: Decimal | None) -> None:
        """Of one answered request. A total with an unknown part is unknown."""
        self._uncounted |= tokens is None
        self.is_unpriced |= cost is None
        self.cost = None if cost is None or self.is_unpriced else (self.cost or 0) + cost
        if tokens is None or self._uncounted:
            self.input_tokens = self.output_tokens = None
        else:
            self.input_tokens = (self.input_tokens or 0) + tokens[0]
            self.output_tokens = (self.output_tokens or 0) + tokens[1]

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


Answer = Callable[[Call, dict[str, Any]], Awaitable[str]]
"""An agent's or a process's answer to some inputs, as a part of a call. Raises Failure."""

Invoke = Callable[[Call], Awaitable[None]]
"""Fills the call in. It raises nothing but cancellation: a failure is recorded on the call."""


def _microseconds() -> int:
    return time.time_ns() // 1000
