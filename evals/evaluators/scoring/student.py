"""Student's t distribution, and the interval and the test of a mean that rest on it."""

import math
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache

_MOST_TERMS = 1000
_TINY = 1e-300


@dataclass
class Sums:
    """What is kept of a series of whole numbers, so that its mean and its spread are exact."""

    count: int = 0
    total: int = 0
    squares: int = 0

    def add(self, value: int) -> None:
        self.count += 1
        self.total += value
        self.squares += value * value

    def with_more(self, count: int, value: int) -> "Sums":
        """These sums with the value added so many times."""
        return self + Sums(count, count * value, count * value * value)

    def __add__(self, other: "Sums") -> "Sums":
        return Sums(self.count + other.count, self.total + other.total, self.squares + other.squares)

    @property
    def mean(self) -> Fraction:
        return Fraction(self.total, self.count) if self.count else Fraction(0)

    @property
    def standard_error(self) -> float:
        """The standard error of the mean. It needs two values or more."""
        spread = self.count * self.squares - self.total**2
        return math.sqrt(spread / (self.count**2 * (self.count - 1)))

    @property
    def interval(self) -> tuple[float, float]:
        """The 95% interval of the mean. It has no ends with fewer than two values."""
        if self.count < 2:
            return -math.inf, math.inf
        margin = critical_value(self.count - 1) * self.standard_error
        return float(self.mean) - margin, float(self.mean) + margin

    @property
    def p_value(self) -> float:
        """The two-sided p-value for a true mean of 0. If the values are differences, that is the paired t-test."""
        if self.count < 2 or not self.total:
            return 1.0
        if not self.standard_error:
            return 0.0
        return two_sided_tail(float(self.mean) / self.standard_error, self.count - 1)


@lru_cache(maxsize=1024)  # a page asks for the same p-value many times
def two_sided_tail(t: float, degrees_of_freedom: int) -> float:
    """The probability of a value at least as far from 0 as `t`."""
    return _incomplete_beta(degrees_of_freedom / 2, 0.5, degrees_of_freedom / (degrees_of_freedom + t * t))


@lru_cache(maxsize=1024)
def critical_value(degrees_of_freedom: int) -> float:
    """The distance from 0 within which 95% of the distribution lies, found by bisection."""
    low = 1.9
    high = 13.0  # above the value for one degree of freedom
    while high - low > 1e-9:
        middle = (low + high) / 2
        if two_sided_tail(middle, degrees_of_freedom) > 0.05:
            low = middle
        else:
            high = middle
    return high


def _incomplete_beta(a: float, b: float, x: float) -> float:
    """The regularized incomplete beta function, from its continued fraction by Lentz's method."""
    if x <= 0 or x >= 1:
        return 0.0 if x <= 0 else 1.0
    if x > (a + 1) / (a + b + 2):  # the fraction converges quickly only below this point
        return 1 - _incomplete_beta(b, a, 1 - x)
    log_beta = math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)
    factor = math.exp(a * math.log(x) + b * math.log1p(-x) - log_beta) / a
    fraction = 1.0
    numerator_ratio = 1.0
    denominator_ratio = 0.0
    for index in range(1, _MOST_TERMS):
        half = index // 2
        if index % 2:
            term = -(a + half) * (a + b + half) * x / ((a + index - 1) * (a + index))
        else:
            term = half * (b - half) * x / ((a + index - 1) * (a + index))
        denominator_ratio = 1 / ((1 + term * denominator_ratio) or _TINY)
        numerator_ratio = (1 + term / numerator_ratio) or _TINY
        step = numerator_ratio * denominator_ratio
        fraction *= step
        if abs(step - 1) < 1e-14:
            break
    return factor / fraction
