"""Takes secrets out of a received span, before anything of it is stored.

Messages, and the inputs and outputs of agents and tools, stay as they were sent. Checks read those, and one that looks
for a leaked key must find it. This runs for every span, so what a name means is worked out only once.
"""

import re
from functools import lru_cache
from typing import Literal

from orchestrator.text.jsontext import JSONObject
from orchestrator.text.redaction import without_keys_in_urls
from orchestrator.traces.spans import Span
from setpoint_sdk.redaction import REDACTED

Secrecy = Literal["always", "if text", "never"]  # when an attribute with some name is a secret

# Any header of a request may be one that Setpoint keeps encrypted.
_SECRET = re.compile(r"request\.header|authorization|cookie|password|secret|api[_-]?key|(access|auth)[_-]?token", re.I)
# An attribute with such a name is a secret if it holds text. So github.token is one, and time_to_first_token is not.
_SECRET_IF_TEXT = re.compile(
    r"(token|(private|access|signing|encryption|license|subscription)[._-]?key|credentials?|passwd|passphrase"
    r"|bearer|jwt|connection[._-]?string|\bdsn)\Z",
    re.I,
)
_OF_A_MODEL = re.compile(r"(first|last|per|input|output|stop|eos|bos|pad)[._-]?token\Z", re.I)
_QUERY = "url.query"  # the attribute with a URL's query alone, without its question mark
_LONGEST_CACHED_NAME = 200


def without_secret_attributes(attributes: JSONObject) -> JSONObject:
    """Returns the attributes for the conventions' readers, without the values of those that are surely secrets."""
    return {name: REDACTED if _secrecy_of(name) == "always" else value for name, value in attributes.items()}


def redact_what_is_only_shown(span: Span) -> None:
    """Redacts the span's name, its error and the attributes that the conventions' readers have left."""
    span["name"] = without_keys_in_urls(span["name"])
    if "error" in span:
        span["error"] = without_keys_in_urls(span["error"])
    attributes = span["attributes"]
    for name, value in attributes.items():
        if isinstance(value, str | list | dict):
            attributes[name] = _redacted(name, value)


def _redacted(name: str, value: object) -> object:
    if isinstance(value, str):
        if _secrecy_of(name) != "never":
            return REDACTED
        if name == _QUERY:
            return without_keys_in_urls(f"?{value}")[1:]
        return without_keys_in_urls(value)
    if isinstance(value, list):
        return [_redacted(name, entry) for entry in value]
    if isinstance(value, dict):
        return {key: _redacted(key, entry) for key, entry in value.items()}
    return value


def _secrecy_of(name: str) -> Secrecy:
    return _cached_secrecy(name) if len(name) <= _LONGEST_CACHED_NAME else _find_secrecy(name)


def _find_secrecy(name: str) -> Secrecy:
    if _SECRET.search(name):
        return "always"
    if _SECRET_IF_TEXT.search(name) and not _OF_A_MODEL.search(name):
        return "if text"
    return "never"


_cached_secrecy = lru_cache(maxsize=10_000)(_find_secrecy)
