import json

import pytest

from tests.support.prose import prose
from tests.support.servers import completion

COUNT = 30
SIZE = 200_000


@pytest.fixture
def large(api, serve):
    """Two runs of large cases with large answers, on two versions that differ in each case."""
    agent = api.prompt_agent(serve(completion(prose(SIZE, "answer"))))
    cases = [{"name": f"case {n}/&", "input": {"text": prose(SIZE, n)}, "expectedOutput": "OK"} for n in range(COUNT)]
    first = api.evaluate(agent, cases)
    path = f"/evaluations/datasets/{first['datasetId']}"
    api.post(f"{path}/items/tag", {"ids": [case["id"] for case in api.all(f"{path}/items")], "add": ["long"]})
    api.post(f"{path}/versions")
    return {"cases": cases, "path": path, "first": first, "second": api.finish(api.post(f"{path}/runs"))}


def test_large_lists_stream_whole_and_in_order_and_pages_stay_small(api, large):
    inputs = [case["input"] for case in large["cases"]]
    path, first, second = large["path"], large["first"], large["second"]
    lists = {
        f"{path}/items?offset=1": ("input", inputs[1:]),
        f"{path}/versions/1/items?limit=29": ("input", inputs[:29]),
        f"/evaluations/runs/{second['id']}/results": ("input", inputs),
    }
    for address, (field, expected) in lists.items():
        reply = api.http.get(address)
        assert reply.headers["Transfer-Encoding"] == "chunked"
        assert [item[field] for item in reply.json()["items"]] == expected
        assert reply.json()["total"] == COUNT
    jobs = api.get(f"/jobs?runId={first['id']}")["items"]
    assert sorted(job["inputs"]["text"] for job in jobs) == sorted(one["text"] for one in inputs)
    exported = api.http.get(f"{path}/export?format=jsonl").text.split("\n")[:-1]
    assert [json.loads(line)["inputs"] for line in exported] == inputs

    dataset = api.get(path)["url"]
    compared = api.get(f"/evaluations/compare?baseline={first['id']}&candidate={second['id']}")["url"]
    pages = [dataset, f"{dataset}/versions/1", f"{dataset}/versions/1/cases", second["url"], compared, "/agent-runs"]
    for page in pages:
        assert len(api.html(page)) < 300_000, page

    end_of_the_text = inputs[3]["text"].split()[-2]
    for page in (f"{dataset}/versions/1", f"{dataset}/versions/1/cases"):
        assert "?case=case%203%2F%26" in api.html(page)
        assert end_of_the_text in api.html(f"{page}?case=case%203%2F%26")
        assert api.browser.get(f"{page}?case=unknown").status_code == 404

    api.post(f"{path}/versions/1/restore")
    assert [case["input"] for case in api.items({"path": path})] == inputs


def test_reading_stops_with_an_error_if_a_row_is_deleted_meanwhile(api):
    from evals.models import Case
    from orchestrator.errors import Conflict
    from orchestrator.storage.chunks import read_in_chunks

    dataset = api.dataset([{"input": {"text": prose(3_000_000, n)}} for n in range(2)])
    cases = Case.objects.filter(dataset=dataset["id"]).order_by("position")
    chunks = read_in_chunks(cases)
    assert len(next(chunks)) == 1
    cases.last().delete()
    with pytest.raises(Conflict):
        next(chunks)
