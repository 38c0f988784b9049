"""A classifier's figures on a run: in the API, on its page, in reports and in `sp`."""

import csv
import json
import random
from urllib.parse import urlencode

import pytest
from sklearn import metrics

from tests.evals.deleting.searching import delete, new_marker, tables_with
from tests.evals.runs.test_metrics import exported
from tests.support.cli import Terminal
from tests.support.scripts import OUTAGE, Script


def classify(api, serve, pairs, **options):
    items = [{"name": f"case-{n}", "input": {"n": n}, "expectedOutput": pair[0]} for n, pair in enumerate(pairs)]
    agent = api.http_agent(serve(Script({n: answer for n, (_, answer) in enumerate(pairs)})))
    return api.evaluate(agent, items, **options)


def classes(api, run, query="", **options):
    return api.get(f"/evaluations/runs/{run['id']}/classes?{query}", **options)


def numbers(api, run, **query):
    return [result["input"]["n"] for result in api.all(f"/evaluations/runs/{run['id']}/results?{urlencode(query)}")]


def test_classes_and_confusions_lead_to_their_cases(api, serve, tmp_path):
    pairs = [
        ("a|b", "a|b"),
        ("a|b", "c & d"),
        ("a|b", OUTAGE),
        ("c & d", "c & d"),
        ("c & d", "Sorry"),
        ("c & d", "c & d"),
    ]
    run = classify(api, serve, pairs)
    reply = classes(api, run)
    assert (reply["accuracy"], reply["errors"], reply["noLabel"]) == (0.5, 1, 1)
    figures = [(row["label"], row["precision"], row["recall"]) for row in reply["classes"]]
    assert figures == [("a|b", 1, 1 / 3), ("c & d", 2 / 4, 2 / 3)]
    assert [tuple(row.values()) for row in reply["confusions"]] == [
        ("a|b", None, "error", 1),
        ("a|b", "c & d", "label", 1),
        ("c & d", None, "noLabel", 1),
    ]
    assert numbers(api, run, expected="a|b", got="c & d") == [1]
    assert numbers(api, run, expected="c & d") == [3, 4, 5]
    assert numbers(api, run, answer="noLabel") == [4]
    assert "/classes" in api.html(run["url"])
    assert "expected=a%7Cb&amp;got=c+%26+d" in api.html(f"{run['url']}/classes")
    assert "| `a\\|b` | `c & d` | 1 |" in exported(api, run, "markdown")
    assert json.loads(exported(api, run, "json"))["classes"][""]["classes"] == reply["classes"]
    assert ",c & d,0.5," in exported(api, run, "classes-csv")
    printed = Terminal(tmp_path, api)("evals", "runs", "classes", "1").stdout
    assert "a|b\t0.500\t1.000\t0.333\t3" in printed
    for text in (printed, api.html(f"{run['url']}/classes"), exported(api, run, "markdown")):
        assert "take 1 error at worst" in text


def test_labels_in_a_field_with_repeats(api, serve):
    answer = '{"intent": "a", "urgent": true}'
    pairs = [({"intent": "ab"[n % 2], "urgent": n < 1}, [answer, "Not JSON"]) for n in range(4)]
    run = classify(api, serve, pairs, repeats=2)
    reply = classes(api, run)
    assert (reply["field"], reply["choices"], reply["answers"]) == ("intent", ["intent", "urgent"], 8)
    assert (reply["accuracy"], classes(api, run, "field=urgent")["accuracy"]) == (2 / 8, 1 / 8)
    assert "at worst" not in api.html(f"{run['url']}/classes")
    assert numbers(api, run, labelField="urgent", expected="false", got="true") == [1, 2, 3]
    assert "Choose from intent, urgent" in classes(api, run, "field=reply", expect=400)["message"]


def test_expected_outputs_that_are_no_labels_have_no_classes(api, serve):
    run = classify(api, serve, [(["x"], "OK"), (["y"], "OK")])
    assert classes(api, run, expect=409)["code"] == "no_labels"
    assert "/classes" not in api.html(run["url"])
    assert "These cases expect no labels" in api.html(f"{run['url']}/classes")


def test_erasing_a_case_takes_its_label_away_and_counts_it_as_a_miss(api, serve):
    label = new_marker()
    run = classify(api, serve, [(label, "a"), *[(each, each) for each in "aabbb"]])
    assert classes(api, run)["confusions"][0]["expected"] == label
    delete(api, datasetId=run["datasetId"], caseName="case-0")
    assert tables_with(label) == set()
    reply = classes(api, run)
    assert (reply["accuracy"], reply["erased"], reply["classes"][0]["precision"]) == (5 / 6, 1, 2 / 3)


def run_on_banking77(api, public_data, unlabelled=0):
    """A run of a stand-in that often takes a label for the one that is spelled most like it, and its labels."""
    with (public_data / "banking77" / "test.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    expected = [row["category"] for row in rows]
    labels = sorted(set(expected))
    chance = random.Random(77)
    got = []
    for label in expected:
        index = labels.index(label)
        wrong = chance.choice([labels[index - 1], labels[index - 1], chance.choice(labels)])
        got.append(wrong if chance.random() < index % 7 / 12 else label)
    for index in chance.sample(range(len(got)), unlabelled):
        got[index] = "I am not sure."
    items = [
        {"name": f"case-{n}", "input": {"text": row["text"]}, "expectedOutput": row["category"]}
        for n, row in enumerate(rows)
    ]
    dataset = api.dataset(items, api.agent({"kind": "command", "command": ["true"]}))
    api.post(f"{dataset['path']}/versions")
    outputs = [{"name": f"case-{n}", "output": label} for n, label in enumerate(got)]
    run = api.post(f"{dataset['path']}/submissions", {"datasetVersion": 1, "outputs": outputs})
    return api.finish(run, seconds=120), expected, got


@pytest.mark.slow
@pytest.mark.parametrize("unlabelled", [0, 120])
def test_the_figures_on_banking77_agree_with_scikit_learn(api, public_data, unlabelled):
    run, expected, got = run_on_banking77(api, public_data, unlabelled)
    reply = classes(api, run)
    labels = [row["label"] for row in reply["classes"]]
    theirs = metrics.precision_recall_fscore_support(expected, got, labels=labels, zero_division=0)
    assert len(labels) == 77
    for name, column in zip(["precision", "recall", "f1", "support"], theirs, strict=True):
        assert [row[name] for row in reply["classes"]] == pytest.approx(list(column))
    assert reply["accuracy"] == pytest.approx(metrics.accuracy_score(expected, got)) == run["passRate"]
    macro_f1 = metrics.f1_score(expected, got, labels=labels, average="macro")
    assert reply["macroF1"] == pytest.approx(macro_f1)
    matrix = metrics.confusion_matrix(expected, got, labels=labels)
    confused = {
        (labels[row], labels[column]): matrix[row, column]
        for row, column in zip(*matrix.nonzero(), strict=True)
        if row != column
    }
    assert {(row["expected"], row["got"]): row["count"] for row in reply["confusions"] if row["got"]} == confused
