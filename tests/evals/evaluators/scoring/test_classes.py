"""A classifier's figures: against scikit-learn, and against every way in which a failure could raise one."""

from collections import Counter
from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics

from evals.evaluators.registry import read_spec
from evals.evaluators.scoring.classes import Cell, classify
from evals.evaluators.scoring.labels import LabelReader

NO_LABEL = "Sorry"
answers = st.lists(
    st.tuples(st.sampled_from("abc"), st.sampled_from(["a", "b", "c", "d", NO_LABEL, None])), min_size=1, max_size=12
)


def cell(expected, got):
    if got == NO_LABEL:
        return Cell(expected, None, "noLabel")
    return Cell(expected, got, "label" if got else "error")


def classified(pairs, erased=0):
    return classify(Counter(cell(*pair) for pair in pairs), erased)


def all_figures(pairs, erased=0):
    figures = classified(pairs, erased)
    by_class = {(row["label"], name): row[name] for row in figures["classes"] for name in ("precision", "recall", "f1")}
    return {"accuracy": figures["accuracy"], "macroF1": figures["macroF1"], **by_class}


@settings(max_examples=300, deadline=None)
@given(answers)
def test_no_error_or_erased_case_raises_a_figure(pairs):
    whole = all_figures(pairs)
    for index, (expected, _) in enumerate(pairs):
        others = pairs[:index] + pairs[index + 1 :]
        worse = [all_figures([*others, (expected, None)])]
        if others:
            worse.append(all_figures(others, erased=1))
        for figures in worse:
            assert all(figures[name] <= whole[name] for name in figures)


@settings(max_examples=40, deadline=None)
@given(answers.map(lambda pairs: [(expected, got or NO_LABEL) for expected, got in pairs]))
def test_without_errors_the_figures_are_those_of_scikit_learn(pairs):
    figures = classified(pairs)
    options = {"labels": [row["label"] for row in figures["classes"]], "zero_division": 0}
    expected, got = zip(*pairs, strict=True)
    theirs = metrics.precision_recall_fscore_support(expected, got, **options)
    for name, column in zip(("precision", "recall", "f1", "support"), theirs, strict=True):
        assert [row[name] for row in figures["classes"]] == pytest.approx(list(column))
    assert figures["macroF1"] == pytest.approx(metrics.f1_score(expected, got, average="macro", **options))


def test_erasing_all_cases_of_the_worst_class_does_not_raise_the_macro_f1():
    good = [("a", "a"), ("b", "b")] * 20
    assert classified([*good, ("c", NO_LABEL)])["macroF1"] == pytest.approx(2 / 3)
    assert classified(good, erased=1)["macroF1"] == pytest.approx((40 / 42 + 40 / 41) / 3)


def test_the_macro_f1_is_that_of_the_worst_labels_that_the_errors_could_have_been():
    pairs = [("a", "a")] * 5 + [("b", "b")] * 2 + [("c", "c"), ("c", "a"), ("a", None), ("a", None), ("b", None)]
    expected = [label for label, _ in pairs]
    given_labels = [got for _, got in pairs if got]
    possible = [
        metrics.f1_score(expected, [*given_labels, *rest], average="macro") for rest in product("bc", "bc", "ac")
    ]
    figures = classified(pairs)
    assert figures["macroF1"] == pytest.approx(min(possible))


@pytest.mark.parametrize(
    ("spec", "field", "output", "has_passed", "got"),
    [
        (None, "", "refund", False, "refund"),
        (None, "", "Billing.\n", False, "billing"),
        (None, "", "Refund\n", False, None),
        (None, "", "Refund\n", True, "refund"),
        (None, "", "It is billing", False, None),
        ({"type": "contains"}, "", "It is billing", False, "billing"),
        ({"type": "contains"}, "", "refund or billing", True, None),
        ({"type": "equals_expected", "extract": "Label: (.+)"}, "", "Not refund. Label: billing", False, "billing"),
        ({"type": "equals_expected", "field": "intent"}, "", '{"intent": "billing"}', False, "billing"),
        (None, "a.intent", '{"a": {"intent": "billing"}}', False, "billing"),
        (None, "intent", '{"intent": ["refund"]}', True, None),
        (None, "intent", "refund", True, None),
    ],
)
def test_which_label_an_answer_gives(spec, field, output, has_passed, got):
    reader = LabelReader(["refund", "billing"], field, [read_spec(spec)] if spec else [])
    assert reader.cell("refund", output, has_passed) == ("refund", got, "label" if got else "noLabel")
