import json
from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest

from orchestrator.errors import Conflict
from setpoint.cli import client as cli
from setpoint_sdk import Unreachable
from tests.support.api import numbered
from tests.support.servers import Reply


def post(api, path, key, body=None, **options):
    return api.http.post(path, json=body, headers={"Idempotency-Key": key}, **options)


@pytest.fixture
def runs_path(api, serve):
    dataset = api.dataset(numbered(1), api.http_agent(serve("OK")))
    api.post(f"{dataset['path']}/versions")
    return f"{dataset['path']}/runs"


def test_simultaneous_requests_with_one_key_start_one_run(api, runs_path):
    with ThreadPoolExecutor(6) as pool:
        replies = list(pool.map(lambda _: post(api, runs_path, "key"), range(6)))
    assert len({(reply.status_code, reply.headers["Content-Type"], reply.text) for reply in replies}) == 1
    assert sum("Idempotent-Replayed" in reply.headers for reply in replies) == 5
    assert [run["id"] for run in api.all(runs_path)] == [replies[0].json()["id"]]
    assert post(api, runs_path, "another").json()["number"] == 2


def test_a_key_cannot_be_used_for_another_request(api, runs_path):
    post(api, runs_path, "key", {"repeats": 1})
    for reply in (post(api, runs_path, "key", {"repeats": 2}), post(api, "/tokens", "key", {"repeats": 1})):
        assert (reply.status_code, reply.json()["code"]) == (409, "idempotency_key_reused")
    assert len(api.all(runs_path)) == 1


def test_a_refused_request_leaves_its_key_free(api, runs_path):
    assert post(api, runs_path, "key", {"repeats": "many"}).status_code == 400
    assert post(api, runs_path, "key", {"maxRegressions": 0}).is_client_error
    assert post(api, runs_path, "key", {"repeats": 2}).status_code == 201


def test_a_key_belongs_to_its_token(api, new_member):
    theirs = post(new_member(api, "viewer"), "/tokens", "key", {"name": "CI"})
    ours = post(api, "/tokens", "key", {"name": "CI"})
    assert theirs.json()["id"] != ours.json()["id"]


def test_an_upload_is_known_by_its_content(api):
    dataset = api.dataset([])
    files = [("a.jsonl", json.dumps(numbered(2)[number])) for number in (0, 0, 1)]
    replies = [post(api, f"{dataset['path']}/import", "key", files={"file": file}) for file in files]
    assert [reply.status_code for reply in replies] == [201, 201, 409]
    assert len(api.items(dataset)) == 1


@pytest.mark.parametrize("key", ["", "two words", "k" * 256])
def test_a_malformed_key_is_refused(api, key):
    assert post(api, "/tokens", key, {"name": "CI"}).json()["details"][0]["field"] == "Idempotency-Key"


def test_a_request_whose_server_died_after_its_effect_is_not_done_again(shared, monkeypatch):
    from orchestrator.models import HandledRequest
    from orchestrator.web.idempotency import once
    from orchestrator.web.idempotency.keys import RequestKey

    monkeypatch.setattr(once, "LONGEST_WAIT_SECONDS", 0.1)
    key = RequestKey.derive("died", None)
    HandledRequest.objects.create(id=key.id, content_digest=key.content_digest)
    with pytest.raises(Conflict, match="no reply yet"):
        once.respond_once(key, once.Caller("caller"), lambda: pytest.fail("It was done again"))


def test_the_document_offers_the_header_on_every_post(api):
    paths = api.http.get(f"{api.url}/api/v1/openapi.json").json()["paths"]
    for operations in paths.values():
        for method, operation in operations.items():
            names = [parameter["name"] for parameter in operation.get("parameters", ())]
            assert ("Idempotency-Key" in names) == (method == "post")


class LosesFirstReply(httpx2.HTTPTransport):
    has_lost_one = False

    def handle_request(self, request):
        reply = super().handle_request(request)
        if request.method == "POST" and not self.has_lost_one:
            self.has_lost_one = True
            reply.close()
            raise httpx2.ReadError("The connection was reset")
        return reply


def test_sp_tries_again_after_a_lost_reply_and_starts_one_run(api, runs_path):
    run = cli.Client(api.url, api.token, LosesFirstReply()).post(runs_path)
    assert [found["id"] for found in api.all(runs_path)] == [run["id"]]


def test_sp_does_not_try_again_on_a_server_that_knows_no_keys(serve):
    me = {"tenantId": "tenant", "workspaceId": "workspace"}
    server = serve(lambda request: me if request.path.endswith("/me") else Reply("", 502))
    with pytest.raises(Unreachable):
        cli.Client(server.url, "token").post("/runs")
    assert len(server.requests) == 2
