"""What a call did, read from Setpoint's own spans and those that an HTTP agent sent. It knows no database."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import Any

Span = dict[str, Any]

INPUT_TOKENS, OUTPUT_TOKENS = "gen_ai.usage.input_tokens", "gen_ai.usage.output_tokens"
MOST_TOKENS = 100_000_000  # a count beyond it is nonsense
STEP_KINDS = ("model", "tool", "memory")


def walk(spans: Sequence[Span]) -> Iterator[tuple[Span, tuple[Span, ...]]]:
    """Each span with its ancestors, parents first. Only siblings are ordered by time: two machines' clocks differ."""
    ids, children = {span["id"] for span in spans}, defaultdict[str | None, list[Span]](list)
    for span in sorted(spans, key=lambda span: span["start"]):
        children[span["parentId"] if span["parentId"] in ids else None].append(span)
    stack: list[tuple[Span, tuple[Span, ...]]] = [(span, ()) for span in reversed(children.pop(None, []))]
    while stack:
        span, ancestors = stack.pop()
        yield span, ancestors
        stack.extend((child, (*ancestors, span)) for child in reversed(children.pop(span["id"], [])))


def remote_calls(spans: Sequence[Span]) -> list[Span]:
    """The answered requests to HTTP agents. What such an agent did shows only in the spans that it sends."""
    return [span for span in spans if "traceWait" in span]


@dataclass
class Trace:
    own: Sequence[Span] = ()
    received: Sequence[Span] = ()
    is_settled: bool = True  # no span came in the last moment
    is_cut: bool = False  # spans were refused

    @cached_property
    def spans(self) -> list[Span]:
        """In order. What an agent did in a try that failed is left out, as is that try's answer."""
        if not self.received:
            return list(self.own)
        own, answered = {span["id"] for span in self.own}, {span["id"] for span in remote_calls(self.own)}
        kept, introduced = [], set()
        for span, ancestors in walk([*self.own, *self.received]):
            request = next((one["id"] for one in reversed(ancestors) if one["id"] in own), None)
            if span["id"] in own:
                kept.append(span)
            elif (request in answered or not own) and not _repeats_its_parent(span, ancestors):
                # The first agent that a service reports is the one that was called. Others took over from it.
                is_handoff = span["kind"] == "agent" and request in introduced
                kept.append(span | {"handoff": span["name"]} if is_handoff else span)
                introduced |= {request} if span["kind"] == "agent" else set()
        return kept

    @cached_property
    def gap(self) -> str | None:
        """Why the trace cannot be trusted to show all that happened."""
        requests = remote_calls(self.own)
        if not requests:
            return None if self.own else "This answer has no trace."
        if not self.received:
            return "The agent sent no spans."
        parents = {span["parentId"] for span in self.received}
        if any(request["id"] not in parents for request in requests):
            return "The agent's root span did not arrive."
        if self.is_cut or len(self._rooted()) < len(self.own) + len(self.received):
            return "Some of the agent's spans are missing."
        return None if self.is_settled else "The agent was still sending spans."

    @cached_property
    def blind_spot(self) -> str | None:
        """Why tools, models and memory may have been used without a span to show it."""
        if self.gap or not (requests := remote_calls(self.own)):
            return self.gap
        stepped = {one["id"] for span, above in self._rooted() if span["kind"] in STEP_KINDS for one in above}
        if any(request["id"] not in stepped for request in requests):
            return "The agent's spans show no model, tool or memory call."
        if any(span.get("asksForTools") for span in self.of_kind("model")) and not self.tool_calls:
            return "A model asked for tools, but the agent sent no tool spans."
        return None

    def of_kind(self, *kinds: str) -> list[Span]:
        return [span for span in self.spans if span["kind"] in kinds]

    @cached_property
    def model_calls(self) -> list[Span]:
        """Tries that failed before any answer are not the agent's doing."""
        return [span for span in self.of_kind("model") if not span.get("error") or tokens_of(span)]

    @cached_property
    def tool_calls(self) -> list[Span]:
        return [span for span in self.spans if span["kind"] == "tool" or "tool" in span]

    @property
    def handoffs(self) -> list[str]:
        return [span["handoff"] for span in self.spans if "handoff" in span]

    @property
    def paths(self) -> list[list[str]]:
        """The nodes that each pass through a process took."""
        nodes = self.of_kind("node")
        return [[node["name"] for node in nodes if node["parentId"] == one["id"]] for one in self.of_kind("process")]

    @cached_property
    def tokens(self) -> tuple[int, int] | None:
        counts = [found for span in self.model_calls if (found := tokens_of(span))]
        if len(counts) < len(self.model_calls):
            return None
        return sum(count[0] for count in counts), sum(count[1] for count in counts)

    @cached_property
    def cost(self) -> Decimal | None:
        costs = [span.get("cost") for span in self.model_calls]
        return None if None in costs else sum(map(Decimal, map(str, costs)), Decimal(0))

    def _rooted(self) -> list[tuple[Span, tuple[Span, ...]]]:
        return [
            (span, ancestors)
            for span, ancestors in walk([*self.own, *self.received])
            if (ancestors[0] if ancestors else span) is self.own[0]
        ]


def tool_name(span: Span) -> str:
    """Setpoint's memory tools are memory spans that also name their tool."""
    return str(span.get("tool", span["name"]))


def tokens_of(span: Span) -> tuple[int, int] | None:
    attributes = span.get("attributes", {})
    return (attributes[INPUT_TOKENS], attributes[OUTPUT_TOKENS]) if INPUT_TOKENS in attributes else None


def _repeats_its_parent(span: Span, ancestors: tuple[Span, ...]) -> bool:
    """A framework and the provider's SDK under it may each report the same model call."""
    return span["kind"] == "model" and any(one["kind"] == "model" and tokens_of(one) for one in ancestors)
