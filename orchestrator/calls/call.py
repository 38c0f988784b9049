"""One call of an agent or a process, from its inputs to everything that is stored about it."""

import random
import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal
from typing import Unpack
from uuid import UUID

from django.utils import timezone

from orchestrator.calls.cache.caching import Caching, FreshReply
from orchestrator.calls.failures import ErrorKind, Failure
from orchestrator.calls.simulated import SimulatedUser, simulation_in
from orchestrator.text.file_references import file_ids_in
from orchestrator.text.jsontext import JSONObject
from orchestrator.traces.ids import new_trace_id
from orchestrator.traces.spans import Simulation, Span, SpanDetails

MOST_SPANS = 2000


@dataclass(slots=True)
class Call:
    """The caller gives the inputs. The agent or process that it is passed to fills in the rest."""

    inputs: JSONObject
    traffic: str  # why the call is made, such as "evaluation" or "production"
    id: UUID = field(default_factory=new_trace_id)  # of its job, and of its trace
    created_at: datetime = field(default_factory=timezone.now)
    output: str | None = None
    error: str | None = None
    error_kind: ErrorKind | None = None
    spans: list[Span] = field(default_factory=list)
    build: str = ""  # the version that an HTTP agent states for itself, in the header X-Build-Id
    seconds: float | None = 0
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost: Decimal | None = None
    is_unpriced: bool = False  # a request was answered, but its cost is not known
    had_a_key_removed: bool = False  # from what a tool or a node replied
    has_been_served: bool = False  # a service may have worked on one of its requests
    is_throttled: bool = False  # it waits for a rate limit

    session: str = ""  # the id of the conversation that the call belongs to, if it has one
    turns: Sequence[JSONObject] = ()  # the inputs of earlier turns, which are sent first
    user: SimulatedUser | None = None  # writes the turns as the call goes on. `inputs` are then the latest turn's.
    tool_responses: Sequence[JSONObject] = ()  # a case's prepared responses, which stand in for real tools
    further_files: list[str] = field(default_factory=list)  # ids of files that its inputs lack, as from its session
    used_responses: set[int] = field(default_factory=set)  # indexes into `tool_responses`
    # What agents remember for the length of this call only, by agent id. It is never stored.
    private_memory: dict[UUID | None, JSONObject] = field(default_factory=dict)
    notices: set[str] = field(default_factory=set)  # for the run's page, such as a setting that was not sent

    caching: Caching | None = None  # without it, every request goes to its model
    fresh_replies: list[FreshReply] = field(default_factory=list)  # for the cache, if the call ends well
    cached_calls: int = 0  # how many of its requests to models the cache answered
    saved_cost: Decimal | None = Decimal(0)  # what those would have cost, or None if that is not known

    _open_spans: list[Span] = field(default_factory=list)
    _has_unknown_tokens: bool = False

    def __post_init__(self) -> None:
        if self.traffic == "production":
            self.caching = None

    @property
    def full_cost(self) -> Decimal | None:
        """What the call would have cost without the cache. Versions are compared by this, and not by `cost`."""
        return None if self.cost is None or self.saved_cost is None else self.cost + self.saved_cost

    @property
    def simulation(self) -> Simulation | None:
        """The record of its simulated user, which a stored call has too."""
        return simulation_in(self.spans)

    @property
    def is_evaluation(self) -> bool:
        return self.traffic == "evaluation"

    @property
    def file_ids(self) -> set[str]:
        """The ids of the files that the call may send."""
        return {*file_ids_in([self.inputs, *self.turns]), *self.further_files}

    @property
    def has_only_waited(self) -> bool:
        """Whether the call waits for a rate limit and has had no effect, so that it can be dropped and made anew."""
        return self.is_throttled and not self.has_been_served

    @property
    def session_id(self) -> str:
        return self.session or self.id.hex

    @property
    def agent_path(self) -> str:
        """The names of the nodes and hand-off tools through which the current agent was reached, joined by "/"."""
        return "/".join(span["name"] for span in self._open_spans if span["kind"] in ("node", "tool"))

    def fail(self, kind: ErrorKind, message: str) -> None:
        self.error_kind = kind
        self.error = message

    @contextmanager
    def span(self, kind: str, name: str, **details: Unpack[SpanDetails]) -> Iterator[Span]:
        """Open a child of the innermost open span, since a call does one thing at a time. Times are in microseconds."""
        if len(self.spans) >= MOST_SPANS:
            raise Failure(ErrorKind.STEP_LIMIT, f"The call took more than {MOST_SPANS:,} steps in all.")
        span_id = f"{random.getrandbits(64):016x}"
        parent_id = self._open_spans[-1]["id"] if self._open_spans else None
        start = _microseconds()
        span: Span = {
            "id": span_id,
            "parentId": parent_id,
            "kind": kind,
            "name": name,
            "start": start,
            "end": start,
            **details,
        }
        self.spans.append(span)
        self._open_spans.append(span)
        try:
            yield span
        except Failure as failure:
            span["error"] = failure.message
            raise
        finally:
            self._open_spans.pop()
            span["end"] = _microseconds()

    def spans_so_far(self) -> list[Span]:
        """The spans of a call that is still going, for another thread to read. Open ones are marked as unfinished."""
        copies = {span["id"]: deepcopy(span) for span in self._open_spans}  # only an open span can still change
        for copy in copies.values():
            copy["unfinished"] = True
            copy["end"] = _microseconds()
        return [copies.get(span["id"], span) for span in self.spans]

    def add_usage(self, tokens: tuple[int, int] | None, cost: Decimal | None) -> None:
        """Add one request's input and output tokens, and its cost. A total with an unknown part is unknown."""
        self._has_unknown_tokens |= tokens is None
        self.is_unpriced |= cost is None
        if cost is None or self.is_unpriced:
            self.cost = None
        else:
            self.cost = (self.cost or 0) + cost
        if tokens is None or self._has_unknown_tokens:
            self.input_tokens = None
            self.output_tokens = None
        else:
            self.input_tokens = (self.input_tokens or 0) + tokens[0]
            self.output_tokens = (self.output_tokens or 0) + tokens[1]

    def add_cached_usage(self, tokens: tuple[int, int] | None, cost: Decimal | None) -> None:
        """Add a request that the cache answered. Its tokens count as ever, and its cost is saved."""
        self.add_usage(tokens, Decimal(0))
        self.cached_calls += 1
        self.saved_cost = None if cost is None or self.saved_cost is None else self.saved_cost + cost

    def job_columns(self) -> dict[str, object]:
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
            "cached_calls": self.cached_calls or None,
            "saved_cost": self.saved_cost if self.cached_calls else None,
        }


Answer = Callable[[Call, JSONObject], Awaitable[str]]
"""A function that returns an agent's or a process's answer to some inputs, as a part of a call. It raises Failure."""

Invoke = Callable[[Call], Awaitable[None]]
"""A function that makes a whole call, and puts the output or the failure on it. It raises nothing but cancellation."""


def _microseconds() -> int:
    return time.time_ns() // 1000
