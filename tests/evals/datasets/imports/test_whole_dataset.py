"""The export that holds a dataset's scoring as well as its cases."""

import json
import re

import pytest

from tests.support.api import numbered
from tests.support.cli import Terminal
from tests.support.open_forms import OpenPage, open_page

SCORING = {
    "scoringType": "numeric",
    "scoringConfig": {"mode": "contains", "ignoreCase": True},
    "evaluators": [{"type": "contains", "value": "refund", "not": True}],
}


@pytest.fixture
def agent(api, serve):
    return api.http_agent(serve(lambda request: "ok, a refund" if request.json["n"] else "ok, then"))


@pytest.fixture
def source(api, agent):
    return api.dataset(numbered(2), agent, **SCORING)


def exported(api, dataset, **query):
    return api.http.get(f"{dataset['path']}/export", params=query).raise_for_status().content


def scoring(api, dataset):
    found = api.get(dataset["path"])
    return {key: found[key] for key in SCORING}


def verdicts(api, dataset):
    api.post(f"{dataset['path']}/versions")
    results = api.results(api.finish(api.post(f"{dataset['path']}/runs")))
    return [(result["outcome"], result["verdicts"]) for result in results]


def test_a_copy_scores_the_same(api, agent, source):
    copy = api.dataset([], agent)
    report = api.upload(copy, "copy.json", exported(api, source))
    assert "scoring" in report["notes"][0]
    assert api.items(copy) == api.items(source)
    assert verdicts(api, copy) == verdicts(api, source)
    assert [outcome for outcome, _ in verdicts(api, copy)] == ["passed", "failed"]


def test_it_is_offered_first_and_a_version_has_its_own_scoring(api, source):
    offered = re.findall(r"export\?format=(\w+)", api.html(source["path"]))
    assert offered == ["dataset", "zip", "csv", "json", "jsonl"]
    api.post(f"{source['path']}/versions")
    api.patch(source["path"], {"evaluators": []})
    assert json.loads(exported(api, source, format="dataset", version=1))["evaluators"] == SCORING["evaluators"]


@pytest.mark.parametrize("own", [{"items": [{"input": {}}]}, {"items": [], "scoringConfig": {"mode": "regex"}}])
@pytest.mark.parametrize("choice", ["file", "dataset"])
def test_a_dataset_with_cases_or_scoring_of_its_own_needs_a_choice(api, source, own, choice):
    target, file = api.dataset(**own), exported(api, source)
    before = scoring(api, target)
    assert api.upload(target, "copy.json", file, preview="true")["ready"] is False
    assert api.upload(target, "copy.json", file, expect=400)["code"] == "scoring_differs"
    assert len(api.items(target)) == len(own["items"])
    api.upload(target, "copy.json", file, {"scoring": choice})
    assert scoring(api, target) == (SCORING if choice == "file" else before)


def test_the_page_asks_for_that_choice(api, source):
    target, upload = api.dataset([{"input": {}}]), {"file": ("copy.json", exported(api, source))}
    api.html(target["path"])
    form = {"action": "import", "file_seen": "copy.json"}
    assert 'name="scoring"' in api.submit(f"{target['path']}/import", form, files=upload).text
    assert len(api.items(target)) == 1
    api.submit(f"{target['path']}/import", form | {"scoring": "file"}, files=upload)
    assert scoring(api, target) == SCORING


def test_the_files_scoring_does_not_replace_a_change_that_was_made_after_the_preview(api, source):
    target, upload = api.dataset([{"input": {}}]), {"file": ("copy.json", exported(api, source))}
    path = f"{target['path']}/import"

    def press_import(page):
        form = {"action": "import", "file_seen": "copy.json", "scoring": "file", "seen": page.form()["seen"]}
        return OpenPage(api, api.submit(path, form, files=upload))

    opened = open_page(api, path)
    theirs = [{"type": "contains", "value": "Theirs"}]
    api.patch(target["path"], {"evaluators": theirs})
    refused = press_import(opened)
    assert (refused.shows_conflict, "Theirs" in refused.text) == (True, True)
    assert (scoring(api, target)["evaluators"], len(api.items(target))) == (theirs, 1)
    press_import(refused)
    assert (scoring(api, target), len(api.items(target))) == (SCORING, 3)


def test_the_page_refuses_a_file_that_someone_has_just_imported_in_its_own_words(api):
    target, file = api.dataset([]), b'{"input": {"q": "a"}, "expectedOutput": "b"}'
    api.html(target["path"])
    api.upload(target, "cases.jsonl", file)
    page = api.submit(f"{target['path']}/import", {"action": "import"}, files={"file": ("cases.jsonl", file)}).text
    assert ("Nothing was imported" in page, "imported before?" in page, "set the mapping" in page) == (
        True,
        True,
        False,
    )


@pytest.mark.parametrize(
    "change",
    [
        {"evaluators": [{"type": "unknown"}]},
        {"scoringConfig": {"mode": "unknown"}},
        {"scoringMode": "exact"},
        {"setpointDataset": 2},
        {"cases": [{"inputs": 1}]},
    ],
)
def test_a_file_that_cannot_be_taken_whole_changes_nothing(api, source, change):
    target = api.dataset([])
    before = api.get(target["path"])
    api.upload(target, "copy.json", json.dumps(json.loads(exported(api, source)) | change), expect=400)
    assert api.get(target["path"]) == before


def test_the_command_copies_a_dataset_and_a_suite_takes_its_scoring(api, agent, source, tmp_path):
    sp, copy = Terminal(tmp_path, api), api.dataset([])
    assert "--format dataset" in sp("evals", "datasets", "export", source["id"], "-o", "cases.csv").stderr
    assert sp("evals", "datasets", "export", source["id"], "-o", "all.dataset.json").stderr == ""
    sp("evals", "datasets", "import", copy["id"], "all.dataset.json")
    assert scoring(api, copy) == SCORING

    suite = {"name": "copy", "agent": {"key": agent["key"]}, "cases": "all.dataset.json", "gate": {"minPassScore": 0}}
    (tmp_path / "suite.json").write_text(json.dumps(suite))
    assert sp.json("evals", "run", "suite.json")["passed"] == 1
    (tmp_path / "suite.json").write_text(json.dumps(suite | {"scoringConfig": {"mode": "exact"}}))
    assert "another scoring mode" in sp("evals", "run", "suite.json", status=2).stderr
