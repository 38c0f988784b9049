"""Turns text into the terms that are stored and searched for. Both databases get the same ones, and split no further.

A term is a word without its case and accents. In scripts that put no spaces between words, it is each run of one, two
or three characters. Terms that start with an underscore stand for a workspace or a tool, and no text gives one.
"""

import unicodedata
from collections.abc import Iterable, Iterator
from hashlib import sha256
from uuid import UUID

import regex

LONGEST_WORD = 64  # characters. A longer word is known by its start.
LONGEST_RUN = 3  # characters, in a script without spaces

# Korean has spaces, but joins particles to its words.
_SCRIPTS_WITHOUT_SPACES = ("Han", "Hiragana", "Katakana", "Hangul", "Thai", "Lao", "Khmer", "Myanmar", "Tibetan")
_LETTER = r"[\p{L}\p{N}\p{M}]"
_IN_THOSE_SCRIPTS = "[ー" + "".join(rf"\p{{{script}}}" for script in _SCRIPTS_WITHOUT_SPACES) + "]"
_UNSPACED_TEXT_OR_WORD = regex.compile(
    rf"([{_LETTER}&&{_IN_THOSE_SCRIPTS}]+)|([{_LETTER}--{_IN_THOSE_SCRIPTS}]+|\p{{So}})",  # So has the emoji
    regex.VERSION1,
)
# Accents, the vowel marks of Hebrew and Arabic, and invisible characters such as a soft hyphen.
_IGNORED = regex.compile(r"[\u0300-\u036f\u0591-\u05bd\u05c1\u05c2\u064b-\u0652\p{Default_Ignorable_Code_Point}]")
_SPACE = ord(" ")
_ASCII_PUNCTUATION_TO_SPACE = bytes(byte if byte > 127 or chr(byte).isalnum() else _SPACE for byte in range(256))


def terms_of_texts(texts: Iterable[str]) -> list[str]:
    """Returns each term once, in the order of their first appearance."""
    terms = []
    for piece in _distinct_pieces(texts):
        if piece.isascii():
            terms.append(piece[:LONGEST_WORD])
            continue
        for unspaced, word in _split(piece):
            if word:
                terms.append(word[:LONGEST_WORD])
            for length in range(1, LONGEST_RUN + 1):
                terms += _runs(unspaced, length)
    return list(dict.fromkeys(terms))


def terms_of_query(query: str) -> list[str]:
    """Returns the terms that a text must all have to match."""
    terms = []
    for piece in _distinct_pieces([query]):
        for unspaced, word in _split(piece):
            if word:
                terms.append(word[:LONGEST_WORD])
            else:
                terms += _runs(unspaced, min(len(unspaced), LONGEST_RUN))
    return list(dict.fromkeys(terms))


def workspace_term(workspace_id: UUID) -> str:
    return f"_w{workspace_id.hex}"


def tool_term(name: str) -> str:
    digest = sha256(name.encode(errors="replace")).hexdigest()
    return f"_t{digest[:20]}"


def _distinct_pieces(texts: Iterable[str]) -> Iterable[str]:
    """Splits at spaces and ASCII punctuation. On bytes, that is many times as fast as a regular expression."""
    encoded = " ".join(texts).encode(errors="replace")
    return dict.fromkeys(encoded.lower().translate(_ASCII_PUNCTUATION_TO_SPACE).decode().split())


def _split(piece: str) -> list[tuple[str, str]]:
    """Returns pairs of which one half is empty: a text in a script without spaces, or a word."""
    decomposed = unicodedata.normalize("NFKD", piece.replace("\u200b", " ")).casefold()  # a space without width
    plain = unicodedata.normalize("NFC", _IGNORED.sub("", decomposed))
    return _UNSPACED_TEXT_OR_WORD.findall(plain)


def _runs(text: str, length: int) -> Iterator[str]:
    return (text[start : start + length] for start in range(len(text) - length + 1))
