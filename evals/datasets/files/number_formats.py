"""Writes a spreadsheet's number as text, going by its cell's number format, such as "0.00%" or "000-0000"."""

import re
from dataclasses import dataclass
from decimal import Decimal

# One part of a format: quoted text, a colour or currency in brackets, an escaped or padding character, or any other.
_TOKEN = re.compile(r'"[^"]*"|\[[^\]]*\]|[\\_*].|.', re.DOTALL)
LONGEST_FORMAT = 255  # Excel's own limit; a longer one is ignored
_DIGITS = ("0", "#", "?")  # the tokens that stand for a digit
_ID_PREFIX = re.compile(r"[A-Za-z][\w-]*|\(|\+?\d+ ?")  # such as INV-, or the "(" or "+1 " of a phone number


@dataclass(frozen=True)
class ShownNumber:
    text: str
    differs: bool  # the sheet shows it rounded, grouped, or with a currency or a unit


def show_number(value: float, pattern: str) -> ShownNumber:
    """The number as text, with the format's zeros, percent sign and the fixed parts of an id, as in INV-0042.

    It is never rounded, and gets no currency.
    """
    number = Decimal(f"{value:.15g}" if isinstance(value, float) else value)  # all the digits that a spreadsheet keeps
    if pattern == "General" or len(pattern) > LONGEST_FORMAT:
        return ShownNumber(f"{number:f}", differs=pattern != "General")
    tokens = _TOKEN.findall(pattern)
    if ";" in tokens:  # later sections are the formats of negative numbers, zero and text
        tokens = tokens[: tokens.index(";")]
    places = [index for index, token in enumerate(tokens) if token in _DIGITS]
    if not places:  # "General" and "@", the format for text, show a number as it is
        return ShownNumber(f"{number:f}", differs=pattern.lower() not in ("general", "@"))
    body = tokens[places[0] : places[-1] + 1]
    if "/" in body or "E" in body or "e" in body:  # a fraction, or scientific notation
        return ShownNumber(f"{number:f}", differs=True)
    before = _visible_text(tokens[: places[0]])
    after = _visible_text(tokens[places[-1] + 1 :])
    if "%" in tokens:
        number = (number * 100).normalize()
    point = body.index(".") if "." in body else len(body)
    whole, _, fraction = f"{number.copy_abs():f}".partition(".")
    is_rounded = len(fraction) > len(body[point + 1 :])
    fraction = fraction.ljust(body[point:].count("0"), "0")
    prefix = before if _ID_PREFIX.fullmatch(before) and not _is_money(tokens) else ""
    if prefix == "(" and ")" not in _visible_text(body):
        prefix = ""
    suffix = after if after.strip() == "%" else ""
    digits = _in_mask(whole, body[:point]) + (f".{fraction}" if fraction else "")
    is_grouped = "," in tokens and abs(number) >= 1000
    shows_other_text = bool(before.removeprefix(prefix).strip() or after.removeprefix(suffix).strip()) or _is_money(
        tokens
    )
    sign = "-" if number < 0 else ""
    return ShownNumber(f"{sign}{prefix}{digits}{suffix}", differs=is_rounded or is_grouped or shows_other_text)


def _is_money(tokens: list[str]) -> bool:
    """Whether the format has a currency, as in [$€-407]. A token such as [$-407] names only a locale."""
    return any(re.match(r"\[\$[^-]", token) for token in tokens)


def _visible_text(tokens: list[str]) -> str:
    """The text that these tokens show, without colours, locales, currencies and padding."""
    return "".join(token.strip('"').removeprefix("\\") for token in tokens if token[0] not in "[_*")


def _in_mask(digits: str, mask: list[str]) -> str:
    """Fills a mask such as `000-0000` with the digits, from the right.

    A comma or a space among `#` only groups digits, and is left out.
    """
    zeros = mask.count("0")
    places = sum(token in _DIGITS for token in mask)
    mask = [token for token in mask if token != ","]
    is_a_full_code = "-" in _visible_text(mask) and len(digits) >= places  # such as a phone number in ###-####
    if zeros < places and not is_a_full_code:
        return digits.zfill(zeros)
    unplaced = list(digits.zfill(zeros))
    filled = [unplaced.pop() if token in _DIGITS else _visible_text([token]) for token in reversed(mask)]
    return "".join([*unplaced, *reversed(filled)])
