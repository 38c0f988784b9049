"""How much better the optimised instructions did than the original ones, on the held-out cases."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

from evals.evaluators.scoring.outcomes import FULL_POINTS
from evals.evaluators.scoring.statistics import PairedTest
from evals.evaluators.scoring.student import Sums
from orchestrator.text.figures import count


class Pair(NamedTuple):
    """One case's points. An error or a missing verdict has 0."""

    before: int
    after: int
    lacks_before: bool  # the original gave an error, or its answer lacks a verdict

    @property
    def change(self) -> int:
        return 0 if self.lacks_before else self.after - self.before


@dataclass(frozen=True)
class Gain:
    pairs: Sequence[Pair]

    @property
    def cases(self) -> int:
        return len(self.pairs)

    @property
    def score_before(self) -> Fraction:
        return Fraction(sum(pair.before for pair in self.pairs), self.cases * FULL_POINTS)

    @property
    def score_after(self) -> Fraction:
        return Fraction(sum(pair.after for pair in self.pairs), self.cases * FULL_POINTS)

    @property
    def not_counted(self) -> int:
        return sum(pair.lacks_before for pair in self.pairs)

    @property
    def mean(self) -> Fraction:
        """The change in the average score, to which a case that the original lacks adds nothing."""
        return self._changes.mean / FULL_POINTS

    @property
    def interval(self) -> tuple[float, float]:
        if all(abs(pair.change) in (0, FULL_POINTS) for pair in self.pairs):
            return self.test.interval
        low, high = self._changes.interval
        return max(low / FULL_POINTS, -1), min(high / FULL_POINTS, 1)

    @cached_property
    def test(self) -> PairedTest:
        """The exact sign test. For checks that pass or fail, that is McNemar's."""
        return PairedTest(
            regressions=sum(pair.change < 0 for pair in self.pairs),
            improvements=sum(pair.change > 0 for pair in self.pairs),
            cases=self.cases,
            unknown=sum(pair.lacks_before and pair.after < FULL_POINTS for pair in self.pairs),
        )

    @property
    def finding(self) -> str:
        finding = self.test.finding
        if finding == "clearly better" and self.mean <= 0:  # many small rises, and a few large falls
            return "cannot be told"
        return "cannot be told" if finding == "no change" and self.not_counted else finding

    @property
    def sentence(self) -> str:
        conclusion = {
            "clearly better": "The new instructions are clearly better",
            "clearly worse": "No gain: the new instructions are clearly worse",
            "no change": "No gain: the new instructions changed no score",
            "could be noise": "The gain could be noise" if self.mean > 0 else "No gain was shown",
            "cannot be told": "It cannot be told whether the new instructions are better",
        }[self.finding]
        sentence = (
            f"{conclusion}. Of {count(self.cases, 'held-out case')}, {self.test.improvements:,} improved and "
            f"{self.test.regressions:,} got worse, which changes the average score by {float(self.mean):+.3f}."
        )
        if self.not_counted:
            sentence += (
                f" The original had an error or no verdict on {self.not_counted:,}, and those count as no improvement."
            )
        return sentence

    @cached_property
    def _changes(self) -> Sums:
        changes = Sums()
        for pair in self.pairs:
            changes.add(pair.change)
        return changes
