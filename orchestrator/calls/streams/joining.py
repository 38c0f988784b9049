"""Joins a stream's events into the answer. A stream that cannot be read with certainty is an error, not an answer.

The stream is the streamed reply of an HTTP agent, tool or node. An `Event` has its raw text in `data`, that text parsed
as JSON in `value`, and its name or stated type in `kind`. A known format is that of a common API, such as OpenAI's or
Anthropic's. An ending is the reason that an event gives why the answer stopped, such as "length".

Three settings of the request say how to read it: `output_path` is where an event holds its text, `stream_event` is the
kind of event that counts, and `stream_pieces` is "all" to join the pieces or "last" to take only the last.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from orchestrator.calls.endings import is_a_tool_call, refuse_a_broken_ending, require_a_normal_ending
from orchestrator.calls.failures import ErrorKind, Failure
from orchestrator.calls.requests import HttpRequest
from orchestrator.calls.streams.events import DONE, Event
from orchestrator.calls.streams.formats import FORMATS, StreamFormat
from orchestrator.text import jsontext
from orchestrator.text.jsonmatch import quote

# Where the events of a stream in no known format usually keep their text.
USUAL_PATHS = ("token.text", "token", "delta", "content", "text", "chunk", "answer", "response", "output", "data")
USUAL_ENDINGS = ("finish_reason", "finishReason", "stop_reason", "details.finish_reason")
ERROR_EVENTS = ("error", "response.failed", "run_error")
# Events with these names only mark the stream's progress, unless they have text in the same field as the answer's.
END_EVENTS = ("done", "end", "close", "complete", "finish")
MARKER_EVENTS = ("start", "ping", "heartbeat", "keepalive", "metadata", *END_EVENTS)
MOST_EVENTS = 200_000  # more than a model writes tokens in one reply
SHORTEST_CLEAR_REPEAT = 12  # characters; a shorter last piece may repeat the earlier ones by chance
# An event inside an event, a JSON list, or a Python object as `str` writes it.
_WRAPPED_TEXT = re.compile(r"""data:|\[?\{.*[}\]]$|[\[(]["'].*[\])]$|(?:\w+\()?\w+='""")
# What an end event says that holds no answer, such as "ok" or "End of stream".
_ONLY_A_SIGN_OFF = re.compile(r"[!-~]{0,40}|(?=.{0,40}$).*\b(?:done|end|finish|complet|clos).*", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Piece:
    """A part of the answer, and where it was found."""

    event: Event
    text: Any
    path: str = ""


@dataclass(frozen=True, slots=True)
class StreamedAnswer:
    text: str
    first_piece_end: int  # the index in the reply's text at which the first piece's event ends


def join_stream(stream: Iterator[Event], request: HttpRequest) -> StreamedAnswer:
    """Returns the stream's answer, or raises Failure.

    The Failure's `output` has the text that came before the fault, because that text can still break a policy.
    """
    events, fault = _until_a_fault(stream)
    known_format = _known_format(events)
    try:
        pieces = _pieces(events, known_format, request)
        text = _joined(pieces, request)
    except Failure as unreadable:
        raise fault or unreadable from None
    try:
        if fault:
            raise fault
        if known_format:
            _require_a_whole_stream(events, known_format, pieces[-1].event)
        else:
            _refuse_broken_endings(events)
    except Failure as failure:
        failure.output = text
        failure.transient = False  # it is not retried, since another try would hide the text that this one gave
        raise
    return StreamedAnswer(text, pieces[0].event.end)


def _known_format(events: list[Event]) -> StreamFormat | None:
    for stream_format in FORMATS:
        if any(stream_format.recognises(event) for event in events):
            return stream_format
    return None


def _until_a_fault(stream: Iterator[Event]) -> tuple[list[Event], Failure | None]:
    """Returns the events before the first one that reports an error or cannot be read, and that fault, if any."""
    events: list[Event] = []
    try:
        for event in stream:
            error = event.field("error") or event.field("choices.0.error")
            has_failed = not event.kind and event.field("status") in ("error", "failed")
            if error or has_failed or event.kind.lower() in ERROR_EVENTS:
                message = f"The stream reported an error: {jsontext.as_text(error or event.data)}"
                return events, Failure(ErrorKind.OUTAGE, message, transient=True)
            if len(events) == MOST_EVENTS:
                return events, Failure(ErrorKind.BAD_ANSWER, f"The stream has more than {MOST_EVENTS:,} events.")
            events.append(event)
    except Failure as failure:
        return events, failure
    return events, None


def _pieces(events: list[Event], known_format: StreamFormat | None, request: HttpRequest) -> list[Piece]:
    """Returns the parts of the answer, in order. Raises Failure if there are none, or if they are ambiguous."""
    chosen = [event for event in events if event.data != DONE]  # "[DONE]" closes OpenAI's streams
    if request.stream_event:
        chosen = [event for event in chosen if (event.kind or "message") == request.stream_event]
    content = [event for event in chosen if request.stream_event or event.kind.lower() not in MARKER_EVENTS]
    if known_format or request.output_path or any(_is_an_object(event) for event in content):
        pieces = _pieces_of_objects(chosen, known_format, request.output_path)
    else:
        pieces = _pieces_of_text(content)
        if request.stream_pieces is None:
            _refuse_wrapped_text(content)
        if request.stream_event is None:
            pieces += _answers_in_end_events(chosen, "".join(piece.text for piece in pieces))
    pieces = [piece for piece in pieces if piece.text not in (None, "")]
    if not pieces:
        advice = "Set outputPath to where its events hold the text, and streamEvent if only some of them count."
        example = f" Its first event is {quote(events[0].data)}. {advice}" if events else ""
        raise Failure(ErrorKind.BAD_ANSWER, f"The stream holds no answer.{example}")
    if request.output_path or not known_format:
        _require_one_source(pieces)
    return pieces


def _is_an_object(event: Event) -> bool:
    return isinstance(event.value, dict) and bool(event.value)


def _pieces_of_objects(events: list[Event], known_format: StreamFormat | None, path: str | None) -> list[Piece]:
    pieces = []
    for event in events:
        if not isinstance(event.value, dict | list):
            if event.data.strip() and event.kind.lower() not in MARKER_EVENTS:
                raise Failure(ErrorKind.BAD_ANSWER, f"An event of the stream is no JSON object: {quote(event.data)}.")
        elif path:
            pieces.append(Piece(event, event.field(path), path))
        elif known_format:
            pieces.append(Piece(event, known_format.text(event)))
        else:
            pieces.extend(_usual_pieces(event))
    return pieces


def _usual_pieces(event: Event) -> list[Piece]:
    present = [Piece(event, event.field(path), path) for path in USUAL_PATHS if event.field(path) is not None]
    texts = [piece for piece in present if isinstance(piece.text, str)]
    if present and not texts and event.kind.lower() not in MARKER_EVENTS:
        message = f"An event of the stream has no text at {present[0].path}: {quote(event.data)}. Set outputPath."
        raise Failure(ErrorKind.BAD_ANSWER, message)
    return texts


def _pieces_of_text(events: list[Event]) -> list[Piece]:
    """Returns the pieces of a stream whose events are all plain text, or all JSON strings."""
    events = [event for event in events if event.data]
    quoted = [event for event in events if isinstance(event.value, str) and event.value != event.data]
    if len(quoted) == len(events):
        return [Piece(event, event.value) for event in events]
    if len(quoted) >= len(events) / 2:  # fewer may be plain text that happens to be in quotes
        raise Failure(ErrorKind.BAD_ANSWER, "Some events of the stream are JSON strings, and some are not.")
    return [Piece(event, event.data) for event in events]


def _refuse_wrapped_text(events: list[Event]) -> None:
    """Refuse pieces that are wrapped in JSON or the like. The wrappers would split words, so checks miss them."""
    lines = [line for event in events for line in event.data.split("\n") if line.strip()]
    wrapped = [line for line in lines if _WRAPPED_TEXT.match(line)]
    if len(wrapped) > 1 and len(wrapped) > len(lines) / 2:
        advice = "Send plain text or one JSON value in each event, and set outputPath for a list"
        raise Failure(ErrorKind.BAD_ANSWER, f"The stream's text cannot be read from {quote(wrapped[0])}. {advice}.")


def _answers_in_end_events(events: list[Event], text_so_far: str) -> list[Piece]:
    """Returns new text in events such as "done". It may be the real answer, after mere reports of progress."""
    known_text = text_so_far.strip()
    pieces = []
    for event in events:
        if event.kind.lower() not in END_EVENTS:
            continue
        candidates = _usual_pieces(event) if isinstance(event.value, dict) else [Piece(event, event.value)]
        texts = [piece for piece in candidates if isinstance(piece.text, str) and piece.text.strip() != known_text]
        pieces += [piece for piece in texts if not _ONLY_A_SIGN_OFF.fullmatch(piece.text.strip())]
    return pieces


def _require_one_source(pieces: list[Piece]) -> None:
    """Pieces must come from one kind of event and one field, or a status line could end up inside the answer."""
    kinds = list(dict.fromkeys(piece.event.kind or "message" for piece in pieces))
    if len(kinds) > 1:
        message = f"The stream has text in several kinds of event: {quote(kinds)}. Set streamEvent to the answer's."
        raise Failure(ErrorKind.BAD_ANSWER, message)
    paths = list(dict.fromkeys(piece.path for piece in pieces))
    if len(paths) > 1:
        message = f"The stream has text in several fields: {quote(paths)}. Set outputPath to the answer's."
        raise Failure(ErrorKind.BAD_ANSWER, message)


def _joined(pieces: list[Piece], request: HttpRequest) -> str:
    texts = [piece.text for piece in pieces]
    if len(texts) == 1 or request.stream_pieces == "last":
        return jsontext.as_text(texts[-1])
    if not all(isinstance(text, str) for text in texts):
        message = 'The pieces of the stream are not all text. If the last is the answer, set streamPieces to "last".'
        raise Failure(ErrorKind.BAD_ANSWER, message)
    if request.stream_pieces is None and _last_repeats_the_others(texts):
        message = 'The last piece of the stream repeats the earlier ones. Set streamPieces to "last", or to "all".'
        raise Failure(ErrorKind.BAD_ANSWER, message)
    return "".join(texts)


def _last_repeats_the_others(texts: list[str]) -> bool:
    *earlier, last = texts
    if len(earlier) < 2 or len(last) < SHORTEST_CLEAR_REPEAT:
        return False
    if last == "".join(earlier):
        return True
    # Each piece may be the whole answer so far.
    return all(last.startswith(text) and len(text) < len(last) for text in earlier[:-1])


def _refuse_broken_endings(events: list[Event]) -> None:
    for event in events:
        for path in USUAL_ENDINGS:
            refuse_a_broken_ending(event.field(path))


def _require_a_whole_stream(events: list[Event], known_format: StreamFormat, last_text: Event) -> None:
    """Raises Failure if events are missing, or the stream did not end normally after its last text.

    It may have several endings, since an agent may pass on several replies of its model with tool calls between them.
    """
    stated_numbers = [event.field("sequence_number") for event in events]
    numbers = [number for number in stated_numbers if type(number) is int]
    if numbers and numbers[-1] - numbers[0] + 1 > len(numbers):
        raise Failure(ErrorKind.OUTAGE, "Events of the stream are missing.")
    for ending in map(known_format.ending, events):
        if ending and not is_a_tool_call(ending):
            require_a_normal_ending(ending)
    from_the_last_text = events[events.index(last_text) :]
    last_endings = [ending for ending in map(known_format.ending, from_the_last_text) if ending]
    if not last_endings:
        raise Failure(ErrorKind.OUTAGE, "The stream broke off before its end.")
    require_a_normal_ending(last_endings[0])
