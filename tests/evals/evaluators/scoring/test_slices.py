"""The arithmetic of slices: against SciPy, by simulation, and against every way in which a failure could help one."""

import random
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from evals.datasets.groupings.dividing import MOST_SLICES, LabelFinder, Slicer
from evals.evaluators.scoring.gates import Gate
from evals.evaluators.scoring.metric_changes import MetricChange
from evals.evaluators.scoring.metrics import Measurement
from evals.evaluators.scoring.slice_findings import SliceTest, corrected, holm, sign_flip_p_value
from evals.evaluators.scoring.slice_gates import slice_conditions
from evals.evaluators.scoring.slices import CaseFigures, SliceTotals, as_an_error
from evals.evaluators.scoring.statistics import PairedTest
from tests.evals.evaluators.scoring.test_metrics import ERROR, NONE, attempts, change_of, measured, spoiled_versions


def divided(*all_metadata):
    """Each key's slices, as their labels with their cases' positions, or else the note on why it has none."""
    slicer = Slicer()
    for position, metadata in enumerate(all_metadata, start=1):
        slicer.add(position, [], metadata)
    return {
        division.by.removeprefix("metadata."): {
            group["label"]: members for group, members in zip(division.groups, division.members, strict=True)
        }
        or division.note
        for division in slicer.divisions()
    }


def test_numbers_lists_objects_and_missing_keys():
    values = [2, Decimal("2.0"), " 2", ["a", "b", "a"], True, None, "", [], "x" * 201, [{"a": 1}]]
    slices = divided(*({"k": value} for value in values), {"user": {"plan": "pro"}})
    expected = {"2": [1, 2, 3], "a": [4], "b": [4], "true": [5], "(other)": [9, 10], "(none)": [6, 7, 8, 11]}
    assert (slices["k"], slices["user.plan"]["pro"]) == (expected, [11])


def test_a_value_may_have_unusual_spaces_but_no_control_characters():
    slices = divided({"k": "東京\u3000都"}, {"k": "a\x00b", "\ud800": 1}, {"k": "a\nb"})
    assert slices == {"tag": "No case has one.", "k": {"東京\u3000都": [1], "(other)": [2, 3]}}


def test_ids_are_not_sliced_many_numbers_become_ranges_and_rare_values_are_taken_together():
    slices = divided(
        *({"id": f"u{n}", "pages": n + 1, "shop": f"s{n % 300}", "zip": f"0{n % 25}"} for n in range(1000))
    )
    assert slices["id"] == "No two cases have the same value."
    assert {label: len(cases) for label, cases in slices["pages"].items()} == dict.fromkeys(
        ["1 to 200", "201 to 400", "401 to 600", "601 to 800", "801 to 1000"], 200
    )
    assert (len(slices["shop"]), len(slices["shop"]["(other)"])) == (MOST_SLICES + 1, 600)
    assert len(slices["zip"]) == 25


@pytest.mark.parametrize(
    ("expected", "offered"),
    [
        (["a", "b"] * 2, [""]),
        (["Paris", "Rome", "Oslo"], []),
        (["yes"] * 9, []),
        ([n % 30 for n in range(100)], []),
        ([n % 3 for n in range(100)], [""]),
        (
            [{"intent": "ab"[n % 2], "reply": f"r{n}", "more": {"urgent": n < 9}} for n in range(30)],
            ["intent", "more.urgent"],
        ),
        ([["a"], ["b"]] * 5, []),
    ],
)
def test_which_expected_outputs_are_taken_for_labels(expected, offered):
    finder = LabelFinder()
    for position, value in enumerate(expected, start=1):
        finder.add(position, value)
    assert [division.by for division in finder.divisions() if division.is_offered] == offered


def test_holm_gives_the_worked_example():
    assert holm([0.01, 0.04, 0.03, 0.005]) == pytest.approx([0.03, 0.06, 0.06, 0.02])


def test_the_sign_flip_test_agrees_with_scipy():
    assert sign_flip_p_value(change_of([1] * 9 + [0] * 2, [0] * 9 + [1] * 2)) == pytest.approx(
        stats.binomtest(2, 11).pvalue
    )
    chance = random.Random(1)
    differences = [round(chance.gauss(-0.03, 0.1), 3) for _ in range(60)]
    change = change_of([Decimal("0.5")] * 60, [Decimal(str(round(0.5 + each, 3))) for each in differences])
    exact = stats.permutation_test(
        [differences], lambda values, axis: values.sum(axis), permutation_type="samples", rng=1
    )
    assert sign_flip_p_value(change) == pytest.approx(exact.pvalue, abs=0.01)


def simulated_slice(chance, size, fall=0.1):
    """A slice's pass rate, in which a tenth of the cases improve, and its metric, which is a skewed noise."""
    draws = [chance.random() for _ in range(size)]
    pass_rate = PairedTest(sum(draw < fall for draw in draws), sum(draw > 0.9 for draw in draws), size)
    metric = MetricChange(1, 1)
    for _ in range(size):
        metric.add(*(Measurement(chance.choice([0, 0, 1, 5, 10]) * 10**8) for _ in range(2)))
    return [SliceTest.of_pass_rate(pass_rate), SliceTest.of_metric(metric)]


def test_among_many_slices_false_alarms_stay_rare_and_a_real_fall_is_found():
    chance = random.Random(7)
    rounds = 100
    uncorrected = false_alarms = found = 0
    for _ in range(rounds):
        tests = [test for size in [8, 12, 30, 60] * 8 for test in simulated_slice(chance, size)]
        uncorrected += any(test.finding == "clearly worse" for test in tests)
        false_alarms += any(finding.startswith("clearly") for _, finding in corrected(tests))
        found += corrected([*simulated_slice(chance, 60, fall=0.6), *tests])[0][1] == "clearly worse"
    assert uncorrected > rounds / 3
    assert false_alarms <= 0.05 * rounds
    assert found > 0.9 * rounds


def test_an_outage_in_other_slices_makes_none_clearly_better():
    better = SliceTest.of_pass_rate(PairedTest(0, 8, 20))
    for fell in (3, 20):
        others = [SliceTest.of_pass_rate(PairedTest(fell, 3 * (fell == 3), 20))] * 9
        assert corrected([better, *others])[0][1] == "could be noise"


def figures_of(case):
    measurement = measured(case)
    outcome = "passed" if all(each == 1 for each in case) else "ungraded" if NONE in case else "failed"
    return CaseFigures("error" if set(case) == {ERROR} else outcome, NONE in case, measurement, {"m": measurement})


def judged(results, limit, repeats):
    totals = SliceTotals.of(results, repeats)
    gate = {"minPassScore": limit, "metricGates": {"m": {"min": limit}}}
    conditions = slice_conditions("tag=a", gate, {"totals": totals.as_stored(), "against_baseline": None}, repeats)
    passes = Gate(conditions).status == "passed"
    return totals.outcomes["passed"] / totals.cases, totals.score.mean, totals.metrics["m"].mean, passes


@settings(max_examples=150, deadline=None)
@given(st.integers(1, 2), st.decimals(0, 1, places=1), st.data())
def test_no_error_missing_verdict_or_erased_case_raises_a_slice_or_opens_its_gate(repeats, limit, data):
    cases = data.draw(st.lists(st.lists(attempts, min_size=repeats, max_size=repeats), min_size=1, max_size=4))
    results = list(map(figures_of, cases))
    erased = as_an_error(["m"], repeats)
    worse = [list(map(figures_of, spoiled)) for spoiled in spoiled_versions(cases)]
    worse += [[erased, *results], [erased, *results[1:]]]
    whole = judged(results, limit, repeats)
    for spoiled in worse:
        assert all(now <= before for now, before in zip(judged(spoiled, limit, repeats), whole, strict=True))
