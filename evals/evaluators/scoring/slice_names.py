"""A slice is the cases that share a tag or a value of a metadata key. This reads those values, and names the slices.

A name is what the slice goes by, an equals sign and the value: "tag=billing" or "metadata.language=de".
"""

import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import Annotated, Any

from pydantic import AfterValidator, StringConstraints

from orchestrator.text import jsontext
from orchestrator.text.jsontext import JSONObject

TAG = "tag"
METADATA = "metadata."
LONGEST_VALUE = 200
LONGEST_NAME = 500
DEEPEST_KEY = 3
_MOST_DIGITS = 30
_BREAKS_A_LINE_OR_AN_ADDRESS = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")


def values_of_case(tags: Sequence[str], metadata: JSONObject) -> dict[str, list[str | None]]:
    """The case's values, by what it can be sliced by. None stands for a value that is too long or not a plain one.

    A list gives each of its entries. Null, an empty text and an empty list are no value.
    """
    values: dict[str, list[str | None]] = {TAG: list(tags)} if tags else {}
    for key, value in flattened(metadata):
        entries = value if isinstance(value, list) else [value]
        texts = dict.fromkeys(text_of(entry) for entry in entries if entry is not None)
        texts.pop("", None)
        if texts:
            values[METADATA + key] = list(texts)
    return values


def flattened(fields: JSONObject, depth: int = DEEPEST_KEY) -> Iterator[tuple[str, Any]]:
    """Each value with its dotted path. A key that could not stand in an address is left out."""
    for key, value in fields.items():
        if not key or len(key) > LONGEST_VALUE // DEEPEST_KEY or not _is_plain(key):
            continue
        if isinstance(value, dict) and depth > 1:
            for inner_key, inner_value in flattened(value, depth - 1):
                yield f"{key}.{inner_key}", inner_value
        else:
            yield key, value


def text_of(value: Any) -> str | None:
    """A plain value as trimmed text, so that 2, 2.0 and a spreadsheet's "2" are one. None for any other value."""
    if isinstance(value, dict | list):
        return None
    if isinstance(value, Decimal) and abs(value.adjusted()) < _MOST_DIGITS:
        text = f"{value:f}"
        text = text.rstrip("0").removesuffix(".") if "." in text else text
    else:
        text = jsontext.as_text(value).strip()
    return text if len(text) <= LONGEST_VALUE and _is_plain(text) else None


def _is_plain(text: str) -> bool:
    return not _BREAKS_A_LINE_OR_AN_ADDRESS.search(text)


def name_of(by: str, value: str) -> str:
    return f"{by}={value}"


def is_of_metadata(name: str) -> bool:
    return name.startswith(METADATA)


def names_a_value(name: str) -> bool:
    by, _, value = name.partition("=")
    is_known = by == TAG or (is_of_metadata(by) and by != METADATA)
    return is_known and bool(value) and _is_plain(name)


def _checked(name: str) -> str:
    if not names_a_value(name):
        raise ValueError("Name a slice as tag=VALUE or metadata.KEY=VALUE, such as metadata.language=de")
    return name


# Any slice, also one that Setpoint made of a range of numbers or of the remaining cases.
SliceName = Annotated[str, StringConstraints(min_length=1, max_length=LONGEST_NAME)]
ValueSliceName = Annotated[SliceName, AfterValidator(_checked)]
