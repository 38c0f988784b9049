"""A pass rate corrected for the judge's mistakes, from labels on a random sample (PPI++, Angelopoulos et al.).

"The judge" is all of a case's evaluators together. Its score is 1 if the case passed, and otherwise 0. A label is 1 for
right and 0 for wrong.
"""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from evals.evaluators.scoring.statistics import Z_95, wilson_interval

FEWEST_LABELS = 30  # with fewer, the normal approximation is too rough


class SampledAnswer(NamedTuple):
    passed: bool
    is_right: bool | None  # None if reviewers passed over it


@dataclass(frozen=True)
class _Estimate:
    """The share of right answers, from a sample in which each answer has a label."""

    answers: int  # in the run, including the sample's
    passes: int
    size: int  # of the sample
    sampled_passes: int
    right: int
    right_passes: int

    @property
    def value(self) -> float:
        weight = self._weight(self.size)
        mistakes = (self.right - weight * self.sampled_passes) / self.size
        return weight * self._others_pass_rate + mistakes

    def margin(self, size: int) -> float:
        """Half of the 95% interval's width, if a sample of this size showed the same shares."""
        weight = self._weight(size)
        of_mistakes = self._label_variance - 2 * weight * self._covariance + weight**2 * self._judge_variance
        variance = max(of_mistakes, 0) / size
        if weight:
            of_others = self._others_pass_rate * (1 - self._others_pass_rate)
            variance += weight**2 * of_others / (self.answers - size)
        # A sample without a disagreement has no variance, but may have missed a judge that errs this often.
        _, share_that_may_be_missed = wilson_interval(0, size)
        return max(Z_95 * math.sqrt(variance), share_that_may_be_missed)

    def _weight(self, size: int) -> float:
        """How far the judge is trusted, from 0 to 1. It is the paper's λ."""
        others = self.answers - size
        if not others or not self._judge_variance:
            return 0
        weight = self._covariance / ((1 + size / others) * self._judge_variance)
        return _within_0_and_1(weight)

    @property
    def _others_pass_rate(self) -> float:
        others = self.answers - self.size
        return (self.passes - self.sampled_passes) / others if others else 0

    @property
    def _covariance(self) -> float:
        return (self.right_passes - self.right * self.sampled_passes / self.size) / (self.size - 1)

    @property
    def _label_variance(self) -> float:
        return (self.right - self.right**2 / self.size) / (self.size - 1)

    @property
    def _judge_variance(self) -> float:
        return (self.sampled_passes - self.sampled_passes**2 / self.size) / (self.size - 1)


@dataclass(frozen=True)
class CorrectedRate:
    """The share of a run's cases whose answer people would call right. The sample needs at least two answers.

    An error is never right, and is no part of the sample. A sampled answer without a label counts as wrong, except at
    the upper end of the interval.
    """

    cases: int
    errors: int
    passed: int
    sample: Sequence[SampledAnswer]

    @property
    def rate(self) -> float:
        return self._of_all_cases(self._at_worst.value)

    @cached_property
    def interval(self) -> tuple[float, float]:
        size = len(self.sample)
        estimates = (self._at_worst, self._at_best)
        low = min(estimate.value - estimate.margin(size) for estimate in estimates)
        high = max(estimate.value + estimate.margin(size) for estimate in estimates)
        return self._of_all_cases(low), self._of_all_cases(high)

    @property
    def interval_of_labels_alone(self) -> tuple[float, float]:
        """What the same labels would show without the judge's verdicts."""
        low, _ = wilson_interval(self._at_worst.right, len(self.sample))
        _, high = wilson_interval(self._at_best.right, len(self.sample))
        return self._of_all_cases(low), self._of_all_cases(high)

    @cached_property
    def labels_to_halve(self) -> int | None:
        """About how many more sampled answers with a label would halve the interval. None if the run has too few."""
        size = len(self.sample)
        half = self._width_with(size) / 2
        further = range(self.cases - self.errors - size + 1)
        needed = bisect_left(further, True, key=lambda more: self._width_with(size + more) <= half)
        return needed if needed in further else None

    def _width_with(self, size: int) -> float:
        """The answers that lack a label keep their number, so they weigh less in a larger sample."""
        doubt = abs(self._at_best.value - self._at_worst.value) * len(self.sample) / size
        return self._at_worst.margin(size) + doubt + self._at_best.margin(size)

    @cached_property
    def _at_worst(self) -> _Estimate:
        return self._estimate([answer for answer in self.sample if answer.is_right])

    @cached_property
    def _at_best(self) -> _Estimate:
        return self._estimate([answer for answer in self.sample if answer.is_right is not False])

    def _estimate(self, right: Sequence[SampledAnswer]) -> _Estimate:
        return _Estimate(
            answers=self.cases - self.errors,
            passes=self.passed,
            size=len(self.sample),
            sampled_passes=sum(answer.passed for answer in self.sample),
            right=len(right),
            right_passes=sum(answer.passed for answer in right),
        )

    def _of_all_cases(self, share_of_answers: float) -> float:
        return _within_0_and_1(share_of_answers) * (self.cases - self.errors) / self.cases


def _within_0_and_1(number: float) -> float:
    return min(max(number, 0.0), 1.0)
