"""Taking secrets out of text: those whose values are known, and those that are known by where they stand."""

import html
import re
from collections.abc import Iterable
from functools import lru_cache
from urllib.parse import unquote

REDACTED = "[redacted]"
SHORTEST_SECRET = 4  # in an error
# Shorter keys are mostly placeholders such as "ollama" or "not-needed", which an honest answer may contain.
SHORTEST_KEY_IN_AN_ANSWER = 16
SHORTEST_SURE_SECRET_IN_AN_ANSWER = 8

QUERY_PARAMETER = re.compile(r"""(?P<start>[?&](?:amp;)?(?P<name>[A-Za-z0-9_.-]{1,100})=)(?P<value>[^?&#\s"<>\\]+)""")
_PASSWORD_IN_A_URL = re.compile(r"(?P<start>://[^\s/:@]{0,200}:)[^\s/@]{1,500}(?=@)")
_SURELY_A_KEY = re.compile(
    r"((api|access|secret|subscription|private)[_.-]?key|token|secret|password|passwd|signature|credentials?|\Asig)\Z",
    re.IGNORECASE,
)
_PERHAPS_A_KEY = re.compile(r"(key|auth|authorization|\Acode)\Z", re.IGNORECASE)
_PAGE_TOKEN = re.compile("page|next|continuation|sync", re.IGNORECASE)
# These names have ordinary uses too, as in `token=ethereum`, `signature=short` and `key=customer_support`.
_AMBIGUOUS_NAMES = ("key", "token", "signature", "credentials")
_ORDINARY_WORDS = re.compile(r"[A-Za-z]{1,15}|[a-z]{1,15}([_.][a-z]{1,15})+")
_SWITCH = re.compile(r"true|false|yes|no|on|off|none|null|[01]", re.IGNORECASE)  # as in `include_token=true`
_MODELS_SPECIAL_TOKEN = re.compile(r"<.*>|\[.*\]")  # such as <|end_of_sentence|>
_JSON_ESCAPES = {"\n": "n", "\r": "r", "\t": "t", "\b": "b", "\f": "f"}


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


def has_letters_and_digits(value: str) -> bool:
    return bool(re.search("[0-9]", value) and re.search("[A-Za-z]", value))


def is_key_in_a_query(name: str, value: str) -> bool:
    """Whether a URL's parameter holds a key. A name such as `key` or `code` has other uses, so its value must fit."""
    if _is_ordinary(name, value):
        return False
    if _SURELY_A_KEY.search(name):
        return not _PAGE_TOKEN.search(name)
    if name.lower() == "key":
        return len(value) >= (8 if has_letters_and_digits(value) else 16)
    return len(value) >= 16 and bool(_PERHAPS_A_KEY.search(name)) and has_letters_and_digits(value)


def _is_ordinary(name: str, value: str) -> bool:
    """Whether the value is plainly no key, whatever its name. As a secret, it would spoil each answer that has it."""
    if name.lower() in _AMBIGUOUS_NAMES and _ORDINARY_WORDS.fullmatch(value):
        return True
    if name.lower().endswith("token") and _MODELS_SPECIAL_TOKEN.fullmatch(unquote(value)):
        return True
    return bool(_SWITCH.fullmatch(value))


def keys_in_query(url: str) -> list[str]:
    parameters = QUERY_PARAMETER.finditer(url)
    keys = [found["value"] for found in parameters if is_key_in_a_query(found["name"], found["value"])]
    return [unquote(key) for key in keys if "{" not in key]


def is_key_in_a_body(name: str, value: str) -> bool:
    """Whether a field of a request's body holds a key. Fields such as `stop_token` and `signature` may hold words."""
    is_one_word = bool(re.fullmatch(r"[!-~]{8,}", value))
    looks_random = len(value) >= 16 or has_letters_and_digits(value)
    is_named_like_a_key = bool(_SURELY_A_KEY.search(name)) and not _PAGE_TOKEN.search(name)
    return is_one_word and looks_random and is_named_like_a_key and not _is_ordinary(name, value)


def without_keys_in_urls(text: str) -> str:
    """Redacts the keys in the queries of any URLs in the text, and their passwords."""
    if "?" in text and "=" in text:
        text = QUERY_PARAMETER.sub(_without_key, text)
    if "@" in text and "://" in text:
        text = _PASSWORD_IN_A_URL.sub(rf"\g<start>{REDACTED}", text)
    return text


def _without_key(parameter: re.Match[str]) -> str:
    name = parameter["name"]
    value = parameter["value"]
    is_placeholder = value.startswith("{{")
    # Hiding an ordinary value does no harm here, so an ambiguous name is enough.
    if not is_placeholder and (name.lower() in _AMBIGUOUS_NAMES or is_key_in_a_query(name, value)):
        return parameter["start"] + REDACTED
    return parameter[0]
