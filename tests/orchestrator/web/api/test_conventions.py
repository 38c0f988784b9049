import pytest

from tests.support.api import client, fields


@pytest.mark.parametrize(
    "body",
    ["{", '{"name": NaN}', b"\xff", "[" * 101 + "]" * 101, "[" * 100_000, '{"a": 1e99999999999999999999}'],
    ids=range(6),
)
def test_a_body_that_is_not_json_is_a_400(api, body):
    assert api.post("/evaluations/datasets", body, expect=400)["code"] == "invalid_json"


def test_an_unknown_key_is_named_even_where_no_body_is_needed(api, serve):
    agent = api.http_agent(serve("OK"))
    path = f"/agents/{agent['key']}/candidates/{api.candidate(agent)['id']}/publish"
    assert fields(api.post(path, {"force": True}, expect=400)) == ["force"]


@pytest.mark.parametrize("query", ["limit=0", "limit=1001", "offset=-1", "status=done", "datasetId=%00", "sort=name"])
def test_a_bad_query_names_its_parameter(api, query):
    assert fields(api.get(f"/evaluations/runs?{query}", expect=400)) == [query.partition("=")[0]]


def test_every_refusal_has_the_same_shape(api):
    errors = [
        api.get("/agents/", expect=404),
        api.get("/evaluations/runs/not-an-id", expect=404),
        api.call("DELETE", "/agents", expect=405),
        api.post("/agents", b" " * (64 * 2**20 + 1), expect=413),
        client(api.base).get("/agents").json(),
    ]
    assert [sorted(error) for error in errors] == [["code", "details", "message"]] * 5


def test_routes_keep_the_tags_that_generated_clients_are_grouped_by(shared):
    paths = client(shared.url).get("/api/v1/openapi.json").json()["paths"]
    tags = {tag for operations in paths.values() for operation in operations.values() for tag in operation["tags"]}
    assert " ".join(sorted(tags)) == (
        "Agents Agreement Audit Bindings Cache Candidates Choice Compare Connections Datasets Deletions Diagnoses "
        "Feedback Files Generations Imports Invitations Jobs Judges Monitoring Optimisations Outbound Playgrounds "
        "Preferences Processes Reports Results Review Robots Runs Schedules Sessions Slices Submissions Suites "
        "Summaries Tokens Webhooks Workspaces"
    )


def test_the_openapi_document_describes_bodies_and_replies(shared):
    document = client(shared.url).get("/api/v1/openapi.json").json()
    operations = {one["operationId"]: one for path in document["paths"].values() for one in path.values()}
    assert "DatasetRun" in str(operations["DatasetRuns_post"]["requestBody"])
    assert "minPassScore" in document["components"]["schemas"]["DatasetRun"]["properties"]
    assert document["components"]["schemas"]["RunShape"]["properties"]["passRate"]["type"] == "number"
    assert "Warning [" not in shared.output()
