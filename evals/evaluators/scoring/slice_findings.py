"""Says which slices changed by more than noise, allowing for how many were looked at.

Among many slices, some always look worse by chance. Holm's method keeps the chance of even one false alarm at 5%.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from evals.evaluators.scoring.metric_changes import FEWEST_CHANGED_CASES, MetricChange
from evals.evaluators.scoring.statistics import SIGNIFICANT, PairedTest, mcnemar


@dataclass(frozen=True)
class SliceTest:
    """One figure of one slice against the baseline, as if nothing else had been looked at."""

    p_value: float
    changed_cases: int
    finding: str
    has_doubts: bool

    @classmethod
    def of_pass_rate(cls, test: PairedTest) -> Self:
        has_doubts = bool(test.unknown or test.improved_from_error)
        return cls(test.p_value, test.regressions + test.improvements, test.finding, has_doubts)

    @classmethod
    def of_metric(cls, change: MetricChange) -> Self:
        has_doubts = bool(change.cases_in_doubt or change.ungraded_attempts)
        return cls(sign_flip_p_value(change), change.fell + change.rose, change.finding, has_doubts)


def sign_flip_p_value(change: MetricChange) -> float:
    """How often the cases' changes would add up to as much, if each were as likely to have gone the other way.

    The t-test does not serve here: on a few cases that changed alike, its p-value is far too small to be corrected.
    This one is exact if all changes are of one size, and otherwise the normal approximation.
    """
    differences = change.paired
    changed = change.fell + change.rose
    if not differences.total:
        return 1.0
    net = change.rose - change.fell
    if differences.total**2 * changed == differences.squares * net**2:
        return mcnemar(change.fell, change.rose)
    all_one_way = 0.5 ** (changed - 1)
    return max(math.erfc(abs(differences.total) / math.sqrt(2 * differences.squares)), all_one_way)


def holm(p_values: Sequence[float]) -> list[float]:
    """The p-values, adjusted by Holm's method."""
    adjusted = [1.0] * len(p_values)
    highest = 0.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        highest = max(highest, p_values[index] * (len(p_values) - rank))
        adjusted[index] = min(highest, 1.0)
    return adjusted


def corrected(tests: Sequence[SliceTest]) -> list[tuple[float, str]]:
    """Each test's adjusted p-value and its finding.

    A test with too few changed cases can raise no alarm, so it does not count against the others (after Tarone).
    """
    counted = [index for index, test in enumerate(tests) if test.changed_cases >= FEWEST_CHANGED_CASES]
    adjusted = dict(zip(counted, holm([tests[index].p_value for index in counted]), strict=True))
    results = []
    for index, test in enumerate(tests):
        p_value = adjusted.get(index, 1.0)
        results.append((p_value, _finding(test, p_value, len(tests))))
    return results


def _finding(test: SliceTest, adjusted_p_value: float, all_tests: int) -> str:
    if test.finding == "clearly worse":
        is_clear = adjusted_p_value < SIGNIFICANT
    elif test.finding == "clearly better":
        # Holm's method is more lenient if other slices fell. An outage there must not make this one look better.
        is_clear = test.p_value * all_tests < SIGNIFICANT and not test.has_doubts
    else:
        return test.finding
    if is_clear:
        return test.finding
    return "cannot be told" if test.has_doubts else "could be noise"
