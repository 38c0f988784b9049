"""Files as people save them give the same cases as clean ones, or a message that names the cause."""

import csv
import io
import json
import zipfile
from datetime import date

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evals.datasets.files.writing import WRITERS
from evals.datasets.models import CONTENT
from orchestrator.errors import Invalid, TooLarge
from orchestrator.text import jsontext
from tests.evals.datasets.imports.files import cases, preview, workbook
from tests.support.strategies import json_values

HEADER = ["name", "inputs", "expected_output"]
ROWS = [["Köln", '{"vendor": "Köln; Süd", "amount": 5}', '{"note": "€5, “paid”"}'], ["plain", '{"a": 1}', ""]]
CASES = [
    {"name": "Köln", "input": {"vendor": "Köln; Süd", "amount": 5}, "expectedOutput": {"note": "€5, “paid”"}},
    {"name": "plain", "input": {"a": 1}},
]


def sheet(rows, delimiter=",", lineterminator="\n"):
    csv.writer(text := io.StringIO(), delimiter=delimiter, lineterminator=lineterminator).writerows(rows)
    return text.getvalue()


CLEAN = sheet([HEADER, *ROWS])
SAVED = {
    "clean": CLEAN,
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "CRLF": sheet([HEADER, *ROWS], lineterminator="\r\n"),
    "CR": sheet([HEADER, *ROWS], lineterminator="\r"),
    "semicolons": sheet([HEADER, *ROWS], ";"),
    "tabs": sheet([HEADER, *ROWS], "\t"),
    "stated separator": "sep=;\n" + sheet([HEADER, *ROWS], ";"),
    "UTF-16": sheet([HEADER, *ROWS], "\t").encode("utf-16"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "spelled-out header": sheet([["Name", " Inputs ", "Expected Output"], *ROWS]),
    "title": sheet([["Invoice cases, March"], [], HEADER, *ROWS]),
    "padded title": sheet([["Cases", "", ""], ["Saved:", "Monday", ""], HEADER, *ROWS], ";"),
    "blank rows": sheet([[], HEADER, ["", "", ""], ROWS[0], [], ROWS[1], [" "]]),
    "padded columns": sheet([[*row, "", ""] for row in (HEADER, *ROWS)]),
    "code fence": f"```csv\n{CLEAN}```\n",
    "workbook after a sheet of notes": workbook([["Read me"], ["Filled in by accounts"]], [HEADER, *ROWS]),
    "workbook": workbook([["Title"], [], HEADER, *ROWS]),
    "workbook with an empty first sheet": workbook([], [HEADER, *ROWS]),
}


@pytest.mark.parametrize("way", SAVED)
def test_a_file_gives_the_same_cases_however_it_was_saved(way):
    assert cases("cases.csv", SAVED[way]) == CASES


def test_names_that_look_like_other_things_stay_as_they_are():
    names = ["0042", "42", "NA", "null"]
    assert [case["name"] for case in cases("a.csv", sheet([HEADER[:2], *([name, "{}"] for name in names)]))] == names


def test_a_cell_of_200_000_characters_is_imported_whole():
    assert (
        cases("a.csv", sheet([["question", "answer"], ["x" * 200_000, "y"]]))[0]["input"]["question"] == "x" * 200_000
    )


def test_workbook_cells_become_the_text_that_they_show():
    (case,) = cases(
        "a.xlsx", workbook([["sum", "due", "paid", "expected"], [0.1 + 0.2, date(2026, 3, 1), True, 1250.0]])
    )
    assert (case["input"], case["expectedOutput"]) == ({"sum": "0.3", "due": "2026-03-01", "paid": "true"}, "1250")


def test_yaml_words_stay_text_and_numbers_keep_their_digits():
    (case,) = cases("a.yaml", "- inputs: {country: no, zip: 0042, at: 1:30, day: 2026-03-01, sum: 1.10, ok: true}")
    spelled = '{"country": "no", "zip": "0042", "at": "1:30", "day": "2026-03-01", "sum": 1.10, "ok": true}'
    assert jsontext.dumps(case["input"]) == spelled


def test_a_quote_in_plain_tsv_is_a_character():
    assert cases("a.tsv", 'question\tanswer\n"Pay" means what?\tb\n')[0]["input"] == {"question": '"Pay" means what?'}


@pytest.mark.parametrize(
    ("name", "data", "row", "words"),
    [
        ("a.csv", "question,answer\na,b\nHello, you,c\n", 3, "more cells"),
        ("a.csv", "question,answer\na,b\nHello, you,\n", 3, "more cells"),
        ("a.xlsx", workbook([["question", "answer"], ["a", "b", "c"]]), 2, "more cells"),
        ("a.xlsx", workbook([["question", "answer"], ["a", "=1+1"]]), 2, "formula in B2"),
        ("a.xlsx", workbook([["question", "answer"], ["a", "#N/A"]]), 2, "B2 holds the error"),
        ("a.csv", sheet([HEADER, ["a", '{"n": NaN}', ""]]), 2, "not valid JSON"),
        ("a.csv", sheet([HEADER, ["a", "{“n”: 1}", ""]]), 2, "curly quotes"),
        ("a.csv", sheet([HEADER, ["a", "", ""]]), 2, "inputs is required"),
        ("a.csv", sheet([HEADER, ["a", "[1]", ""]]), 2, "must be a JSON object"),
        ("a.csv", sheet([HEADER, ["a", "{}", "APPROVE"]]), 2, "use expected_text"),
        ("a.json", '[{"inputs": {}}, {"inputs": {"n": NaN}}]', 2, "NaN"),
        ("a.yaml", "- inputs: {n: .inf}", 1, "NaN"),
        ("a.json", '[{"inputs": {}}, {"inputs": "text"}]', 2, "must be a JSON object"),
        ("a.json", '[{"inputs": {}, "expected_output": 5}]', 1, "must be a JSON object"),
        ("a.json", '[{"inputs": {}}, 5]', 2, "must be an object"),
        ("a.json", '[{"inputs": {}, "evaluators": [{"type": "javascript"}]}]', 1, "no evaluator type"),
        ("a.jsonl", '{"inputs": {}}\n\n{"inputs": \n', 3, "not valid JSON"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 25 else "",
)
def test_a_bad_row_is_flagged_with_its_number_and_reason(name, data, row, words):
    ((flagged, reason),) = preview(name, data).faults
    assert (flagged, words in reason) == (row, True)


@pytest.mark.parametrize(
    ("name", "data", "words"),
    [
        ("a.csv", "", "no cases"),
        ("a.csv", "name,inputs\n", "only a header"),
        ("a.csv", 'question,answer\n"open,b\nc,d\n', "Row 2: A quote is not closed"),
        ("a.csv", "question,question\na,b\n", "Two columns"),
        ("a.xls", b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(100), "not a text file"),
        ("a.xlsx", workbook([HEADER])[:200], "not an XLSX"),
        ("a.json", '[{"inputs": {},}]', "line 1 column"),
        ("a.json", "[" * 100_000, "100 levels"),
        ("a.yaml", "[" * 100_000, "nesting|Nested"),
        ("a.yaml", "- " * 200 + "a", "100 levels"),
        ("a.yaml", "- &a [*a]", "YAML"),
        ("a.yaml", "- inputs: {a: !!bool maybe}", "YAML"),
        ("a.yaml", "- vars: {}\n  assert: []\n  assert: []", "assert on line 3 is stated twice"),
        ("a.json", '[{"inputs": {}, "inputs": {}}]', "stated twice"),
        ("a.yaml", "- !!python/object/apply:os.getcwd []", "YAML"),
        ("a.yaml", "tests: file://cases.csv", "file://cases.csv was not sent"),
        ("a.yaml", "cases: cases.csv", "only points to"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 25 else "",
)
def test_an_unreadable_file_gets_a_message_that_names_the_cause(name, data, words):
    with pytest.raises(Invalid, match=words):
        preview(name, data)


def test_files_past_a_limit_are_refused():
    anchors = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))
    with zipfile.ZipFile(archive := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as bomb:
        bomb.writestr("xl/sharedStrings.xml", bytes(201 * 2**20))
    wide = json.dumps([{f"column{n}": 1 for n in range(1001)}])
    for name, data in [
        ("a.yaml", anchors),
        ("a.xlsx", archive.getvalue()),
        ("a.json", wide),
        ("a.csv", "inputs\n" + "{}\n" * 11),
    ]:
        with pytest.raises(TooLarge):
            preview(name, data, most_rows=10)


names = st.text(st.characters(exclude_categories=["Cc", "Cs"]) | st.sampled_from("='+-@\",;"), min_size=1, max_size=8)
names = names.filter(lambda name: name == name.strip())
awkward = st.text(st.characters() | st.sampled_from("='+-@\",;\r\n\t\x00 {"), max_size=8)
contents = st.fixed_dictionaries(
    {
        "name": names,
        "inputs": st.dictionaries(awkward, json_values | awkward, max_size=3),
        "expected": json_values | awkward,
        "tags": st.lists(names, max_size=3, unique=True),
        "evaluators": st.lists(st.builds(lambda value: {"type": "contains", "value": value}, names), max_size=2),
        "source_trace_id": st.none() | names,
        "turns": st.lists(st.dictionaries(awkward, awkward, max_size=1), max_size=1),
        "tool_responses": st.lists(
            st.fixed_dictionaries({"tool": names, "response": awkward}).map(lambda one: {"tool": one["tool"]} | one),
            max_size=1,
        ),
        "metadata": st.dictionaries(awkward | st.just("metadata"), json_values, max_size=2),
        "simulate": st.none(),
    }
)


@pytest.mark.parametrize("kind", WRITERS)
@given(st.lists(contents, min_size=1, max_size=3, unique_by=lambda case: case["name"]))
def test_an_export_imports_as_the_same_cases(kind, written):
    found = preview(f"cases.{kind}", "".join(WRITERS[kind][0](written)))
    assert found.faults == []
    read = [list(vars(case).values()) for _, case in found.cases]
    assert jsontext.dumps(read) == jsontext.dumps([[case[key] for key in CONTENT] for case in written])


def test_an_empty_margin_is_no_column_and_a_row_without_an_answer_is_pointed_out():
    data = workbook([[None, "sum", "expected"], [None, 5, "yes"], [None, 5, None]])
    assert cases("a.xlsx", data)[0] == {"input": {"sum": "5"}, "expectedOutput": "yes"}
    assert "No expected output in row 3." in preview("a.xlsx", data).notes[-1]


@pytest.mark.parametrize(
    "top", ["Vendor;Amount;Expected", "Vendor;Amount, EUR;Expected", "Bills, Q3\nVendor;Amount;Expected"]
)
def test_decimal_commas_do_not_split_a_sheet_with_semicolons(top):
    (case,) = cases("a.csv", f"{top}\nAcme;1250,50;CFO\n")
    assert (list(case["input"].values()), case["expectedOutput"]) == (["Acme", "1250,50"], "CFO")


def test_a_value_is_not_taken_for_the_header_and_a_preamble_is_passed_over():
    rows = "Vendor,Type,Approver,\nA,pdf,CFO,\nB,text,CFO,check this\nC,pdf,CFO,\n"
    for text in (rows, f"Prepared by,Accounts\n{rows}"):
        assert list(preview("a.csv", text).table.columns) == ["Vendor", "Type", "Approver", "column_4"]


def test_the_header_row_and_the_separator_can_be_chosen():
    mapping = {"headerRow": 2, "separator": "bar", "inputs": ["a,b"], "metadata": []}
    assert cases("a.csv", "x|y\na,b|c,d\n1,2|3,4\n", mapping) == [{"input": {"a,b": "1,2"}}]


def test_number_formats_and_merged_cells_are_read_as_the_sheet_shows_them():
    book = openpyxl.Workbook()
    for row in (["vendor", "sum", "tax", "id", "expected"], ["Acme", 1250.5, 0.19, 42, "a"], [None, 0.125, 1, 7, "b"]):
        book.active.append(row)
    for column, pattern in {"B": "#,##0.00", "C": "0%", "D": '"INV-"0000'}.items():
        for cell in book.active[column]:
            cell.number_format = pattern
    book.active.merge_cells("A2:A3")
    book.save(data := io.BytesIO())
    assert [(case["name"], *case["input"].values()) for case in cases("a.xlsx", data.getvalue())] == [
        ("INV-0042", "Acme", "1250.50", "19%"),
        ("INV-0007", "Acme", "0.125", "100%"),
    ]
