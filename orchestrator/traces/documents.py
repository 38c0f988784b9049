"""Reads the documents that an agent's retrievers found, from spans of the kind "retrieval".

OpenInference spreads them over numbered attributes. OpenTelemetry's GenAI conventions and OpenLLMetry have them in the
span's output, each in the form that its framework uses.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from orchestrator.text.jsontext import JSONObject
from orchestrator.traces.evidence import decoded, is_broken_json
from orchestrator.traces.spans import Span
from orchestrator.traces.tree import SpanTree

_NUMBERED_ATTRIBUTE = re.compile(r"retrieval\.documents\.(\d{1,9})\.document\.(\w+)")


class UnreadableDocuments(Exception):
    """A retriever's span does not show all that was found. The message is a sentence for users."""


def searches_in(spans: Sequence[Span]) -> list[Span]:
    """Returns the retrievers' spans, in the order in which they began. Give it spans with their parents first.

    A retriever inside another one is left out, since the outer one merges, filters or merely repeats what it found.
    """
    outer_retrievers = SpanTree(spans).nearest("retrieval")
    searches = [span for span in spans if span["kind"] == "retrieval" and span["id"] not in outer_retrievers]
    return sorted(searches, key=lambda span: span["start"])


def documents_of(search: Span) -> list[Any]:
    """Returns what a retriever found, best first. One that failed found nothing."""
    if "error" in search:
        return []
    if "isIncomplete" in search:
        raise UnreadableDocuments(
            "The exporter dropped or cut attributes of a retriever's span. "
            "Raise its limits, such as OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT."
        )
    numbered = _numbered_documents(search.get("attributes", {}))
    if numbered:
        return numbered
    output = search.get("output")
    listed = output.get("documents") if isinstance(output, dict) else output
    if not isinstance(listed, list) or any(map(is_broken_json, listed)):
        raise UnreadableDocuments("A retriever's span does not show the documents, or they were cut off or masked.")
    return [_unwrapped(decoded(document)) for document in listed]


def _numbered_documents(attributes: JSONObject) -> list[JSONObject]:
    by_rank = defaultdict[int, JSONObject](dict)
    for name, value in attributes.items():
        match = _NUMBERED_ATTRIBUTE.fullmatch(name)
        if match:
            rank, key = match.groups()
            by_rank[int(rank)][key] = decoded(value) if key == "metadata" else value
    if by_rank and max(by_rank) != len(by_rank) - 1:
        raise UnreadableDocuments("A retriever's span lacks some of its documents.")
    return [by_rank[rank] for rank in range(len(by_rank))]


def _unwrapped(document: Any) -> Any:
    """LlamaIndex wraps each document with its score, and names its id `id_`."""
    if isinstance(document, dict) and isinstance(document.get("node"), dict):
        return {"id": document["node"].get("id_"), **document["node"]}
    return document
