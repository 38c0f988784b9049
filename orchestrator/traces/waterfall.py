"""Lays out a job's spans as the bars of a timeline chart, a page at a time.

A span's details are its messages, input, output and attributes. A small trace comes with all of them. In any other,
they are loaded when the span is opened. An outline is a copy of a span without its long texts, and has `sentBytes`.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from django.core.paginator import Page, Paginator

from orchestrator.jobs.models import Job
from orchestrator.text import jsontext
from orchestrator.traces.queries import trace_of, with_whole_spans
from orchestrator.traces.spans import Span, parents_first, tokens_of
from orchestrator.traces.trace import Trace
from orchestrator.traces.tree import SpanTree

DEEPEST_INDENT = 6
SPANS_PER_PAGE = 200
# A trace is small if it has at most this many spans, and this many characters.
FEW_SPANS = 50
FEW_CHARACTERS = 100_000


@dataclass(frozen=True)
class WaterfallRow:
    span: Span
    has_details: bool  # False if they are loaded when the row is opened
    is_open: bool
    depth: int
    tokens: tuple[int, int] | None  # the input and output tokens of a model call
    seconds: float
    left: str  # where its bar starts, as a percentage of the chart's width
    width: str


@dataclass(frozen=True)
class Waterfall:
    trace: Trace
    page: "Page[Span]"
    rows: list[WaterfallRow]


def waterfall(job: Job, page_number: str | None = None, open_id: str | None = None) -> Waterfall | None:
    """Returns None if the job has no spans. With `open_id`, the page is the one with that span, which is open."""
    trace = trace_of(job, outlines=True)
    is_small = _is_small([*trace.own, *trace.received])
    if is_small:
        trace = with_whole_spans(job, trace, {span["id"] for span in trace.received})
    elif open_id:
        trace = with_whole_spans(job, trace, _sources_of(trace, open_id))
    tree = SpanTree(parents_first(trace.spans))
    if not tree.spans:
        return None

    ids = [span["id"] for span in tree.spans]
    if open_id in ids:
        page_number = str(ids.index(open_id) // SPANS_PER_PAGE + 1)
    page = Paginator(tree.spans, SPANS_PER_PAGE).get_page(page_number)
    start = min(span["start"] for span in tree.spans)
    end = max(span["end"] for span in tree.spans)
    total = max(end - start, 1)
    depths = tree.depths()
    rows = []
    for span in page:
        duration = span["end"] - span["start"]
        # Every bar is at least 1% wide, so that it can be seen.
        left = (span["start"] - start) / total * 99
        width = duration / total * 99 + 1
        is_open = span["id"] == open_id
        row = WaterfallRow(
            span=span,
            has_details=is_small or is_open,
            is_open=is_open,
            depth=min(depths[span["id"]], DEEPEST_INDENT),
            tokens=tokens_of(span),
            seconds=duration / 1e6,  # spans count in microseconds
            left=f"{left:.2f}",
            width=f"{width:.2f}",
        )
        rows.append(row)
    return Waterfall(trace, page, rows)


def span_with_details(job: Job, span_id: str) -> Span | None:
    """Returns one span of the job's trace, with as much as was kept of it. None if the trace has no such span."""
    outlines = trace_of(job, outlines=True)
    trace = with_whole_spans(job, outlines, _sources_of(outlines, span_id))
    return next((span for span in trace.spans if span["id"] == span_id), None)


def _is_small(spans: Sequence[Span]) -> bool:
    if len(spans) > FEW_SPANS:
        return False
    return sum(span.get("sentBytes") or len(jsontext.dumps(span)) for span in spans) <= FEW_CHARACTERS


def _sources_of(trace: Trace, span_id: str) -> set[str]:
    """Returns the ids of the stored spans that a span's details come from.

    They include those that report the same call, which name it under `repeats`. A tool that a model's provider ran has
    no stored span: it is read from the reply of its parent.
    """
    stored_ids = {span["id"] for span in trace.received}
    repeats: dict[str, list[str]] = {}
    waiting = [span_id]
    for span in trace.spans:
        if "repeats" in span:
            repeats.setdefault(span["repeats"], []).append(span["id"])
        if span["id"] == span_id and span_id not in stored_ids and span["parentId"]:
            waiting.append(span["parentId"])
    sources = set()
    while waiting:
        source = waiting.pop()
        sources.add(source)
        waiting += repeats.pop(source, [])
    return sources
