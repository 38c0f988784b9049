"""Exports of real frameworks, damaged at random, are read or refused. Nothing else may be raised."""

import json
import random
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evals.evaluators.base import Cause
from orchestrator.errors import Invalid
from orchestrator.traces import otlp
from orchestrator.traces.conventions import read_span
from tests.evals.evaluators.judging import verdict
from tests.frameworks import expected
from tests.frameworks.setups import SETUPS, recording
from tests.support.spans import export_body, sent_in, tool_span, trace_of_sent

ROUNDS = 4
WRONG_VALUES = [
    None,
    True,
    0,
    -1,
    1.5,
    10**18,
    "",
    "x",
    "{",
    "[]",
    "1e999",
    "9" * 5000,
    [],
    {},
    [None],
    [[]],
    [{}],
    ["x"],
]


def damaged(value, chance, rate):
    """Returns the value with some of its parts replaced or left out, also inside texts that hold JSON."""
    if chance.random() < rate:
        return chance.choice(WRONG_VALUES)
    if isinstance(value, dict):
        return {key: damaged(part, chance, rate) for key, part in value.items() if chance.random() >= rate / 2}
    if isinstance(value, list):
        return [damaged(part, chance, rate) for part in value]
    if isinstance(value, str) and value.startswith(("{", "[")):
        with suppress(ValueError):
            return json.dumps(damaged(json.loads(value), chance, rate))
    return value


@pytest.mark.parametrize("setup", SETUPS, ids=lambda setup: setup.name)
def test_attributes_of_the_wrong_type_crash_no_convention_and_no_check(setup):
    chance = random.Random(setup.name)
    first, _ = recording(setup)
    for _ in range(ROUNDS):
        spans = sent_in(first)
        rate = chance.choice([0.02, 0.1, 0.3])
        for span in spans:
            span.attributes = {name: damaged(value, chance, rate) for name, value in span.attributes.items()}
        trace = trace_of_sent(spans)
        for spec, _ in expected.after_one_turn(setup):
            found = verdict(spec, "OK", trace=trace)
            assert found.cause != Cause.CRASH, (spec, found.reason)


EXPORT = export_body(tool_span("ab" * 16, None, "lookup", status={"code": 2}, amount=9))


def assert_read_or_refused(body, *, is_json):
    try:
        request = otlp.decode(body, "", is_json=is_json)
    except Invalid:
        return
    for sent in filter(None, otlp.spans_in(request)):
        assert read_span(sent)["id"] == sent.id


@given(st.integers())
def test_a_damaged_json_export_is_read_or_refused(seed):
    assert_read_or_refused(json.dumps(damaged(EXPORT, random.Random(seed), 0.05)).encode(), is_json=True)


@given(st.integers(0, 200), st.integers(0, 3), st.binary(max_size=3))
def test_a_damaged_protobuf_export_is_read_or_refused(start, length, replacement):
    body = otlp.decode(json.dumps(EXPORT).encode(), "", is_json=True).SerializeToString()
    assert_read_or_refused(body[:start] + replacement + body[start + length :], is_json=False)
