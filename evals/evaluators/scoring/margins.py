"""Tests whether a version is within a margin of a rival, from the differences between their scores, case by case.

The test is Gaffke's, for the mean of values with a known lower limit. It adds one case with the worst difference there
can be, gives all cases random weights (a flat Dirichlet distribution), and asks how often their mean falls short.
The added case is why a few equal scores prove nothing: n of them have the p-value (1 - margin) ** n.
"""

import math
import operator
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import Self

NORMAL = NormalDist()
STEPS = 100  # differences are counted in hundredths, so that a test's time does not grow with the cases
WORST_DIFFERENCE = -1.0
CHANCE_TO_DECIDE = 0.8  # with as many more cases as `more_cases_needed` asks for
MOST_MORE_CASES = 1_000_000


@dataclass(frozen=True)
class Differences:
    """A version's scores minus a rival's. Each is from -1 to 1."""

    cases: int
    shares: Mapping[float, float]  # the share of the cases that have each difference

    @classmethod
    def between(cls, scores: Sequence[float], rival_scores: Sequence[float]) -> Self:
        """A difference between two steps is split between them, which keeps the mean and can only add variance."""
        counts: defaultdict[int, float] = defaultdict(float)
        for difference, cases in Counter(map(operator.sub, scores, rival_scores)).items():
            step, rest = divmod(difference * STEPS, 1)
            counts[int(step)] += cases * (1 - rest)
            counts[int(step) + 1] += cases * rest
        return cls(len(scores), {step / STEPS: count / len(scores) for step, count in counts.items() if count})

    @property
    def mean(self) -> float:
        return sum(difference * share for difference, share in self.shares.items())

    def p_value_above(self, limit: float) -> float:
        """A small value shows that the true mean difference is above the limit. It is never more than 0.5."""
        return NORMAL.cdf(-self.z_above(limit, self.cases))

    def z_above(self, limit: float, cases: float) -> float:
        """The p-value as a normal deviate, for this many cases like these. It is 0 if they give no evidence.

        Random weights are exponential variables over their sum, so the p-value is the chance that a sum of gamma
        variables is negative. That is found by the saddlepoint method, in Barndorff-Nielsen's form.
        """
        terms = [(difference - limit, share * cases) for difference, share in self.shares.items()]
        terms.append((WORST_DIFFERENCE - limit, 1))
        if sum(excess * count for excess, count in terms) <= 0:
            return 0
        point, curvature = _saddlepoint(terms, highest=1 / (limit - WORST_DIFFERENCE))
        log_ratio = sum(count * math.log1p(point * excess) for excess, count in terms)
        if log_ratio < 0.005:  # the formula divides by nearly 0 here, and the p-value is about a half
            return 0
        root = math.sqrt(2 * log_ratio)
        return max(root + math.log(point * math.sqrt(curvature) / root) / root, 0)


def _saddlepoint(terms: Sequence[tuple[float, float]], highest: float) -> tuple[float, float]:
    """Where the sum of count * log(1 + point * excess) peaks, between 0 and `highest`, and its curvature there.

    It takes Newton's steps, and halves the range instead whenever a step would leave it.
    """
    low = point = 0.0
    high = highest
    while True:
        slope = curvature = 0.0
        for excess, count in terms:
            ratio = excess / (1 + point * excess)
            slope += count * ratio
            curvature += count * ratio * ratio
        if slope * slope < 1e-10 * curvature or high - low < 1e-13:
            return point, curvature
        if slope > 0:
            low = point
        else:
            high = point
        point += slope / curvature
        if not low < point < high:
            point = (low + high) / 2


def more_cases_needed(against_rivals: Sequence[Differences], margin: float, level: float) -> int | None:
    """About how many more cases would show the version to be within the margin of every rival, four times in five.

    It assumes that new cases differ as those so far do. It is None if no number of such cases would be enough.
    """
    needed_z = -NORMAL.inv_cdf(level)

    def is_enough(more: float) -> bool:
        chance_to_miss = 0.0
        for differences in against_rivals:
            cases = differences.cases + more
            spread = math.sqrt(more / cases)  # of the deviate: only the new cases can still vary
            chance_to_miss += NORMAL.cdf((needed_z - differences.z_above(-margin, cases)) / spread)
        return chance_to_miss <= 1 - CHANCE_TO_DECIDE

    if not is_enough(MOST_MORE_CASES):
        return None
    too_few = 1.0
    enough = float(MOST_MORE_CASES)
    while enough > too_few * 1.03:
        middle = math.sqrt(too_few * enough)
        if is_enough(middle):
            enough = middle
        else:
            too_few = middle
    return _rounded_up(math.ceil(enough))


def _rounded_up(number: int) -> int:
    """To two digits, such as 1,300 for 1,234."""
    unit: int = 10 ** max(len(str(number)) - 2, 0)
    return math.ceil(number / unit) * unit
