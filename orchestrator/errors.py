"""The ways a request is refused. Pages, the API and the command each show them in their own manner."""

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
    @classmethod
    def at(cls, field: str, message: str, code: str = "") -> "Invalid":
        return cls.listing([{"field": field, "message": message}], code)

    @classmethod
    def listing(cls, details: Sequence[Mapping[str, Any]], code: str = "") -> "Invalid":
        first = ": ".join(filter(None, (details[0]["field"], details[0]["message"])))
        more = f" (and {len(details) - 1:,} more)" if len(details) > 1 else ""
        return cls(first + more, code=code, details=details[:1000])

    def under(self, place: str, instead_of: str = "") -> "Invalid":
        """The same refusal, for a part of another body."""
        details = [
            {**one, "field": ".".join(filter(None, (place, one["field"].removeprefix(instead_of).lstrip("."))))}
            for one in self.details
        ]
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
