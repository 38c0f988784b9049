"""Types and small functions for the API's JSON."""

from collections.abc import Mapping
from typing import Any

JSONObject = dict[str, Any]
Case = Mapping[str, Any]  # with the API's keys, and any Python values


def given(**options: Any) -> JSONObject:
    """Returns the options that are not None."""
    return {name: value for name, value in options.items() if value is not None}
