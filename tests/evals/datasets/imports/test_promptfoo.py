import json

import pytest

from evals.datasets.files.attachments import Folder
from evals.evaluators.base import Sample, Subject
from evals.evaluators.registry import read_spec
from orchestrator.errors import Invalid, TooLarge
from tests.evals.datasets.imports.files import cases, preview

VARIABLES = {"city": "St. Ives", "n": 5, "block": "May\n", "digits": r"\d+", "listed": "[1, 2]"}
# An assertion's type and value, an answer that promptfoo passes, and one that it fails.
VERDICTS = [
    ("contains-any", ["a.b", "c"], "a.b", "axb"),
    ("contains-any", "red, green", "green!", "blue"),
    ("contains-any", '"a, b", c', "a, b", "a"),
    ("contains-all", ["a", 5], "5 a", "a"),
    ("icontains-any", ["Ü", "x"], "ü", "u"),
    ("icontains-all", ["A", "B"], "b\na", "a"),
    ("not-contains-any", ["a", "b"], "c", "b"),
    ("not-contains-all", ["a", "b"], "a", "b\na"),
    ("not-icontains-all", ["a", "b"], "A", "BA"),
    ("contains-all", list("abcdefghijkl"), "lkjihgfedcba", "abc"),
    ("contains", "in {{city}}", "in St. Ives", "in Ives"),
    ("contains-any", ["{{ city }}", "x"], "St. Ives", "Sta Ives"),
    ("starts-with", "{{city}}:", "St. Ives: yes", " St. Ives:"),
    ("equals", "{{n}}", "5", "5.0"),
    ("equals", "{{block}}", "May", "May\n"),
    ("equals", "{{listed}}", "[1, 2]", "1"),
    ("equals", 5.0, "5", "5.0"),
    ("equals", {"a": "{{x}}"}, '{"a":"{{x}}"}', '{"a": "x"}'),
    ("not-equals", {"a": 1}, '{"a": 2}', "prose"),
    ("regex", "^{{digits}}$", "42", r"\d+"),
    ("regex", "^yes$", "yes", "yes\n"),
    ("regex", r"^\d\w$", "4a", "٤é"),
    ("regex", r"^[\d.]{2,3}$", "1.5", "٤٤"),
    ("regex", "a{,2}", "a{,2}", "aa"),
    ("is-json", "required: [a]", '{"a": 1}', "{}"),
    ("word-count", {"min": 2, "max": 3}, " one two\n", "one"),
    ("word-count", 1, "one", "one two"),
]


def config(**parts):
    return json.dumps({"prompts": ["{{q}}"], **parts})


@pytest.mark.parametrize(("kind", "value", "passing", "failing"), VERDICTS)
def test_an_assertion_gives_promptfoos_verdicts(kind, value, passing, failing):
    (case,) = cases("a.json", config(tests=[{"vars": VARIABLES, "assert": [{"type": kind, "value": value}]}]))

    def outcomes(answer):
        sample = Sample(case["input"], None, Subject(answer))
        return {read_spec(spec).verdict(sample).outcome for spec in case["evaluators"]}

    assert outcomes(passing) == {"passed"}
    assert "failed" in outcomes(failing)


@pytest.mark.parametrize(
    "test",
    [
        {"assert": [{"type": "regex", "value": "(?i)a"}]},
        {"assert": [{"type": "regex", "value": r"\Aa"}]},
        {"assert": [{"type": "regex", "value": "(a"}]},
        {"assert": [{"type": "contains", "value": "{{missing}}"}]},
        {"assert": [{"type": "contains", "value": "{{ q | upper }}"}]},
        {"assert": [{"type": "contains-any", "value": ["a", "file://b.txt"]}]},
        {"assert": [{"type": "contains", "value": "a", "weight": 0}]},
        {"assert": [{"type": "assert-set", "threshold": 0.5, "assert": [{"type": "contains", "value": "a"}]}]},
        {"assert": [{"type": "llm-rubric", "value": "Polite"}], "options": {"rubricPrompt": "Mine"}},
        {"assert": [{"type": "contains", "value": "a"}], "options": {"transform": "output.a"}},
        {"providerOutput": "a"},
        {"options": {"storeOutputAs": "a"}},
    ],
)
def test_what_would_get_another_verdict_is_listed_as_unsupported(test):
    text = config(tests=[{"vars": {"q": "a"}} | test])
    assert not preview("a.json", text).is_ready
    waived = preview("a.json", text, {"skipUnsupported": True})
    assert (waived.is_ready, waived.cases[0][1].evaluators) == (True, [])
    assert any(note.startswith("Left out as unsupported") for note in waived.notes)


def test_a_rubric_keeps_its_placeholder():
    test = {"vars": {"q": "Due?"}, "assert": [{"type": "llm-rubric", "value": "Answers {{q}}"}]}
    assert cases("a.json", config(tests=[test]))[0]["evaluators"][0]["rubric"] == "Answers {{ q }}"


def contains(text):
    return {"type": "contains", "value": text}


def test_scenarios_and_lists_of_values_give_a_case_for_each_combination():
    scenario = {
        "config": [{"vars": {"to": "de"}, "assert": [contains("s")]}, {"vars": {"to": "fr"}}],
        "tests": [{"description": "Greets", "vars": {"q": ["Hi", "Bye"]}, "assert": [contains("t")]}],
    }
    found = cases("a.json", config(defaultTest={"assert": [contains("d")]}, scenarios=[scenario]))
    assert [(*case["input"].values(), *(spec["value"] for spec in case["evaluators"])) for case in found] == [
        ("de", "Hi", "d", "s", "t"),
        ("de", "Bye", "d", "s", "t"),
        ("fr", "Hi", "d", "t"),
        ("fr", "Bye", "d", "t"),
    ]
    assert len({case["name"] for case in found}) == 4


def test_a_test_can_turn_off_the_default_checks_and_the_expansion_of_lists():
    options = {"disableDefaultAsserts": True, "disableVarExpansion": True}
    text = config(defaultTest={"assert": [contains("d")]}, tests=[{"vars": {"q": ["a", "b"]}, "options": options}])
    assert cases("a.json", text) == [{"input": {"q": ["a", "b"]}}]


def test_tests_without_vars_and_a_config_without_tests_are_cases_without_inputs():
    expected = [{"input": {}, "evaluators": [contains("a")]}]
    assert cases("a.json", config(tests=[{"assert": [contains("a")]}])) == expected
    assert cases("a.json", config(defaultTest={"assert": [contains("a")]})) == expected


def test_refs_and_plain_sets_of_assertions_are_followed():
    tests = [{"assert": [{"$ref": "#/assertionTemplates/a"}, {"type": "assert-set", "assert": [contains("b")]}]}]
    (case,) = cases("a.json", config(assertionTemplates={"a": contains("a")}, tests=tests))
    assert case["evaluators"] == [contains("a"), contains("b")]


def test_an_assertion_keeps_its_metric_or_takes_that_of_its_set_or_row():
    members = [contains("b"), contains("c") | {"metric": "Own"}]
    assertions = [contains("a") | {"metric": "Tone"}, {"type": "assert-set", "metric": "Set", "assert": members}]
    found = preview("a.json", config(tests=[{"vars": {"q": "a"}, "assert": [*assertions, contains("d")]}]))
    assert [spec.get("metric") for spec in found.cases[0][1].evaluators] == ["Tone", "Set", "Own", None]
    assert not any("metric" in note for note in found.notes)
    found = preview("a.csv", "q,__expected,__metric\na,contains: x,Tone\n")
    assert [spec["metric"] for spec in found.cases[0][1].evaluators] == ["Tone"]


def test_settings_that_are_left_out_are_listed():
    test = {"vars": {"q": "a"}, "options": {"provider": "x"}, "assert": [contains("a") | {"metric": "{{ kind }}"}]}
    notes = preview("a.json", config(providers=["x"], tests=[test])).notes
    assert "Only the tests are imported, not: prompts, providers." in notes
    assert "Settings that are not imported: assert.metric, options.provider." in notes


@pytest.mark.parametrize("cell", ["finish-reason:stop", "trajectory:tool-used:find", "latency:500", "guardrails"])
def test_a_cell_of_a_known_type_is_never_taken_for_an_expected_answer(cell):
    found = preview("a.csv", f"q,__expected\na,{cell}\n")
    assert (len(found.unsupported), found.cases[0][1].evaluators) == (1, [])


def test_a_sheets_cells_are_read_as_promptfoo_reads_them():
    header = "q,__expected1,__expected2,__expected3,__config:__expected2:threshold,__metadata:team,__metadata:topics[]"
    (case,) = cases("a.csv", f'{header}\na," ", contains: x ,latency,500,ap,"b, c"\n')
    assert case["evaluators"] == [contains("x"), {"type": "max_duration", "seconds": 0.5}]
    assert case["metadata"] == {"team": "ap", "topics": ["b", "c"]}


def test_the_files_that_a_config_refers_to_are_read_from_its_attachments():
    text = config(defaultTest="file://shared.yaml", tests=["file://tests/*.csv", {"vars": {"q": "file://q.txt"}}])
    attached = {"shared.yaml": "vars: {tone: dry}", "tests/a.csv": "q,__expected\nHi,contains:x\n", "q.txt": "Long\n"}
    assert cases("a.json", text, attached=attached) == [
        {"input": {"tone": "dry", "q": "Hi"}, "evaluators": [contains("x")]},
        {"input": {"tone": "dry", "q": "Long"}},
    ]


def test_a_file_of_tests_finds_its_variables_from_its_own_folder():
    attached = {"tests/a.yaml": "- vars: ../vars/*.yaml", "vars/1.yaml": "q: Hi", "vars/2.yaml": "tone: dry"}
    assert cases("a.json", config(tests="tests/a.yaml"), attached=attached) == [{"input": {"q": "Hi", "tone": "dry"}}]


def test_a_missing_file_of_tests_blocks_the_import_until_waived():
    text = config(tests=["file://more.csv", {"vars": {"q": "a"}}])
    assert "file://more.csv was not sent" in preview("a.json", text).obstacle
    assert len(cases("a.json", text, {"skipUnsupported": True})) == 1


def test_a_bare_name_stands_for_only_one_of_two_paths():
    text = config(tests=[{"vars": {"a": "file://en/q.txt", "b": "file://de/q.txt"}}])
    found = preview("a.json", text, attached={"q.txt": "Hi"})
    assert (found.cases[0][1].input["a"], found.unsupported) == ("Hi", [(1, '{"vars.b": "file://de/q.txt"}')])


def test_the_server_does_not_read_its_own_disk(tmp_path):
    (tmp_path / "tests.csv").write_text("q\na\n")
    with pytest.raises(Invalid, match="was not sent"):
        preview("a.json", config(tests=f"file://{tmp_path}/tests.csv"))


def test_the_command_reads_nothing_outside_the_configs_folder(tmp_path):
    folder = tmp_path / "evals"
    folder.mkdir()
    for path in (tmp_path / "outside.txt", folder / "inside.txt", folder / ".hidden.txt"):
        path.write_text("a")
    (folder / "link.txt").symlink_to(tmp_path / "outside.txt")
    files = Folder(folder)
    for reference in ("../outside.txt", str(tmp_path / "outside.txt"), "link.txt", "*", "./inside.txt"):
        files.find(reference)
    assert list(files.opened) == ["inside.txt"]


def test_combinations_stop_at_the_workspaces_limit():
    variables = {f"v{number}": ["a", "b"] for number in range(40)}
    with pytest.raises(TooLarge):
        preview("a.json", config(tests=[{"vars": variables}]), most_rows=100)
