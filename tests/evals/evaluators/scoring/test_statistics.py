import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from scipy import stats

from evals.evaluators.scoring.statistics import PairedTest, mcnemar, percentile, wilson_interval


@example(24_800, 25_200)
@example(25_000, 25_000)
@example(0, 1001)
@given(st.integers(0, 1400), st.integers(1, 1400))
def test_mcnemar_agrees_with_scipy(regressions, improvements):
    expected = stats.binomtest(regressions, regressions + improvements).pvalue
    assert mcnemar(regressions, improvements) == pytest.approx(expected, rel=1e-9)


@given(st.integers(0, 2000), st.integers(0, 2000))
def test_the_wilson_interval_agrees_with_scipy(passed, failed):
    cases = max(passed + failed, 1)
    expected = stats.binomtest(passed, cases).proportion_ci(method="wilson")
    assert wilson_interval(passed, cases) == pytest.approx((expected.low, expected.high), abs=1e-7)


def test_the_interval_of_a_change_is_a_wald_interval_with_half_a_case_added_to_each_cell():
    gained, lost, size = 8.5, 3.5, 52
    margin = stats.norm.ppf(0.975) * (((gained + lost) / size - ((gained - lost) / size) ** 2) / size) ** 0.5
    assert PairedTest(3, 8, 50).interval == pytest.approx((5 / size - margin, 5 / size + margin), abs=1e-7)


@pytest.mark.parametrize(
    ("test", "finding"),
    [
        (PairedTest(0, 0, 50), "no change"),
        (PairedTest(5, 0, 50), "could be noise"),
        (PairedTest(6, 0, 50), "clearly worse"),
        (PairedTest(1, 8, 50), "clearly better"),
        (PairedTest(0, 8, 50, unknown=4), "cannot be told"),
        (PairedTest(2, 0, 50, unknown=4), "cannot be told"),
        (PairedTest(0, 8, 50, improved_from_error=8), "cannot be told"),
        (PairedTest(0, 0, 0), "cannot be told"),
    ],
)
def test_the_plain_finding(test, finding):
    assert test.finding == finding


def test_percentiles_are_by_nearest_rank():
    assert [percentile(list(range(1, 21)), share) for share in (0.5, 0.95)] == [10, 19]
