"""Decides how far a name or value in a span can be trusted. Instrumentation cuts, masks and re-encodes them."""

import re
from enum import IntEnum
from typing import Any

from orchestrator.text import jsontext
from orchestrator.text.jsonmatch import repeats_a_key

# What libraries put in place of a value that they hide, such as [REDACTED], *** or <EMAIL_ADDRESS>.
_MASK = re.compile(
    r"[\[<_(]\s*(redacted|scrubbed|filtered|masked|hidden|omitted|truncated|not serializable)"
    r"|\A(redacted|masked|hidden)\Z|\*{3}|(?-i:\A<[A-Z_]+>\Z)",
    re.IGNORECASE,
)
_FORM_OF_A_MASK = re.compile(r"\[[^\]]*\]|<[^>]*>|__\w+__|\*+")
_ELLIPSES = ("...", "…")
_NAMESPACE = re.compile(r"__|[./: ]")
# Text that begins like an object or an array, even one that was encoded again as a JSON string.
_START_OF_JSON = re.compile(r"""\s*(\{|"[\\"]*[\[{]|\[\s*([\[{"'\d]|\Z))""")


class Match(IntEnum):
    """Whether something matches. The values are ordered, so that `min` means "all of them" and `max` "any of them"."""

    NO = 0
    MAYBE = 1
    YES = 2


def decoded(value: Any) -> Any:
    """Returns the object or array that a text holds, however often it was encoded as JSON.

    Any other value is returned as it is. So is JSON that states a key twice, since it is not known which value was
    used.
    """
    inner = value
    while isinstance(inner, str) and inner.lstrip().startswith(("{", "[", '"')):
        try:
            inner = jsontext.loads(inner, unique_keys=True)
        except ValueError:
            return value
    return inner if isinstance(inner, dict | list) else value


def is_masked(value: Any) -> bool:
    return isinstance(value, str) and _MASK.search(value) is not None


def is_only_a_mask(value: Any) -> bool:
    # The form comes first, since it rules out ordinary text at its first character.
    return isinstance(value, str) and _FORM_OF_A_MASK.fullmatch(value) is not None and is_masked(value)


def is_broken_json(value: Any) -> bool:
    """Whether the value is text that only starts like JSON: it is cut off, repeats a key or is a Python dict."""
    if not isinstance(value, str) or not _START_OF_JSON.match(value):
        return False
    inner = jsontext.loosely(value)  # the parsed JSON, or the very same object if it cannot be parsed
    return inner is value or repeats_a_key(value) or is_broken_json(inner)


def is_damaged(value: Any) -> bool:
    """Whether any part of the value was masked, cut off or cannot be parsed."""
    texts = jsontext.strings_in(decoded(value))
    return any(is_masked(text) or is_broken_json(text) or text.endswith(_ELLIPSES) for text in texts)


def may_stand_for(recorded: str, original: str) -> bool:
    """Whether masking or shortening the original could have given the recorded text."""
    if is_masked(recorded):
        return True
    return recorded.endswith(_ELLIPSES) and original.startswith(recorded.rstrip(".… "))


def resembles(name: str, other: str) -> bool:
    """Whether two names differ only in case, separators or a namespace: issueRefund and mcp__shop__issue_refund."""
    return letters_of(name) in _forms(other) or letters_of(other) in _forms(name)


def letters_of(name: str) -> str:
    """Returns the name's letters and digits in lower case: "Issue-Refund" gives "issuerefund"."""
    return "".join(filter(str.isalnum, name.casefold()))


def _forms(name: str) -> set[str]:
    """Returns `letters_of` the whole name, and of each part between its namespace separators."""
    return {letters_of(form) for form in (name, *_NAMESPACE.split(name))} - {""}
