"""A run's accuracy by field."""

import json
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evals.engine.field_totals import updated_field_totals
from evals.evaluators.base import Sample, Subject, Verdict
from evals.evaluators.fields.accuracy import MOST_FIELDS, field_accuracy
from evals.evaluators.registry import read_spec
from evals.evaluators.scoring.outcomes import grade, grade_error
from orchestrator.jobs.erased import ERASED_INPUTS
from tests.evals.deleting.searching import delete, new_marker, tables_with
from tests.evals.evaluators.fields.test_check import small_values
from tests.setpoint.cli.test_suites import write
from tests.support.cli import Terminal
from tests.support.scripts import OUTAGE, Script, follow_up, rerun

CHECK = {"type": "json_fields", "fields": {"lines": "any_order"}}
INVOICE = {"vendor": "Acme", "<b>total</b>": 5, "lines": [{"sku": "P"}, {"sku": "I"}]}


def attempt(answer, expected, trouble=None, specs=(CHECK,)):
    checks = [read_spec(spec) for spec in specs]
    sample = Sample({}, expected, Subject(json.dumps(answer)))
    if trouble == "erased":
        return SimpleNamespace(inputs=ERASED_INPUTS, expected=None, evaluators=[], grade=grade_error([], sample))
    if trouble == "error":
        result = grade_error(checks, sample)
    else:
        result = grade([(check, Verdict("none", "") if trouble else check.verdict(sample)) for check in checks])
    return SimpleNamespace(inputs={}, expected=expected, evaluators=checks, grade=result)


def accuracies(attempts):
    accuracy = field_accuracy(updated_field_totals(None, attempts))
    return {field.name: field.accuracy for field in [*accuracy.fields, accuracy.nothing_invented]} if accuracy else {}


objects = st.dictionaries(st.sampled_from(["a", "lines"]), small_values)


@given(st.lists(st.tuples(objects, objects, st.sampled_from([None, "error", "no verdict", "erased"])), max_size=6))
def test_no_error_missing_verdict_or_erased_case_raises_a_figure(cases):
    untroubled = accuracies([attempt(answer, expected) for answer, expected, _ in cases])
    for name, accuracy in accuracies([attempt(*case) for case in cases]).items():
        assert accuracy <= untroubled[name]


def test_a_field_that_two_checks_score_gets_the_lower_score():
    lenient = {"type": "json_fields", "fields": {"*": "ignore_case"}}
    assert accuracies([attempt({"a": "X"}, {"a": "x"}, specs=[CHECK, lenient])]) == {"a": 0, None: 1}


def test_a_run_counts_only_so_many_fields_and_none_that_an_answer_invents():
    expected = {f"field-{number}": 1 for number in range(MOST_FIELDS + 1)}
    accuracy = field_accuracy(updated_field_totals(None, [attempt({"invented": 1} | expected, expected)]))
    assert ({field.name for field in accuracy.fields}, accuracy.is_cut) == (set(list(expected)[:-1]), True)


def cases_expecting(*outputs):
    return [{"name": f"case-{n}", "input": {"n": n}, "expectedOutput": output} for n, output in enumerate(outputs)]


def figures(run):
    return [tuple(field.values()) for field in run["fieldAccuracy"]["fields"]]


def test_the_page_the_api_and_the_reports_show_it_and_a_retry_keeps_it(api, serve):
    wrong = INVOICE | {"<b>total</b>": 6, "lines": [{"sku": "I"}, {"sku": "P"}, {"sku": "X"}, {"sku": "Y"}]}
    answers = {0: json.dumps(INVOICE), 1: json.dumps(wrong), 2: "Sorry", 3: OUTAGE}
    script = Script(answers)
    run = api.evaluate(api.http_agent(serve(script)), cases_expecting(*[INVOICE] * 4), {"evaluators": [CHECK]})
    assert figures(run) == [("<b>total</b>", 0.25, 4, 1), ("lines.sku", 0.375, 4, 1), ("vendor", 0.5, 4, 1)]
    assert (run["fieldAccuracy"]["nothingInvented"], run["avgScore"]) == (0.25, 0.375)
    assert "Accuracy by field: &lt;b&gt;total&lt;/b&gt; <strong>25%</strong>" in api.html(run["url"])
    markdown = api.http.get(f"/evaluations/runs/{run['id']}/export?format=markdown").text
    assert "| `lines.sku` | 37.5% | 4 | 1 |" in markdown

    script.answers[3] = json.dumps(INVOICE)
    retry = follow_up(api, run, "retry")
    assert figures(retry) == [("<b>total</b>", 0.5, 4, 0), ("lines.sku", 0.625, 4, 0), ("vendor", 0.75, 4, 0)]


def test_a_run_without_the_check_has_none(api, serve):
    run = api.evaluate(api.http_agent(serve("OK")), cases_expecting("OK"))
    assert run["fieldAccuracy"] is None
    assert "Accuracy by field" not in api.html(run["url"])


@pytest.mark.parametrize("reply", ['{"total": 2}', OUTAGE], ids=["answer", "error"])
def test_erasing_a_case_erases_the_names_that_only_it_had_and_raises_no_figure(api, serve, reply):
    name = new_marker()
    agent = api.http_agent(serve(Script({0: reply, 1: '{"total": 1}'})))
    run = api.evaluate(agent, cases_expecting({"total": 1, name: 1}, {"total": 1}), {"evaluators": [CHECK]}, repeats=2)
    assert [figure[:3] for figure in figures(run)] == [(name, 0, 2), ("total", 0.5, 4)]
    delete(api, datasetId=run["datasetId"], caseName="case-0")
    assert tables_with(name) == set()
    assert [figure[:3] for figure in figures(api.run(run))] == [(None, 0, 2), ("total", 0.5, 4)]
    assert "(erased) <strong>0%</strong>" in api.html(run["url"])
    assert figures(rerun(api, run)) == [("total", 0.5, 2, 1)]


def test_a_suite_file_scores_fields_and_a_ranking_and_the_export_has_both(api, tmp_path):
    sp = Terminal(tmp_path, api)
    answer = json.dumps({"total": "5.00", "sources": ["x", "a"]})
    case = {"input": {"do": "say", "text": answer}, "expectedOutput": {"total": 5, "sources": ["a"]}}
    evaluators = [
        {"type": "json_fields", "fields": {"total": "number", "sources": "ignore"}},
        {"type": "retrieval", "measure": "mrr", "field": "sources", "metric": "mrr"},
    ]
    write(sp, [case | {"name": "one"}], evaluators=evaluators)
    sp("evals", "run")
    (run,) = api.all("/evaluations/runs")
    exported = api.get(f"/evaluations/runs/{run['id']}/export?format=json")["run"]
    assert (figures(exported), exported["metrics"]["mrr"]["mean"]) == ([("total", 1, 1, 0)], 0.5)


def test_a_field_leads_to_the_cases_that_have_it_wrong(api, serve):
    answers = {0: ['{"a": 1, "b": 1}', '{"a": 1, "b": 2}'], 1: '{"a": 2, "b": 1}', 2: OUTAGE, 3: '{"a": 1, "b": 1}'}
    cases = cases_expecting({"a": 1, "b": 1}, {"a": 1, "b": 1}, {"a": 1}, {"a": 1, "b": 1})
    run = api.evaluate(
        api.http_agent(serve(Script(answers))), cases, {"evaluators": [{"type": "json_fields"}]}, repeats=2
    )
    for field, names in {"a": ["case-1", "case-2"], "b": ["case-0"]}.items():
        assert f"?wrongField={field}" in api.html(run["url"])
        assert [
            result["name"] for result in api.all(f"/evaluations/runs/{run['id']}/results?wrongField={field}")
        ] == names
