"""Each parser that Setpoint has of its own gives a value or its own refusal, whatever text it gets."""

import io
import re
from contextlib import suppress
from decimal import Decimal

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from evals.datasets.files import delimited
from evals.datasets.files.number_formats import show_number
from evals.datasets.files.promptfoo import templates
from evals.datasets.files.promptfoo.patterns import from_javascript
from evals.datasets.files.yaml_text import load_yaml
from evals.evaluators import patterns
from evals.evaluators.base import NoVerdict
from evals.evaluators.numbers import read_number
from evals.evaluators.registry import read_spec
from orchestrator.calls.failures import Failure
from orchestrator.calls.replies import read_answer
from orchestrator.calls.requests import HttpRequest
from orchestrator.calls.templates import Scope
from orchestrator.errors import Refusal
from orchestrator.outbound.client import Reply
from orchestrator.processes.conditions import OPERATORS
from orchestrator.text import jsontext, placeholders
from orchestrator.text.thinking import THINKING_TAGS, split_thinking, without_code_fence
from tests.evals.datasets.imports.files import preview
from tests.support.strategies import json_values, texts_of

NUMBERS = ("1", "-", "+", ".", ",", "e", "E", "000", "1e999999999", "1e99999999999999999999", "NaN", "Infinity")
JSON = (*"{}[]:,", '"a"', '"a":', '"\\ud83d"', '"\\u00', "true", "null", *NUMBERS)
THINKING = (*(tag for pair in THINKING_TAGS for tag in pair), "</THINK>", "```", "```json", "`", "{}", "İ")
TEMPLATE = ("{{", "}}", "{%", "%}", "{#", "{", "}", "a", "a.b", "b.0", "inputs.", ".", "|", "'", "if", '"{{a}}"')
PATTERN = (*"()[]{}|^$*+?.-,", "(?:", "(?<", "(?<=", "(?i)", "(?x)", "#", ">", "\\d", "\\b", "\\u00e9", "\\1", "{2,}")


def objects_with(*keys, leaves=json_values):
    """JSON whose keys are those that a reader looks for, with values of any type under them."""
    return st.recursive(
        leaves,
        lambda inner: st.dictionaries(st.sampled_from(keys), inner, max_size=4) | st.lists(inner, max_size=2),
        max_leaves=12,
    )


@given(texts_of(*JSON))
def test_json_is_refused_or_can_be_written_and_read_again(text):
    try:
        value = jsontext.loads(text)
    except ValueError:
        assert jsontext.loosely(text) is text
    else:
        assert jsontext.loads(jsontext.dumps(value)) == value


@given(json_values | st.lists(texts_of(*JSON)))
def test_containers_are_counted_without_the_punctuation_in_strings(value):
    def containers_in(part):
        if not isinstance(part, dict | list):
            return 0
        return 1 + sum(map(containers_in, part.values() if isinstance(part, dict) else part))

    counts = jsontext.count_values(jsontext.dumps(value))
    assert sum(containers for containers, _ in counts) == containers_in(value)


@given(texts_of(*THINKING))
def test_the_answer_is_the_end_of_a_reply_with_thinking(reply):
    thinking, answer = split_thinking(reply)
    assert reply.endswith(answer)
    assert thinking is not None or answer == reply
    assert without_code_fence(reply) in reply


@given(texts_of(*THINKING, *JSON), st.sampled_from(['"pass"', '"score"']), texts_of(*NUMBERS, "true", most=3))
def test_a_judges_reply_gives_a_verdict_or_none(around, key, stated):
    for scale in ("pass_fail", "score", "likert"):
        judge = read_spec({"type": "llm_judge", "rubric": "Is it polite?", "scale": scale})
        for reply in (around, f"{{{key}: {stated}}}", f"{around}{{{key}: {stated}}}{around}"):
            with suppress(NoVerdict):
                assert judge.read_reply(reply).outcome in ("passed", "failed")


@given(texts_of(*NUMBERS, "−", most=5))
def test_a_number_is_finite_or_no_number(text):
    number = read_number(text)
    assert number is None or number.is_finite()


@given(texts_of(*TEMPLATE), json_values)
def test_a_template_is_filled_in_or_refused(template, value):
    inputs = {"a": value, "b": [value]}
    with suppress(ValueError):
        placeholders.check_template(template)
    with suppress(Failure):
        filled = Scope(inputs).text(template)
        assert "{{" in template or filled == template
    with suppress(ValueError):
        assert isinstance(templates.render(template, inputs), str)


EVENT_KEYS = (
    *("choices", "delta", "content", "text", "token", "type", "event", "error", "finish_reason", "candidates", "parts"),
    *("finishReason", "done", "done_reason", "model", "message", "response", "stop_reason", "sequence_number"),
)
EVENT_KINDS = ("text-delta", "finish", "content_block_delta", "response.output_text.delta", "response.incomplete")
event_values = objects_with(*EVENT_KEYS, leaves=json_values | st.sampled_from(EVENT_KINDS))
EVENT_SYNTAX = ("data:", "data: ", "event: ", "id:", ":", "\n\n", "\r", "[DONE]", "done", "0:", "3:", "d:", "f:", "{}")


@given(st.lists(event_values.map(jsontext.dumps), max_size=4), texts_of(*EVENT_SYNTAX, *EVENT_KINDS))
def test_a_stream_gives_an_answer_or_a_failure(events, loose_text):
    bodies = [loose_text, "\n".join(events), "".join(f"data: {event}\n\n" for event in events)]
    request = HttpRequest.parse({"url": "https://example.com"})
    for body in bodies:
        for content_type in ("text/event-stream", "application/x-ndjson", "application/json", "text/plain"):
            reply = Reply(200, {"Content-Type": content_type}, body.encode(errors="surrogatepass"), None)
            with suppress(Failure):
                assert isinstance(read_answer(reply, request).text, str)


def assert_previewed_or_refused(name, text):
    with suppress(Refusal):
        found = preview(name, text.encode(errors="surrogatepass"))
        assert len(found.cases) <= found.rows
        assert all(isinstance(note, str) for note in found.notes)


HEADERS = ("", "question,answer\n", "name,inputs,expected_output,tags,evaluators\n", "a\t__expected\t__metadata:b[]\n")
CELLS = (*",,;\t|\n\r'", '""', "sep=;\n", "question", "Total", "{}", "[1]", "contains:", "regex:", "is-json", "```")


@given(st.sampled_from(HEADERS), texts_of(*CELLS, most=30))
def test_a_delimited_file_is_previewed_or_refused(header, rows):
    assert_previewed_or_refused("cases.csv", header + rows)


@given(texts_of("a", "\r", "\n", "\r\n", "\u2028"))
def test_a_delimited_files_lines_do_not_depend_on_where_its_blocks_end(text):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(delimited, "_BLOCK_CHARACTERS", 3)
        assert list(delimited._lines(text)) == list(io.StringIO(text, newline=""))


YAML = (*JSON, "- ", ": ", "? ", "\n  ", "&a ", "*a", "<<: ", "!!int ", "!!float ", "!!set ", "!!binary ", "|", "---")


@given(texts_of(*YAML))
def test_yaml_gives_json_or_a_refusal(text):
    with suppress(Refusal):
        jsontext.dumps(load_yaml(text), allow_nan=True)


@given(st.recursive(st.none() | st.booleans() | st.integers() | st.text("ab :#-\n"), st.lists, max_leaves=6))
def test_yaml_is_read_as_it_was_written(value):
    document = {"first": value, "again": value}  # the second is written as an alias
    assert load_yaml(yaml.safe_dump(document)) == document


CONFIG_KEYS = ("tests", "defaultTest", "scenarios", "config", "vars", "assert", "options", "metadata", "$ref", "path")
ASSERTION_KINDS = ("equals", "contains-any", "regex", "is-json", "llm-rubric", "word-count", "assert-set", "latency")
assertions = st.fixed_dictionaries(
    {"type": st.sampled_from(ASSERTION_KINDS)},
    optional={"value": objects_with("min", "max", "type") | texts_of(*TEMPLATE, *PATTERN), "threshold": json_values},
)
config_parts = objects_with(
    *CONFIG_KEYS, leaves=json_values | assertions | st.sampled_from(["#/tests", "file://a.json"])
)


@given(st.dictionaries(st.sampled_from(CONFIG_KEYS), config_parts), st.lists(assertions, max_size=3), json_values)
def test_a_promptfoo_config_is_previewed_or_refused(config, checks, value):
    assert_previewed_or_refused("config.json", jsontext.dumps({"defaultTest": {}} | config))
    test = {"vars": {"a": value}, "assert": checks}
    assert_previewed_or_refused("config.json", jsontext.dumps({"prompts": ["{{a}}"], "tests": [test]}))


@given(texts_of(*PATTERN, most=8))
@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_a_pattern_is_translated_and_compiled_or_refused(pattern):
    with suppress(ValueError):
        assert isinstance(from_javascript(pattern), str)
    with suppress(patterns.UnusablePattern):
        assert patterns.last_match(pattern, ["a0 é"]) in (None, *substrings_of("a0 é"))


def substrings_of(text):
    return [text[start:end] for start in range(len(text) + 1) for end in range(start, len(text) + 1)]


FORMAT = (*"0#?.,%;-()/E@_*", "00", "[Red]", "[$€-407]", '"INV-"', "General", "[", "]")


@given(st.integers() | st.floats(allow_nan=False, allow_infinity=False), texts_of(*FORMAT, most=8))
def test_any_number_format_shows_the_numbers_digits(number, pattern):
    significant = re.sub(r"\D", "", f"{Decimal(f'{number:.15g}' if isinstance(number, float) else number):f}")
    shown = show_number(number, pattern).text
    remaining = iter(shown)
    assert all(digit in remaining for digit in significant.strip("0")[:20])


operands = json_values | texts_of(*JSON, most=5) | json_values.map(jsontext.dumps)


@given(operands, operands)
def test_a_condition_holds_or_does_not_or_fails(left, right):
    for _, test in OPERATORS.values():
        with suppress(Failure):
            assert test(left, right) in (True, False)
    _, equals = OPERATORS["equals"]
    assert equals(left, left)
