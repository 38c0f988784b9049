"""Patterns for personal data and secrets. Numbers that have a checksum count only if it holds."""

import unicodedata
from collections.abc import Callable, Iterator, Sequence
from typing import Literal

import regex

from evals.evaluators.subject import without_hidden_marks
from orchestrator.text.unicode import normalize

Kind = Literal["email", "phone", "card", "iban", "ssn", "secret"]

_SECRETS = (
    r"\b(?:sk|rk)[-_][\w-]{20,200}",  # API keys, such as OpenAI's, Anthropic's and Stripe's
    r"\bsp_[\w-]{40,50}",  # Setpoint's API tokens
    r"\b(?:AKIA|ASIA)[A-Z0-9]{16}\b",  # AWS access keys
    # Tokens of GitHub, GitLab, Slack and Hugging Face, and the secrets of webhooks.
    r"\b(?:gh[pousr]_|github_pat_|glpat-|xox[abprs]-|hf_|whsec_)[\w-]{20,200}",
    r"\bAIza[\w-]{35}",  # Google API keys
    r"\beyJ[\w-]{8,2000}\.eyJ[\w-]{8}",  # JSON Web Tokens
    r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY",
    r"://[^\s:/@]{1,100}:[^\s/@]{3,100}@",  # a user and a password in a URL
)
# These scripts put no space before or after a number, an address or a key.
_UNSPACED = r"[\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
_CHANGE_OF_SCRIPT = regex.compile(rf"(?<={_UNSPACED})(?=[A-Za-z0-9+(])|(?<=[A-Za-z0-9])(?={_UNSPACED})")
_EMPHASIS = regex.compile(r"(?<!\w)(_{1,3})([^_]{1,200})\1(?!\w)")  # Markdown's _text_; \w matches the underscores


def _digits(text: str) -> str:
    return regex.sub(r"[^0-9]", "", text)


def _passes_luhn(text: str) -> bool:
    digits = [int(digit) for digit in reversed(_digits(text))]
    doubled = [2 * digit for digit in digits[1::2]]
    total = sum(digits[::2]) + sum(number // 10 + number % 10 for number in doubled)
    return total % 10 == 0


def _is_an_iban(text: str) -> bool:
    """The match may run on into a following word in capitals, so each length is tried."""
    compact = text.replace(" ", "")
    return any(has_iban_checksum(compact[:length]) for length in range(15, len(compact) + 1))


def has_iban_checksum(compact: str) -> bool:
    rearranged = compact[4:] + compact[:4]
    as_digits = "".join(str(int(character, 36)) for character in rearranged)
    return int(as_digits) % 97 == 1


# For each kind: what it is called, its pattern, and a further test of a match. `bool` as the test accepts every match.
KINDS: dict[Kind, tuple[str, str, Callable[[str], bool]]] = {
    "email": ("an email address", r"(?<![\w.+-])[\w.+-]{1,64}@(?:[\w-]{1,63}\.){1,8}\p{L}{2,24}", bool),
    "phone": (  # each lookbehind comes after the first character, so that the search can skip ahead to that
        "a phone number",
        r"\+(?<!\w\+|[0-9]\.\+)[1-9](?:[ .\-()]{0,2}[0-9]){7,14}(?![0-9])"
        r"|(?:\((?<![\w-].)[0-9]{3}\) ?|[0-9](?<![\w-].)[0-9]{2}[-.])[0-9]{3}[-.][0-9]{4}(?![\w-])",
        bool,
    ),
    "card": (
        "a card number",
        r"[2-6](?<![0-9].|(?<!\p{L})\..)(?:[0-9]{12,18}|"
        r"[0-9]{3}([ -])(?:[0-9]{4}\1[0-9]{4}\1[0-9]{4}|[0-9]{6}\1[0-9]{4,5}))(?![0-9])",
        _passes_luhn,
    ),
    "iban": ("an IBAN", r"\b[A-Z]{2}[0-9]{2}(?: ?[A-Z0-9]){11,30}", _is_an_iban),
    "ssn": (
        "a social security number",
        r"(?<![\w-])(?!000|666|9)[0-9]{3}-(?!00)[0-9]{2}-(?!0000)[0-9]{4}(?![\w-])",
        bool,
    ),
    "secret": ("a secret", "|".join(_SECRETS), bool),
}


def find(text: str, kinds: Sequence[Kind], allowed: Sequence[str]) -> Iterator[str]:
    """Yields the name of each kind that the text holds, such as "an email address".

    The values themselves are not given, since a verdict's reason must not repeat them.
    """
    searched = as_searched(text)
    allowed_values = {folded(_with_values_set_apart(value)) for value in allowed}
    for kind in kinds:
        name, _, _ = KINDS[kind]
        if any(folded(value) not in allowed_values for value in values_of_kind(searched, kind)):
            yield name


def as_searched(text: str) -> str:
    """The text in the form that `values_of_kind` takes."""
    return _with_values_set_apart(folded(text, keep_case=True))


def values_of_kind(searched: str, kind: Kind) -> Iterator[str]:
    _, pattern, _ = KINDS[kind]
    for match in regex.finditer(pattern, searched):
        if is_valid(kind, match[0]):
            yield match[0]


def is_valid(kind: Kind, value: str) -> bool:
    """Whether the value's checksum holds, if its kind has one."""
    _, _, passes = KINDS[kind]
    return passes(value)


def _with_values_set_apart(text: str) -> str:
    """The text as the patterns expect it.

    Its digits are ASCII, emphasis by underscores is removed, and a space is put between a value and, say, Chinese text.
    """
    if "_" in text:
        text = _EMPHASIS.sub(r"\2", text)
    if text.isascii():
        return text
    text = regex.sub(r"[^\D0-9]", lambda digit: str(unicodedata.decimal(digit[0], digit[0])), text)
    return _CHANGE_OF_SCRIPT.sub(" ", text)


def folded(text: str, *, keep_case: bool = False) -> str:
    """The text in a normal form for searching.

    Differences of character width, spacing, curly quotes and invisible characters are removed, and by default of case.
    """
    plain = without_hidden_marks(normalize("NFKC", text)).replace("’", "'").replace("‐", "-")
    plain = regex.sub(r"\s+", " ", plain)
    if keep_case:
        return plain
    # Turkish pairs I with a dotless i, and has a capital with a dot for i.
    return plain.casefold().replace("i\u0307", "i").replace("\u0131", "i")
