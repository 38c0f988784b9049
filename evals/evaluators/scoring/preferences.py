"""The rules of a preference between two runs: what each case comes to, and what the cases add up to.

A case's outcome is a win, a loss or a tie for the candidate, or "none" if there is no verdict. Its state also says why.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from fractions import Fraction
from functools import cached_property
from typing import Literal

from evals.evaluators.scoring.statistics import PairedTest

Outcome = Literal["win", "loss", "tie", "none", "waiting"]
Winner = Literal["baseline", "candidate", "tie"]  # what the judge said in one order


class State(StrEnum):
    WAITING = "waiting"
    CANDIDATE_PREFERRED = "candidate_preferred"
    BASELINE_PREFERRED = "baseline_preferred"
    CANDIDATE_ERROR = "candidate_error"
    JUDGED_EQUAL = "judged_equal"
    ORDERS_DISAGREE = "orders_disagree"
    IDENTICAL = "identical"
    BASELINE_ERROR = "baseline_error"
    ERASED = "erased"
    NO_VERDICT = "no_verdict"
    NOT_ASKED = "not_asked"

    @property
    def outcome(self) -> Outcome:
        return _MEANINGS[self][0]

    @property
    def description(self) -> str:
        return _MEANINGS[self][1]


_MEANINGS: dict[State, tuple[Outcome, str]] = {
    State.WAITING: ("waiting", "Not judged yet"),
    State.CANDIDATE_PREFERRED: ("win", "The candidate won in both orders"),
    State.BASELINE_PREFERRED: ("loss", "The baseline won in both orders"),
    State.CANDIDATE_ERROR: ("loss", "The candidate gave no answer"),
    State.JUDGED_EQUAL: ("tie", "The judge found neither better"),
    State.ORDERS_DISAGREE: ("tie", "The two orders disagree"),
    State.IDENTICAL: ("tie", "The answers are identical"),
    State.BASELINE_ERROR: ("none", "The baseline gave no answer"),
    State.ERASED: ("none", "An answer was erased"),
    State.NO_VERDICT: ("none", "The judge gave no verdict"),
    State.NOT_ASKED: ("none", "Judging stopped before this case was done"),
}
GAPS = (State.NO_VERDICT, State.NOT_ASKED)  # asking the judge again can fill these


def state_before_judging(*, baseline_answered: bool, candidate_answered: bool, are_identical: bool) -> State:
    """The state of a case that needs no judge, or else WAITING."""
    if not baseline_answered:
        return State.BASELINE_ERROR  # neither a win nor a tie: the baseline's answer might have been the better one
    if not candidate_answered:
        return State.CANDIDATE_ERROR
    return State.IDENTICAL if are_identical else State.WAITING


def state_after(winners: Sequence[Winner | None]) -> State:
    """The state of a case, given the verdicts of the orders that were asked so far. None is a missing verdict.

    After a tie or a missing verdict, the second order could not change the outcome, so it is not waited for.
    """
    if None in winners:
        return State.NO_VERDICT
    if set(winners) == {"tie"}:
        return State.JUDGED_EQUAL
    if len(winners) < 2:
        return State.WAITING
    if winners[0] != winners[1]:
        return State.ORDERS_DISAGREE
    return State.CANDIDATE_PREFERRED if winners[0] == "candidate" else State.BASELINE_PREFERRED


@dataclass(frozen=True)
class PreferenceTotals:
    """A case without a verdict counts against the candidate, and so does one that is still waiting."""

    by_state: Mapping[str, int]

    def count(self, outcome: Outcome) -> int:
        return sum(cases for state, cases in self.by_state.items() if State(state).outcome == outcome)

    @property
    def cases(self) -> int:
        return sum(self.by_state.values())

    @property
    def wins(self) -> int:
        return self.count("win")

    @property
    def losses(self) -> int:
        return self.count("loss")

    @property
    def ties(self) -> int:
        return self.count("tie")

    @property
    def no_verdict(self) -> int:
        return self.count("none")

    @property
    def waiting(self) -> int:
        return self.count("waiting")

    @property
    def done(self) -> int:
        return self.cases - self.waiting

    @property
    def gaps(self) -> int:
        return sum(self.by_state.get(state, 0) for state in GAPS)

    @property
    def win_rate(self) -> Fraction:
        """The share of all cases that the candidate won, with a tie as half a win."""
        return Fraction(2 * self.wins + self.ties, 2 * self.cases)

    @property
    def interval(self) -> tuple[float, float]:
        """The 95% interval of the win rate, from that of the share of wins less the share of losses."""
        not_won_or_tied = self.cases - self.wins - self.ties
        low, high = PairedTest(not_won_or_tied, self.wins, self.cases).interval
        return (1 + low) / 2, (1 + high) / 2

    @cached_property
    def test(self) -> PairedTest:
        """The sign test of wins against losses. Its finding must also hold if every case in doubt is a loss."""
        in_doubt = self.no_verdict + self.waiting
        return PairedTest(self.losses, self.wins, self.cases - in_doubt, unknown=in_doubt)

    @property
    def sentence(self) -> str:
        return {
            "no change": "The judge prefers neither run.",
            "could be noise": "The judge’s preference could be noise.",
            "clearly worse": "The judge clearly prefers the baseline.",
            "clearly better": "The judge clearly prefers the candidate.",
            "cannot be told": "Too many cases lack a verdict to tell which run the judge prefers.",
        }[self.test.finding]
