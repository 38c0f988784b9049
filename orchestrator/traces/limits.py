"""Decides how much of each new span a trace keeps: all of it, only its outline, or nothing.

An outline is a small copy of a span, with all that the trace's totals depend on. A trace's root usually arrives last,
since it ends last, so room is held back for the spans that may be the root.
"""

from dataclasses import dataclass
from enum import Enum, auto

from orchestrator.traces.models import ReceivedTrace
from orchestrator.traces.spans import CALL_KINDS, Span

MOST_WHOLE_SPANS = 2000
MOST_BYTES = 32 * 2**20  # of the spans that are kept whole, as they were sent
MOST_SPANS = 50_000  # further ones are refused, since reading a trace holds all of its outlines in memory
MOST_POSSIBLE_ROOTS = 20
BYTES_FOR_ROOTS = 32 * 2**20  # beyond MOST_BYTES


class Kept(Enum):
    WHOLE = auto()
    OUTLINE = auto()
    NOTHING = auto()


@dataclass(slots=True)
class NewSpan:
    span: Span
    size: int  # in bytes, as it was sent
    kept: Kept = Kept.WHOLE
    may_be_the_root: bool = False


def admit(trace: ReceivedTrace, new_spans: list[NewSpan]) -> None:
    """Marks each span with what is kept of it, and counts it in the trace's row. It saves nothing."""
    for new in new_spans:
        if trace.first_start is None or new.span["start"] < trace.first_start:
            trace.first_start = new.span["start"]
        new.may_be_the_root = _may_be_the_root(trace, new.span)
        new.kept = _what_fits(trace, new)
        if new.may_be_the_root:
            trace.possible_roots += 1
        if new.kept is Kept.WHOLE:
            trace.size += new.size
        if new.kept is Kept.NOTHING:
            trace.is_cut = True
        else:
            trace.span_count += 1


def _may_be_the_root(trace: ReceivedTrace, span: Span) -> bool:
    """A root may name a parent in the calling service. It is then known only by starting before the earlier spans.

    The spans between the root and the first call look the same, and often hold the question and the answer.
    """
    if span["parentId"] is None:
        return trace.possible_roots < MOST_POSSIBLE_ROOTS
    if span["kind"] in CALL_KINDS:
        return False
    # Such guesses get half of the room, so that they never crowd out a span without a parent.
    return span["start"] == trace.first_start and trace.possible_roots < MOST_POSSIBLE_ROOTS // 2


def _what_fits(trace: ReceivedTrace, new: NewSpan) -> Kept:
    size = trace.size + new.size
    if new.may_be_the_root:
        return Kept.WHOLE if size <= MOST_BYTES + BYTES_FOR_ROOTS else Kept.OUTLINE
    if trace.span_count < MOST_WHOLE_SPANS and size <= MOST_BYTES:
        return Kept.WHOLE
    return Kept.OUTLINE if trace.span_count < MOST_SPANS else Kept.NOTHING
