"""The score that `json_fields` gives one answer."""

import json
import random
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment

from evals.evaluators.fields.assignment import best_pairs
from evals.evaluators.fields.comparison import TOO_MUCH_WORK
from evals.evaluators.registry import read_spec
from evals.evaluators.verdicts import rounded_down
from evals.pages.editor.builder import Row
from orchestrator.text import jsontext
from orchestrator.text.jsonmatch import json_equal
from tests.evals.evaluators.judging import verdict
from tests.support.strategies import json_values

PEN = {"sku": "P", "amount": 2}
INK = {"sku": "I", "amount": 21}


def judged(answer, expected, rules=None, **settings):
    return verdict({"type": "json_fields", "fields": rules, **settings}, jsontext.dumps(answer), expected)


def share(right, of):
    return rounded_down(Fraction(right, of))


def test_the_score_is_the_share_of_right_fields_and_the_reason_names_the_mistakes():
    expected = {"vendor": "Acme", "due": "2027-01-04", "lines": [PEN, INK]}
    answer = {"vendor": "Acme", "lines": [PEN, INK | {"amount": 12}], "iban": "DE00"}
    found = judged(answer, expected)
    assert (found.outcome, found.score, found.group) == ("failed", share(4, 7), "The answer lacks due.")
    assert found.reason == (
        'Fields: 4 of 6 right, and 1 invented. due is missing: "2027-01-04". '
        'lines.1.amount is 12, not 21. iban is invented: "DE00".'
    )
    assert found.fields.by_name == {"vendor": 1, "due": 0, "lines.sku": 1, "lines.amount": Fraction(1, 2)}


def test_the_threshold_is_compared_exactly():
    expected = dict.fromkeys("abcdefghij", 1)
    answer = expected | dict.fromkeys("abc", 2)
    assert [judged(answer, expected, threshold=text).outcome for text in ("0.7", "0.7000001")] == ["passed", "failed"]


@pytest.mark.parametrize(
    ("rule", "expected", "right", "wrong"),
    [
        ("exact", 2, [2.0], ["2", 2.01, [2], None]),
        ("exact", True, [True], [1, "true"]),
        ("ignore_case", "Café Straße", [" CAFE\u0301  STRASSE"], ["Cafe Strasse", "CaféStraße"]),
        ("number", 1, [1.01, 0.99, "1.00", "$1", "1 €", "£ 1"], [1.011, True, "$", "$1$", "$1k", "-$1", None]),
        ("number 0", "-$1,250.50", [-1250.5, "$-1250.50", "−1,250.5$"], ["-€1,250.50", "$1,250.50", "-$-1250.5"]),
        ("number 0", "1,250.50", [1250.5], [1250.51, "1.250,50"]),
        ("number 1%", -200, [-198, -202], [-202.01, 200]),
        ("number", None, [None], [0, "null", ""]),
        (
            "date",
            "2027-01-04",
            ["4 Jan 2027", "January 4th, 2027", "04-JAN-2027", "2027/1/4", "2027-01-04T23:30:00Z", "2027年1月4日"],
            ["04/01/2027", "01/04/2027", "2027-04-01", "4 Jan 27", "4 Janx 2027", "due 2027-01-04", 20270104],
        ),
        ("date", "2027-09-13", ["13/09/2027", "9/13/2027", "Sept. 13, 2027"], ["2027-09-31"]),
        ("date day_first", "2027-01-04", ["04/01/2027", "4.1.2027"], ["01/04/2027"]),
        ("date month_first", "04/01/2027", ["2027-04-01"], ["2027-01-04"]),
        ("date", "n/a", ["n/a"], ["none", None]),
        ("similarity", "0123456789", ["01234567xx"], ["0123456xxx", 123456789, ""]),
        ("similarity 0.5", "abcd", ["abxx"], ["axxx"]),
        ("any_order, ignore_case", ["a", "b", "b"], [["B", "A", "b"]], [["a", "a", "b"], ["a", "b"], "a"]),
        ("any_order, number 0.1", [1.0, 1.1], [[1.1, 1.2]], [[1.2, 1.2]]),
        ("in_order", [1, 2], [[1, 2]], [[2, 1]]),
        ("exact", [], [[]], [{}, None, [None]]),
    ],
)
def test_each_rule_takes_some_values_and_no_others(rule, expected, right, wrong):
    passing = [value for value in right + wrong if judged({"a": value}, {"a": expected}, {"a": rule}).score == 1]
    assert passing == right


@pytest.mark.parametrize(
    ("rule", "lines", "score"),
    [
        ("in_order", [INK, PEN], 0),
        ("any_order", [INK, PEN], 1),
        ("any_order", [INK | {"sku": "X"}, PEN], share(3, 4)),
        ("key sku", [INK | {"amount": 2}, PEN | {"amount": 21}], share(2, 4)),
        ("key sku", [INK | {"sku": "X"}, PEN], share(2, 6)),
        ("key sku", [INK, PEN | {"amount": 3}, PEN], share(4, 6)),
        ("key sku", [{"amount": 21}, PEN, 7], share(2, 6)),
        ("any_order", [PEN, PEN, PEN, INK], share(4, 8)),
        ("any_order", [], 0),
    ],
)
def test_lines_are_paired_by_their_rule_and_invented_ones_count_against_the_answer(rule, lines, score):
    assert judged({"lines": lines}, {"lines": [PEN, INK]}, {"lines": rule}).score == score


def test_a_key_is_compared_under_its_own_rule():
    lines = [INK | {"sku": "i"}, PEN]
    assert judged(lines, [PEN, INK], {"*": "key sku", "sku": "ignore_case"}).score == 1
    assert judged([INK, PEN], [PEN, INK], {"*": "key sku", "sku": "ignore"}).score == 1


def test_a_rule_holds_inside_its_field_unless_there_is_a_nearer_one():
    expected = {"to": {"name": "Acme", "code": "ab"}, "id": 1}
    answer = {"to": {"name": "ACME", "code": "AB"}, "note": "x"}
    assert judged(answer, expected, {"*": "ignore", "to": "ignore_case", "to.code": "exact"}).score == share(1, 2)
    assert judged(answer, expected, {"*": "ignore", "to.name": "ignore_case"}).outcome == "passed"
    assert judged(answer, expected, {"*": "ignore", "misspelled": "exact"}).outcome == "none"


def test_a_field_selects_a_part_and_rules_keep_their_whole_names():
    answer = {"invoice": {"total": "5"}, "chatter": "Here it is"}
    for expected in ({"total": 5}, {"invoice": {"total": 5}}, '{"total": 5}'):
        found = judged(answer, expected, {"invoice.total": "number"}, field="invoice")
        assert (found.outcome, found.fields.by_name) == ("passed", {"invoice.total": 1})


@pytest.mark.parametrize("answer", ["", "Sorry", '```json\n{"a": 1}\n```', '{"a": 1', "null"])
def test_an_answer_that_cannot_be_read_fails_whatever_the_threshold(answer):
    found = verdict({"type": "json_fields", "threshold": 0}, answer, {"a": 1})
    assert (found.outcome, found.score, found.fields.by_name) == ("failed", 0, {"a": 0})


@pytest.mark.parametrize("expected", [None, "text", 3])
def test_an_expected_output_without_fields_gives_no_verdict(expected):
    assert judged({"a": 1}, expected).outcome == "none"


@pytest.mark.parametrize(
    "rules",
    [
        *({"a": rule} for rule in ("", "fuzzy", "number x", "number -1", "similarity 2", "key", "date iso", 3)),
        {"a": "exact, date"},
        {"a.*.b": "exact"},
        {"a[].b": "exact"},
    ],
)
def test_a_bad_rule_is_refused(rules):
    with pytest.raises(ValueError, match=r"fields\.`?a"):
        read_spec({"type": "json_fields", "fields": rules})


def test_the_builder_has_a_rule_on_each_line():
    spec = {"type": "json_fields", "fields": {"*": "ignore_case", "lines": "key sku"}}
    row = Row.showing("e0", spec)
    assert (row.form.data["e0-fields"], row.spec()) == ("*: ignore_case\nlines: key sku", spec)


small_values = st.recursive(
    st.sampled_from([0, 1, True, None]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("ab"), inner),
    max_leaves=8,
)


@given(small_values | json_values, small_values)
def test_without_rules_only_the_same_json_scores_one(found, expected):
    assert judged([found], [found]).score == 1
    assert (judged([found], [expected]).score == 1) == json_equal(found, expected)


@given(st.lists(small_values, max_size=5), st.lists(small_values, max_size=5), st.randoms())
def test_in_any_order_shuffling_an_answer_changes_nothing(answer, expected, randomness):
    shuffled = randomness.sample(answer, len(answer))
    before = judged(answer, expected, {"*": "any_order"})
    after = judged(shuffled, expected, {"*": "any_order"})
    assert (after.score, after.fields) == (before.score, before.fields)
    assert after.score >= judged(shuffled, expected).score
    assert list(after.fields.by_name) == read_spec({"type": "json_fields"}).expected_fields(expected)


def test_the_pairing_gains_as_much_as_scipys():
    randomness = random.Random(1)
    for _ in range(300):
        width = randomness.randint(1, 12)
        gains = [[randomness.randint(0, 6) for _ in range(width)] for _ in range(randomness.randint(1, 12))]
        pairs = best_pairs(gains, lambda work: None)
        best = list(zip(*linear_sum_assignment(gains, maximize=True), strict=True))
        assert len({row for row, _ in pairs}) == len({column for _, column in pairs}) == len(best)
        assert sum(gains[row][column] for row, column in pairs) == sum(gains[row][column] for row, column in best)


def many_lines(count, **changed):
    return [{"sku": n, "text": f"Item {n}", "unit": "box", "count": 1, "amount": n} | changed for n in range(count)]


@pytest.mark.parametrize(("rule", "count"), [("key sku", 10_000), ("any_order", 150)])
def test_long_lists_are_paired(rule, count):
    assert judged(many_lines(count, unit="bag")[::-1], many_lines(count), {"*": rule}).score == share(4, 5)


def test_equal_entries_of_long_lists_are_paired_without_a_search():
    answer = many_lines(5000, unit="BOX")[::-1]
    assert judged(answer, many_lines(5000), {"*": "any_order", "unit": "ignore_case"}).score == 1


@pytest.mark.parametrize(
    ("answer", "expected", "rule"),
    [
        (many_lines(1000, unit="bag"), many_lines(1000), "any_order"),
        (many_lines(1000, sku=1, unit="bag"), many_lines(1000, sku=1), "key sku"),
        (["a" * 200_000], ["b" * 200_000], "similarity"),
        ([0] * 400_000, [0], "exact"),
    ],
    ids=["lines", "one key", "texts", "invented"],
)
def test_too_much_work_gives_no_verdict(answer, expected, rule):
    found = verdict({"type": "json_fields", "fields": {"*": rule}}, json.dumps(answer), expected)
    assert (found.outcome, found.reason) == ("none", TOO_MUCH_WORK)


def test_the_reason_stays_short():
    found = judged({"k" * 100_000 + str(n): "v" * 10_000 for n in range(30)}, {"a": 1})
    assert len(found.reason) < 4000
    assert found.reason.endswith("Further mistakes: 21.")


def test_rules_hold_inside_a_field_that_names_a_place_in_a_list():
    spec = {"type": "json_fields", "field": "lines.0", "fields": {"lines.amount": "number 1"}}
    assert verdict(spec, '{"lines": [{"amount": 1}]}', {"lines": [{"amount": 2}]}).outcome == "passed"
    by_year = spec | {"field": "totals.2027", "fields": {"totals.2027.net": "number 1"}}
    assert verdict(by_year, '{"totals": {"2027": {"net": 1}}}', {"totals": {"2027": {"net": 2}}}).outcome == "passed"


def test_publishing_warns_of_rules_for_fields_that_no_case_expects(api):
    right = {"*": "ignore", "total": "number", "notes": "ignore", "lines": "key sku", "due": "date"}
    wrong = {"vendr": "exact", "lines.0.sku": "exact", "lines": "key code"}
    expected = ["Not JSON", {"total": 1, "vendor": "A", "lines": [{"sku": "a"}]}, {"due": "2027-01-04"}]
    cases = [{"input": {"n": n}, "expectedOutput": one} for n, one in enumerate(expected)]

    def warnings(rules):
        dataset = api.dataset(cases, evaluators=[{"type": "json_fields", "fields": rules}])
        return api.post(f"{dataset['path']}/versions")["warnings"]

    assert warnings(right) == []
    (warning,) = warnings(right | wrong)
    assert warning.startswith("No expected output has lines.code or vendr or lines.0.sku, which")
