"""Lays out a job's spans as the bars of a timeline chart."""

from orchestrator.jobs.models import Job
from orchestrator.traces.queries import trace_of
from orchestrator.traces.spans import Span, parents_first, tokens_of
from orchestrator.traces.tree import SpanTree

DEEPEST_INDENT = 6


class WaterfallRow(Span):
    depth: int
    tokens: tuple[int, int] | None  # the input and output tokens of a model call
    seconds: float
    left: str  # where its bar starts, as a percentage of the chart's width
    width: str


def waterfall(job: Job) -> list[WaterfallRow]:
    spans = trace_of(job).spans
    if not spans:
        return []
    start = min(span["start"] for span in spans)
    end = max(span["end"] for span in spans)
    total = max(end - start, 1)
    rows: list[WaterfallRow] = []
    tree = SpanTree(parents_first(spans))
    depths = tree.depths()
    for span in tree.spans:
        duration = span["end"] - span["start"]
        # Every bar is at least 1% wide, so that it can be seen.
        left = (span["start"] - start) / total * 99
        width = duration / total * 99 + 1
        rows.append(
            {
                **span,
                "depth": min(depths[span["id"]], DEEPEST_INDENT),
                "tokens": tokens_of(span),
                "seconds": duration / 1e6,  # spans count in microseconds
                "left": f"{left:.2f}",
                "width": f"{width:.2f}",
            }
        )
    return rows
