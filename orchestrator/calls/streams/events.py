"""Splits a streamed reply into its events: server-sent events, or JSON lines.

`jsontext.structure` gives the JSON object or list that a text holds, or None. `jsontext.loosely` gives any JSON value,
or the very same text if it is not JSON.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from orchestrator.calls.failures import ErrorKind, Failure
from orchestrator.text import jsontext
from orchestrator.text.jsonmatch import quote

JSON_LINES = ("ndjson", "jsonl", "jsonlines", "json-lines", "stream+json")  # how their content types end
DONE = "[DONE]"  # the data with which OpenAI's streams end
_LINE = re.compile(r"([^\r\n]*)(?:\r\n|\r|\n|\Z)")
# Web frameworks label a stream as plain text unless they are told otherwise, so its start is looked at too.
_STARTS_WITH_TWO_CHUNKS = re.compile(r'(?:\{(?=[^\n]*"(?:token|delta|chunk|done)":)[^\n]*\}\r?\n){2}')
# A coded line is one of Vercel's AI SDK 4: see `_coded_lines`.
_STARTS_WITH_A_CODED_LINE = re.compile(r'(?:f:\{[^\n]*\}|[03]:"[^\n]*")\n(?:[0-9a-k]:|\Z)')
_STARTS_WITH_AN_EVENT = re.compile(
    r"\s*(?:(?:event|id|retry|):[^\n]*\n\s*)*data:[^\n]*\n(?:(?:(?:data|event|id|retry):[^\n]*\n)*\r?\n|data: ?\{)"
)
_STARTS_WITH_TWO_OBJECTS = re.compile(r"\s*\{[^\n]*\}\s*\{")
_STARTS_WITH_GEMINIS_LIST = re.compile(r'\s*\[\s*\{\s*"candidates":\s*\[\s*\{\s*"content":\s*\{')


@dataclass(frozen=True, slots=True)
class Event:
    name: str
    data: str
    value: Any  # the data as JSON if it is JSON, or else the data itself
    end: int  # the index in the reply's text at which the event ends

    @property
    def kind(self) -> str:
        """The event's name or, if it has none, the `type` or `event` that its data states."""
        if self.name:
            return self.name
        stated = self.field("type") or self.field("event")
        return stated if isinstance(stated, str) else ""

    def field(self, path: str) -> Any:
        # Most fields that are asked for are missing, and an exception for each would take most of a long stream's time.
        if isinstance(self.value, dict) and path not in self.value and path.partition(".")[0] not in self.value:
            return None
        if isinstance(self.value, str):
            return None
        try:
            return jsontext.follow(self.value, path)
        except LookupError:
            return None


def split_events(text: str, content_type: str, *, has_length: bool) -> Iterator[Event] | None:
    """Returns the reply's events, or None if it is no stream. The iterator raises Failure at an unreadable part.

    `has_length` says that the reply had a Content-Length header.
    """
    start = text[:10_000]
    if content_type == "text/event-stream" or _STARTS_WITH_AN_EVENT.match(start):
        return _server_sent_events(text)
    if content_type.endswith(JSON_LINES) or _STARTS_WITH_TWO_CHUNKS.match(start):
        return _json_lines(text)
    # A server that states a length had the whole reply at hand, so its JSON lines may be the answer itself.
    if not has_length and _STARTS_WITH_TWO_OBJECTS.match(start) and jsontext.structure(text) is None:
        return _json_lines(text)
    if _STARTS_WITH_GEMINIS_LIST.match(start):
        entries = jsontext.structure(text)
        if entries:
            return (Event("", jsontext.dumps(entry), entry, len(text)) for entry in entries)
    if _STARTS_WITH_A_CODED_LINE.match(start):
        return _coded_lines(text)
    return None


def _server_sent_events(text: str) -> Iterator[Event]:
    name = ""
    data_lines: list[str] = []
    for match in _LINE.finditer(text):
        line = match[1]
        has_line_break = match[0] != line
        field, _, value = line.partition(":")
        if not line:  # a blank line ends the event, and so does the end of the reply
            if len(data_lines) > 1 and not has_line_break:
                raise Failure(ErrorKind.BAD_ANSWER, "The stream's events must each end with a blank line.")
            if data_lines or name:
                data = "\n".join(data_lines)
                yield Event("" if name == "message" else name, data, jsontext.loosely(data), match.start())
            name = ""
            data_lines = []
        elif not has_line_break and not _is_whole(value):
            raise Failure(ErrorKind.OUTAGE, "The stream broke off in the middle of an event.")
        elif field == "data":
            data_lines.append(value.removeprefix(" "))
        elif field == "event":
            name = value.strip()
        elif field not in ("", "id", "retry"):  # a browser would drop this line, and it may be part of the answer
            raise Failure(ErrorKind.BAD_ANSWER, f"A line of the stream is not part of an event: {quote(line)}.")


def _is_whole(data: str) -> bool:
    return data.strip() == DONE or jsontext.structure(data) is not None


def _json_lines(text: str) -> Iterator[Event]:
    for match in _LINE.finditer(text):
        line = match[1].strip()
        if not line:
            continue
        try:
            value = line if line == DONE else jsontext.loads(line)
        except ValueError:
            raise Failure(ErrorKind.BAD_ANSWER, f"A line of the stream is not valid JSON: {quote(line)}.") from None
        yield Event("", line, value, match.end(1))


def _coded_lines(text: str) -> Iterator[Event]:
    """Reads the data stream of Vercel's AI SDK 4, such as `0:"Hello"`, into the events that its later versions send."""
    for match in _LINE.finditer(text):
        line = match[1]
        code, _, data = line.partition(":")
        value = jsontext.loosely(data)
        is_json = value is not data
        if line and not is_json:
            raise Failure(ErrorKind.BAD_ANSWER, f"A line of the stream cannot be read: {quote(line)}.")
        if code == "0":
            yield Event("text-delta", data, {"delta": value}, match.end(1))
        elif code == "3":
            yield Event("error", data, value, match.end(1))
        elif code == "d":
            yield Event("finish", data, value, match.end(1))
