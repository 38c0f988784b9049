"""Types and small functions for the API's JSON."""

from typing import Any

JSONObject = dict[str, Any]


def given(**options: Any) -> JSONObject:
    """Returns the options that are not None."""
    return {name: value for name, value in options.items() if value is not None}
