"""Compares a tool call's arguments with the wanted ones, which come from an evaluator or a case's tool responses.

The result is YES, NO or MAYBE. It is MAYBE where instrumentation may have cut, masked or wrapped what it recorded.

The three are ordered, and only NO is false. A value is "damaged" if a part of it was masked, cut off or cannot be
parsed. `decoded` turns JSON text into its object or list. A span has the key "received" if the agent sent it.
"""

import unicodedata
from collections.abc import Hashable, Iterator
from decimal import MAX_EMAX, MAX_PREC, MIN_EMIN, Context, Decimal
from hashlib import sha256
from typing import Any

from orchestrator.text import jsontext
from orchestrator.text.jsonmatch import each_gets_a_place, json_equal, plain_form
from orchestrator.text.jsontext import JSONObject
from orchestrator.traces.evidence import Match, decoded, is_broken_json, is_damaged, letters_of, may_stand_for
from orchestrator.traces.spans import Span

# Names under which libraries record the arguments as a whole.
WRAPPERS = {"args", "kwargs", "arguments", "input", "inputs", "input_str", "tool_input", "params", "__arg1", "value"}
MOST_PAIRS = 100_000  # of a wanted and a recorded item. Longer lists are not compared, which gives MAYBE.


def match_call(wanted: JSONObject, call: Span) -> Match:
    """Whether the tool was called with the wanted arguments.

    The tool's span decides. Where that is unclear, the arguments that the model asked for (`askedWith`) are used.
    """
    recorded = decoded(call.get("input"))
    by_span = match_value(wanted, recorded)
    if "askedWith" not in call:
        may_be_incomplete = "received" in call and _hides_arguments(wanted, recorded)
        return Match.MAYBE if by_span is Match.NO and may_be_incomplete else by_span
    asked = call["askedWith"]
    by_model = match_value(wanted, asked)
    if by_span is Match.NO:
        if by_model is Match.YES:
            return Match.YES if _hides_arguments(wanted, recorded) else Match.MAYBE
        return Match.NO
    if by_span is Match.MAYBE:
        # A framework fills in defaults, so what the model left out may have been there.
        may_be_a_default = by_model is Match.NO and not _differs(wanted, asked)
        return Match.MAYBE if may_be_a_default else by_model
    return Match.YES


def arguments_of(call: Span) -> Any:
    """Returns the call's arguments from its span if they are intact, else as the model gave them. None if unknown."""
    recorded = decoded(call.get("input"))
    is_plain_object = isinstance(recorded, dict) and recorded and not recorded.keys() & WRAPPERS
    if is_plain_object and not is_damaged(recorded):
        return recorded
    return call.get("askedWith", recorded)


def match_value(wanted: Any, recorded: Any) -> Match:
    """Whether the recorded value contains the wanted one.

    An object or a list may have more than is wanted. Text matches the number, boolean or JSON that it spells.
    """
    wanted = decoded(wanted)
    recorded = decoded(recorded)
    if isinstance(wanted, dict):
        if not isinstance(recorded, dict):
            return Match.MAYBE
        matches = [_match_field(key, value, recorded) for key, value in wanted.items()]
        return min(matches, default=Match.YES)
    if isinstance(wanted, list):
        return _match_items(wanted, recorded)
    if isinstance(recorded, dict | list):
        parts = recorded.values() if isinstance(recorded, dict) else recorded
        return Match.MAYBE if any(match_value(wanted, part) for part in parts) else Match.NO
    return _match_scalar(wanted, recorded)


def fingerprint(value: Any) -> Hashable:
    """Returns a hashable key that is equal for values which differ only in key order or encoding."""
    value = plain_form(value)
    if isinstance(value, dict):
        return frozenset((key, fingerprint(part)) for key, part in value.items())
    if isinstance(value, list):
        return tuple(map(fingerprint, value))
    return (isinstance(value, bool), _float_as_decimal(value))


def digest_of_arguments(call: Span) -> str | None:
    """Returns a short text that is equal for calls whose arguments have the same `fingerprint`.

    Returns None if the span has no object of arguments, or if a part of them was masked or cut off.
    """
    arguments = call.get("input")
    if not isinstance(arguments, dict) or is_damaged(arguments):
        return call.get("argumentsDigest")  # an outline has this in place of long arguments
    return sha256(_spelled_out(plain_form(arguments)).encode()).hexdigest()[:32]


def _spelled_out(value: Any) -> str:
    """Writes a value so that neither the order of its keys nor the spelling of its numbers shows."""
    if isinstance(value, dict):
        fields = sorted(f"{key!r}:{_spelled_out(part)}" for key, part in value.items())
        return "{" + ",".join(fields) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(_spelled_out, value)) + "]"
    if type(value) in (int, float, Decimal):
        exact = Context(prec=MAX_PREC, Emax=MAX_EMAX, Emin=MIN_EMIN)
        return str(Decimal(_float_as_decimal(value)).normalize(exact)) if value else "0"
    return repr(value)


def _match_field(key: str, wanted: Any, recorded: JSONObject) -> Match:
    """Matches one wanted field. One that is found only deeper down, or under another spelling, gives MAYBE."""
    if key in recorded:
        if recorded[key] is None and wanted is not None:
            return Match.NO
        return match_value(wanted, recorded[key])
    for name, value in _fields_at_any_depth(recorded):
        # `letters_of` ignores case and separators, so that order_id is the same as orderId.
        if letters_of(name) == letters_of(key) and match_value(wanted, value):
            return Match.MAYBE
    return Match.NO


def _fields_at_any_depth(value: Any) -> Iterator[tuple[str, Any]]:
    value = decoded(value)
    if isinstance(value, dict):
        yield from value.items()
        value = list(value.values())
    if isinstance(value, list):
        for part in value:
            yield from _fields_at_any_depth(part)


def _match_items(wanted: list[Any], recorded: Any) -> Match:
    """Matches a wanted list, in any order. Each wanted item needs a recorded item of its own."""
    if not isinstance(recorded, list):
        could_be_its_item = len(wanted) == 1 and match_value(wanted[0], recorded)
        return Match.MAYBE if could_be_its_item or is_damaged(recorded) else Match.NO
    if len(wanted) * len(recorded) > MOST_PAIRS:
        return Match.MAYBE
    matches_by_item = []
    for item in wanted:
        matches_by_item.append([match_value(item, other) for other in recorded])
    for level in (Match.YES, Match.MAYBE):
        places_by_item = [_indexes_matching(level, matches) for matches in matches_by_item]
        if each_gets_a_place(places_by_item):
            return level
    return Match.MAYBE if is_damaged(recorded) else Match.NO


def _indexes_matching(at_least: Match, matches: list[Match]) -> list[int]:
    return [index for index, match in enumerate(matches) if match >= at_least]


def _match_scalar(wanted: Any, recorded: Any) -> Match:
    # `plain_form` strips text, and turns text that spells a number, a boolean or JSON into that value.
    plain = plain_form(recorded)
    if json_equal(_float_as_decimal(plain_form(wanted)), _float_as_decimal(plain)):
        are_texts = isinstance(wanted, str) and isinstance(recorded, str)
        is_spelled_otherwise = are_texts and isinstance(plain, int | Decimal) and wanted.strip() != recorded.strip()
        return Match.MAYBE if is_spelled_otherwise else Match.YES  # "1.10" may be a version, and not 1.1
    if isinstance(recorded, str) and (is_broken_json(recorded) or may_stand_for(recorded, jsontext.as_text(wanted))):
        return Match.MAYBE
    is_text_and_number = isinstance(wanted, str) != isinstance(recorded, str)
    digits = _bare_digits(wanted)
    if is_text_and_number and digits and digits == _bare_digits(recorded):
        return Match.MAYBE  # "09" is 9 to a tool that reads it as a number
    return Match.NO


def _bare_digits(value: Any) -> str:
    """Returns the value as text without a plus sign or leading zeros, and with the digits of any script in ASCII."""
    text = str(value).strip()
    if not text.isascii():
        text = "".join(str(unicodedata.decimal(character, character)) for character in text)
    return text.lstrip("+0")


def _float_as_decimal(value: Any) -> Any:
    return Decimal(str(value)) if isinstance(value, float) else value


def _differs(wanted: JSONObject, recorded: Any) -> bool:
    """Whether one of the wanted arguments was recorded with another value."""
    if not isinstance(recorded, dict):
        return False
    shared = wanted.keys() & recorded.keys()
    return any(_match_field(key, wanted[key], recorded) is Match.NO for key in shared)


def _hides_arguments(wanted: JSONObject, recorded: Any) -> bool:
    """Whether the recorded arguments may conceal the wanted ones, because they are empty, wrapped or damaged.

    Libraries that are told not to record arguments send an empty object, and others wrap them under a key in WRAPPERS.
    """
    if not isinstance(recorded, dict) or _differs(wanted, recorded):
        return False
    return not recorded or bool(recorded.keys() & WRAPPERS) or is_damaged(recorded)
