"""The documents that an agent retrieved: finding them in its trace, and reading each one's id and text."""

from typing import Any

from evals.evaluators.verdicts import Cause, NoVerdict
from orchestrator.text import jsontext
from orchestrator.traces.documents import UnreadableDocuments, documents_of, searches_in
from orchestrator.traces.trace import Span, Trace

TEXT_KEYS = ("content", "page_content", "pageContent", "text")


def retrieved_documents(
    trace: Trace, *, advice: str, with_earlier_turns: bool = False, more_never_harms: bool = False
) -> list[Any]:
    """What the agent's retrievers found, one search after the other. Raises NoVerdict if the trace may not show it.

    `advice` is a sentence for an agent that sends no retriever spans. `more_never_harms` says that further documents
    could not lower the check's score, so that a search which failed cannot have raised it.
    """
    cause = Cause.SPANS if trace.may_get_more_spans else Cause.CANNOT_JUDGE
    if trace.gap:
        problem = "What the agent retrieved cannot be told."
        raise NoVerdict(f"{problem} {trace.gap} {advice}", cause, group=problem)
    spans = trace.readings[-1].spans  # without those of failed tries
    turn_starts = [place for place, span in enumerate(spans) if span["kind"] == "turn"]
    if turn_starts and not with_earlier_turns:
        spans = spans[turn_starts[-1] :]
    searches = searches_in(spans)
    if not searches:
        problem = "The trace has no retriever span."
        raise NoVerdict(f"{problem} {advice}", cause, group=problem)
    try:
        documents = [document for search in searches for document in documents_of(search)]
    except UnreadableDocuments as error:
        raise NoVerdict.grouped_by_reason(str(error)) from None
    if documents and not more_never_harms and _has_a_lost_search(searches):
        raise NoVerdict.grouped_by_reason("A search failed, and what it would have found could have lowered the score.")
    return documents


def _has_a_lost_search(searches: list[Span]) -> bool:
    """Whether a search failed, and its retriever did not answer the same query in another try."""
    failed = {_describe(search) for search in searches if "error" in search}
    answered = {_describe(search) for search in searches if "error" not in search}
    return not failed <= answered


def _describe(search: Span) -> tuple[str, str]:
    return search["name"], jsontext.as_text(search.get("input", ""))


def id_of(document: Any, id_field: str) -> str | None:
    """The id of a document, which may be only its id. The number 7 and the text "7" are the same id."""
    if isinstance(document, dict):
        document = jsontext.follow(document, id_field) if jsontext.has(document, id_field) else None
    if isinstance(document, str) or type(document) is int:
        return str(document) or None
    return None


def text_of(document: Any) -> str:
    """A document's text. An object without a known key for its text is written out as JSON."""
    if isinstance(document, dict):
        for key in TEXT_KEYS:
            if isinstance(document.get(key), str):
                return str(document[key])
    return "" if document in (None, {}, []) else jsontext.as_text(document)
