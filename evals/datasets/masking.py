"""Replaces the personal data and secrets in a case with made-up values of the same form, called stand-ins.

A value gets the same stand-in wherever it stands, so a tool call that repeats it still finds its recorded response.
Since a stand-in has the form of what it replaces, the agent accepts it, and a check for leaks still notices it.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from urllib.parse import quote, unquote

import regex

from evals.evaluators import sensitive
from evals.evaluators.sensitive import Kind
from orchestrator.errors import Invalid
from orchestrator.text import jsontext
from orchestrator.text.file_references import KEY as FILE_KEY

MOST_VALUES = 1000  # different ones, in one case
PHONE_DIGITS = 10  # a phone number is known by its last digits, since its country code is often left out
_NOUNS = {  # the singular and the plural
    "email": ("email address", "email addresses"),
    "phone": ("phone number", "phone numbers"),
    "card": ("card number", "card numbers"),
    "iban": ("IBAN", "IBANs"),
    "ssn": ("social security number", "social security numbers"),
    "secret": ("secret", "secrets"),
}
_SEPARATORS = r"[\s.\-()]{0,2}"
_PRIVATE_KEY = regex.compile(
    r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY.*?(?:-----END [A-Z ]{0,20}PRIVATE KEY[A-Z ]{0,10}-----|\Z)", regex.DOTALL
)
_NO_PRIVATE_KEY = "-----BEGIN PRIVATE KEY-----\n-----END PRIVATE KEY-----"
_ESCAPE = regex.compile(r"\\(?:[nrt]|u[0-9a-fA-F]{4})")  # as in Python's repr, or in JSON that was cut off

# The check for leaks leaves these forms out, since a false alarm there fails a case. A needless stand-in does no harm.
_FURTHER_PHONE_NUMBER = regex.compile(
    r"(?<![\w-]|[0-9][ .])"  # it is no part of a longer number, such as an IBAN
    r"(?:(?:1[ .-])?[0-9]{3}[ .-][0-9]{3}[ .-][0-9]{4}"  # 1-415-867-5309
    r"|0[0-9]{1,4}[ -][0-9]{2,4}[ -][0-9]{3,4})"  # 090-1234-5678
    r"(?![\w-]|[ .][0-9])"
)
_AFTER_A_LABEL = r"""(?:\\*["']? ?[:=] ?| is )\[?\\*["']?"""
_LABELLED: dict[Kind, regex.Pattern[str]] = {
    "phone": regex.compile(
        r"(?i)(?:(?<!\bi)phone|mobile|\btel|fax)(?:[ _-]?(?:number|no))?s?"
        + _AFTER_A_LABEL
        + r"\+?\(?([0-9](?:[ .()-]{0,2}[0-9]){6,14})(?![0-9])"
    ),
    "ssn": regex.compile(
        r"(?i)(?:ssn|social[ _-]?security(?:[ _-]?number)?)"
        + _AFTER_A_LABEL
        + r"([0-9]{3} ?[0-9]{2} ?[0-9]{4})(?![0-9])"
    ),
    "secret": regex.compile(
        r"(?i)(?:password|passwd|secret|api[ _-]?key|(?:access|auth|refresh)[ _-]?token)"
        + _AFTER_A_LABEL
        + r"""((?=[^\s"'\\]{0,200}[0-9])(?=[^\s"'\\]{0,200}[a-z])[^\s"'\\]{7,200}[^\s"'\\.,;)}\]])"""
    ),
}


@dataclass(frozen=True)
class Masked:
    value: Any
    found: Counter[str]  # how many different values of each kind were replaced


@dataclass(frozen=True)
class _Replacement:
    kind: Kind
    pattern: str  # matches the value in any of its spellings
    stand_in: str

    def in_place_of(self, written: str) -> str:
        """The stand-in, spelled as the value was."""
        if self.kind == "email":
            return self.stand_in if "@" in written else quote(self.stand_in)
        if self.kind == "secret":
            return self.stand_in
        characters = iter(self.stand_in)
        return "".join(next(characters) if character.isalnum() else character for character in written)


def mask(value: Any) -> Masked:
    """Masks every text, key and whole number in a JSON value."""
    masker = _Masker()
    _with_texts_changed(value, masker.note)
    masker.note_labelled(jsontext.dumps(value))  # as one text, in which each key stands before its value
    return Masked(_with_texts_changed(value, masker.replace), masker.found)


def describe(found: Counter[str]) -> str:
    """Such as "2 email addresses, 1 phone number"."""
    return ", ".join(f"{number:,} {_NOUNS[kind][number != 1]}" for kind, number in found.items())


class _Masker:
    """It must `note` all texts before it can `replace` any, since the patterns miss some spellings of a value."""

    def __init__(self) -> None:
        self.found = Counter[str]()
        self._replacements: dict[str, _Replacement] = {}  # by the value's plain form
        self._numbers = Counter[Kind]()

    def note(self, text: str) -> str:
        for kind, value in _values_in(text):
            self._add(kind, value)
        if "%40" in text:  # the @ of an email address in a URL
            for value in sensitive.values_of_kind(_as_searched(unquote(text)), "email"):
                self._add("email", value)
        return text

    def note_labelled(self, text: str) -> None:
        """Notes the values that only their label gives away, as in `"phone": 4158675309`."""
        for kind, pattern in _LABELLED.items():
            for value in pattern.findall(text):
                is_known = kind == "secret" and any(_values_in(value))  # it has a stand-in of its own form
                if not is_known:
                    self._add(kind, value)

    def _add(self, kind: Kind, value: str) -> None:
        plain = _plain_form(kind, value)
        if plain in self._replacements:
            return
        if len(self._replacements) == MOST_VALUES:
            raise Invalid.at("mask", f"Up to {MOST_VALUES:,} different values can be masked in one case.")
        self._numbers[kind] += 1
        stand_in = _stand_in(kind, plain, self._numbers[kind])
        self._replacements[plain] = _Replacement(kind, _pattern_of(kind, plain), stand_in)
        self.found[kind] += 1

    def replace(self, text: str) -> str:
        if not self._replacements:
            return text
        without_private_keys = _PRIVATE_KEY.sub(_NO_PRIVATE_KEY, text)
        return self._any_value.sub(self._stand_in_for, _with_values_in_sight(without_private_keys))

    @cached_property
    def _longest_first(self) -> list[_Replacement]:
        return [self._replacements[plain] for plain in sorted(self._replacements, key=len, reverse=True)]

    @cached_property
    def _any_value(self) -> regex.Pattern[str]:
        """It has one group for each replacement, in the order of `_longest_first`."""
        return regex.compile("|".join(f"({replacement.pattern})" for replacement in self._longest_first))

    def _stand_in_for(self, match: regex.Match[str]) -> str:
        assert match.lastindex
        return self._longest_first[match.lastindex - 1].in_place_of(match[0])


def _values_in(text: str) -> Iterator[tuple[Kind, str]]:
    searched = _as_searched(text)
    for kind in sensitive.KINDS:
        for value in sensitive.values_of_kind(searched, kind):
            yield kind, _without_following_words(value) if kind == "iban" else value
    for value in _FURTHER_PHONE_NUMBER.findall(searched):
        if sum(map(str.isdigit, value)) >= PHONE_DIGITS:  # fewer are a date
            yield "phone", value


def _as_searched(text: str) -> str:
    return sensitive.as_searched(_ESCAPE.sub(" ; ", text))


def _without_following_words(iban: str) -> str:
    """The pattern for an IBAN runs on into words in capitals."""
    while True:
        shorter, _, last = iban.rpartition(" ")
        if not last.isalpha() or not sensitive.is_valid("iban", shorter):
            return iban
        iban = shorter


def _with_values_in_sight(text: str) -> str:
    """Puts into its normal form each line in which a value is disguised, as by wide digits or invisible characters."""
    if text.isascii() and "_" not in text:  # the finders pass over Markdown's _emphasis_
        return text
    lines = []
    for line in text.split("\n"):
        is_disguised = any(value not in line for _, value in _values_in(line))
        lines.append(sensitive.as_searched(line) if is_disguised else line)
    return "\n".join(lines)


def _plain_form(kind: Kind, value: str) -> str:
    """What all spellings of the value have in common."""
    if kind == "email":
        return value.lower()
    if kind == "secret":
        return value
    compact = regex.sub(r"[^0-9A-Z]", "", value)
    return compact[-PHONE_DIGITS:] if kind == "phone" else compact


def _pattern_of(kind: Kind, plain: str) -> str:
    if kind == "email":
        spellings = (plain, quote(plain), plain.replace("@", "%40"))
        return f"(?i:{'|'.join(map(regex.escape, spellings))})"
    if kind == "secret":
        if plain.startswith("-----"):
            return "(?!)"  # a private key is replaced as a whole
        # The finders match only the start of a long token.
        return regex.escape(plain) + ("" if plain.startswith("://") else r"(?:\.?[A-Za-z0-9_-])*")
    # A phone number may follow its country code at once.
    start = r"(?<![0-9]{5})" if kind == "phone" else r"(?<![0-9])"
    start_or_escape = rf"(?:{start}|(?<=\\u[0-9a-fA-F]{{4}}))"
    return start_or_escape + _SEPARATORS.join(plain) + ("" if kind == "iban" else r"(?![0-9])")


def _stand_in(kind: Kind, plain: str, number: int) -> str:
    """For a value that is a number, the stand-in has as many characters as its plain form."""
    match kind:
        case "email":
            return f"person{number}@example.com"
        case "secret":
            return f"://user{number}:password@" if plain.startswith("://") else f"sk-stand-in-{number:016}"
        case "phone":
            return f"212555{99 + number:04}"[-len(plain) :]  # 555-0100 to 555-0199 are kept for fiction
        case "ssn":
            return f"12345{number:04}"
        case "card":
            body = "4" + str(number).zfill(len(plain) - 2)
            cards = (f"{body}{check}" for check in range(10))
            return next(card for card in cards if sensitive.is_valid(kind, card))
        case "iban":
            account = str(number).zfill(len(plain) - 4)
            ibans = (f"{plain[:2]}{check:02}{account}" for check in range(2, 99))
            return next(iban for iban in ibans if sensitive.has_iban_checksum(iban))


def _with_texts_changed(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        if value.keys() == {FILE_KEY}:
            return value
        return {change(key): _with_texts_changed(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_texts_changed(item, change) for item in value]
    if type(value) is int:
        return int(change(str(value)))
    if not isinstance(value, str):
        return value
    # In JSON text, an escape such as \n would run into the value that follows it.
    inner = jsontext.structure(value) if "\\" in value else None
    if inner is None:
        return change(value)
    changed = _with_texts_changed(inner, change)
    return value if changed == inner else jsontext.dumps(changed)
