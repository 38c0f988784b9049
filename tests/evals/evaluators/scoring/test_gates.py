from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evals.evaluators.base import Verdict
from evals.evaluators.scoring.cases import change_since, outcome_of_attempts, standing
from evals.evaluators.scoring.outcomes import combine
from evals.runs.models import Run

PASSED, FAILED, NONE = (Verdict(outcome, "") for outcome in ("passed", "failed", "none"))
OUTCOMES = ["passed", "failed", "error", "ungraded"]


def scored(score):
    return Verdict("passed" if Decimal(score) >= Decimal("0.5") else "failed", "", Decimal(score))


def run_of(cases, baseline=None, min_passes=None, **gate):
    """A case is a list of attempts, and an attempt is its verdicts, or None for an error."""
    run = Run(status="completed", items=len(cases), repeats=len(cases[0]), **gate)
    for index, attempts in enumerate(cases):
        grades = [("error", 0) if verdicts is None else combine(verdicts) for verdicts in attempts]
        outcomes = [outcome for outcome, _ in grades]
        outcome = outcome_of_attempts(outcomes, min_passes or len(attempts))
        change = change_since(baseline[index], outcome) if baseline else ""
        run.points += sum(points or 0 for _, points in grades)
        run.ungraded_attempts += outcomes.count("ungraded")
        for counter in filter(None, ("errors" if outcome == "error" else outcome, change)):
            setattr(run, counter, getattr(run, counter) + 1)
    return run


@pytest.mark.parametrize(
    ("minimum", "cases", "status"),
    [
        (None, [[None]], "none"),
        ("0", [[None]], "passed"),
        ("0.7", [[[scored("0.7")]]] * 3, "passed"),
        ("0.7", [[[scored("0.699999999")]]] * 3, "failed"),
        ("0.5", [[[scored(Decimal(1) / 3)]], [[scored(Decimal(2) / 3)]]], "passed"),
        ("1", [[[scored("0.999999999")]], [[PASSED]]], "failed"),
        ("0.0000000001", [[None]], "failed"),
        ("0.5", [[[PASSED], None, None], [[PASSED], [PASSED], None]], "passed"),
        ("0.5", [[[PASSED]], [None], [None]], "failed"),
        ("0.5", [[[PASSED]], [[NONE]], [None]], "inconclusive"),
        ("0.9", [[[PASSED]], [[NONE]], [None]], "failed"),
    ],
)
def test_the_minimum_score_is_compared_exactly(minimum, cases, status):
    assert run_of(cases, min_pass_score=minimum and Decimal(minimum)).gate.status == status


@pytest.mark.parametrize(
    ("before", "now", "status"),
    [
        ("passed", [PASSED], "passed"),
        ("failed", [FAILED], "passed"),
        (None, [PASSED], "passed"),
        ("passed", [FAILED], "failed"),
        ("passed", None, "failed"),
        ("failed", [NONE], "inconclusive"),
        ("ungraded", [FAILED], "inconclusive"),
        ("error", [FAILED], "inconclusive"),
        (None, None, "inconclusive"),
    ],
)
def test_no_regressions_allowed(before, now, status):
    assert run_of([[now]], [before], max_regressions=0).gate.status == status


def test_an_unfinished_run_never_passes_its_gate():
    run = run_of([[[PASSED]]], min_pass_score=0)
    run.status = "cancelled"
    assert run.gate.status == "inconclusive"


@pytest.mark.parametrize(
    ("outcomes", "needed", "outcome"),
    [
        (["passed", "passed", "failed"], 2, "passed"),
        (["passed", "passed", "failed"], 3, "failed"),
        (["passed", "ungraded", "failed"], 2, "ungraded"),
        (["error", "ungraded"], 2, "failed"),
        (["error", "error"], 1, "error"),
    ],
)
def test_a_case_with_repeats(outcomes, needed, outcome):
    assert outcome_of_attempts(outcomes, needed) == outcome


verdicts = st.sampled_from([PASSED, PASSED, FAILED, NONE]) | st.decimals(0, 1, places=1).map(scored)
attempts = st.lists(verdicts, min_size=1, max_size=3)


@settings(max_examples=400)
@given(st.integers(1, 3), st.data())
def test_turning_a_verdict_into_an_error_or_no_verdict_never_raises_a_score_or_opens_a_gate(repeats, data):
    cases = data.draw(st.lists(st.lists(attempts, min_size=repeats, max_size=repeats), min_size=1, max_size=4))
    options = {
        "baseline": [data.draw(st.sampled_from([*OUTCOMES, None])) for _ in cases],
        "min_passes": data.draw(st.integers(1, repeats)),
        "min_pass_score": data.draw(st.none() | st.decimals(0, 1, places=1)),
        "max_regressions": data.draw(st.none() | st.integers(0, 2)),
    }
    before = run_of(cases, **options)
    for case, attempt in [(case, attempt) for case in range(len(cases)) for attempt in range(repeats)]:
        whole = cases[case][attempt]
        for spoiled in [None, *([*whole[:at], NONE, *whole[at + 1 :]] for at in range(len(whole)))]:
            changed = [list(one) for one in cases]
            changed[case][attempt] = spoiled
            after = run_of(changed, **options)
            assert after.avg_score <= before.avg_score
            assert after.pass_rate <= before.pass_rate
            assert after.gate.status != "passed" or before.gate.status == "passed"


@given(st.lists(st.sampled_from(OUTCOMES), min_size=1, max_size=4), st.none() | attempts, st.data())
def test_a_failure_in_the_baseline_never_opens_a_gate_either(before, now, data):
    needed, at = data.draw(st.integers(1, len(before))), data.draw(st.integers(0, len(before) - 1))
    spoiled = [*before[:at], data.draw(st.sampled_from(["error", "ungraded"])), *before[at + 1 :]]
    statuses = [run_of([[now]], [standing(one, needed)], max_regressions=0).gate.status for one in (before, spoiled)]
    assert statuses[1] != "passed" or statuses[0] == "passed"
