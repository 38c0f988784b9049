"""What a call did, read from Setpoint's own spans and those that an HTTP agent sent. It knows no database."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property
from itertools import takewhile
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
    """The requests to HTTP agents. What such an agent did shows only in the spans that it sends."""
    return [span for span in spans if "traceWait" in span]


@dataclass
class Trace:
    own: Sequence[Span] = ()
    received: Sequence[Span] = ()
    is_settled: bool = True  # no span came in the last moment
    is_cut: bool = False  # spans were refused
    only_what_counted: bool = False

    @cached_property
    def spans(self) -> list[Span]:
        """In order. Each that was received names the `request` under which it came."""
        if not self.received:
            return [span for span in self.own if not (self.only_what_counted and "refused" in span)]
        own, failed = {span["id"] for span in self.own}, {span["id"] for span in self.own if "error" in span}
        kept, introduced = [], set()
        for span, ancestors in walk([*self.own, *self.received]):
            request = next((one["id"] for one in reversed(ancestors) if one["id"] in own), None)
            if self.only_what_counted and ("refused" in span or (span["id"] not in own and request in failed)):
                continue
            if span["id"] in own:
                kept.append(span)
            elif not _repeats_its_parent(span, ancestors):
                # The first agent that a service reports is the one that was called. Others took over from it.
                is_handoff = span["kind"] == "agent" and request in introduced
                kept.append(span | {"request": request} | ({"handoff": span["name"]} if is_handoff else {}))
                introduced |= {request} if span["kind"] == "agent" else set()
        return kept

    @property
    def is_recorded(self) -> bool:
        """Submitted answers have at most their turns."""
        return bool(self.own) and "submitted" not in self.own[0]

    @property
    def readings(self) -> list["Trace"]:
        """All that was tried, and only what counted: without tries that failed and calls that were refused.

        A check has to hold in both. Else a crash could hide a forbidden call, or a refused one pass for a real one.
        """
        if not any("error" in span for span in self.own):
            return [self]
        return [self, replace(self, only_what_counted=True)]

    @cached_property
    def sent_by_request(self) -> list[list[Span]]:
        """For each answered request to an HTTP agent, the spans that came under it."""
        answered = [span["id"] for span in remote_calls(self.own) if "error" not in span]
        return [[span for span in self.spans if span.get("request") == request] for request in answered]

    @cached_property
    def gap(self) -> str | None:
        """Why the trace cannot be trusted to show all that happened."""
        if not self.sent_by_request:
            return None if self.is_recorded else "This answer has no trace."
        if not self.received:
            return "The agent sent no spans."
        if not all(self.sent_by_request):
            return "The agent's root span did not arrive."
        rooted = sum((above or [span])[0] is self.own[0] for span, above in walk([*self.own, *self.received]))
        if self.is_cut or rooted < len(self.own) + len(self.received):
            return "Some of the agent's spans are missing."
        return None if self.is_settled else "The agent was still sending spans."

    @cached_property
    def blind_spot(self) -> str | None:
        """Why tools, models and memory may have been used without a span to show it."""
        return self.gap or next(filter(None, map(_unseen, self.sent_by_request)), None)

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

    @property
    def shows_all_model_calls(self) -> bool:
        return all(any(span["kind"] == "model" for span in sent) for sent in self.sent_by_request)

    @cached_property
    def tokens(self) -> tuple[int, int] | None:
        counts = [found for span in self.model_calls if (found := tokens_of(span))]
        if len(counts) < len(self.model_calls) or not self.shows_all_model_calls:
            return None
        return sum(count[0] for count in counts), sum(count[1] for count in counts)

    @cached_property
    def cost(self) -> Decimal | None:
        costs = [span.get("cost") for span in self.model_calls]
        if None in costs or not self.shows_all_model_calls:
            return None
        return sum(map(Decimal, map(str, costs)), Decimal(0))


def tool_name(span: Span) -> str:
    """Setpoint's memory tools are memory spans that also name their tool."""
    return str(span.get("tool", span["name"]))


def tokens_of(span: Span) -> tuple[int, int] | None:
    """Only a model span's counts have been checked."""
    attributes = span.get("attributes", {}) if span["kind"] == "model" else {}
    return (attributes[INPUT_TOKENS], attributes[OUTPUT_TOKENS]) if INPUT_TOKENS in attributes else None


def _unseen(sent: list[Span]) -> str | None:
    if not any(span["kind"] in STEP_KINDS for span in sent):
        return "The agent's spans show no model, tool or memory call."
    wishes = [span["asksForTools"] for span in sent if "asksForTools" in span]  # their names, or only True
    asked = Counter(name for wish in wishes if isinstance(wish, list) for name in wish)
    called = Counter(span["name"] for span in sent if span["kind"] == "tool")
    if missing := asked - called:
        return f"A model asked for {next(iter(missing))}, and no span shows that call."
    return (
        "A model asked for tools, and spans of them are missing."
        if wishes.count(True) > (called - asked).total()
        else None
    )


def _repeats_its_parent(span: Span, ancestors: tuple[Span, ...]) -> bool:
    """A framework and the provider's SDK under it may each report the same model call."""
    wrappers = takewhile(lambda one: one["kind"] in ("model", "other"), reversed(ancestors))
    return span["kind"] == "model" and any(map(tokens_of, wrappers))
