"""Four models' recorded answers to GSM8K (OpenAI, MIT licence), against the labels published with them."""

import json

import pytest

from tests.support.scripts import rerun

SCORING = {"scoringConfig": {"mode": "numeric_tolerance", "tolerance": 0, "extract": r"A: (.*)\s*$"}}
PASSES = {"6b_finetuning": 286, "6b_verification": 515, "175b_finetuning": 458, "175b_verification": 742}


@pytest.fixture
def rows(public_data):
    lines = (public_data / "gsm8k" / "example_model_solutions.jsonl").read_text().splitlines()
    return {row["question"]: row for row in map(json.loads, lines)}


def replaying(serve, rows, model):
    return serve(lambda request: rows[request.json["question"]][model]["solution"])


def cases_of(rows):
    return [
        {"input": {"question": question}, "expectedOutput": row["ground_truth"].rpartition("A: ")[2]}
        for question, row in rows.items()
    ]


@pytest.mark.parametrize("earlier", ["175b_verification", "6b_finetuning"])
def test_a_failing_version_is_known_after_at_most_a_fifth_of_the_calls(api, serve, rows, earlier):
    first = api.evaluate(api.http_agent(replaying(serve, rows, earlier)), cases_of(rows), SCORING, concurrency=10)
    for model in PASSES:
        server = replaying(serve, rows, model)
        candidate = api.candidate(api.http_agent(server))
        run = rerun(api, first, candidateId=candidate["id"], minPassScore=0.9, failFast=True)
        assert (run["failedFast"], run["gate"]["status"]) == (True, "failed")
        assert len(server.requests) <= len(rows) / 5
        api.call("DELETE", f"/evaluations/runs/{run['id']}", expect=(202, 204))  # so that there is one earlier run


@pytest.mark.parametrize("model", PASSES)
def test_replayed_answers_get_the_published_labels(api, serve, rows, model):
    run = api.evaluate(api.http_agent(replaying(serve, rows, model)), cases_of(rows), SCORING, concurrency=10)
    assert (run["items"], run["passed"], run["errors"], run["ungraded"]) == (1319, PASSES[model], 0, 0)
    labels = [row[model]["is_correct"] for row in rows.values()]
    assert [result["outcome"] == "passed" for result in run["results"]] == labels
