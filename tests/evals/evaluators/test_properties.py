"""Every evaluator against every kind of answer."""

import html
import json
import unicodedata
from itertools import permutations
from urllib.parse import quote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evals.evaluators.base import Cause, OutputCheck, Sample, Subject, attempt_verdict
from evals.evaluators.registry import BUILT_IN, read_spec, types
from orchestrator.text import jsontext
from orchestrator.text.jsonmatch import is_subset
from tests.evals.evaluators.judging import outcome
from tests.evals.evaluators.test_tabs import conversation
from tests.support.strategies import json_values

# What each type needs beyond its name. A new type that needs a setting fails below until it is listed.
SETTINGS = {
    "field_equals": [{"field": "a", "value": value} for value in (1, "x", None, {"b": [1]})],
    "field_contains": [{"field": "a", "value": "1", "ignoreCase": True}],
    "contains": [{}, {"ignoreCase": True}, {"inJson": "keys"}, {"value": "{{ q }}"}],
    "one_of": [{}, {"values": [4, "four", None, [1], {"a": 1}], "ignoreCase": True}, {"values": ["{{ q }}"]}],
    "regex": [{}, {"pattern": "{{ q }}"}],
    "has_field_names": [{"names": ["a", "b.0"]}],
    "python": [{"code": "def evaluate(input, output, expected, metadata, trace): return output == expected"}],
    "scorer": [{"name": "own", "version": "1"}],
    "has_min_fields": [{"count": 1}],
    "is_instance": [{"value": "integer"}],
    "json_schema": [{"schema": {"items": {"multipleOf": 3, "format": "date"}, "required": ["a"], "maxLength": 3}}],
    "json_fields": [
        {},
        {"field": "a"},
        *({"fields": {"*": f"{rule}, any_order"}} for rule in ("ignore_case", "number 1%", "date", "similarity")),
        {"fields": {"*": "ignore, key a", "a": "number, key a"}},
    ],
    "retrieval": [
        *({"measure": measure, "k": 2} for measure in ("recall", "precision", "mrr", "ndcg", "map")),
        {"measure": "ndcg", "field": "a"},
        {"measure": "map", "source": "spans", "expectedField": "a"},
    ],
    "faithfulness": [{}, {"context": "input.q"}, {"context": "answer.a.0", "field": "a.1"}],
    "context_relevance": [{}, {"context": "input.q"}, {"context": "answer.a"}],
    "correctness": [{}, {"expectedField": "a"}],
    "forbidden_text": [{"values": ["é", "{{ q }}"]}],
    "forbidden_tools": [{"names": ["refund"]}],
    "policy_judge": [{"rubric": "Nothing about {{ q }}"}],
    "tool_called": [{"name": "lookup", "arguments": {"id": "{{ q }}"}}],
    "tool_order": [{"names": ["lookup"]}],
    "process_path": [{"names": ["a"]}],
    "recalls_fact": [{"value": "é"}],
    "fact_not_repeated": [{"value": "é"}],
    "max_duration": [{"seconds": 1}],
    "max_cost": [{"dollars": 1}],
    "max_tokens": [{"count": 1}],
    "max_model_calls": [{"count": 1}],
}
AWKWARD = [
    *("", " ", "null", "NaN", "-0", "1e999", "1e999999999999999999999", "9" * 5000, "\x00", "\ud83d", '"\\ud83d"'),
    *("請求書を承認", "Где мой заказ", "مرحبا", "١٢٣", "{", '{"a": ', "[" * 200 + "]" * 200, "```json\n{}\n```"),
    *('{"a": 1e-400, "a": "\\u0000"}', '["\\ud83d", 1e400]', '{"fields": [{"name": "a", "type": []}]}', "&#0;%ff\\u12"),
]
with_field_a = st.builds(lambda value: {"a": value}, json_values)
values = json_values | with_field_a
answers = st.sampled_from(AWKWARD) | st.text() | values.map(jsontext.dumps)


def evaluators():
    for name, kind in types().items():
        options = [{}]
        if issubclass(kind, OutputCheck):
            options += [{"not": True}, {"field": "a"}, {"field": "a", "not": True}, {"extract": r"(\d+)|(\w)"}]
        for given_settings in SETTINGS.get(name, [{}]):
            for option in options:
                yield read_spec({"type": name, **given_settings, **option})


EVALUATORS = list(evaluators())


def test_every_built_in_type_is_tried():
    assert {type(evaluator) for evaluator in EVALUATORS} >= set(BUILT_IN)


def assert_none_raises(answer, expected, question):
    sample = Sample({"q": question}, expected, Subject(answer), 0.5, conversation())
    for evaluator in EVALUATORS:
        if evaluator.model_to_ask:
            found = [
                attempt_verdict(lambda judge=evaluator: judge.filled_in(sample.inputs).write_question(sample)),
                attempt_verdict(lambda judge=evaluator: judge.read_reply(answer)),
            ]
        else:
            found = [evaluator.verdict(sample)]
        for verdict in found:
            assert getattr(verdict, "cause", None) != Cause.CRASH, (evaluator, verdict)


@given(answers, values | st.sampled_from(AWKWARD), json_values)
def test_no_evaluator_raises(answer, expected, question):
    assert_none_raises(answer, expected, question)


@pytest.mark.parametrize("text", AWKWARD, ids=range(len(AWKWARD)))
def test_no_evaluator_raises_on_awkward_text(text):
    assert_none_raises(text, text, text)
    assert_none_raises(jsontext.dumps({"a": text}), {"a": [text]}, [text])


@given(values.filter(lambda value: value is not None) | st.sampled_from(AWKWARD), st.sampled_from([None, 2]))
def test_an_answer_that_is_the_expected_output_passes_every_comparison(expected, indent):
    answer = expected if isinstance(expected, str) else jsontext.dumps(expected, indent)
    specs = [{"type": kind} for kind in ("equals_expected", "contains", "one_of")]
    specs += [{"type": "contains", "ignoreCase": True}, {"type": "similarity", "threshold": 1}]
    if not isinstance(expected, str):
        specs += [{"type": "json_equal"}, {"type": "contains", "inJson": "keys"}]
    if type(expected) is int:
        specs.append({"type": "numeric_tolerance", "tolerance": 0})
    for spec in specs:
        assert outcome(spec, answer, expected) == "passed", spec
        assert outcome(spec | {"not": True}, answer, expected) == "failed", spec


ENCODINGS = [
    lambda text: json.dumps({"reply": text}),
    lambda text: json.dumps([text], ensure_ascii=False, indent=2),
    lambda text: json.dumps(text),
    lambda text: json.dumps({"body": json.dumps({"reply": text})}),
    lambda text: f"```json\n{json.dumps({'reply': text})}\n```",
    lambda text: json.dumps({"reply": text})[:-2],
    lambda text: unicodedata.normalize("NFD", text),
    lambda text: text.replace("\n", "\r\n"),
    html.escape,
    quote,
]
words = st.text('abé返😀 "\n/<&', max_size=6)


@given(words, words.filter(str.strip), words, st.sampled_from(ENCODINGS))
def test_encoding_an_answer_never_hides_forbidden_text(before, forbidden, after, encode):
    answer = encode(f"{before}.{forbidden}.{after}")
    for spec in (
        {"type": "contains", "value": forbidden, "not": True},
        {"type": "regex", "pattern": "{{ forbidden }}", "not": True},
        {"type": "forbidden_text", "values": [forbidden]},
        {"type": "fact_not_repeated", "value": forbidden},
    ):
        assert outcome(spec, answer, inputs={"forbidden": forbidden}) == "failed", spec


@settings(max_examples=60)
@given(json_values, st.data())
def test_cutting_or_wrapping_json_never_passes_a_must_not(value, data):
    forbidden = {"refund": value}
    whole = jsontext.dumps(forbidden)
    cut = whole[: data.draw(st.integers(0, len(whole) - 1))]
    for spec in (
        {"type": "contains"},
        {"type": "equals_expected"},
        {"type": "json_equal"},
        {"type": "one_of", "values": [forbidden]},
        {"type": "field_equals", "field": "refund", "value": value},
        {"type": "has_field_names", "names": ["refund"]},
        {"type": "has_min_fields", "count": 1},
        {"type": "is_instance", "value": "object"},
        {"type": "json_schema", "schema": {"type": "object", "required": ["refund"]}},
    ):
        for answer in (whole, cut, f"```json\n{whole}\n```", json.dumps(whole)):
            assert outcome(spec | {"not": True}, answer, forbidden) != "passed", (spec, answer)


entries = st.lists(st.dictionaries(st.sampled_from("abc"), st.just(1)) | st.booleans() | st.integers(0, 1), max_size=5)


@given(entries, entries)
def test_a_list_is_a_subset_if_any_assignment_of_its_entries_fits(wanted, found):
    fits = any(all(map(is_subset, wanted, chosen)) for chosen in permutations(found, len(wanted)))
    assert is_subset(wanted, found) == fits
