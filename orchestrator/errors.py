"""The exceptions with which a request is refused. Pages, the API and the `sp` command each show them to the user."""

from collections.abc import Mapping, Sequence
from typing import Any


class Refusal(Exception):
    status = 400
    code = "invalid"

    def __init__(
        self, message: str, *, code: str = "", details: Sequence[Mapping[str, Any]] = (), **extra: object
    ) -> None:
        super().__init__(message)
        self.message = message
        self.code = code or self.code
        self.details = list(details)
        self.extra = extra


class Invalid(Refusal):
    """Input that is wrong. Each of its details names a `field` by its dotted path, and has a `message`."""

    @classmethod
    def at(cls, field: str, message: str, code: str = "") -> "Invalid":
        return cls.listing([{"field": field, "message": message}], code)

    @classmethod
    def listing(cls, details: Sequence[Mapping[str, Any]], code: str = "") -> "Invalid":
        """Returns one refusal for several faults. Its message gives the first, and counts the others."""
        first = details[0]
        message = _join(": ", first["field"], first["message"])
        if len(details) > 1:
            message += f" (and {len(details) - 1:,} more)"
        return cls(message, code=code, details=details[:1000])

    def under(self, place: str, instead_of: str = "") -> "Invalid":
        """Returns the refusal with its fields moved: `under("agent", "config")` turns config.url into agent.url."""
        details = []
        for detail in self.details:
            rest = detail["field"].removeprefix(instead_of).lstrip(".")
            details.append({**detail, "field": _join(".", place, rest)})
        return self.listing(details, self.code)


class Forbidden(Refusal):
    status = 403
    code = "forbidden"


class NotFound(Refusal):
    status = 404
    code = "not_found"


class Conflict(Refusal):
    status = 409
    code = "conflict"


class TooLarge(Refusal):
    status = 413
    code = "too_large"


class TooManyWaiting(Refusal):
    status = 429
    code = "too_many_waiting"


class Unavailable(Refusal):
    status = 503
    code = "unavailable"

    def __init__(self) -> None:
        super().__init__("The database is not available. Try again shortly.")


def _join(separator: str, *parts: str) -> str:
    return separator.join(part for part in parts if part)
