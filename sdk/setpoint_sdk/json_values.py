"""Turns users' Python values into JSON."""

import dataclasses
import json
import math
from collections.abc import Iterator, Mapping, Sequence, Set
from datetime import date, time, timedelta
from decimal import Decimal
from enum import Enum
from numbers import Real
from typing import Any

_PLAIN_TYPES = frozenset({str, int, bool, type(None)})


def to_json(value: Any) -> Any:
    """Returns the value with nothing but JSON's types in it. Raises TypeError for one that has no such form."""
    if type(value) in _PLAIN_TYPES:
        return value
    if isinstance(value, dict):
        return _object(value)
    if isinstance(value, list):
        return [to_json(part) for part in value]
    if isinstance(value, Enum):
        return to_json(value.value)
    if isinstance(value, float):
        # JSON has no NaN or infinity. As null, they would equal an expected null.
        return float(value) if math.isfinite(value) else json.dumps(value)
    if isinstance(value, type):
        raise TypeError(f"The class {value.__name__} has no JSON form")
    return _converted(value)


def _converted(value: Any) -> Any:
    if hasattr(value, "model_dump"):  # a Pydantic model
        return to_json(value.model_dump())
    if dataclasses.is_dataclass(value):
        return {field.name: to_json(getattr(value, field.name)) for field in dataclasses.fields(value)}
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, timedelta):
        return value.total_seconds()
    if isinstance(value, Decimal):
        return _decimal(value)
    if isinstance(value, bytes | bytearray):
        return _text_of(value)
    if hasattr(value, "tolist"):  # an array or a number of NumPy or PyTorch, or a pandas Series
        return to_json(value.tolist())
    if hasattr(value, "to_dict"):  # such as a DataFrame
        return to_json(value.to_dict())
    if isinstance(value, Mapping):
        return _object(value)
    if isinstance(value, Set):  # sorted, so that equal sets give equal text
        return sorted(map(to_json, value), key=json.dumps)
    if isinstance(value, Sequence) and not isinstance(value, str):
        return [to_json(part) for part in value]
    if isinstance(value, Real):
        return int(value) if isinstance(value, int) else to_json(float(value))
    # Text such as "<generator object at 0x…>" would pass any check for what an answer must not say.
    if not _has_its_own_text(value) or isinstance(value, Iterator):
        raise TypeError(f"A value of the type {type(value).__name__} has no JSON form")
    return str(value)


def _has_its_own_text(value: object) -> bool:
    return any("__str__" in vars(kind) for kind in type(value).__mro__ if kind is not object)


def _object(value: Mapping[Any, Any]) -> dict[str, object]:
    converted = {key if type(key) is str else as_text(key): to_json(part) for key, part in value.items()}
    if len(converted) < len(value):
        raise TypeError("Two keys of a dictionary are the same as text")
    return converted


def _decimal(value: Decimal) -> object:
    """A number if a float can hold it exactly, or else its digits as text."""
    if value.is_finite() and value.as_tuple().exponent == 0:
        return int(value)
    if value.is_finite() and Decimal(repr(float(value))) == value:
        return float(value)
    return str(value)


def _text_of(value: bytes | bytearray) -> str:
    try:
        return value.decode()
    except UnicodeError:
        raise TypeError("Bytes that are not UTF-8 text have no JSON form") from None


def as_text(value: Any) -> str:
    """Returns a text as it is, and anything else as JSON."""
    converted = to_json(value)
    return converted if isinstance(converted, str) else json.dumps(converted, ensure_ascii=False)


def copied(value: Any) -> Any:
    """Returns a copy of the value's dictionaries and lists, which a function can change without harm to others."""
    if type(value) is dict:
        return {key: copied(part) for key, part in value.items()}
    if type(value) is list:
        return [copied(part) for part in value]
    return value
