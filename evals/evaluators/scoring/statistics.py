"""How much a pass rate, or a change in one, can be trusted. The sample size is always cases, never attempts."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

Z_95 = 1.959964  # 95% of a normal distribution lies within this many standard deviations of its mean
SIGNIFICANT = 0.05  # a change with a p-value below this is not taken for noise
MOST_FLIPS_IN_WHOLE_NUMBERS = 1000  # beyond this, exact arithmetic would slow a page down


def wilson_interval(passed: int, cases: int) -> tuple[float, float]:
    """The 95% interval of a pass rate."""
    rate = passed / cases
    spread = Z_95**2 / cases
    centre = rate + spread / 2
    margin = Z_95 * math.sqrt(rate * (1 - rate) / cases + spread / (4 * cases))
    low = (centre - margin) / (1 + spread) if passed else 0
    high = (centre + margin) / (1 + spread) if passed < cases else 1
    return low, high


def mcnemar(regressions: int, improvements: int) -> float:
    """The exact two-sided p-value: how often coin flips would split the changed cases this unevenly."""
    flips = regressions + improvements
    if flips > MOST_FLIPS_IN_WHOLE_NUMBERS:
        return min(1.0, 2 * _chance_of_at_most(min(regressions, improvements), flips))
    ways = 1  # to get this many heads
    tail = 0
    for heads in range(min(regressions, improvements) + 1):
        tail += ways
        ways = ways * (flips - heads) // (heads + 1)
    return min(1.0, float(Fraction(2 * tail, 2**flips)))


def _chance_of_at_most(heads: int, flips: int) -> float:
    """For at most half of the flips. The terms shrink from the first on, so the sum can end early."""
    log_ways = math.lgamma(flips + 1) - math.lgamma(heads + 1) - math.lgamma(flips - heads + 1)
    term = math.exp(log_ways - flips * math.log(2))
    total = 0.0
    while total + term > total:
        total += term
        term *= heads / (flips - heads + 1)
        heads -= 1
    return total


def pass_hat_k(cases_by_passes: Sequence[int], cases: int) -> list[Fraction]:
    """For each k from 1 to the number of repeats, the chance that k attempts at a case all pass.

    `cases_by_passes[c]` is how many cases passed in exactly c attempts. Any others of the `cases` count as 0.
    """
    repeats = len(cases_by_passes) - 1
    chances = []
    for k in range(1, repeats + 1):
        ways_to_pass = sum(count * math.comb(passes, k) for passes, count in enumerate(cases_by_passes))
        chances.append(Fraction(ways_to_pass, cases * math.comb(repeats, k)))
    return chances


def percentile(ordered: list[float], share: float) -> float | None:
    """The value at this share (such as 0.95) of a sorted list, by the nearest-rank method."""
    return ordered[math.ceil(share * len(ordered)) - 1] if ordered else None


@dataclass(frozen=True)
class PairedTest:
    """Tests whether a run is better or worse than its baseline, from the cases whose outcome changed.

    A regression is a case that passed in the baseline and does not now, and an improvement is the reverse.
    """

    regressions: int
    improvements: int
    cases: int  # cases that have an outcome in both runs
    unknown: int = 0  # cases without an outcome, which could be regressions
    improved_from_error: int = 0  # improvements over an error in the baseline, which may have been a mere outage

    @cached_property
    def p_value(self) -> float:
        return mcnemar(self.regressions, self.improvements)

    @property
    def interval(self) -> tuple[float, float]:
        """The 95% interval for the change in the pass rate, by Agresti and Min."""
        size = self.cases + 2
        net = self.improvements - self.regressions
        margin = Z_95 * math.sqrt(self.regressions + self.improvements + 1 - net**2 / size) / size
        return max(net / size - margin, -1), min(net / size + margin, 1)

    @cached_property
    def finding(self) -> str:
        """The conclusion, such as "clearly better".

        No failure may make a run look better, so it is "cannot be told" unless it holds however the doubtful cases turn
        out.
        """
        finding = _finding(self.regressions, self.improvements)
        at_worst = _finding(self.regressions + self.unknown, self.improvements - self.improved_from_error)
        holds = finding == at_worst or (finding, at_worst) == ("could be noise", "no change")
        return finding if holds and self.cases else "cannot be told"

    @property
    def sentence(self) -> str:
        counts = f"{self.regressions:,} regressed and {self.improvements:,} improved"
        doubtful = self.unknown + self.improved_from_error
        if not self.cases and not doubtful:
            return "It cannot be told: no case was answered and graded alike in both runs."
        return {
            "no change": "No case changed its outcome.",
            "could be noise": f"The change could be noise: {counts}.",
            "clearly worse": f"It is clearly worse: {counts}.",
            "clearly better": f"It is clearly better: {counts}.",
            "cannot be told": f"It cannot be told: {counts}, but errors and gaps leave {doubtful:,} in doubt.",
        }[self.finding]


def _finding(regressions: int, improvements: int) -> str:
    if not regressions and not improvements:
        return "no change"
    if mcnemar(regressions, improvements) >= SIGNIFICANT:
        return "could be noise"
    return "clearly worse" if regressions > improvements else "clearly better"
