from decimal import Decimal
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evals.evaluators.base import Verdict
from evals.scoring.outcomes import FULL_POINTS, combine
from evals.scoring.plan import Plan
from evals.scoring.summary import ci_gate, show_score, wilson_interval
from orchestrator.pages.formats import percent

PASSED, FAILED, NONE = (Verdict(outcome, "") for outcome in ("passed", "failed", "none"))


def scored(outcome, score):
    return Verdict(outcome, "", Decimal(score))


@pytest.mark.parametrize(
    ("verdicts", "outcome", "score"),
    [
        ([], "ungraded", None),
        ([PASSED], "passed", "1"),
        ([PASSED, scored("passed", "0.7")], "passed", "0.7"),
        ([PASSED, NONE], "ungraded", None),
        ([FAILED, scored("passed", "0.9")], "failed", "0"),
        ([PASSED, scored("failed", "0.3")], "failed", "0.3"),
        ([NONE, scored("failed", "0.3")], "failed", "0"),
    ],
)
def test_a_case_is_as_good_as_its_weakest_check(verdicts, outcome, score):
    assert combine(verdicts) == (outcome, score and Decimal(score) * FULL_POINTS)


verdicts = st.sampled_from([PASSED, FAILED, NONE]) | st.decimals(0, 1, places=2).map(
    lambda score: scored("passed" if score >= 0.5 else "failed", score)
)


@given(st.lists(verdicts, min_size=1, max_size=5), st.data())
def test_losing_a_verdict_never_raises_a_score(given_verdicts, data):
    index = data.draw(st.integers(0, len(given_verdicts) - 1))
    outcome, points = combine([NONE if at == index else verdict for at, verdict in enumerate(given_verdicts)])
    assert outcome != "passed"
    assert (points or 0) <= (combine(given_verdicts)[1] or 0)


@pytest.mark.parametrize(
    ("minimum", "scores", "ungraded", "status"),
    [
        (None, ["0"], 0, "none"),
        ("0.7", ["0.7"] * 3, 0, "passed"),
        ("0", ["0"], 0, "passed"),
        ("0.5", ["1", "0", "0"], 0, "failed"),
        ("0.5", ["1", "0", "0"], 1, "inconclusive"),
        ("0.9", ["1", "0", "0"], 1, "failed"),
    ],
)
def test_the_gate_compares_exactly(minimum, scores, ungraded, status):
    points = int(sum(map(Decimal, scores)) * FULL_POINTS)
    gate = ci_gate(minimum and Decimal(minimum), completed=True, points=points, cases=len(scores), ungraded=ungraded)
    assert gate.status == status


def test_an_unfinished_run_never_passes_its_gate():
    assert ci_gate(Decimal(0), completed=False, points=FULL_POINTS, cases=1, ungraded=0).status == "inconclusive"


def test_figures_are_never_rounded_up_to_the_mark():
    assert show_score(Fraction(8999, 10000), Decimal("0.9")) == "0.89"
    assert show_score(Fraction(9051, 10000), Decimal("0.905")) == "0.905"
    assert percent(Fraction(19_999, 20_000)) == "99.9%"


@pytest.mark.parametrize(("passed", "cases", "interval"), [(0, 10, (0, 0.2775)), (9, 10, (0.5958, 0.9821))])
def test_the_wilson_interval(passed, cases, interval):
    assert wilson_interval(passed, cases) == pytest.approx(interval, abs=1e-4)


CONTAINS = {"type": "contains", "value": "x"}


@pytest.mark.parametrize(
    ("plan", "own", "types"),
    [
        (Plan("binary", {}, []), [], ["equals_expected"]),
        (Plan("binary", {}, []), [CONTAINS], ["contains"]),
        (Plan("binary", {"mode": "regex"}, [CONTAINS]), [CONTAINS], ["regex", "contains", "contains"]),
        (Plan("binary", {"field": "a"}, [CONTAINS]), [], ["equals_expected", "contains"]),
        (Plan("custom", {"mode": "regex"}, []), [], []),
    ],
)
def test_which_evaluators_judge_a_case(plan, own, types):
    assert [evaluator.type for evaluator in plan.for_case(own, has_expected=True)] == types
