"""Takes secrets whose values are known out of text."""

import html
import re
from collections.abc import Iterable, Mapping
from functools import lru_cache

REDACTED = "[redacted]"
SHORTEST_SECRET = 4  # in an error
# Shorter keys are mostly placeholders such as "ollama" or "not-needed", which an honest answer may contain.
SHORTEST_KEY_IN_AN_ANSWER = 16
SHORTEST_SURE_SECRET_IN_AN_ANSWER = 8
_JSON_ESCAPES = {"\n": "n", "\r": "r", "\t": "t", "\b": "b", "\f": "f"}


def is_secret(variable: str) -> bool:
    return bool(re.search("(KEY|TOKEN|SECRET|PASSWORD|CREDENTIAL)S?(_|$)", variable.upper()))


def secrets_in(environment: Mapping[str, str]) -> list[str]:
    return [value for name, value in environment.items() if is_secret(name)]


class SureSecret(str):
    """A value that is known to be a secret, and no placeholder. It is taken out of answers even if it is short."""

    __slots__ = ()


def redact(text: str, secrets: Iterable[str]) -> str:
    """Redacts the secrets from a message. That includes a secret's start, where a quotation was cut off within it."""
    long_enough = [secret for secret in secrets if len(secret) >= SHORTEST_SECRET]
    text = _replace(text, long_enough)
    for secret in long_enough:
        if "…" in text and secret[:SHORTEST_SECRET] in text:
            for length in range(len(secret) - 1, SHORTEST_SECRET - 1, -1):
                text = text.replace(f"{secret[:length]}…", f"{REDACTED}…")
    return text


def without_keys(answer: str, keys: Iterable[str]) -> str:
    """Redacts API keys from an answer, except those so short that they may be ordinary words."""
    return _replace(answer, [key for key in keys if len(key) >= _shortest_in_an_answer(key)])


def _shortest_in_an_answer(key: str) -> int:
    return SHORTEST_SURE_SECRET_IN_AN_ANSWER if isinstance(key, SureSecret) else SHORTEST_KEY_IN_AN_ANSWER


def _replace(text: str, secrets: Iterable[str]) -> str:
    """Replaces each secret, also where a URL, JSON or HTML escapes it. Longer secrets go first."""
    for secret in sorted(secrets, key=len, reverse=True):
        text = text.replace(secret, REDACTED)
        plain_part, escaped = _escaped_forms(secret)
        if escaped and plain_part in text:
            text = escaped.sub(REDACTED, text)
    return text


@lru_cache(maxsize=1000)
def _escaped_forms(secret: str) -> tuple[str, re.Pattern[str] | None]:
    """Returns the secret's longest part that nothing escapes, and a pattern for all its forms if it has several.

    Each library escapes other characters, so the pattern takes every character either way.
    """
    plain_part = max(re.split("[^A-Za-z0-9]", secret), key=len)
    if plain_part == secret:
        return secret, None
    return plain_part, re.compile("".join(map(_forms_of, secret)))


def _forms_of(character: str) -> str:
    if character.isascii() and character.isalnum():
        return character
    utf8 = character.encode(errors="surrogatepass")
    utf16 = character.encode("utf-16-be", errors="surrogatepass")
    in_a_url = "".join(f"%(?:25)?{byte:02x}" for byte in utf8)  # with 25, it was escaped twice
    in_json = "".join(rf"\\{{1,2}}u{unit}" for unit in utf16.hex(" ", 2).split())
    in_html = f"&#x0*{ord(character):x};|&#0*{ord(character)};"
    forms = [f"(?i:{in_a_url}|{in_json}|{in_html})"]
    if html.escape(character) != character:
        forms.append(html.escape(character))
    if character in _JSON_ESCAPES:
        forms.append(rf"\\{{1,2}}{_JSON_ESCAPES[character]}")
    if character in "\"'/\\":
        forms.append(rf"\\{re.escape(character)}")
    if character == " ":
        forms.append(r"\+")
    forms.append(re.escape(character))
    return f"(?>{'|'.join(forms)})"  # an atomic group, since trying each form of each backslash could take for ever
