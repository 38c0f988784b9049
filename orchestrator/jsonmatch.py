"""Comparing users' JSON values. Key order is ignored and 2 equals 2.0, but true does not equal 1."""

from typing import Any

from orchestrator import jsontext


def quote(value: Any) -> str:
    text = jsontext.dumps(value[:121] if isinstance(value, str) else value)
    return text if len(text) <= 120 else f"{text[:120]}…"


def json_equal(left: Any, right: Any) -> bool:
    return first_difference(left, right) is None


def first_difference(found: Any, expected: Any, path: str = "") -> str | None:
    """Where two JSON values first differ, as the rest of a sentence about `found`."""
    if isinstance(found, dict) and isinstance(expected, dict):
        if missing := [key for key in expected if key not in found]:
            return f"lacks {path}{missing[0]}"
        if extra := [key for key in found if key not in expected]:
            return f"has the unexpected field {path}{extra[0]}"
        pairs: Any = ((key, found[key], value) for key, value in expected.items())
    elif isinstance(found, list) and isinstance(expected, list) and len(found) == len(expected):
        pairs = zip(range(len(found)), found, expected, strict=True)
    elif isinstance(found, bool) == isinstance(expected, bool) and found == expected:
        return None
    elif path:
        return f"has {quote(found)} at {path[:-1]}, not {quote(expected)}"
    else:
        return f"is {quote(found)}, not {quote(expected)}"
    return next(filter(None, (first_difference(left, right, f"{path}{key}.") for key, left, right in pairs)), None)


def is_subset(part: Any, whole: Any) -> bool:
    if isinstance(part, dict):
        return isinstance(whole, dict) and all(key in whole and is_subset(part[key], whole[key]) for key in part)
    if isinstance(part, list):
        return isinstance(whole, list) and _each_has_its_own(part, list(whole))
    return json_equal(part, whole)


def _each_has_its_own(items: list[Any], unused: list[Any]) -> bool:
    """Two equal lines need two in the answer. The more demanding items choose first."""
    for item in sorted(items, key=lambda item: -len(repr(item))):
        found = next((index for index, other in enumerate(unused) if is_subset(item, other)), None)
        if found is None:
            return False
        del unused[found]
    return True
