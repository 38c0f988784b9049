"""The arithmetic of named metrics: against SciPy, and against every way in which a failure could help a run."""

import random
from collections import Counter
from decimal import Decimal
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from evals.evaluators.base import Verdict
from evals.evaluators.registry import read_spec
from evals.evaluators.scoring.metric_changes import MetricChange
from evals.evaluators.scoring.metric_gates import drop_condition, minimum_condition
from evals.evaluators.scoring.metrics import MetricTotals, add_up_attempts, measure
from evals.evaluators.scoring.outcomes import Grade, grade
from evals.evaluators.scoring.preferences import PreferenceTotals, State, state_after, state_before_judging
from evals.evaluators.scoring.statistics import pass_hat_k, wilson_interval
from evals.evaluators.scoring.student import critical_value

CHECK = read_spec({"type": "similarity", "metric": "m"})
ERROR = "error"
NONE = "none"


def measured(attempts):
    """A case's measurement. Each attempt is a score, ERROR or NONE. None stands for a case that a run lacks."""
    if attempts is None:
        return None
    grades = []
    for attempt in attempts if isinstance(attempts, list) else [attempts]:
        if attempt == ERROR:
            grades.append(Grade("error", 0))
        else:
            grades.append(grade([(CHECK, Verdict("none", "") if attempt == NONE else Verdict("passed", "", attempt))]))
    return add_up_attempts([measure(["m"], of_attempt) for of_attempt in grades])["m"]


def totals_of(cases, repeats=1):
    totals = MetricTotals(repeats)
    for case in cases:
        totals.add(measured(case))
    return MetricTotals.restored(totals.as_stored(), repeats)


def change_of(before, now, repeats=(1, 1), outdated=()):
    change = MetricChange(*repeats)
    for index, (old, new) in enumerate(zip(before, now, strict=True)):
        if old is not None or new is not None:
            change.add(measured(old), measured(new), is_outdated=index in outdated)
    return MetricChange.restored(change.as_stored())


@pytest.mark.parametrize("cases", [2, 3, 10, 200, 5000])
@pytest.mark.parametrize("shift", [0, 0.02, -0.3])
def test_the_paired_test_and_the_intervals_agree_with_scipy(cases, shift):
    chance = random.Random(cases)
    before = [round(chance.random(), 4) for _ in range(cases)]
    now = [round(min(max(value + shift + chance.gauss(0, 0.2), 0), 1), 4) for value in before]
    change = change_of(before, now)
    expected = stats.ttest_rel(now, before)
    low, high = expected.confidence_interval()
    assert change.p_value == pytest.approx(expected.pvalue, rel=1e-7)
    assert change.interval == pytest.approx((max(low, -1), min(high, 1)), abs=1e-8)
    low, high = stats.ttest_1samp(now, 0).confidence_interval()
    assert totals_of(now).interval == pytest.approx((max(low, 0), min(high, 1)), abs=1e-8)


def test_the_critical_value_agrees_with_scipy_for_very_many_cases():
    assert critical_value(999_999) == pytest.approx(stats.t.ppf(0.975, 999_999), abs=1e-6)


def test_a_metric_of_passes_and_failures_has_wilsons_interval():
    assert totals_of([1, 1, 1, 1]).interval == wilson_interval(4, 4)
    assert totals_of([0.5]).interval == (0, 1)


def test_the_lowest_of_several_checks_with_one_name_counts():
    verdicts = [Verdict("passed", ""), Verdict("failed", "", 0.25)]
    assert measure(["m"], grade([(CHECK, verdict) for verdict in verdicts]))["m"].points == 250_000_000


@pytest.mark.parametrize(
    ("cases", "status"),
    [([0.7] * 3, "passed"), ([1, 1, ERROR], "failed"), ([1, 1, NONE], "inconclusive"), ([0.2, 0.2, NONE], "failed")],
)
def test_the_minimum_is_compared_exactly(cases, status):
    assert minimum_condition("m", Decimal("0.7"), totals_of(cases)).status == status


@pytest.mark.parametrize(
    ("before", "now", "status"),
    [
        ([0.8, 0.8], [0.7, 0.7], "passed"),
        ([0.8, 0.8], [0.7, 0.69], "failed"),
        ([0.8, 0.8], [0.8, ERROR], "failed"),
        ([0.8, 0.8], [0.8, NONE], "inconclusive"),
        ([0.8, ERROR], [0.4, 1], "failed"),  # a recovery from an error makes up for nothing
        ([0.8, NONE], [0.8, 0.5], "inconclusive"),
        ([0.8, NONE], [0.8, 0.9], "passed"),
        ([0.8, 0.8], [0.8, None], "inconclusive"),  # a case is gone
        ([0.8, None], [0.8, 0.5], "inconclusive"),  # a case was added
        ([0.8, *[None] * 9], [0.6, *[1] * 9], "failed"),  # added cases do not thin a drop out
    ],
)
def test_a_largest_drop_of_a_tenth(before, now, status):
    assert drop_condition("m", Decimal("0.1"), change_of(before, now)).status == status


def test_a_value_that_was_measured_otherwise_is_in_doubt():
    condition = drop_condition("m", Decimal(0), change_of([0.2], [0.6], outdated=[0]))
    assert (condition.status, "up to 0.400" in condition.reason) == ("inconclusive", True)


def test_runs_with_different_repeats_are_paired_by_each_cases_mean():
    assert change_of([[1, 0.5]], [[0.5, 0.5, 0.5]], repeats=(2, 3)).mean == Fraction(-1, 4)


@pytest.mark.parametrize(
    ("before", "now", "finding"),
    [
        ([1] * 6, [1] * 6, "no change"),
        ([1] * 5, [0.5] * 5, "could be noise"),
        ([1] * 6, [0.5] * 6, "clearly worse"),
        ([0.5] * 6, [1] * 6, "clearly better"),
        ([ERROR] * 6, [1] * 6, "cannot be told"),
        ([0.5] * 6 + [NONE] * 3, [0.6] * 9, "cannot be told"),
    ],
)
def test_the_finding(before, now, finding):
    assert change_of(before, now).finding == finding


def test_pass_hat_k_counts_cases_without_a_result_as_0():
    assert pass_hat_k([0, 0, 1, 1], 3) == [Fraction(5, 9), Fraction(4, 9), Fraction(1, 3)]


attempts = st.decimals(0, 1, places=1) | st.sampled_from([0, 1, ERROR, NONE])


def spoiled_versions(cases):
    """Each copy of the cases in which one attempt has become an error, or one score a missing verdict."""
    for index, case in enumerate(cases):
        for at, attempt in enumerate(case or ()):
            for failure in (ERROR,) if attempt == ERROR else (ERROR, NONE):
                yield [*cases[:index], [*case[:at], failure, *case[at + 1 :]], *cases[index + 1 :]]


@settings(max_examples=300, deadline=None)
@given(st.tuples(st.integers(1, 2), st.integers(1, 2)), st.integers(1, 4), st.decimals(0, 1, places=1), st.data())
def test_no_error_or_missing_verdict_in_either_run_raises_a_metric_or_opens_its_gate(repeats, count, limit, data):
    before, now = (
        [data.draw(st.none() | st.lists(attempts, min_size=size, max_size=size)) for _ in range(count)]
        for size in repeats
    )
    outdated = data.draw(st.sets(st.integers(0, count - 1), max_size=1))
    change = change_of(before, now, repeats, outdated)
    has_passed = drop_condition("m", limit, change).status == "passed"
    worse_pairs = [(before, spoiled) for spoiled in spoiled_versions(now)]
    worse_pairs += [(spoiled, now) for spoiled in spoiled_versions(before)]
    for pair in worse_pairs:
        worse = change_of(*pair, repeats, outdated)
        assert worse.largest_drop >= change.largest_drop
        assert has_passed or drop_condition("m", limit, worse).status != "passed"
    for spoiled in spoiled_versions(now):
        whole, worse = (totals_of(filter(None, cases), repeats[1]) for cases in (now, spoiled))
        assert worse.mean <= whole.mean
        assert worse.missing >= max(whole.missing, 1)
        statuses = [minimum_condition("m", limit, totals).status for totals in (whole, worse)]
        assert statuses[0] == "passed" or statuses[1] != "passed"


def state_of(are_identical, winners, failure=None):
    """The state that a robot reaches for a case, if its judge would say `winners` and this goes wrong."""
    state = state_before_judging(
        baseline_answered=failure not in ("baseline error", "both errors"),
        candidate_answered=failure not in ("candidate error", "both errors"),
        are_identical=are_identical,
    )
    heard = []
    for order, winner in enumerate(winners):
        if state != State.WAITING or failure == ("still waiting", order):
            break
        if failure == ("cap or cancel", order):
            return State.NOT_ASKED
        heard.append(None if failure == ("no verdict", order) else winner)
        state = state_after(heard)
    return State.ERASED if failure == "erased" else state


winners = st.sampled_from(["baseline", "candidate", "tie"])
failures = st.sampled_from(["baseline error", "candidate error", "both errors", "erased"]) | st.tuples(
    st.sampled_from(["no verdict", "cap or cancel", "still waiting"]), st.integers(0, 1)
)
verdicts = st.tuples(winners, winners) | st.sampled_from([("candidate", "candidate"), ("baseline", "baseline")])
groups_of_cases = st.tuples(st.integers(1, 12), st.sampled_from([False] * 4 + [True]), verdicts, st.none() | failures)


@settings(max_examples=500)
@given(st.lists(groups_of_cases, min_size=1, max_size=6))
def test_no_error_missing_verdict_cap_or_cancel_raises_a_preference(groups):
    whole = PreferenceTotals(Counter(state_of(same, said) for size, same, said, _ in groups for _ in range(size)))
    worse = PreferenceTotals(Counter(state_of(*case) for size, *case in groups for _ in range(size)))
    assert (whole.no_verdict, whole.waiting, worse.cases) == (0, 0, whole.cases)
    assert worse.wins <= whole.wins
    assert worse.win_rate <= whole.win_rate
    assert worse.interval[0] <= whole.interval[0]
    assert worse.test.finding != "clearly better" or whole.test.finding == "clearly better"
    assert whole.test.finding != "clearly worse" or worse.test.finding in ("clearly worse", "cannot be told")
