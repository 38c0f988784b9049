"""An answer's text, and the forms in which checks read it."""

import html
import re
from enum import Enum
from functools import cached_property
from typing import Any
from urllib.parse import unquote

import regex

from orchestrator.text import jsontext
from orchestrator.text.jsonmatch import repeats_a_key
from orchestrator.text.unicode import normalize

_JSON_ESCAPES = re.compile(r'(?:\\u[0-9a-fA-F]{4}|\\["\\/bfnrt])+')
_STARTS_LIKE_JSON = re.compile(
    r'\s*(?:```(?:json)?\s*)?"?(?:[\[{]\s*(?:\\?["\'\[{]|\Z)|\[\s*-?[\d.]+\s*(?:,|\Z))', re.I
)
MOST_NESTED_ENCODINGS = 3


class _NotJSON(Enum):
    NOT_JSON = "not JSON"


NOT_JSON = _NotJSON.NOT_JSON


class Subject:
    """The answer, or the part of it that is judged."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._is_past_a_limit = False  # known once `json` has been read

    @classmethod
    def of_value(cls, value: Any) -> "Subject":
        subject = cls(jsontext.as_text(value))
        subject.json = value
        return subject

    @cached_property
    def json(self) -> Any:
        try:
            return jsontext.loads(self.text)
        except ValueError as error:
            self._is_past_a_limit = isinstance(error, jsontext.PastLimit)
            return NOT_JSON

    @property
    def is_structured(self) -> bool:
        return isinstance(self.json, dict | list)

    @property
    def is_broken_json(self) -> bool:
        """Whether the text starts like an object or an array, but is cut off, quoted, in a code fence or malformed.

        JSON that is too deep or too large to be read counts as broken too.
        """
        if self.is_structured:
            return False
        return self._is_past_a_limit or bool(_STARTS_LIKE_JSON.match(self.text))

    @cached_property
    def repeats_a_key(self) -> bool:
        """Whether the JSON states a key twice. If so, `json` has only the last value of that key."""
        return self.is_structured and repeats_a_key(self.text)

    @cached_property
    def spellings(self) -> list[str]:
        """The raw text and, for JSON, its standard rendering: a check must not depend on how a model spaces it."""
        if not self.is_structured:
            return [self.text]
        return _distinct([self.text, jsontext.dumps(self.json)])

    @cached_property
    def readings(self) -> list[str]:
        """The texts to search for something wanted: the spellings and, for JSON, the text with its escapes undone."""
        texts = self.spellings if self.json is NOT_JSON else [*self.spellings, *_unescaped(self.spellings[-1])]
        return _distinct([*texts, *map(normalized, texts)])

    @cached_property
    def all_readings(self) -> list[str]:
        """The texts to search for something forbidden.

        They are the `readings`, and also those with invisible characters removed and JSON, HTML and URL escapes undone.
        """
        texts = _distinct([*self.readings, *_unescaped(self.text)])
        decoded = [unquote(html.unescape(text)) for text in texts]
        visible = map(without_hidden_marks, decoded)
        return _distinct([*texts, *map(normalized, decoded), *map(normalized, visible)])

    @property
    def strings(self) -> list[str]:
        """The texts inside a JSON answer, as they read once their escapes are undone."""
        return list(jsontext.strings_in(self.json))


def normalized(text: str) -> str:
    """The text with accented letters in one form (NFC), and Windows line breaks as plain ones."""
    return normalize("NFC", text).replace("\r\n", "\n")


def without_hidden_marks(text: str) -> str:
    """The text without invisible characters, such as soft hyphens and zero-width spaces."""
    return text if text.isascii() else regex.sub(r"\p{Cf}", "", text)


def _unescaped(text: str) -> list[str]:
    """The text with its JSON escapes undone, once for each level, since a JSON string may itself hold JSON."""
    levels: list[str] = []
    while len(levels) < MOST_NESTED_ENCODINGS:
        text, count = _JSON_ESCAPES.subn(lambda escapes: str(jsontext.loads(f'"{escapes[0]}"')), text)
        if not count:
            break
        levels.append(text)
    return levels


def _distinct(texts: list[str]) -> list[str]:
    return list(dict.fromkeys(texts))
