"""Names a test's case, so that the name stays when pytest starts in another folder or other cases are added."""

import json
import re
from collections.abc import Mapping
from hashlib import sha256
from typing import Any

import pytest

from setpoint_sdk.json_values import to_json
from setpoint_sdk.redaction import without_keys

LONGEST_NAME = 200


def parameters_of(item: pytest.Item) -> Mapping[str, Any]:
    return item.callspec.params if hasattr(item, "callspec") else {}


def function_name(item: pytest.Item) -> str:
    classes = [node.name for node in item.listchain() if isinstance(node, pytest.Class)]
    return "::".join([*classes, getattr(item, "originalname", item.name)])


def case_name(item: pytest.Item, secrets: list[str]) -> str:
    """It is the test's name without its file, such as `TestRefunds::test_amount[large]`."""
    name = function_name(item)
    if hasattr(item, "callspec"):
        name += f"[{_without_positions(item.callspec.id, parameters_of(item))}]"
    return shortened(without_keys(name, secrets))


def shortened(name: str) -> str:
    return name if len(name) <= LONGEST_NAME else f"{name[: LONGEST_NAME - 14]}…{_digest(name)}]"


def _without_positions(test_id: str, parameters: Mapping[str, Any]) -> str:
    """pytest calls a dictionary or an object by its position, as in `case3`. That changes when one is inserted."""
    for parameter, value in parameters.items():
        if isinstance(value, str | bytes):
            continue
        by_position = re.search(rf"(?:^|-)({re.escape(parameter)}\d+)(?:-|$)", test_id)
        label = _label_of(value) if by_position else None
        if by_position and label:
            test_id = test_id[: by_position.start(1)] + label + test_id[by_position.end(1) :]
    return test_id


def _label_of(value: object) -> str | None:
    """Its own name or id, or else a hash of its content."""
    try:
        content = to_json(value)
    except Exception:  # a user's own class may raise anything while it is converted
        return None
    if isinstance(content, dict):
        for key in ("name", "id"):
            if isinstance(content.get(key), str | int):
                return "".join(filter(str.isprintable, str(content[key])))
    return _digest(json.dumps(content, sort_keys=True))


def _digest(text: str) -> str:
    return sha256(text.encode(errors="surrogatepass")).hexdigest()[:12]
