"""Finds signs that an agent did more than its spans show. Each sign is a sentence that users see.

`Steps` holds the spans of one request, with each tool's span paired with the model's request for that tool. A
"transfer" is a tool call that only asks for a hand-off to another agent. A span of the kind "other" also
has a `meaning`: "step", "infrastructure" or, if it follows no convention that Setpoint reads, "unknown".

The request is one of Setpoint's to an HTTP agent. What could not be paired is in `steps.calls_without_spans` (a model
asked, and no tool's span was found) and `steps.tools_without_requests` (the reverse). A "call" is one of a model, a
tool or memory. `orchestrator.traces.spans` explains each key of a span.
"""

from collections import Counter
from collections.abc import Iterator

from orchestrator.traces.conventions.infrastructure import speaks_of_agents
from orchestrator.traces.spans import CALL_KINDS, Span, calls_in, replies_of, this_turn
from orchestrator.traces.steps import Steps

# With this library, a span that a tool opens does not become a child of the tool's span.
_LIBRARY_WITH_DETACHED_TOOLS = "openinference.instrumentation.langchain"


def missing_spans(steps: Steps) -> Iterator[str]:
    """Yields reasons to think that spans were lost, or have not arrived yet."""
    yield from _calls_without_spans(steps)
    yield from _replies_without_spans(steps)


def unreadable_spans(steps: Steps) -> Iterator[str]:
    """Yields reasons to think that a span hides a call. Waiting for more spans does not mend these."""
    for span in steps.spans:
        if "isIncomplete" in span:
            yield (
                f"The exporter dropped or cut attributes or events of the span “{span['name']}”. "
                "Raise its limits, such as OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT."
            )
        if span["kind"] == "model" and any("isUnreadable" in reply for reply in replies_of(span)):
            yield "A model's reply was cut off or masked in its span, and may have asked for tools."
    for span in _of_unknown_meaning(steps):
        yield (
            f"The span “{span['name']}” follows no convention that Setpoint reads, and may be a call. "
            "If it is none, give it the attribute openinference.span.kind=CHAIN."
        )


def _calls_without_spans(steps: Steps) -> Iterator[str]:
    """Yields a reason for each tool call that a model asked for, and that has no span."""
    models = steps.of_kind("model")
    # These tools only carry the agent's structured answer, so nothing runs and they need no span.
    answer_tools = {name for span in steps.spans for name in span.get("answerTools", [])}
    for call in steps.calls_without_spans:
        if call["name"] not in answer_tools and not steps.is_transfer(call["name"]):
            yield f"A model asked for {call['name'] or 'a tool'}, and no span shows that call."
    # `asksForTools` is True, and not a list of names, if the model's span does not say which tools it asked for.
    unnamed_requests = sum(model.get("asksForTools") is True for model in models)
    if unnamed_requests > len(steps.tools_without_requests):
        yield "A model asked for tools, and spans of them are missing."


def _replies_without_spans(steps: Steps) -> Iterator[str]:
    """Yields signs that a model call has no span.

    Each model call is sent the tool calls made so far. If no recorded reply asked for one of them, a reply is missing.
    """
    models = steps.of_kind("model")
    asked = Counter[str]()
    for model in models:
        asked.update(call["name"] for call in calls_in(replies_of(model)))
    if not all(replies_of(model) for model in models):
        # A reply that was not recorded may have asked for any tool that ran.
        asked += Counter(span["name"] for span in steps.tools_without_requests)
    elif models and any("isTransfer" in span for span in steps.tools_without_requests):
        yield "There was a hand-off, and no span shows a model asking for it."
    for model in models:
        # `this_turn` gives the messages that the model was sent after the user's last one.
        calls_in_prompt = Counter(call["name"] for call in calls_in(this_turn(model)))
        for name, count in calls_in_prompt.items():
            if count > asked[name] and not steps.is_transfer(name):
                yield f"The messages tell of a call of {name or 'a tool'}, and no span shows a model asking for it."


def _of_unknown_meaning(steps: Steps) -> Iterator[Span]:
    """Yields the spans that follow no convention, unless they wrap the agent's work or are a part of a known call."""
    wrappers = _wrappers(steps)
    detached_tools = [tool for tool in steps.of_kind("tool") if tool.get("library") == _LIBRARY_WITH_DETACHED_TOOLS]
    owners = steps.nearest("agent", "retrieval", *CALL_KINDS)
    for span in steps.spans:
        if span.get("meaning") != "unknown":
            continue
        owner = owners.get(span["id"])
        is_inside_a_call = owner is not None and owner["kind"] != "agent"
        is_harmless = span["id"] in wrappers or is_inside_a_call or _ran_during_one_of(span, detached_tools)
        # A span "speaks of agents" if the name of an attribute suggests a model, a tool or an agent framework.
        if speaks_of_agents(span["attributes"]) or not is_harmless:
            yield span


def _wrappers(steps: Steps) -> set[str]:
    """Returns the ids of the spans that only wrap the agent's work, such as that of a web request.

    These are the ancestors of the first call, and each agent's outermost ancestors that come from no agent framework.
    """
    wrappers = steps.ids_above(steps.of_kind(*CALL_KINDS)[:1])
    above_agents = steps.ids_above(span for span in steps.spans if span["kind"] == "agent" or span.get("agent"))
    within_a_framework = steps.nearest_where(lambda ancestor: not _is_outside_a_framework(ancestor))
    for span in steps.spans:
        if span["id"] in above_agents and _is_outside_a_framework(span) and span["id"] not in within_a_framework:
            wrappers.add(span["id"])
    return wrappers


def _is_outside_a_framework(span: Span) -> bool:
    return span.get("meaning") in ("unknown", "infrastructure")


def _ran_during_one_of(span: Span, tools: list[Span]) -> bool:
    """Whether the span ran while one of the tools did.

    Times are compared only within a service, since clocks differ.
    """
    return any(
        tool.get("service") == span.get("service") and tool["start"] <= span["start"] and span["end"] <= tool["end"]
        for tool in tools
    )
