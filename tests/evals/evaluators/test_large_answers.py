"""A check's work grows no faster than its answer. Where it would, the check stops, and then never passes."""

import json
import unicodedata

import pytest
from pydantic import ValidationError

from evals.evaluators.base import NoVerdict
from evals.evaluators.registry import read_spec
from orchestrator.calls.failures import Failure
from orchestrator.calls.templates import Scope
from orchestrator.processes.conditions import OPERATORS
from orchestrator.text import jsonmatch
from orchestrator.traces.arguments import match_value
from orchestrator.traces.evidence import Match
from orchestrator.web.pages.formats import pretty
from tests.agents.test_streams import LINES, read
from tests.evals.evaluators.judging import outcome, verdict
from tests.support.work import at_most_calls, at_most_megabytes

RECORDS = [{"kind": "order", "id": number} for number in range(2000)]


def test_a_long_expected_list_is_found_without_comparing_every_pair():
    with at_most_calls(200 * len(RECORDS)):
        assert outcome("contains", json.dumps(RECORDS[::-1]), RECORDS) == "passed"
    assert outcome("contains", json.dumps(RECORDS[1:] + RECORDS[1:2]), RECORDS) == "failed"


def test_lists_that_are_too_long_to_compare_give_no_verdict(monkeypatch):
    monkeypatch.setattr(jsonmatch, "MOST_COMPARISONS", 10_000)
    wrapped = [{"order": record} for record in RECORDS]
    for negate in (False, True):
        found = verdict({"type": "contains", "not": negate}, json.dumps(wrapped), wrapped)
        assert (found.outcome, found.reason) == ("none", "The two lists are too long to compare.")
    _, contains = OPERATORS["contains"]
    with pytest.raises(Failure, match="too long to compare"):
        contains({"all": wrapped}, {"all": wrapped})
    assert match_value(wrapped, wrapped) is Match.MAYBE


def test_one_of_reads_the_answer_once_for_all_of_its_values():
    spec = {"type": "one_of", "values": [f"value {number}" for number in range(500)], "not": True, "ignoreCase": True}
    with at_most_calls(300_000):
        assert outcome(spec, json.dumps(RECORDS)) == "passed"


def test_a_long_run_of_accents_is_put_in_order_piece_by_piece(monkeypatch):
    marks_at_once = []
    normalize = unicodedata.normalize

    def recording(form, text):
        marks_at_once.append(sum(map(bool, map(unicodedata.combining, text))))
        return normalize(form, text)

    monkeypatch.setattr(unicodedata, "normalize", recording)
    answer = "e" + "\u0301\u0316" * 2000 + " cafe\u0301"
    assert outcome({"type": "forbidden_text", "values": ["café"]}, answer) == "failed"
    assert outcome({"type": "one_of", "values": ["a"], "not": True}, answer) == "passed"
    assert 0 < max(marks_at_once) < 40


@pytest.mark.parametrize("answer", ["[true," + "[]," * 1_000_000 + "1]", "[true," + "[" * 200 + "]" * 201], ids=len)
def test_json_that_is_past_a_limit_does_not_pass_as_not_json(answer):
    assert outcome({"type": "is_instance", "value": "array", "not": True}, answer) == "failed"


@pytest.mark.parametrize(
    "pattern",
    [
        "(?:" * 20 + "a" + ")+" * 20,
        "(?:" + "[ab]c" * 100 + "){2000}",
        "a{0000000000000000200000}",
        "(?x)a{2 0 0 0 0 0}",
        "(?x)(?:a{500})# a note\n{500}",
        "(?:a{500})(?#a note){500}",
        "(?:a{500}[)(]){500}",
    ],
    ids=range(7),
)
def test_a_pattern_whose_repeats_multiply_is_refused(pattern):
    with pytest.raises(ValidationError, match="100,000 repeats"):
        read_spec({"type": "regex", "pattern": pattern})


def test_repeats_side_by_side_do_not_multiply():
    assert (
        outcome({"type": "regex", "pattern": "(a){100}(b){100}(c){100}"}, "a" * 100 + "b" * 100 + "c" * 100) == "passed"
    )


def test_placeholders_cannot_multiply_a_large_input():
    inputs = {"document": "x" * 10**6}
    many = ["{{ document }}"] * 1000
    with at_most_megabytes(10):
        for spec in ({"type": "contains", "value": "".join(many)}, {"type": "one_of", "values": many}):
            found = verdict(spec | {"not": True}, "a", inputs=inputs)
            assert (found.outcome, found.reason) == ("none", "The placeholders would insert more than 64 MiB.")
        for template in (many, "".join(many)):
            with pytest.raises(Failure, match="more than 64 MiB"):
                Scope(inputs).json(template)


def test_a_judges_score_of_thousands_of_digits_is_no_verdict():
    judge = read_spec({"type": "llm_judge", "rubric": "Is it polite?", "scale": "score"})
    with pytest.raises(NoVerdict):
        judge.read_reply(f'{{"score": 0.{"7" * 5000}}}')


def test_a_stream_with_too_many_events_is_no_answer(monkeypatch):
    monkeypatch.setattr("orchestrator.calls.streams.joining.MOST_EVENTS", 100)
    assert read(LINES, '{"token": "a"}\n' * 100) == "a" * 100
    with at_most_calls(50_000):
        assert read(LINES, '{"token": "a"}\n' * 100_000).message == "The stream has more than 100 events."


def test_json_that_is_deep_and_wide_is_shown_without_indentation():
    answer = "[" * 99 + "1," * 100_000 + "1" + "]" * 99
    assert pretty(answer) == answer
