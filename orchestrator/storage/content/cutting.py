"""Cuts JSON text so that equal content gives equal pieces, whatever stands around it."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from pyfastcdc import FastCDC

from orchestrator.text import jsontext

LARGE = 4096  # characters. Shorter text is not worth a row of its own.
USUAL_PIECE_BYTES = 8192
# Looking for a value's large parts encodes each of its children, so it stops at these.
DEEPEST_PART = 5
MOST_CHILDREN = 200


class Segment(NamedTuple):
    text: str
    is_piece: bool  # False for text that stays in its row


def cut(value: object, text: str) -> Iterator[Segment]:
    """Yields segments that add up to `text`, which is the value's JSON.

    It first cuts at both ends of each large part. So a case's input gives the same pieces in its own column and inside
    a span, whose id and times differ in each run.
    """
    edges = [0]
    for part in _large_parts(value, text, depth=0):
        start = text.index(part, edges[-1])
        edges += [start, start + len(part)]
    edges.append(len(text))
    for start, end in pairwise(edges):
        if end - start >= LARGE:
            for piece in _cut_by_content(text[start:end]):
                yield Segment(piece, is_piece=True)
        elif end > start:
            yield Segment(text[start:end], is_piece=False)


def _large_parts(value: object, text: str, depth: int) -> list[str]:
    """Returns the JSON of the innermost large values, in order. That is the value itself if no child is large."""
    if not isinstance(value, dict | list) or len(value) > MOST_CHILDREN or depth == DEEPEST_PART:
        return [text]
    parts = []
    for child in value.values() if isinstance(value, dict) else value:
        if _may_be_large(child):
            child_text = jsontext.dumps(child)
            if len(child_text) >= LARGE:
                parts += _large_parts(child, child_text, depth + 1)
    return parts or [text]


def _may_be_large(value: object) -> bool:
    if isinstance(value, str):
        return len(value) >= LARGE
    return isinstance(value, dict | list)


def _cut_by_content(text: str) -> Iterator[str]:
    """Cuts where the text's own bytes say so, and not at fixed lengths.

    A document that is quoted in a prompt, or edited in one place, then shares all but a few pieces with the original.
    """
    data = text.encode()
    starts = [_start_of_character(data, chunk.offset) for chunk in FastCDC(USUAL_PIECE_BYTES).cut_buf(data)]
    for start, end in pairwise([*starts, len(data)]):
        yield data[start:end].decode()


def _start_of_character(data: bytes, offset: int) -> int:
    while data[offset] & 0b1100_0000 == 0b1000_0000:  # UTF-8 marks each further byte of a character like this
        offset -= 1
    return offset
