import pytest

from tests.support.api import fields
from tests.support.servers import completion


def test_a_key_is_stored_encrypted(api, serve):
    from agents.models import Connection

    connection = api.connection(serve("OK"), apiKey="the-secret-key")
    assert connection["hasApiKey"]
    assert "the-secret-key" not in str([connection, Connection.objects.filter(id=connection["id"]).values().get()])


def test_a_stored_key_is_not_sent_to_a_new_url(api, serve):
    first, second = serve(completion("OK")), serve(completion("OK"))
    connection = api.connection(first, apiKey="the-secret-key")
    agent = api.prompt_agent(first, connection=connection)
    api.submit(connection["url"], {"base_url": connection["baseUrl"], "api_key": ""})
    api.trial(agent)
    assert not api.patch(f"/connections/{connection['id']}", {"baseUrl": second.url})["hasApiKey"]
    api.trial(agent)
    assert ["the-secret-key" in str(server.requests[0].headers) for server in (first, second)] == [True, False]


@pytest.mark.parametrize(
    ("provider", "listing"),
    [
        ("openai-compatible", {"data": [{"id": "b"}, {"id": "a"}]}),
        ("anthropic", {"data": [{"id": "b"}, {"id": "a"}], "has_more": False}),
        ("google", {"models": [{"name": "models/b"}, {"name": "models/a"}]}),
    ],
)
def test_the_test_lists_models(api, serve, provider, listing):
    check = api.post(f"/connections/{api.connection(serve(listing), provider)['id']}/test")
    assert (check["ok"], check["models"]) == (True, ["a", "b"])


def test_the_test_asks_a_named_model_and_reports_failure(api, serve):
    server = serve(completion("OK"))
    path = f"/connections/{api.connection(server)['id']}/test"
    assert api.post(path, {"model": "small"})["ok"]
    assert server.requests[0].json["model"] == "small"
    assert not api.post(path)["ok"]
    server.shutdown()
    server.server_close()
    assert "Could not connect" in api.post(path, {"model": "small"})["message"]


def test_a_connection_in_use_cannot_be_deleted(api, serve):
    used, unused = api.connection(serve("OK")), api.connection(serve("OK"))
    api.prompt_agent(None, connection=used)
    assert api.call("DELETE", f"/connections/{used['id']}", expect=409)["code"] == "connection_in_use"
    api.call("DELETE", f"/connections/{unused['id']}")
    assert api.all("/connections") == [used]


@pytest.mark.parametrize(
    ("body", "field"),
    [
        ({"name": "a:b", "provider": "openai"}, "name"),
        ({"name": "a", "provider": "other"}, "provider"),
        ({"name": "a", "provider": "azure"}, "baseUrl"),
        ({"name": "a", "provider": "openai", "baseUrl": "localhost:11434"}, "baseUrl"),
        ({"name": "a", "provider": "openai", "apiKey": "two\nlines"}, "apiKey"),
    ],
)
def test_a_bad_connection_names_its_field(api, body, field):
    assert fields(api.post("/connections", body, expect=400)) == [field]
