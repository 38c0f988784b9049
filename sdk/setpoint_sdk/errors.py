"""The exceptions that the client raises."""

from collections.abc import Mapping, Sequence
from typing import Any


class SetpointError(Exception):
    """The server or the client refused something.

    `status` is the HTTP status, if the server refused. Each of the `details` names a `field` or a `row`, and has a
    `message`. `extra` holds whatever else the server said.
    """

    def __init__(
        self,
        message: str,
        *,
        code: str = "invalid",
        details: Sequence[Mapping[str, Any]] = (),
        status: int | None = None,
        extra: Mapping[str, Any] | None = None,
    ) -> None:
        super().__init__(message)
        self.message = message
        self.code = code
        self.details = list(details)
        self.status = status
        self.extra = dict(extra or {})


class NotFound(SetpointError):
    """The workspace has no such thing."""


class Unreachable(SetpointError):
    """The server did not answer. It may do so on another try."""


class GateFailed(AssertionError):
    """A run did not succeed. It is an `AssertionError`, so that test runners report a failure."""
