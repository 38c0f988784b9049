"""Takes secrets out of text that are known by where they stand. `setpoint_sdk.redaction` takes out known values."""

import re
from urllib.parse import unquote

from setpoint_sdk.redaction import REDACTED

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
