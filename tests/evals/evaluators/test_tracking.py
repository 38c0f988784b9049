"""The settings `metric` and `trackOnly`, which every evaluator takes."""

from typing import Literal

import pytest
from pydantic import Field

from evals.evaluators.base import Evaluator, Sample, Subject
from evals.evaluators.registry import read_spec, stored_spec
from evals.evaluators.scoring.cases import first_reason
from evals.evaluators.scoring.outcomes import FULL_POINTS, grade
from evals.evaluators.scoring.plan import Plan
from evals.pages.editor.builder import Row
from evals.review.agreement.opinions import digest_of

CLOSENESS = {"type": "similarity", "value": "abcd", "metric": "closeness", "trackOnly": True}


def graded(answer, expected, specs, scoring_type="binary", config=None):
    evaluators = Plan(scoring_type, config or {}, specs).for_case([], expected is not None)
    sample = Sample({}, expected, Subject(answer))
    return grade([(evaluator, evaluator.verdict(sample)) for evaluator in evaluators])


def test_a_tracked_check_that_fails_changes_neither_the_outcome_nor_the_score():
    result = graded("axxx", "axxx", [CLOSENESS])
    assert (result.outcome, result.points) == ("passed", FULL_POINTS)
    tracked = result.verdicts[-1]
    assert (tracked["outcome"], tracked["metric"], tracked["trackOnly"]) == ("failed", "closeness", True)
    assert first_reason(result.verdicts, "") == ""


def test_a_tracked_check_leaves_the_automatic_comparison_in_place():
    assert graded("abcd", "other", [CLOSENESS]).outcome == "failed"
    assert graded("abcd", "abc", [], config={"mode": "contains", "trackOnly": True}).outcome == "failed"


@pytest.mark.parametrize("scoring_type", ["binary", "custom"])
def test_a_tracked_check_alone_passes_no_case(scoring_type):
    assert graded("abcd", None, [CLOSENESS], scoring_type).outcome == "ungraded"


def test_a_tracked_judge_does_not_replace_the_judge_of_likert_scoring():
    plan = Plan("likert", {}, [{"type": "llm_judge", "rubric": "Kind?", "trackOnly": True}])
    assert [evaluator.is_tracked_only for evaluator in plan.shared] == [False, True]


@pytest.mark.parametrize("name", ["", " a", "a  b", "@team", "{{ q }}", "a|b", "a\n", "x" * 65, 3])
def test_a_bad_metric_name_is_refused(name):
    with pytest.raises(ValueError, match="metric"):
        read_spec({"type": "contains", "metric": name})


def test_a_type_keeps_its_own_settings_of_these_names():
    class Distance(Evaluator):
        type: Literal["distance"]
        metric: Literal["cosine", "l2"] = "l2"
        logs: int = Field(0, alias="trackOnly")

    class Nearer(Distance):
        pass

    spec = {"type": "distance", "metric": "cosine", "trackOnly": 3}
    for kind in (Distance, Nearer):
        own = kind.model_validate(spec)
        assert (own.metric, own.logs, own.reported_metric, own.is_tracked_only) == ("cosine", 3, None, False)
        assert own.as_json() == spec
        named = kind.model_validate(spec | {"setpointMetric": "near", "setpointTrackOnly": True})
        assert (named.metric, named.reported_metric, named.is_tracked_only) == ("cosine", "near", True)
    assert read_spec(CLOSENESS).reported_metric == "closeness"


def test_a_type_that_is_gone_keeps_its_metric_and_passes_no_case():
    spec = {"type": "removed", "metric": "near", "trackOnly": True}
    assert stored_spec(spec).reported_metric == "near"
    assert graded("a", "a", [spec]).outcome == "ungraded"


def test_the_digest_of_a_stored_check_stays_as_it_was():
    digest = digest_of(read_spec({"type": "contains", "value": "a"}), None)
    assert digest == "c3c5175461742b81f85e97acdcd3dc1221f6d5dbe959cd9399d8e22e0a7cde2b"


def test_the_builder_shows_both_settings_in_the_types_own_form():
    row = Row.showing("e0", CLOSENESS)
    assert (row.type, row.judges_content) == ("similarity", False)
    assert row.spec() == CLOSENESS
