"""Puts text into a Unicode normal form, in time that is proportional to its length."""

import unicodedata
from typing import Literal

import regex

# Python sorts the accents on one letter in quadratic time: 60,000 of them take two seconds. No language has more than
# the 30 that Unicode's "stream-safe" format allows. The last two characters become accents in the form NFKC.
_MANY_MARKS = regex.compile(r"([\p{M}\uff9e\uff9f]{32})")


def normalize(form: Literal["NFC", "NFKC"], text: str) -> str:
    """Like `unicodedata.normalize`, but a very long run of accents is put in order 32 at a time."""
    if text.isascii():
        return text
    return "".join(unicodedata.normalize(form, piece) for piece in _MANY_MARKS.split(text))
