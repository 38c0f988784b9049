"""Datasets, runs and comparisons through the Python client, on the shared server."""

import datetime
import math

import numpy
import pandas
import pytest

from setpoint_sdk import Client, GateFailed, NotFound, SetpointError
from tests.support.servers import Reply, completion

CLOSENESS = {"type": "similarity", "metric": "closeness", "threshold": 1}


@pytest.fixture
def client(api):
    return Client(api.url, api.token)


@pytest.fixture
def two_runs(api, serve):
    """In the second run, b is wrong and c is an error."""
    answers = {"a": "yes", "b": "yes", "c": '{"total": 3}'}

    def answer(request):
        text = answers[request.json["q"]]
        return Reply("no", 400) if text is None else text

    agent = api.http_agent(serve(answer))
    cases = [{"name": name, "input": {"q": name}, "expectedOutput": text} for name, text in answers.items()]
    cases[1]["name"] = "<b>$b$</b>"
    first = api.evaluate(agent, cases, {"evaluators": [CLOSENESS]})
    answers.update(b="nop", c=None)
    options = {"baselineRunId": first["id"], "maxRegressions": 0}
    return first, api.finish(api.post(f"/evaluations/datasets/{first['datasetId']}/runs", options))


def test_a_dataset_is_written_published_and_read_back(client):
    dataset = client.create_dataset("Answers", evaluators=[{"type": "contains"}])
    day = datetime.date(2026, 3, 1)
    assert dataset.add({"name": name, "input": {"day": day, "n": numpy.int64(2)}} for name in ("a", "ab", "c")) == 3
    assert dataset.publish("First") == 1
    dataset.change_case("a", expectedOutput="yes")
    dataset.remove("c")
    assert repr(dataset) == "<Dataset 'Answers': 2 cases, v1, edited>"
    found = client.dataset("Answers")
    assert [(case["name"], case["expectedOutput"]) for case in found.cases()] == [("a", "yes"), ("ab", None)]
    assert [case["input"] for case in found.cases(version=1)] == [{"day": "2026-03-01", "n": 2}] * 3
    copy = client.create_dataset("Copy")
    copy.add(found.cases())
    assert copy.cases() == found.cases()
    assert {dataset.name for dataset in client.datasets()} == {"Answers", "Copy"}


def test_a_change_with_a_mistake_changes_nothing(client):
    dataset = client.create_dataset("Answers")
    dataset.add([{"name": "a", "input": {}}])
    with pytest.raises(NotFound, match="no case named b"):
        dataset.remove("a", "b")
    with pytest.raises(SetpointError, match="expectdOutput") as refusal:
        dataset.add([{"name": "b", "input": {}}, {"input": {}, "expectdOutput": "x"}])
    assert (refusal.value.status, [case["name"] for case in dataset.cases()]) == (400, ["a"])
    with pytest.raises(NotFound, match="no dataset Other"):
        client.dataset("Other")


def test_a_dataframe_and_a_file_become_the_same_cases(client, tmp_path):
    frame = pandas.DataFrame({"question": ["Größe?", "2+2?"], "answer": ["42 cm", None], "topic": ["size", "sums"]})
    frame.to_csv(tmp_path / "cases.csv", index=False)
    from_frame = client.create_dataset("Frame")
    from_file = client.create_dataset("File")
    assert from_frame.import_dataframe(frame, inputs=["question"], expected="answer") == 2
    assert from_file.import_file(tmp_path / "cases.csv", inputs=["question"], expected="answer") == 2
    assert from_frame.cases() == from_file.cases()
    assert from_frame.cases()[1]["expectedOutput"] is None
    again = client.create_dataset("Again")
    again.import_dataframe(from_frame.to_dataframe())
    assert again.cases() == from_frame.cases()


def test_a_datasets_agent_is_run_by_robots(api, client, serve):
    agent = api.prompt_agent(serve(completion("OK")))
    dataset = client.create_dataset("Answers", agent=agent["key"])
    dataset.add([{"input": {"q": 1}, "expectedOutput": "OK"}])
    dataset.publish()
    run = dataset.start_run(minPassScore=1).wait()
    run.assert_gate()
    assert (run.status, run.pass_rate, run.gate.status) == ("completed", 1, "passed")
    assert [found.id for found in client.runs("Answers")] == [run.id] == [client.run(run.number).id]


def test_a_dataframes_means_are_the_runs_own_though_a_case_is_an_error(client, two_runs):
    run = client.run(two_runs[1]["number"])
    frame = run.to_dataframe()
    assert list(frame["outcome"]) == ["passed", "failed", "error"]
    assert math.isclose(frame["score"].mean(), run.avg_score)
    assert math.isclose(frame["metric.closeness"].mean(), run.metrics["closeness"].mean)
    assert run.metrics["closeness"].missing == 1
    assert list(run.to_dataframe(outcome="ungraded").columns) == list(frame.columns)
    assert client.run(two_runs[0]["id"]).results()[2].output == {"total": 3}


def test_a_comparison_names_what_regressed(client, two_runs):
    first, second = two_runs
    comparison = client.compare(first["number"], second["number"])
    assert (comparison.regressions, comparison.improvements) == (2, 0)
    assert comparison.metrics["closeness"].change == pytest.approx(-2 / 3)
    regressed = [(case.name, case.baseline.outcome, case.candidate.outcome) for case in comparison.cases("regressed")]
    assert regressed == [("<b>$b$</b>", "passed", "failed"), ("c", "passed", "error")]
    frame = comparison.to_dataframe()
    assert (list(frame["baseline.score"]), list(frame["score"])) == ([1, 1, 1], [0, 0, 1])
    assert client.run(second["id"]).compare().data == comparison.data
    with pytest.raises(GateFailed, match=f"run again with baseline={second['number']}"):
        client.run(second["id"]).assert_gate()


def test_a_notebook_shows_users_text_as_text(client, two_runs):
    run = client.run(two_runs[1]["id"])
    for shown in (run, run.compare(), client.dataset(run.data["datasetId"])):
        html = shown._repr_html_()
        assert "&lt;b&gt;$b$&lt;/b&gt;" in html
        assert "<b>" not in html


def test_a_run_is_exported_in_the_format_of_the_files_name(client, two_runs, tmp_path):
    run = client.run(two_runs[1]["id"])
    run.export(tmp_path / "run.xml")
    assert "<testsuite" in (tmp_path / "run.xml").read_text()
    with pytest.raises(SetpointError, match=r"\.csv"):
        run.export(tmp_path / "run.txt")


def test_a_configured_token_is_not_sent_to_another_server(monkeypatch, serve, tmp_path):
    other = serve({})
    monkeypatch.setenv("SETPOINT_HOME", str(tmp_path))
    monkeypatch.setenv("SETPOINT_URL", "http://localhost:1")
    monkeypatch.setenv("SETPOINT_TOKEN", "sp_secret")
    with pytest.raises(SetpointError, match="belongs to another server"):
        Client(other.url)
    assert other.requests == []
