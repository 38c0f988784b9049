"""Merges the spans that report the same call, so that it counts once.

One span is kept as the call. Each other one gets the kind "other", and the kept span's id under the key `repeats`.

The keys of a span are described in `spans.py`. `tree.nearest` gives each span's closest ancestor of the given kinds.
"""

from collections import defaultdict

from orchestrator.traces.arguments import digest_of_arguments
from orchestrator.traces.spans import INPUT_TOKENS, OUTPUT_TOKENS, Span, replies_of, tokens_of
from orchestrator.traces.tree import SpanTree


def merge_repeats(tree: SpanTree) -> None:
    _merge_nested_model_calls(tree)
    _merge_model_calls_by_response(tree)
    _merge_tool_calls(tree)


def _merge_nested_model_calls(tree: SpanTree) -> None:
    """Merges model spans that are nested, since a framework and the SDK under it may each report one call."""
    calls_within = defaultdict[str, list[Span]](list)  # by the id of the span around them
    outer_spans = tree.nearest("model", "tool", "agent")
    for span in reversed(tree.of_kind("model")):
        inner_calls = calls_within.pop(span["id"], [])
        calls = [span]
        if len(inner_calls) == 1:
            _merge(span, inner_calls[0])
        elif inner_calls:
            # The outer span only sums up the inner calls, and has the reply of the last, which is inner_calls[0].
            _merge(inner_calls[0], span, with_usage=False)
            calls = inner_calls
        outer = outer_spans.get(span["id"])
        if outer:
            # Only the first call can have gained an error here. The others were checked when they were added.
            is_answered = "error" not in calls[0] or tokens_of(calls[0])
            calls_within[outer["id"]] += calls if is_answered else calls[1:]


def _merge_model_calls_by_response(tree: SpanTree) -> None:
    """Merges overlapping model spans from two libraries that have the same response id."""
    latest_by_response: dict[str, Span] = {}
    for span in tree.of_kind("model"):
        if "responseId" not in span:
            continue
        other = latest_by_response.get(span["responseId"])
        if other and other.get("library") != span.get("library") and span["start"] <= other["end"]:
            _merge(other, span)
        else:
            latest_by_response[span["responseId"]] = span


def _merge_tool_calls(tree: SpanTree) -> None:
    """Merges nested spans of one tool call, as from a framework, an MCP client and an MCP server.

    A span absorbs at most one of the spans directly within it. Any further one is a call of its own.
    """
    repeated_ids = set()
    pairs = []
    outer_spans = tree.nearest("model", "tool", "agent")
    for span in tree.of_kind("tool"):
        outer = outer_spans.get(span["id"])
        if outer is None or outer["kind"] != "tool" or outer["id"] in repeated_ids:
            continue
        if _is_same_call(outer, span):
            repeated_ids.add(outer["id"])
            pairs.append((outer, span))
    for outer, inner in reversed(pairs):
        _merge(outer, inner)


def _is_same_call(outer: Span, inner: Span) -> bool:
    if "callId" in outer and "callId" in inner and outer["callId"] != inner["callId"]:
        return False
    # "isMcp" marks a span from an MCP client or server, and "isUnnamed" one that does not state its tool's name.
    if "isMcp" in inner:  # a client may put a prefix before the server's names
        return "isUnnamed" in inner or f"_{outer['name']}".endswith(f"_{inner['name']}")
    if outer["name"] != inner["name"]:
        return False
    # Arguments that are missing, masked or cut off have no digest, and may have been equal.
    outer_digest = digest_of_arguments(outer)
    inner_digest = digest_of_arguments(inner)
    return outer_digest is None or inner_digest is None or outer_digest == inner_digest


def _merge(kept: Span, repeat: Span, *, with_usage: bool = True) -> None:
    """Copies to `kept` what only `repeat` recorded, and marks `repeat` as no call of its own."""
    if replies_of(repeat) and not replies_of(kept):
        kept["messages"] = repeat["messages"]
    if "input" in repeat:
        kept.setdefault("input", repeat["input"])
    if "output" in repeat:
        kept.setdefault("output", repeat["output"])
    if "error" in repeat:
        kept.setdefault("error", repeat["error"])
    if "asksForTools" in repeat:
        kept.setdefault("asksForTools", repeat["asksForTools"])
    # "outcomeIsUnknown" marks a span that would look the same if its tool had failed.
    if "output" in repeat and "outcomeIsUnknown" not in repeat and "isMcp" not in repeat:
        kept.pop("outcomeIsUnknown", None)
    if with_usage and not tokens_of(kept) and tokens_of(repeat):
        counts = {key: repeat["attributes"][key] for key in (INPUT_TOKENS, OUTPUT_TOKENS)}
        kept["attributes"] = kept["attributes"] | counts
    if with_usage and "cost" in repeat:
        kept.setdefault("cost", repeat["cost"])
    repeat["kind"] = "other"
    repeat["meaning"] = "step"  # an ordinary step of the framework, as opposed to a span that is not understood
    repeat["repeats"] = kept["id"]
