"""The hidden first line of a comment, by which a later job finds it."""

import re
from dataclasses import dataclass, replace
from hashlib import sha256

UNKNOWN = "none"


@dataclass(frozen=True)
class Marker:
    suite: str  # a hash of the suite's name
    source: str  # a hash of where it is defined, which finds the comment when its name cannot be read
    order: int  # of the job that wrote it

    @classmethod
    def of(cls, suite: str | None, source: str | None, order: int) -> "Marker":
        return cls(_hashed(suite), _hashed(source), order)

    @classmethod
    def read(cls, body: str) -> "Marker | None":
        found = re.match(r"<!-- setpoint suite=(\w+) source=(\w+) job=(\d+) -->", body)
        return cls(found[1], found[2], int(found[3])) if found else None

    def is_for_the_suite_of(self, other: "Marker") -> bool:
        if UNKNOWN in (self.suite, other.suite):
            return self.source == other.source != UNKNOWN
        return self.suite == other.suite

    def in_place_of(self, earlier: "Marker") -> "Marker":
        """This marker, keeping the earlier one's suite if its own is not known."""
        return replace(self, suite=earlier.suite) if self.suite == UNKNOWN else self

    def __str__(self) -> str:
        return f"<!-- setpoint suite={self.suite} source={self.source} job={self.order} -->"


def _hashed(text: str | None) -> str:
    return sha256(text.encode(errors="replace")).hexdigest()[:16] if text else UNKNOWN
