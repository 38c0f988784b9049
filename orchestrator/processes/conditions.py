"""How a condition node compares two values. An agent's answer is text, so text is read as the JSON that it holds.

A condition node chooses the branch that a process takes. `plain_form` removes differences in how a value was written:
it strips white space from text, and turns text that spells a number, a boolean, an object or a list into that value.
"""

import operator
from collections.abc import Callable
from decimal import Decimal
from typing import Any

from orchestrator.calls.failures import ErrorKind, Failure
from orchestrator.text import jsontext
from orchestrator.text.jsonmatch import TooManyComparisons, is_subset, json_equal, plain_form, quote
from orchestrator.text.unicode import normalize

Test = Callable[[Any, Any], bool]


def _equals(left: Any, right: Any) -> bool:
    plain_left = plain_form(left)
    plain_right = plain_form(right)
    if isinstance(left, str) and isinstance(right, str) and type(plain_left) in (int, Decimal):
        return left.strip() == right.strip()  # the versions "1.10" and "1.1" differ
    return json_equal(plain_left, plain_right)


def _contains(whole: Any, part: Any) -> bool:
    if isinstance(whole, str) and isinstance(part, dict):
        whole = jsontext.structure_or_text(whole)  # parsed if it is a JSON object or list
    if isinstance(whole, list) and not any(isinstance(entry, dict | list) for entry in whole):
        return any(_equals(entry, part) for entry in whole)  # "paid" must not match the entry "unpaid"
    if isinstance(part, str):
        return _has_text(whole, part)
    if isinstance(whole, str):
        return jsontext.as_text(part) in whole
    if isinstance(whole, dict) and not isinstance(part, dict):
        return any(_equals(value, part) for value in whole.values())
    wanted = [part] if isinstance(whole, list) else part
    try:
        return is_subset(plain_form(wanted), plain_form(whole))
    except TooManyComparisons as error:
        raise Failure(ErrorKind.BAD_REQUEST, str(error)) from None


def _has_text(whole: Any, part: str) -> bool:
    """Whether any text in `whole` contains `part`. Spaces around `part` count: " no " asks for a whole word."""
    wanted = normalize("NFC", part.strip("\r\n") or part)
    parsed = jsontext.loosely(whole) if isinstance(whole, str) else whole  # text that is not JSON stays as it is
    texts = [jsontext.as_text(whole), *jsontext.strings_in(parsed)]
    return any(wanted in normalize("NFC", text) for text in texts)


def _numeric(compare: Test) -> Test:
    def test(left: Any, right: Any) -> bool:
        return compare(_number(left), _number(right))

    return test


def _number(value: Any) -> Any:
    number = plain_form(value)
    if type(number) not in (int, Decimal):
        raise Failure(ErrorKind.BAD_REQUEST, f"The condition compares numbers, and got {quote(value)}.")
    return number


# For each operator, the sign that pages show, and its test.
OPERATORS: dict[str, tuple[str, Test]] = {
    "equals": ("=", _equals),
    "not_equals": ("≠", lambda left, right: not _equals(left, right)),
    "contains": ("contains", _contains),
    "greater_than": (">", _numeric(operator.gt)),
    "at_least": ("≥", _numeric(operator.ge)),
    "less_than": ("<", _numeric(operator.lt)),
    "at_most": ("≤", _numeric(operator.le)),
}
