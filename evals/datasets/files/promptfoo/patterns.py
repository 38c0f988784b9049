"""Translates a JavaScript regular expression into a Python one that matches the same texts."""

import re

# One piece of a pattern: an escape, a whole character class such as [a-z], a count such as {2,5}, the opening of a
# group, or any other single character.
_TOKEN = re.compile(
    r"\\u[0-9a-fA-F]{4}|\\x[0-9a-fA-F]{2}|\\.|\[(?:\\.|[^\]\\])*\]|\{\d+(?:,\d*)?\}|\(\?(?:[:=!]|<[=!]|<\w+>)?|.",
    re.DOTALL,
)
# These two tables give Python's spelling of a piece, outside and inside a character class.
_OUTSIDE_A_CLASS = {
    "$": r"\Z",  # in Python, $ would also match before a last line break
    "{": r"\{",
    "}": r"\}",
    "[^]": r"[\s\S]",
    **{f"\\{letter}": f"(?a:\\{letter})" for letter in "dDwWbB"},  # JavaScript's digits and words are ASCII
}
_INSIDE_A_CLASS = {r"\d": "0-9", r"\w": "A-Za-z0-9_", "[": r"\[", "{": r"\{"}
# Escapes of letters that mean the same in both. JavaScript reads most others, such as \A and \p, as the bare letter.
_SAME_ESCAPES = re.compile(r"\\(?:[sSnrtfv]|u(?![dD][89a-fA-F])\w{4}|x\w{2}|[^A-Za-z])", re.DOTALL)


def from_javascript(pattern: str) -> str:
    """The pattern for Python. Raises ValueError if it has no equivalent, or JavaScript refuses it, as with `(?i)`."""
    tokens: list[str] = []
    # One at a time, since each unclosed "[" is followed to the pattern's end.
    for match in _TOKEN.finditer(pattern):
        token = match[0]
        before = tokens[-1] if tokens else ""
        # Refused here are a "(?" that opens no group that JavaScript knows, an empty or unclosed character class, and a
        # possessive quantifier such as "*+", which only Python has.
        is_possessive = token == "+" and re.fullmatch(r"[*+?]|\{\d.*", before)
        if token in ("(?", "[]", "[") or is_possessive:
            raise ValueError(token)
        tokens.append(token)
    return "".join(map(_translated, tokens))


def _translated(token: str) -> str:
    if token in _OUTSIDE_A_CLASS:
        return _OUTSIDE_A_CLASS[token]
    if token in (r"[\d\D]", r"[\w\W]"):
        return token
    if token.startswith("["):
        parts = re.findall(r"\\u\w{4}|\\x\w{2}|\\.|.", token[1:-1], re.DOTALL)
        return f"[{''.join(_INSIDE_A_CLASS.get(part) or _unchanged(part) for part in parts)}]"
    return _unchanged(token)


def _unchanged(token: str) -> str:
    """Returns the token, or raises ValueError if it is an escape that means something else in Python."""
    if token.startswith("\\") and not _SAME_ESCAPES.fullmatch(token):
        raise ValueError(token)
    return token
