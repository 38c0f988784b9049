"""Reads YAML as the JSON value that it spells.

The value is built straight from the parser's events. PyYAML's own loader first builds a tree of the whole file, which
takes a hundred times the file's size, and cannot stop at a limit. An anchor, such as `&a`, names a value, and an alias,
`*a`, repeats it. The key `<<` merges the fields of other objects into an object.
"""

import re
from dataclasses import replace
from decimal import Decimal
from typing import Any, NoReturn

import yaml

from evals.datasets.files.sizes import ContentSize
from evals.datasets.files.tables import LIST_KEYS, TooManyCases, unreadable
from orchestrator.errors import TooLarge
from orchestrator.text import jsontext
from orchestrator.text.jsontext import MAX_DEPTH, JSONObject

_TAG = "tag:yaml.org,2002:"  # how the standard tags start; `!!int` is short for this and "int"
# Bare words are read as JSON would: `no`, `0042`, `1:30` and dates stay text.
_WORDS: dict[str, bool | None] = {
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
    **dict.fromkeys(("null", "Null", "NULL", "~", ""), None),
}
_NUMBER = re.compile(
    r"(?P<integer>-?(?:0|[1-9][0-9]*+))"
    r"|-?(?:0|[1-9][0-9]*+)(?:\.[0-9]++)?(?:[eE][-+]?[0-9]{1,9})?"
    r"|[-+]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN)"
)


def load_yaml(text: str, most_cases: int | None = None) -> Any:
    """Returns the text's value. Raises TooManyCases as soon as its list of cases has more than `most_cases`."""
    try:
        return _Reader(text, most_cases).read_document()
    except TooLarge:
        raise
    except Exception as error:  # a value that does not fit its tag raises whatever its conversion does
        reason = _unquoted_placeholder(text, error) or " ".join(str(error).split())[:300]
        raise unreadable(f"This is not YAML that can be read. {reason}") from None


class _Reader:
    def __init__(self, text: str, most_cases: int | None) -> None:
        self._parser: Any = yaml.CSafeLoader(text)
        self._most_cases = most_cases
        self._anchors: dict[str, tuple[Any, ContentSize]] = {}  # each one's value, and what an alias of it adds
        self._anchor_names: set[str] = set()  # also of the values that are still being read
        self._size = ContentSize()

    def read_document(self) -> Any:
        self._parser.get_event()  # the start of the stream
        if isinstance(self._parser.get_event(), yaml.StreamEndEvent):
            return None
        document = self._read(self._parser.get_event(), depth=0, may_list_cases=True)
        self._parser.get_event()  # the end of the document
        following = self._parser.get_event()
        if not isinstance(following, yaml.StreamEndEvent):
            _refuse("A file may hold only a single document, but another starts", following)
        return document

    def _read(self, event: Any, depth: int, *, may_list_cases: bool = False) -> Any:
        """Returns the value that starts with this event. `depth` is the number of objects and lists around it."""
        if isinstance(event, yaml.AliasEvent):
            return self._read_alias(event, depth)
        if event.anchor is None:
            return self._read_written(event, depth, may_list_cases)
        if event.anchor in self._anchor_names:
            _refuse(f"The anchor &{event.anchor} is stated a second time", event)
        self._anchor_names.add(event.anchor)
        before = replace(self._size)
        value = self._read_written(event, depth, may_list_cases)
        own_size = ContentSize(
            containers=self._size.containers - before.containers,
            values=self._size.values - before.values,
            characters=self._size.characters - before.characters,
        )
        self._anchors[event.anchor] = (value, own_size)
        return value

    def _read_alias(self, event: Any, depth: int) -> Any:
        if event.anchor not in self._anchors:
            _refuse(f"The alias *{event.anchor} names no value that ends before it", event)
        value, size = self._anchors[event.anchor]
        self._size.add(size.containers, size.values, size.characters)
        _refuse_too_deep(depth + jsontext.depth_of(value))
        return _copy_of(value)  # so that a change to one case does not reach another

    def _read_written(self, event: Any, depth: int, may_list_cases: bool) -> Any:
        if isinstance(event, yaml.ScalarEvent):
            self._size.add(values=1, characters=len(event.value))
            return self._scalar(event)
        self._size.add(containers=1, values=1)
        _refuse_too_deep(depth + 1)
        is_a_list = isinstance(event, yaml.SequenceStartEvent)
        if event.tag not in (None, "!", f"{_TAG}seq" if is_a_list else f"{_TAG}map"):
            _refuse_the_tag(event)
        if is_a_list:
            return self._read_list(depth + 1, self._most_cases if may_list_cases else None)
        return self._read_object(depth + 1)

    def _read_list(self, depth: int, most_cases: int | None) -> list[Any]:
        entries: list[Any] = []
        while True:
            event = self._parser.get_event()
            if isinstance(event, yaml.SequenceEndEvent):
                return entries
            if len(entries) == most_cases:
                raise TooManyCases(len(entries))
            entries.append(self._read(event, depth))

    def _read_object(self, depth: int) -> JSONObject:
        fields: JSONObject = {}
        merged: JSONObject | None = None
        while True:
            event = self._parser.get_event()
            if isinstance(event, yaml.MappingEndEvent):
                return fields if merged is None else merged | fields
            key = self._read_key(event, depth)
            is_a_merge = key == "<<" and isinstance(event, yaml.ScalarEvent) and _is_bare(event)
            if key in fields or (is_a_merge and merged is not None):
                raise ValueError(f"The key {key} on line {event.start_mark.line + 1} is stated twice in one object.")
            if is_a_merge:
                merged = _merge(self._read(self._parser.get_event(), depth - 1), event)
            else:
                may_list_cases = depth == 1 and key in LIST_KEYS
                fields[key] = self._read(self._parser.get_event(), depth, may_list_cases=may_list_cases)

    def _read_key(self, event: Any, depth: int) -> str:
        if isinstance(event, yaml.CollectionStartEvent):
            _refuse("A key must be text", event)
        key = self._read(event, depth)
        if isinstance(key, dict | list):
            _refuse("A key must be text", event)
        self._size.values -= 1  # as in JSON, a key does not count as a value
        return key if isinstance(key, str) else jsontext.dumps(key, allow_nan=True)

    def _scalar(self, event: Any) -> Any:
        text: str = event.value
        if _is_bare(event):
            return _bare_value(text)
        if event.tag in (None, "!", f"{_TAG}str"):
            return text
        if event.tag == f"{_TAG}float":
            return _decimal(text)
        if event.tag not in (f"{_TAG}int", f"{_TAG}bool", f"{_TAG}null"):
            _refuse_the_tag(event)
        if len(text) > 100:  # a number such as 1:30:30:… takes quadratic time
            _refuse("This value is too long for its tag", event)
        return self._parser.construct_document(yaml.ScalarNode(event.tag, text))


def _copy_of(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _copy_of(part) for key, part in value.items()}
    if isinstance(value, list):
        return [_copy_of(part) for part in value]
    return value


def _is_bare(scalar: Any) -> bool:
    """Whether the scalar has neither quotes nor a tag, so that its spelling decides its type."""
    return bool(scalar.implicit[0])


def _bare_value(text: str) -> Any:
    if text in _WORDS:
        return _WORDS[text]
    number = _NUMBER.fullmatch(text)
    if number is None:
        return text
    return jsontext.integer(text) if number["integer"] else _decimal(text)


def _decimal(text: str) -> Decimal | float:
    """Returns the number with its digits intact. An infinity becomes NaN, and callers refuse both alike."""
    return Decimal(text) if re.fullmatch(r"[-0-9.eE+]+", text) else float("nan")


def _merge(sources: Any, key_event: Any) -> JSONObject:
    """Returns the fields of one object, or of a list of objects, of which the earlier ones win."""
    merged: JSONObject = {}
    for source in reversed(sources) if isinstance(sources, list) else [sources]:
        if not isinstance(source, dict):
            _refuse("The key << needs an object or a list of objects", key_event)
        merged |= source
    return merged


def _refuse_too_deep(depth: int) -> None:
    if depth > MAX_DEPTH:
        raise ValueError(f"Nested more than {MAX_DEPTH} levels deep.")


def _refuse_the_tag(event: Any) -> NoReturn:
    _refuse(f"JSON has no value with the tag {event.tag.replace(_TAG, '!!')}", event)


def _refuse(problem: str, event: Any) -> NoReturn:
    raise yaml.MarkedYAMLError(problem=problem, problem_mark=event.start_mark)


def _unquoted_placeholder(text: str, error: Exception) -> str | None:
    """A hint for the user if the YAML error is on a line with an unquoted {{ placeholder }}, or else None.

    YAML reads a brace at the start of a value, or anywhere between brackets, as the start of an object.
    """
    mark = getattr(error, "problem_mark", None)
    if mark is None:
        return None
    line_start = max(mark.index - min(mark.column, 10_000), 0)
    line = re.split(r"[\r\n]", text[line_start : line_start + 20_000], maxsplit=1)[0]
    outside_quotes = re.sub(r""""[^"]*"|'[^']*'""", "", line)
    match = re.search(r"\{\{[^{}]{0,200}\}\}", outside_quotes)
    if match is None:
        return None
    return f'Line {mark.line + 1} has {match[0]} outside quotes. Put the whole value in quotes: "{match[0]}".'
