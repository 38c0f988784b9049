"""What the search reads and returns. None of it needs `gepa` or the database."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

CASES_IN_A_ROUND = 4  # how many the proposing model is shown at a time


class Tried(NamedTuple):
    """How some instructions did on one case."""

    points: int
    is_in_doubt: bool  # an outage or a missing verdict decided, so it says nothing about the instructions
    example: Mapping[str, str] | None  # for the proposing model. Only cases of the learning part have one.


@dataclass(frozen=True)
class History:
    """All that an optimisation has paid for so far. It has nothing of the held-out cases."""

    original: str
    prompt: str | None  # the agent's template, into which a case's inputs go
    learning: list[int]  # ids of cases
    validation: list[int]
    most_rounds: int
    tried: Mapping[tuple[str, int], Tried]  # by the digest of the instructions, and the case
    replies: Mapping[str, str | None]  # by a question's key. None if the proposing model gave no answer.


@dataclass(frozen=True)
class Trials:
    """The search needs to know how these instructions do on these cases."""

    instructions: str
    cases: list[int]


@dataclass(frozen=True)
class ProposerQuestion:
    """The search needs the proposing model's reply to this."""

    key: str
    text: str


class Fate(StrEnum):
    ORIGINAL = "original"
    TRYING = "trying"
    UNUSABLE = "unusable"  # there was no reply, or it cannot be an agent's instructions
    REJECTED = "rejected"  # it did no better on the cases that it was written for
    VALIDATED = "validated"


@dataclass
class Proposed:
    round: int  # 0 for the original
    instructions: str
    fate: Fate
    score: float | None = None  # on the validation part


@dataclass
class Progress:
    """How far the search gets with a history."""

    proposals: list[Proposed] = field(default_factory=list)
    rounds_done: int = 0
    needs: Trials | ProposerQuestion | None = None  # None if it has ended

    @property
    def best(self) -> Proposed | None:
        """Of equals, the earliest. None until the original has been scored."""
        scored = [proposal for proposal in self.proposals if proposal.score is not None]
        return max(scored, key=lambda proposal: proposal.score or 0, default=None)
