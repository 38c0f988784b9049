"""Users' JSON, read and written with its key order and its digits intact."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from decimal import Decimal, InvalidOperation
from functools import cache
from typing import Any

import simplejson

# An object whose keys are not Setpoint's to know: a case's inputs, a spec or a config as written, a service's reply.
JSONObject = dict[str, Any]

MAX_DEPTH = 100
# Once it is parsed, an object or a list takes up to 200 bytes and any other value up to 100, however short its text is.
MAX_CONTAINERS = 1_000_000
MAX_VALUES = 5_000_000
_COUNTED_AT_ONCE = 2**20  # characters
_STARTS_A_CONTAINER = re.compile(r"\s*+[\[{]")


class PastLimit(ValueError):
    """The text may well be JSON, but it is too deep or too large to be read."""


class TooManyValues(PastLimit):
    def __init__(self) -> None:
        super().__init__(f"It has more than {MAX_CONTAINERS:,} objects and lists, or more than {MAX_VALUES:,} values")


def loads(text: str, max_depth: int | None = MAX_DEPTH, *, allow_nan: bool = False, unique_keys: bool = False) -> Any:
    """Fractions come back as `Decimal`. Raises ValueError, with the line and column of a syntax error.

    A `max_depth` of None is for text that Setpoint wrote itself, and lifts the limits on size too.
    """
    if text in ("[]", "{}"):  # as most of a case's columns are; this is many times quicker
        return [] if text == "[]" else {}
    if max_depth and len(text) > MAX_CONTAINERS:
        refuse_too_many_values(text)
    try:
        value = _decode(text, allow_nan, unique_keys)
    except RecursionError:
        raise PastLimit(f"Nested more than {MAX_DEPTH} levels deep") from None
    except InvalidOperation:
        raise PastLimit("A number's exponent is out of range") from None
    # Counting brackets is quick, and rules most texts out before their depth is measured.
    if max_depth and text.count("{") + text.count("[") > max_depth and depth_of(value) > max_depth:
        raise PastLimit(f"Nested more than {MAX_DEPTH} levels deep")
    return value


def refuse_too_many_values(text: str) -> None:
    """Raises TooManyValues if the text would take too much memory as JSON. It only counts punctuation."""
    if not _STARTS_A_CONTAINER.match(text):
        return
    # Punctuation inside strings does not count. It is slow to leave out, and most texts have little even with it.
    if _is_within_limits([_count_punctuation(text)]):
        return
    if not _is_within_limits(count_values(text)):
        raise TooManyValues


def count_values(text: str) -> Iterator[tuple[int, int]]:
    """Yields, for one piece of a JSON text after another, how many objects and lists it has, and how many values."""
    without_escaped_quotes = text.replace("\\\\", "").replace('\\"', "")
    return map(_count_punctuation, outside_quotes(without_escaped_quotes))


def _count_punctuation(text: str) -> tuple[int, int]:
    containers = text.count("{") + text.count("[")
    return containers, containers + text.count(",")  # a value follows a comma, or is the first in its container


def _is_within_limits(counts: Iterable[tuple[int, int]]) -> bool:
    all_containers = 0
    all_values = 0
    for containers, values in counts:
        all_containers += containers
        all_values += values
        if all_containers > MAX_CONTAINERS or all_values > MAX_VALUES:
            return False
    return True


def outside_quotes(text: str) -> Iterator[str]:
    """Yields the text without what stands between double quotes, piece by piece."""
    quotes_so_far = 0
    for start in range(0, len(text), _COUNTED_AT_ONCE):
        parts = text[start : start + _COUNTED_AT_ONCE].split('"')
        yield "".join(parts[quotes_so_far % 2 :: 2])
        quotes_so_far += len(parts) - 1


def loads_at(text: str, start: int) -> tuple[Any, int]:
    """Returns the JSON value at this index, and the index of its end. Raises ValueError, also for a repeated key."""
    refuse_too_many_values(text[start:])
    try:
        return _decoder(allow_nan=False, unique_keys=True).raw_decode(text, start)
    except (RecursionError, InvalidOperation):
        raise ValueError("It is nested too deeply, or a number's exponent is out of range") from None


def dumps(value: Any, indent: int | None = None, *, allow_nan: bool = False) -> str:
    if type(value) in (list, dict) and not value:
        return repr(value)
    return encodable(_encoder(indent, allow_nan).encode(value))


def encodable(text: str) -> str:
    """Makes text safe to encode as UTF-8: half a surrogate pair becomes its escape, which JSON reads back."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def displayable(text: str) -> str:
    """Makes text safe to show in a page, which can carry neither a NUL nor half a surrogate pair."""
    return encodable(text).replace("\x00", "␀")


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else dumps(value)


def structure(text: str) -> JSONObject | list[Any] | None:
    """Returns the object or array that the text holds as JSON, or None."""
    if not text.lstrip().startswith(("{", "[")):
        return None
    try:
        value: JSONObject | list[Any] = loads(text)
    except ValueError:
        return None
    return value


def structure_or_text(text: str) -> Any:
    structured = structure(text)
    return text if structured is None else structured


def loosely(text: str) -> Any:
    """Returns the value that the text spells as JSON. If it is not JSON, returns the very same `text` object."""
    try:
        return loads(text)
    except ValueError:
        return text


def follow(value: Any, path: str) -> Any:
    """Returns the value at a dotted path such as `lines.0.amount`. Raises LookupError if there is none."""
    while True:
        if isinstance(value, dict) and path in value:  # a key may itself hold a dot
            return value[path]
        step, dot, path = path.partition(".")
        if isinstance(value, dict):
            value = value[step]
        elif isinstance(value, list) and step.isdecimal() and len(step) < 10:
            value = value[int(step)]
        else:
            raise LookupError(step)
        if not dot:
            return value


def strings_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for child in _children(value):
            yield from strings_in(child)


def keys_in(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        yield from value
    if isinstance(value, dict | list):
        for child in _children(value):
            yield from keys_in(child)


def has(value: Any, path: str) -> bool:
    try:
        follow(value, path)
    except LookupError:
        return False
    return True


def _without_repeats(pairs: list[tuple[Any, Any]]) -> JSONObject:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        key_counts = Counter(key for key, _ in pairs)
        repeated_key, _ = key_counts.most_common(1)[0]
        raise ValueError(f"The key {dumps(repeated_key[:80])} is stated twice in one object")
    return fields


def integer(digits: str) -> int | Decimal:
    """Returns the number that the digits spell. Python refuses an `int` of over 4,300, which takes quadratic time."""
    try:
        return int(digits)
    except ValueError:
        return Decimal(digits)


def _decode(text: str, allow_nan: bool, unique_keys: bool) -> Any:
    try:
        return _decoder(allow_nan, unique_keys).decode(text)
    except ValueError as error:
        if not str(error).startswith("Exceeds the limit"):
            raise
    # The text has a very long integer. Only then is it worth calling a function of our own for every integer.
    return _decoder(allow_nan, unique_keys, integer).decode(text)


@cache
def _decoder(allow_nan: bool, unique_keys: bool, parse_int: Callable[[str], Any] = int) -> simplejson.JSONDecoder:
    hook = _without_repeats if unique_keys else None
    return simplejson.JSONDecoder(parse_float=Decimal, parse_int=parse_int, allow_nan=allow_nan, object_pairs_hook=hook)


@cache
def _encoder(indent: int | None, allow_nan: bool) -> simplejson.JSONEncoder:
    return simplejson.JSONEncoder(ensure_ascii=False, indent=indent, allow_nan=allow_nan, namedtuple_as_object=False)


def depth_of(value: Any) -> int:
    """How many objects and arrays are nested at the deepest point. It does not recurse, so any depth is safe."""
    depth = 0
    level = [value]
    while True:
        containers = [item for item in level if isinstance(item, dict | list)]
        if not containers:
            return depth
        depth += 1
        level = [child for container in containers for child in _children(container)]


def _children(container: JSONObject | list[object]) -> Iterable[object]:
    return container.values() if isinstance(container, dict) else container
