import pytest

from tests.support.api import fields, numbered


def test_items_come_back_as_they_were_given(api):
    item = {"name": "0042", "expectedOutput": {"snake_case": 0}, "tags": ["a"], "evaluators": [{"type": "regex"}]}
    dataset = api.dataset([item | {"input": '{"z": 1, "a": 9007199254740993}'}])
    (stored,) = api.all(f"{dataset['path']}/items")
    assert stored | item == stored
    assert list(stored["input"].items()) == [("z", 1), ("a", 9007199254740993)]


def test_unnamed_cases_are_named_by_content_not_by_position(api):
    first, second = {"input": {"q": "What is due?"}}, {"input": {"q": "Who pays?"}}
    one, other = (api.all(f"{api.dataset(items)['path']}/items") for items in ([first, second, first], [second, first]))
    names = [item["name"] for item in one]
    assert [item["name"] for item in other] == [names[1], names[0]]
    assert names[2] == f"{names[0]}-2"


@pytest.mark.parametrize(
    ("item", "field"),
    [
        ({}, "input"),
        ({"input": [1]}, "input"),
        ({"input": "prose"}, "input"),
        ({"input": '{"a": NaN}'}, "input"),
        ({"input": {}, "expected": "x"}, "expected"),
        ({"input": {}, "name": "a\x00"}, "name"),
        ({"input": {}, "name": "case-0"}, "name"),
        ({"input": {}, "tags": "one"}, "tags"),
        ({"input": {}, "evaluators": [{"type": "unknown"}]}, "evaluators.0"),
        ({"input": {}, "evaluators": [{"type": "regex", "pattern": "("}]}, "evaluators.0.pattern"),
    ],
)
def test_one_bad_item_is_named_and_none_is_added(api, item, field):
    dataset = api.dataset(numbered(1))
    error = api.post(f"{dataset['path']}/items", {"items": [{"input": {}}, item]}, expect=400)
    assert fields(error) == [f"items.1.{field}"]
    assert api.get(f"{dataset['path']}/items")["total"] == api.get(dataset["path"])["itemCount"] == 1


@pytest.mark.parametrize(
    ("body", "field"),
    [
        ({"name": " "}, "name"),
        ({"name": "A", "scoringType": "other"}, "scoringType"),
        ({"name": "A", "scoringConfig": {"mode": "other"}}, "scoringConfig"),
        ({"name": "A", "scoringConfig": {"mode": "exact", "tolerance": 1}}, "scoringConfig.tolerance"),
        ({"name": "A", "scoringConfig": {"mode": "numeric_tolerance", "tolerance": -1}}, "scoringConfig.tolerance"),
        ({"name": "A", "agentId": "invoice-agent"}, "agentId"),
    ],
)
def test_a_bad_dataset_names_its_field(api, body, field):
    assert fields(api.post("/evaluations/datasets", body, expect=400)) == [field]


def test_a_published_version_never_changes(api):
    path = api.dataset(numbered(3))["path"]
    assert api.post(f"{path}/versions", {"changelog": "First"})["version"] == 1
    published = api.all(f"{path}/versions/1/items")
    first, second, _ = api.all(f"{path}/items")
    api.patch(f"{path}/items/{first['id']}", {"revision": 1, "expectedOutput": None})
    api.call("DELETE", f"{path}/items/{second['id']}")
    api.patch(path, {"scoringConfig": {"mode": "contains"}})
    assert api.get(path)["draftChanged"]
    assert api.post(f"{path}/versions")["version"] == 2
    assert (api.all(f"{path}/versions/1/items"), api.get(f"{path}/versions/1")["scoringConfig"]) == (published, {})
    assert [item["expectedOutput"] for item in api.all(f"{path}/versions/2/items")] == [None, "OK"]


def test_publishing_an_unchanged_draft_makes_no_new_version(api):
    path = api.dataset(numbered(1))["path"]
    api.post(f"{path}/versions")
    added = api.post(f"{path}/items", {"items": [{"input": {}}]})["items"][0]
    api.call("DELETE", f"{path}/items/{added['id']}")
    assert api.post(f"{path}/versions")["version"] == 1


def test_an_empty_dataset_cannot_be_published(api):
    assert api.post(f"{api.dataset([])['path']}/versions", expect=409)["code"] == "dataset_empty"


def test_a_stale_edit_of_a_case_is_a_conflict(api):
    path = api.dataset(numbered(1))["path"]
    item = f"{path}/items/{api.all(f'{path}/items')[0]['id']}"
    api.patch(item, {"revision": 1, "expectedOutput": "theirs"})
    api.patch(item, {"revision": 1, "expectedOutput": "mine"}, expect=409)
    assert api.get(item)["expectedOutput"] == "theirs"


def test_the_workspace_limits_how_many_cases_are_added_at_once(api):
    assert api.patch("/settings", {"maxImportCases": 2})["maxImportCases"] == 2
    api.post(f"{api.dataset([])['path']}/items", {"items": numbered(3)}, expect=413)
