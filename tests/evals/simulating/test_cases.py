from hashlib import sha256

import pytest

from evals.datasets.fingerprints import fingerprint_of
from evals.datasets.models import Case
from orchestrator.text import jsontext
from tests.support.api import fields
from tests.support.scripts import edit_case

SIMULATE = {"goal": "=Get a refund,\nplease.", "maxTurns": 4, "model": "models:user"}
CASE = {"name": "refund", "input": {"message": "Hello"}, "simulate": SIMULATE}


@pytest.mark.parametrize(
    ("change", "field"),
    [
        ({"simulate": {}}, "simulate.goal"),
        ({"simulate": {"goal": " "}}, "simulate.goal"),
        ({"simulate": {"goal": "x" * 10_001}}, "simulate.goal"),
        ({"simulate": SIMULATE | {"maxTurns": 0}}, "simulate.maxTurns"),
        ({"simulate": SIMULATE | {"maxTurns": 51}}, "simulate.maxTurns"),
        ({"simulate": SIMULATE | {"model": "user"}}, "simulate.model"),
        ({"simulate": SIMULATE | {"turns": 3}}, "simulate.turns"),
        ({"simulate": SIMULATE | {"field": "mesage"}}, "simulate"),
        ({"turns": [{"message": "Hi"}]}, "simulate"),
        ({"input": {"name": "A", "question": "B"}}, "simulate"),
        ({"input": {"message": ["Hi"]}}, "simulate"),
    ],
)
def test_a_simulated_user_that_cannot_work_is_refused(api, change, field):
    dataset = api.dataset([CASE])
    added = api.post(f"{dataset['path']}/items", {"items": [CASE | change | {"name": "other"}]}, expect=400)
    [item] = api.all(f"{dataset['path']}/items")
    changed = api.patch(f"{dataset['path']}/items/{item['id']}", {"revision": 1, **change}, expect=400)
    assert (fields(added), fields(changed)) == ([f"items.0.{field}"], [field])


def test_a_changed_goal_is_a_new_version_and_the_old_one_can_be_restored(api):
    dataset = api.dataset([CASE])
    api.post(f"{dataset['path']}/versions")
    assert edit_case(api, dataset["id"], "refund", simulate=None)["simulate"] is None
    assert api.post(f"{dataset['path']}/versions")["version"] == 2
    api.post(f"{dataset['path']}/versions/1/restore")
    assert api.items(dataset)[0]["simulate"] == SIMULATE
    assert api.post(f"{dataset['path']}/versions")["version"] == 3


def test_cases_without_a_goal_keep_their_digests_and_fingerprints(api):
    dataset = api.dataset([{"name": "plain", "input": {"message": "Hello"}}])
    as_first_released = {
        "name": "plain",
        "inputs": {"message": "Hello"},
        "expected": None,
        "tags": [],
        "evaluators": [],
    }
    as_first_released |= {"source_trace_id": None, "turns": [], "tool_responses": []}
    assert (
        Case.objects.get(dataset=dataset["id"]).digest == sha256(jsontext.dumps(as_first_released).encode()).hexdigest()
    )
    assert fingerprint_of({"message": "Hello"}, []) == 3703319068


def test_a_fingerprint_follows_the_goal_and_not_who_plays_it():
    def of(simulate):
        return fingerprint_of(CASE["input"], [], simulate)

    assert len({of(None), of(SIMULATE), of({"goal": "Another"})}) == 3
    assert of(SIMULATE) == of({"goal": SIMULATE["goal"]})


@pytest.mark.parametrize("file_format", ["csv", "json", "jsonl"])
def test_an_export_is_imported_whole(api, file_format):
    source = api.dataset([CASE, {"name": "plain", "input": {"message": "Hi"}}])
    copy = api.dataset([])
    api.upload(copy, f"cases.{file_format}", api.http.get(f"{source['path']}/export?format={file_format}").content)
    assert api.items(copy) == api.items(source)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("cases.csv", "message,simulate\nHello,Get a refund.\n"),
        ("cases.jsonl", '{"input": {"message": "Hello"}, "simulate": {"goal": "Get a refund."}}'),
        ("cases.json", '{"items": [{"input": {"message": "Hello"}, "simulate": {"goal": "Get a refund."}}]}'),
    ],
)
def test_an_imported_goal_is_no_input(api, name, content):
    dataset = api.dataset([])
    api.upload(dataset, name, content, api.upload(dataset, name, content, preview="true")["mapping"])
    [item] = api.items(dataset)
    assert (item["input"], item["simulate"], item["metadata"]) == ({"message": "Hello"}, {"goal": "Get a refund."}, {})
