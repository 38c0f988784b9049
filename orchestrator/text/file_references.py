"""Finds and replaces the references to files in users' JSON. A reference is `{"$file": id}`, at any depth.

In a suite or an imported file, a path stands in the place of the id.
"""

import re
from collections.abc import Callable, Iterator
from typing import Any

from orchestrator.text.jsontext import JSONObject

KEY = "$file"
ID = "[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
# A reference as it is written into a text, such as a filled-in prompt. Its group is the id.
IN_TEXT = re.compile(rf'\{{\s*"\$file":\s*"({ID})"\s*\}}')


def reference_to(file_id: object) -> JSONObject:
    return {KEY: str(file_id)}


def is_id(text: str) -> bool:
    return re.fullmatch(ID, text) is not None


def target_of(value: object) -> str | None:
    """Returns the id or the path that the value refers to, or None if it is no reference."""
    if isinstance(value, dict) and len(value) == 1 and isinstance(value.get(KEY), str):
        return str(value[KEY])
    return None


def objects_with_the_key(value: object) -> Iterator[JSONObject]:
    """Yields the references, and the objects that are meant as one but are malformed."""
    if isinstance(value, dict):
        if KEY in value:
            yield value
            return
        value = list(value.values())
    if isinstance(value, list):
        for part in value:
            if isinstance(part, dict | list):
                yield from objects_with_the_key(part)


def file_ids_in(value: object) -> list[str]:
    """Returns the ids that the value refers to, in order, and each once."""
    targets = map(target_of, objects_with_the_key(value))
    return list(dict.fromkeys(target for target in targets if target and is_id(target)))


def replace_references(value: Any, replacement: Callable[[str], object]) -> Any:
    """Returns a copy in which each reference is `replacement(its id or path)`."""
    target = target_of(value)
    if target is not None:
        return replacement(target)
    if isinstance(value, dict):
        return {key: replace_references(part, replacement) for key, part in value.items()}
    if isinstance(value, list):
        return [replace_references(part, replacement) for part in value]
    return value
