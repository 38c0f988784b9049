"""Works out what an agent did from the spans of one request: each call once, its arguments, and the hand-offs.

A hand-off is one agent passing the work to another. A transfer is the tool call that only asks for one, such as
transfer_to_billing. `mark_handoffs` gives the kind "transfer" to a span that reports one and is no tool span. Such a
span becomes a tool span here. The keys of a span are described in `spans.py`.
"""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Sequence

from orchestrator.traces.arguments import fingerprint
from orchestrator.traces.handoffs import mark_handoffs, transfers_to_one_of
from orchestrator.traces.repeats import merge_repeats
from orchestrator.traces.spans import Span, StoredToolCall, calls_in, replies_of, results_in
from orchestrator.traces.tree import SpanTree

# Makes a key from a tool call's name, id and arguments.
# A model's request and a tool's span with the same key belong together. None pairs with nothing.
PairingKey = Callable[[str, str | None, object], Hashable]


class Steps(SpanTree):
    """The spans of one request, with each tool span paired with the model's request for it.

    Pass it copies of the spans, parents first: it writes its findings into them, under keys that `SpanDetails` lists.
    """

    def __init__(self, spans: Sequence[Span]) -> None:
        super().__init__(spans)
        merge_repeats(self)
        self._add_providers_tools()
        self._agent_names = mark_handoffs(self)

        # Two calls may be equal, so these two go by Python's `id` of each.
        self._unpaired_calls: dict[int, StoredToolCall] = {}
        for model in self.of_kind("model"):
            self._unpaired_calls.update((id(call), call) for call in calls_in(replies_of(model)))
        self._unpaired_spans = {id(span): span for span in self.of_kind("tool", "transfer")}
        for key in (_by_id, _by_arguments, _by_name):  # the surest pairs are made first
            if self._unpaired_calls and self._unpaired_spans:
                self._pair_by(key)
        self._pair_transfers()

        # Tool calls that a model asked for, and that no span shows.
        self.calls_without_spans = list(self._unpaired_calls.values())
        # Tool spans for which no model's reply names a call.
        self.tools_without_requests = list(self._unpaired_spans.values())

    def is_transfer(self, tool: str) -> bool:
        return transfers_to_one_of(self._agent_names, tool)

    def _add_providers_tools(self) -> None:
        """Adds a span for each tool that the provider ran itself, such as a web search. Only the reply shows it."""
        spans = []
        for span in self.spans:
            spans.append(span)
            if span["kind"] == "model":
                spans += _providers_tools(span)
        self.spans = spans

    def _pair_by(self, key: PairingKey) -> None:
        spans_by_key = defaultdict[Hashable, deque[Span]](deque)
        for span in self._unpaired_spans.values():
            span_key = key(span["name"], span.get("callId"), span.get("input"))
            if span_key is not None:
                spans_by_key[span_key].append(span)
        for call in list(self._unpaired_calls.values()):
            call_key = key(call["name"], call.get("id"), call.get("arguments"))
            fitting_spans = spans_by_key.get(call_key)
            if fitting_spans:
                self._pair(call, fitting_spans.popleft())

    def _pair_transfers(self) -> None:
        """Pairs each hand-off's span with the tool call that asked for it. Such a span does not name that tool."""
        transfers = self.of_kind("transfer")
        calls_by_parent = self._unpaired_calls_by_parent() if transfers else {}
        for span in transfers:
            candidates = calls_by_parent.get(span["parentId"])
            if candidates:
                call = candidates.pop()
                span["name"] = call["name"]
                self._pair(call, span)
            span["kind"] = "tool"

    def _unpaired_calls_by_parent(self) -> dict[str | None, list[StoredToolCall]]:
        """Groups the unpaired tool calls by the parent of their model's span. The likeliest transfer comes last."""
        groups = defaultdict[str | None, list[StoredToolCall]](list)
        for model in self.of_kind("model"):
            calls = calls_in(replies_of(model))
            groups[model["parentId"]] += [call for call in calls if id(call) in self._unpaired_calls]
        for calls in groups.values():
            calls.sort(key=lambda call: self.is_transfer(call["name"]))
        return groups

    def _pair(self, call: StoredToolCall, span: Span) -> None:
        self._unpaired_calls.pop(id(call), None)
        self._unpaired_spans.pop(id(span), None)
        # The span keeps the arguments and the id that the model gave, which may differ from those that it recorded.
        if isinstance(call.get("arguments"), dict):
            span["askedWith"] = call["arguments"]
        if "id" in call:
            span["askedAs"] = call["id"]


def _providers_tools(model: Span) -> list[Span]:
    """Returns a span for each tool call whose result is in the model's own reply."""
    replies = replies_of(model)
    results_by_id = {result.get("id"): result for result in results_in(replies)}
    tools = []
    for call in calls_in(replies):
        if "id" not in call or call["id"] not in results_by_id:
            continue
        tool: Span = {
            "id": f"{model['id']}-{call['id']}",
            "parentId": model["id"],
            "kind": "tool",
            "name": call["name"],
            "start": model["start"],
            "end": model["end"],
            "received": True,
            "request": model["request"],  # the id of Setpoint's own span that it descends from
            "callId": call["id"],
            "output": results_by_id[call["id"]].get("result"),
        }
        tools.append(tool)
    return tools


def _by_id(name: str, call_id: str | None, arguments: object) -> Hashable:
    return (name, call_id) if call_id else None


def _by_arguments(name: str, call_id: str | None, arguments: object) -> Hashable:
    """Pairs by name and arguments. A single argument counts as its bare value, since it may be recorded so."""
    if isinstance(arguments, dict) and len(arguments) == 1:
        (arguments,) = arguments.values()
    return None if arguments is None else (name, fingerprint(arguments))


def _by_name(name: str, call_id: str | None, arguments: object) -> Hashable:
    return name
