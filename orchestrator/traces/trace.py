"""Works out what a call did, from Setpoint's own spans and those that an HTTP agent sent. It uses no database.

`orchestrator.traces.spans` describes the keys of a span. A flag that is false is left out, so `"flag" in span` tests
it.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property

from orchestrator.traces.blind_spots import missing_spans, unreadable_spans
from orchestrator.traces.spans import (
    CALL_KINDS,
    INPUT_TOKENS,
    MOST_TOKENS,
    OUTPUT_TOKENS,
    Span,
    parents_first,
    tokens_of,
    tool_name,
)
from orchestrator.traces.steps import Steps
from orchestrator.traces.tree import SpanTree

__all__ = [
    "INPUT_TOKENS",
    "MOST_TOKENS",
    "OUTPUT_TOKENS",
    "Span",
    "Trace",
    "remote_calls",
    "submitted_spans",
    "tokens_of",
    "tool_name",
]


def remote_calls(spans: Sequence[Span]) -> list[Span]:
    """Returns the spans of requests to HTTP agents, and of answers that were submitted with a trace.

    What such an agent did shows only in the spans that it sends.
    """
    return [span for span in spans if "traceWait" in span]  # only they say how long to wait for an agent's spans


def submitted_spans(own: Sequence[Span]) -> int:
    """How many of the agent's spans came together with its answer."""
    return sum(span.get("submittedSpans", 0) for span in own)


@dataclass
class Trace:
    """All spans of one call: `own` are those that Setpoint recorded, and `received` those that agents sent."""

    own: Sequence[Span] = ()
    received: Sequence[Span] = ()
    is_settled: bool = True  # no span has come lately, so no more are expected
    is_cut: bool = False  # spans were refused, because the trace was too large
    # Leaves out what agents sent under a failed request, and refused tool calls: those that did not run, because the
    # tool is unknown or the arguments do not fit.
    only_what_counted: bool = False

    @cached_property
    def spans(self) -> list[Span]:
        """All spans, parents first. Received ones are copies, with the keys that `steps_by_request` adds."""
        own = list(self.own)
        if self.only_what_counted:
            own = [span for span in own if "refused" not in span]
        if not self.received:
            return own
        received = [span for steps in self.steps_by_request.values() for span in steps.spans]
        return parents_first([*own, *received])

    @cached_property
    def steps_by_request(self) -> dict[str | None, Steps]:
        """The received spans, grouped by the id of the nearest own span above them, or under None if there is none.

        Each span is a copy that has that id under `request`, and the findings of `Steps`, such as hand-offs.
        """
        if not self.received:
            return {}
        own_ids = {span["id"] for span in self.own}
        failed_ids = {span["id"] for span in self.own if "error" in span}
        groups = defaultdict[str | None, list[Span]](list)
        requests: dict[str | None, str | None] = {}  # for each span's id, the request that its children come under
        for span in parents_first([*self.own, *self.received]):
            if span["id"] in own_ids:
                requests[span["id"]] = span["id"]
                continue
            request = requests.get(span["parentId"])
            requests[span["id"]] = request
            if self.only_what_counted and request in failed_ids:
                continue
            copy = span.copy()
            copy["request"] = request
            groups[request].append(copy)
        return {request: Steps(spans) for request, spans in groups.items()}

    @property
    def is_recorded(self) -> bool:
        """Whether Setpoint observed the call.

        It did not if a user submitted an answer that was made elsewhere. Such an answer has no spans but those for the
        turns of its conversation.
        """
        return bool(self.own) and "submitted" not in self.own[0]

    @property
    def readings(self) -> list["Trace"]:
        """The views of this trace in which a check has to hold.

        One is the whole trace. If something failed, a second leaves out failed tries and refused calls. With only one
        view, a crash could hide a forbidden call, or a refused call could pass for a real one.
        """
        if not any("error" in span for span in self.own):
            return [self]
        return [self, replace(self, only_what_counted=True)]

    @cached_property
    def sent_by_request(self) -> list[list[Span]]:
        """For each answered request to an HTTP agent, the spans that came under it."""
        answered = [span["id"] for span in remote_calls(self.own) if "error" not in span]
        if not answered:
            return []
        sent: dict[str | None, list[Span]] = {request: [] for request in answered}
        for span in self.spans:
            if span.get("request") in sent:
                sent[span["request"]].append(span)
        return list(sent.values())

    @cached_property
    def gap(self) -> str | None:
        """A sentence for users on why the trace is incomplete, or None if all its spans seem to be here, and whole."""
        # An outline has the key "sentBytes". It lacks a span's long texts, so nothing can be ruled out by it.
        if self.sent_by_request and any("sentBytes" in span for span in self.received):
            return self.left_out or "Only outlines of the agent's spans were read."
        if self.lost_spans:
            return self.lost_spans
        if self.sent_by_request and not self.is_settled:
            return "The agent was still sending spans."
        return None

    @cached_property
    def lost_spans(self) -> str | None:
        """A sentence for users on which spans are missing, or None if the trace has at least an outline of each."""
        for span in self.own:
            if "spansMissing" in span:
                return span["spansMissing"]
        if not self.sent_by_request:
            return None if self.is_recorded else "This answer has no trace."
        if not self.received:
            return "The agent sent no spans."
        if not all(self.sent_by_request):
            return "The agent's root span did not arrive."
        if self.is_cut or len(self.received) < submitted_spans(self.own) or not self._is_one_tree():
            return "Some of the agent's spans are missing."
        return None

    @property
    def outlined_spans(self) -> int:
        """Of how many spans only an outline was kept, because the trace is too large."""
        return sum("isLeftOut" in span for span in self.received)

    @property
    def left_out(self) -> str | None:
        """Tells users what was not kept because the trace is too large. None if everything was kept."""
        losses = []
        if self.outlined_spans:
            losses.append(
                f"Long texts and attributes were left out of {self.outlined_spans:,} "
                f"of its {len(self.received):,} received spans."
            )
        if self.is_cut:
            losses.append("Some spans were refused, so its total calls, tokens and cost are not known.")
        return " ".join(["The trace is too large to keep whole.", *losses]) if losses else None

    def _is_one_tree(self) -> bool:
        """Whether every span descends from Setpoint's first one. Spans whose parents form a circle do not."""
        spans = [*self.own, *self.received]
        roots = SpanTree(parents_first(spans)).roots()
        connected = sum(root is self.own[0] for root in roots.values())
        return connected == len(spans)

    @cached_property
    def blind_spot(self) -> str | None:
        """A sentence for users on why a tool, model or memory call may have no span, or None if nothing suggests it."""
        if self.gap:
            return self.gap
        for steps in self.steps_by_request.values():
            for reason in unreadable_spans(steps):
                return reason
        return next(self._missing_spans(), None)

    @property
    def may_get_more_spans(self) -> bool:
        """Whether the trace lacks something that late spans could still supply."""
        if not self.sent_by_request or self.outlined_spans:
            return False
        if self.is_settled and any("submittedSpans" in span for span in self.own):
            return False  # the process that answered has sent all that it had
        return self.gap is not None or any(self._missing_spans())

    def _missing_spans(self) -> Iterator[str]:
        for steps in self.steps_by_request.values():
            yield from missing_spans(steps)
        for sent in self.sent_by_request:
            if not any(span["kind"] in CALL_KINDS for span in sent):
                yield "The agent's spans show no model, tool or memory call."

    def of_kind(self, *kinds: str) -> list[Span]:
        return [span for span in self.spans if span["kind"] in kinds]

    @cached_property
    def model_calls(self) -> list[Span]:
        """The model spans, without tries that failed before any answer, since those are not the agent's doing."""
        return [span for span in self.of_kind("model") if not span.get("error") or tokens_of(span)]

    @cached_property
    def tool_calls(self) -> list[Span]:
        return [span for span in self.tool_calls_and_transfers if "isTransfer" not in span]

    @cached_property
    def tool_calls_and_transfers(self) -> list[Span]:
        """The tool calls, including transfers: the tools through which frameworks let a model hand off to an agent."""
        # A memory span or a process's node has the key "tool" if it also counts as a tool call.
        return [span for span in self.spans if span["kind"] == "tool" or "tool" in span]

    @property
    def handoffs(self) -> list[str]:
        return [span["handoff"] for span in self.spans if "handoff" in span]

    @property
    def paths(self) -> list[list[str]]:
        """The nodes that each pass through a process took."""
        paths: dict[str | None, list[str]] = {process["id"]: [] for process in self.of_kind("process")}
        for node in self.of_kind("node"):
            if node["parentId"] in paths:
                paths[node["parentId"]].append(node["name"])
        return list(paths.values())

    @property
    def shows_all_model_calls(self) -> bool:
        for sent in self.sent_by_request:
            kinds = {span["kind"] for span in sent}
            if "model" not in kinds:
                return False
        return True

    @cached_property
    def tokens(self) -> tuple[int, int] | None:
        """The total input and output tokens, or None if those of any model call are unknown."""
        if not self.shows_all_model_calls:
            return None
        input_tokens = 0
        output_tokens = 0
        for span in self.model_calls:
            counts = tokens_of(span)
            if counts is None:
                return None
            input_tokens += counts[0]
            output_tokens += counts[1]
        return input_tokens, output_tokens

    @cached_property
    def cost(self) -> Decimal | None:
        """The total cost, or None if that of any model call is unknown."""
        costs = [span.get("cost") for span in self.model_calls]
        if None in costs or not self.shows_all_model_calls:
            return None
        return sum((Decimal(str(cost)) for cost in costs), Decimal(0))
