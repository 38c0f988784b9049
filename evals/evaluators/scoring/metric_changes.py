"""How a named metric changed between a baseline and a run, case by case.

A case is paired if both runs measured it in the same way, and the baseline lacks none of its answers or verdicts. Any
other case is in doubt, and is taken at its worst: what is unknown in the baseline was 1, and what is unknown now is 0.
"""

from dataclasses import astuple, dataclass, field
from fractions import Fraction
from typing import Self, TypedDict

from evals.evaluators.scoring.metrics import Measurement
from evals.evaluators.scoring.outcomes import FULL_POINTS
from evals.evaluators.scoring.statistics import SIGNIFICANT
from evals.evaluators.scoring.student import Sums

# If fewer cases changed, even all of them going one way happens by chance more than once in twenty times.
FEWEST_CHANGED_CASES = 6


class StoredChange(TypedDict):
    repeats: list[int]  # of the baseline and of the run
    differences: list[list[int]]  # of the paired, doubtful, gone and added cases
    counts: list[int]  # the fields `fell`, `rose` and `ungraded_attempts`


@dataclass
class MetricChange:
    baseline_repeats: int
    repeats: int
    # Each of these four sums up the cases' differences, now minus before, in units of which `_full_value` make 1.
    paired: Sums = field(default_factory=Sums)
    doubtful: Sums = field(default_factory=Sums)  # the baseline lacks an answer or a verdict, or measured otherwise
    gone: Sums = field(default_factory=Sums)  # only the baseline measured them
    added: Sums = field(default_factory=Sums)  # only the run measured them
    # These three are about the paired cases.
    fell: int = 0
    rose: int = 0
    ungraded_attempts: int = 0  # in the run

    @classmethod
    def restored(cls, stored: StoredChange) -> Self:
        baseline_repeats, repeats = stored["repeats"]
        paired, doubtful, gone, added = (Sums(*figures) for figures in stored["differences"])
        return cls(baseline_repeats, repeats, paired, doubtful, gone, added, *stored["counts"])

    def as_stored(self) -> StoredChange:
        return StoredChange(
            repeats=[self.baseline_repeats, self.repeats],
            differences=[list(astuple(sums)) for sums in (self.paired, self.doubtful, self.gone, self.added)],
            counts=[self.fell, self.rose, self.ungraded_attempts],
        )

    def add(self, before: Measurement | None, now: Measurement | None, *, is_outdated: bool = False) -> None:
        """Adds one case. It `is_outdated` if the baseline asked it another question, or measured with other checks."""
        value_now = now.points * self.baseline_repeats if now else 0
        if before is None:
            self.added.add(value_now - self._full_value)
            return
        most_before = (before.points + before.missing * FULL_POINTS) * self.repeats
        if now is None:
            self.gone.add(-most_before)
        elif is_outdated:
            self.doubtful.add(value_now - self._full_value)
        elif before.missing:
            self.doubtful.add(value_now - most_before)
        else:
            self.paired.add(value_now - most_before)
            self.fell += value_now < most_before
            self.rose += value_now > most_before
            self.ungraded_attempts += now.ungraded

    @property
    def mean(self) -> Fraction | None:
        """The mean change of the paired cases, from -1 to 1. None if there are none."""
        return self.paired.mean / self._full_value if self.paired.count else None

    @property
    def interval(self) -> tuple[float, float]:
        low, high = self.paired.interval
        return max(low / self._full_value, -1), min(high / self._full_value, 1)

    @property
    def p_value(self) -> float:
        return self.paired.p_value

    @property
    def largest_drop(self) -> Fraction:
        """The drop if every case in doubt is taken at its worst. Added cases can raise it, but never thin it out."""
        of_baseline = self._of_baseline
        of_all = of_baseline + self.added
        means = [sums.mean for sums in (of_baseline, of_all) if sums.count]
        return -min(means, default=Fraction(0)) / self._full_value

    @property
    def proven_drop(self) -> Fraction:
        """The drop if no case in doubt changed, and every verdict that is missing now had been a score of 1."""
        could_be_made_up = self.ungraded_attempts * FULL_POINTS * self.baseline_repeats
        cases = max(self._of_baseline.count, 1)
        return Fraction(-(self.paired.total + could_be_made_up), cases * self._full_value)

    @property
    def has_moved(self) -> bool:
        return bool(self.fell or self.rose)

    @property
    def cases_in_doubt(self) -> int:
        """How many of the baseline's cases could not be paired."""
        return self.doubtful.count + self.gone.count

    @property
    def finding(self) -> str:
        """The conclusion, in the words that the test of the pass rate uses, such as "clearly worse".

        No failure may make a run look better, so it is "cannot be told" if the cases in doubt could overturn it.
        """
        if not self.paired.count:
            return "cannot be told"
        changed = self.fell + self.rose
        finding = _finding(self.paired, changed)
        at_worst = _finding(self._of_baseline, changed + self.cases_in_doubt)
        if finding == "clearly worse" or finding == at_worst:
            return finding
        if finding == "clearly better" or at_worst == "clearly worse":
            return "cannot be told"
        return finding

    @property
    def _of_baseline(self) -> Sums:
        return self.paired + self.doubtful + self.gone

    @property
    def _full_value(self) -> int:
        return FULL_POINTS * self.baseline_repeats * self.repeats


def _finding(differences: Sums, changed_cases: int) -> str:
    if not differences.squares:
        return "no change"
    if changed_cases < FEWEST_CHANGED_CASES or differences.p_value >= SIGNIFICANT:
        return "could be noise"
    return "clearly worse" if differences.total < 0 else "clearly better"
