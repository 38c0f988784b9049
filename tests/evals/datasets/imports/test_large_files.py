"""A file that is past a limit is refused before the work is done, also if it is small and only repeats things."""

import json

import pytest

from evals.datasets.files.yaml_text import load_yaml
from orchestrator.errors import Invalid, TooLarge
from tests.evals.datasets.imports.files import preview
from tests.support.oversized import workbook_of, workbook_with, yaml_cases
from tests.support.work import at_most_calls, at_most_megabytes

CONTENT = "with all that it repeats written out"
LONG_TEXT = "x" * 900_000


@pytest.mark.parametrize("start", ["", "cases:\n"])
def test_yaml_is_read_only_up_to_the_first_case_too_many(start):
    assert preview("cases.yaml", start + yaml_cases(100), most_rows=100).rows == 100
    text = start + yaml_cases(50_000)
    with at_most_calls(50_000), pytest.raises(TooLarge, match="more than 100 cases"):
        preview("cases.yaml", text, most_rows=100)


def test_aliases_and_merges_give_each_case_its_own_copy():
    text = "a: &a {x: [1], y: 2}\nb: &b {y: 3, z: 4}\nc: {z: 5, <<: [*a, *b]}\nd: *a\n"
    document = load_yaml(text)
    document["a"]["x"].clear()
    assert (document["c"], document["d"]) == ({"x": [1], "y": 2, "z": 5}, {"x": [1], "y": 2})


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("a: &a [*a]", "names no value that ends before it"),
        ("a: &a " + "[" * 60 + "]" * 60 + "\nb: " + "[" * 60 + "*a" + "]" * 60, "Nested more than 100"),
        ("a: !!int " + "1:" * 1000 + "1", "too long for its tag"),
        ("a: !!binary YQ==", "no value with the tag !!binary"),
        ("a: 1\n---\na: 2", "only a single document"),
    ],
    ids=range(5),
)
def test_yaml_that_is_no_json_is_refused(text, said):
    with pytest.raises(Invalid, match=said):
        load_yaml(text)


WORKBOOKS = {
    "filled cells": (lambda: workbook_of(10_001, 100), "1,000,000 filled cells"),
    "empty cells": (lambda: workbook_with(f"<row>{'<c/>' * 2_100_000}</row>"), "too many formatted or merged"),
    "merges": (lambda: workbook_with("", '<mergeCell ref="A2:A9"/>' * 100_100), "too many formatted or merged"),
}


@pytest.mark.parametrize(("make", "said"), WORKBOOKS.values(), ids=WORKBOOKS)
def test_a_large_workbook_is_refused_before_it_is_parsed(make, said):
    preview("warm-up.xlsx", workbook_of(1, 2))  # so that no import is counted
    data = make()
    with at_most_calls(20_000), pytest.raises(TooLarge, match=said):
        preview("cases.xlsx", data)


def test_a_row_past_excels_last_is_named_as_the_reason():
    with pytest.raises(TooLarge, match="up to 1,048,576 rows"):
        preview("cases.xlsx", workbook_with('<row r="99999999"><c><v>1</v></c></row>'))


def test_the_empty_rows_with_which_excel_pads_a_csv_file_do_not_count():
    text = "question,answer\r\n" + "a,b\r\n" * 400 + f"{',' * 100}\r\n" * 60_000
    assert preview("cases.csv", text).rows == 400


def config(**parts):
    return json.dumps({"prompts": ["{{a}}"], "tests": [{}], **parts})


FILES = {
    "one wide row": ("a.csv", lambda: "question,answer\n" + "," * 6 * 10**6, "5,000,000 cells"),
    "long headers": ("a.csv", lambda: f"question,answer,{LONG_TEXT}\n" + "a,b,c\n" * 40_000, CONTENT),
    "JSON in cells": ("a.csv", lambda: "inputs\n" + f'"[{"{}," * 3000}1]"\n' * 400, CONTENT),
    "JSON lines": ("a.jsonl", lambda: f'{{"a": [{"{}," * 1_100_000}1]}}\n', CONTENT),
    "aliases": ("a.yaml", lambda: f"a: &a {LONG_TEXT}\nb: [{'*a, ' * 200}]", CONTENT),
    "references": (
        "a.json",
        lambda: config(a={"value": LONG_TEXT}, tests=[{"assert": [{"$ref": "#/a"}] * 500}]),
        CONTENT,
    ),
    "scenarios": ("a.json", lambda: config(scenarios=[{"config": [1] * 5000, "tests": [{}] * 5000}]), "50,000 cases"),
}


@pytest.mark.parametrize(("name", "make", "said"), FILES.values(), ids=FILES)
def test_a_file_that_would_fill_the_memory_is_refused(name, make, said):
    data = make().encode()
    with at_most_megabytes(60), pytest.raises(TooLarge, match=said):
        preview(name, data)


def test_a_file_of_tests_counts_each_time_that_it_is_named():
    with pytest.raises(TooLarge, match=CONTENT):
        preview("a.json", config(scenarios=[{"config": ["file://b.json"] * 5000}]), attached={"b.json": '[{"a": 1}]'})
