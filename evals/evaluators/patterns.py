"""Users' regular expressions, with limits on time and size."""

import re
import time
from collections import deque
from collections.abc import Sequence
from functools import lru_cache
from typing import Annotated

import regex
from pydantic import AfterValidator, StringConstraints

SECONDS = 0.5  # the time limit for one pattern on one answer
MAX_LENGTH = 10_000
MAX_REPEATS = 100_000
LONGEST_WITH_TABLES = 300  # characters; a longer pattern is compiled without search tables

# An escape, a comment such as (?#note), or a whole character class such as [^a-z[:digit:]].
_ENCLOSED = r"\\.|\(\?#(?:\\.|[^\\)])*+\)|\[\^?\]?(?:\\.|\[:\^?\w+:\]|[^\\\]])*+(?:\]|\Z)"
_TOKEN = re.compile(rf"{_ENCLOSED}|\{{\d*+,?\d*+\}}|.", re.DOTALL)
_VERBOSE_TOKEN = re.compile(rf"#[^\n]*|\s+|({_ENCLOSED}|.)", re.DOTALL)  # its group leaves out what is ignored
_SETS_VERBOSE = re.compile(r"\(\?[a-zA-Z01]*x")
_COUNT = re.compile(r"\{0*+(?P<least>\d*+)(?P<comma>,?)\d*\}")


class UnusablePattern(ValueError):
    """The pattern is not valid, too large or too slow."""


@lru_cache(maxsize=256)
def compiled(pattern: str) -> regex.Pattern[str]:
    if len(pattern) > MAX_LENGTH:
        raise UnusablePattern(f"A pattern may have up to {MAX_LENGTH:,} characters.")
    if _unrolled_size(pattern) > MAX_REPEATS + len(pattern):
        raise UnusablePattern(f"A pattern may ask for up to {MAX_REPEATS:,} repeats in all.")
    try:
        expression = regex.compile(pattern)
        if len(pattern) <= LONGEST_WITH_TABLES:
            return expression
        # For a pattern's fixed text, the library builds search tables in cubic time, outside the time-out.
        # An alternative that never matches turns that off.
        return regex.compile(f"{pattern}|(?!)")
    except (regex.error, RecursionError, ValueError) as error:
        raise UnusablePattern(f"The pattern is not a valid regular expression: {error}.") from None


def matches(pattern: str, texts: Sequence[str]) -> bool:
    deadline = time.monotonic() + SECONDS
    try:
        return any(compiled(pattern).search(text, concurrent=True, timeout=_seconds_left(deadline)) for text in texts)
    except (TimeoutError, MemoryError):  # the library has a limit of its own on memory
        raise _too_slow() from None


def last_match(pattern: str, texts: Sequence[str]) -> str | None:
    """The last match in the first text that has one, or None.

    Of that match, it returns the first group that took part, or all of it if the pattern has no group.
    """
    deadline = time.monotonic() + SECONDS
    expression = compiled(pattern)
    try:
        for text in texts:
            last = deque(expression.finditer(text, concurrent=True, timeout=_seconds_left(deadline)), maxlen=1)
            if last:
                return _first_group(last[0])
    except (TimeoutError, MemoryError):
        raise _too_slow() from None
    return None


def _first_group(match: regex.Match[str]) -> str | None:
    if not match.groups():
        return match[0]
    return next((group for group in match.groups() if group is not None), None)


def _unrolled_size(pattern: str) -> int:
    """How many pieces the pattern has once its repeats are written out: (ab{99}){100} has 10,000.

    The compiler writes them out, so nested ones can take gigabytes before any time-out.
    """
    tokens = _TOKEN.findall(pattern)
    if not _SETS_VERBOSE.search(pattern):
        return _size_of(tokens)
    # With the flag x, white space and comments are ignored, even inside a count. It may hold for only a part.
    compact = "".join(_VERBOSE_TOKEN.findall(pattern))
    return max(_size_of(tokens), _size_of(_TOKEN.findall(compact)))


def _size_of(tokens: list[str]) -> int:
    open_groups: list[list[int]] = [[0]]  # the whole pattern and each group that is open: the sizes of their pieces
    for token in tokens:
        pieces = open_groups[-1]
        count = _COUNT.fullmatch(token)
        if token == "(":
            open_groups.append([0])
        elif token == ")" and len(open_groups) > 1:
            open_groups.pop()
            open_groups[-1].append(sum(pieces))
        elif token == "+":
            pieces[-1] *= 2  # one copy that must match, and one that is repeated
        elif count:
            least = int(count["least"][:12] or 0)  # twelve digits are far beyond the limit already
            pieces[-1] *= max(least + bool(count["comma"]), 1)
        elif token not in "?*:|" and not token.startswith("(?#"):
            pieces.append(1)
    return sum(map(sum, open_groups))


def _seconds_left(deadline: float) -> float:
    return max(deadline - time.monotonic(), 0.001)


def _too_slow() -> UnusablePattern:
    return UnusablePattern(f"The pattern took more than {SECONDS} s on this answer.")


def _valid(pattern: str) -> str:
    compiled(pattern)
    return pattern


Pattern = Annotated[str, StringConstraints(min_length=1), AfterValidator(_valid)]
