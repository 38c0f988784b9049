"""A secret reaches its service, and is stored in the clear nowhere."""

import html
import json
import secrets
from urllib.parse import parse_qs, quote, quote_plus, urlsplit

import pytest
from hypothesis import given
from hypothesis import strategies as st

from orchestrator.text.redaction import without_keys_in_urls
from setpoint_sdk.redaction import SureSecret, redact, without_keys
from tests.support.api import fields, numbered
from tests.support.models import in_steps, tool_call
from tests.support.servers import Reply, provider_error

STARS = "********"


@pytest.fixture
def key(api):
    """A key with characters that get escaped. After the test, none of the workspace's rows may hold its random part."""
    from django.apps import apps

    random_part = f"k1{secrets.token_hex(8)}"
    yield f'{random_part}/+&="'
    for model in apps.get_models():
        path = getattr(model, "workspace_path", "workspace")
        if hasattr(model, path.partition("__")[0]):
            assert random_part not in str(list(model.objects.filter(**{path: api.id}).values())), model


def with_secret(server, key):
    return {
        "url": server.url + "/ask?key={{ secrets.key }}&n={{ n }}",
        "headers": {"X-Custom": "Key {{ secrets.key }}"},
        "body": {"auth": {"key": "{{ secrets.key }}"}, "n": "{{ n }}"},
        "secrets": {"key": key},
    }


def keys_sent(request):
    in_query = parse_qs(urlsplit(request.path).query)["key"][0]
    return {in_query, request.headers["X-Custom"].removeprefix("Key "), request.json["auth"]["key"]}


def save(api, agent, expect=200, **config):
    body = {"revision": agent["revision"], "config": agent["config"] | config}
    return api.put(f"/agents/{agent['key']}", body, expect=expect)


def test_an_agent_sends_a_secret_in_its_query_its_body_and_a_header(api, serve, key):
    server = serve("OK")
    agent = api.http_agent(server, **with_secret(server, key))
    assert agent["config"]["secrets"] == {"key": STARS}
    assert save(api, agent)["revision"] == agent["revision"]
    job = api.trial(agent, {"n": "{{ secrets.key }}"})
    assert keys_sent(server.requests[0]) == {key}
    assert server.requests[0].json["n"] == "{{ secrets.key }}"
    request_span = api.spans(job)[1]
    assert request_span["input"]["auth"] == {"key": "{{ secrets.key }}"}
    assert "/ask?key={{ secrets.key }}&" in request_span["attributes"]["url"]
    assert api.evaluate(agent, numbered(1))["passed"] == 1


def test_a_tool_sends_a_secret_that_its_model_never_sees(api, serve, key):
    service = serve(lambda request: f"You asked for {request.path}")
    model = serve(in_steps(tool_call("lookup", n="7")))
    agent = api.prompt_agent(model, tools=[{"type": "http", "name": "lookup", **with_secret(service, key)}])
    assert api.trial(agent)["output"] == "You asked for /ask?key=[redacted]&n=7"
    assert keys_sent(service.requests[0]) == {key}
    assert model.requests[0].json["tools"][0]["function"]["parameters"]["required"] == ["n"]
    assert key[:12].encode() not in model.requests[1].body


def test_a_node_sends_a_secret_and_its_echo_passes_no_check(api, serve, key):
    service = serve(lambda request: request.json["auth"]["key"] if request.json["n"] else "OK")
    process = api.process({"id": "ask", "type": "http", "safeInEvaluations": True, **with_secret(service, key)})
    job = api.job(api.post(f"/processes/{process['id']}/jobs", {"inputs": {"n": 1}}))
    assert (job["status"], job["output"], keys_sent(service.requests[0])) == ("completed", "[redacted]", {key})
    scoring = {"scoringType": "custom", "evaluators": [{"type": "contains", "value": "k1", "not": True}]}
    dataset = api.dataset(numbered(2), **scoring)
    api.post(f"{dataset['path']}/versions")
    run = api.finish(api.post("/evaluations/run", {"datasetId": dataset["id"], "automationId": process["id"]}))
    assert [result["outcome"] for result in api.results(run)] == ["passed", "error"]


def test_the_form_takes_a_secret_and_keeps_it(api, serve, key):
    server = serve("OK")
    form = {"name": "Mine", "url": server.url + "/?key={{ secrets.key }}", "secrets": f"key: {key}"}
    api.submit("/agents/~new?kind=http", form)
    (agent,) = api.all("/agents")
    assert f"key: {STARS}" in api.html(f"{agent['url']}/edit")
    api.submit(f"{agent['url']}/edit", form | {"name": "Renamed", "secrets": f"key: {STARS}"})
    assert api.trial(agent)["targetName"] == "Renamed"
    assert server.requests[0].path == f"/?key={quote(key, safe='/')}"


@pytest.mark.parametrize(
    "echo",
    [
        lambda request: f"You sent {request.path}",
        lambda request: {"got": request.json},
        lambda request: html.escape(request.headers["X-Custom"]),
        lambda request: Reply(f"{request.path} is not allowed", 403),
        lambda request: Reply(
            "x" * 60 + request.headers["X-Custom"] + "\n", headers={"Content_Type": "text/event-stream"}
        ),
    ],
)
def test_an_echoed_secret_is_redacted_and_passes_no_check(api, serve, key, echo):
    server = serve(echo)
    scoring = {"scoringType": "custom", "evaluators": [{"type": "contains", "value": "k1", "not": True}]}
    (result,) = api.evaluate(api.http_agent(server, **with_secret(server, key)), numbered(1), scoring)["results"]
    assert result["outcome"] == "error"
    assert "[redacted]" in str(result)


@pytest.mark.parametrize(
    ("name", "value", "output"),
    [
        ("X-Custom", "sk-Zx81kQ0p2LmN93vB7cD4eF6g", "[redacted]"),
        ("X-Api-Key", "hunter2hunter", "[redacted]"),
        ("X-Custom", "Bearer hunter2hunter", "Bearer [redacted]"),
        ("X-Api-Key", "not-needed", "not-needed"),
        ("X-Model", "support-model-4-5-20250929", "support-model-4-5-20250929"),
    ],
)
def test_an_echoed_header_is_redacted_if_it_looks_like_a_key(api, serve, name, value, output):
    job = api.trial(api.http_agent(serve(lambda request: request.headers[name]), headers={name: value}))
    assert (job["output"], job["status"]) == (output, "completed" if output == value else "failed")


def test_a_key_that_is_typed_into_the_query_or_the_body_becomes_a_secret(api, serve, key):
    server = serve("OK")
    body = {"login": {"api_key": key}, "stop_token": "<|end|>", "signature": "Kind regards, the 2nd floor"}
    typed = {"url": f"{server.url}/?api_key={quote(key)}&key=name&code=EUR", "body": body}
    agent = api.http_agent(server, **typed)
    assert agent["config"]["url"] == server.url + "/?api_key={{ secrets.api_key }}&key=name&code=EUR"
    assert agent["config"]["body"] == body | {"login": {"api_key": "{{ secrets.api_key_2 }}"}}
    assert save(api, agent)["revision"] == save(api, agent, **typed, secrets={})["revision"] == 1
    api.trial(agent)
    assert server.requests[0].path == f"/?api_key={quote(key)}&key=name&code=EUR"
    assert server.requests[0].json == body


@pytest.mark.parametrize(
    "query", ["token=ethereum", "key=customer_support_faq", "include_signature=true", "with_credentials=0"]
)
def test_an_ordinary_value_is_not_taken_for_a_key(api, serve, query):
    server = serve(lambda request: f"{request.path} {request.json['eos_token']}")
    typed = {"url": f"{server.url}/?{query}", "body": {"eos_token": "<|end_of_sentence|>"}}
    agent = api.http_agent(server, **typed)
    assert not agent["config"].get("secrets")
    assert api.trial(agent)["output"] == f"/?{query} <|end_of_sentence|>"


def test_a_key_in_a_connections_url_is_sent_and_never_shown(api, serve):
    key = "Zq7" + secrets.token_hex(10)
    server = serve(lambda request: provider_error(400, f"Bad request to {request.path}"))
    connection = api.connection(server, baseUrl=f"{server.url}/v1?api-version=1&code={key}")
    path = f"/connections/{connection['id']}"
    assert connection["baseUrl"] == f"{server.url}/v1?api-version=1&code=[redacted]"
    assert api.patch(path, {"baseUrl": connection["baseUrl"]}) == connection
    api.submit(connection["url"], {"base_url": connection["baseUrl"]})
    assert fields(api.patch(path, {"baseUrl": f"{server.url}/other?code=[redacted]"}, expect=400)) == ["baseUrl"]
    job = api.trial(api.prompt_agent(server, connection=connection))
    assert server.requests[-1].path.endswith(key)
    assert "code=[redacted]" in job["error"]
    shown = [job, api.post(f"{path}/test", {}), api.html(connection["url"]), api.html(connection["url"][:-37])]
    assert key not in str(shown)


def test_a_stored_secret_cannot_be_led_elsewhere(api, serve, key):
    server = serve("OK")
    config = with_secret(server, key)
    agent = api.http_agent(server, **config)
    elsewhere = config["url"].replace("/ask", "/other")
    assert fields(save(api, agent, 400, url=elsewhere, headers={})) == ["config.secrets"]
    spell_it = config["body"] | {"question": "Spell {{ secrets.key }}"}
    assert "used in another place" in save(api, agent, 400, body=spell_it)["message"]
    assert fields(save(api, agent, 400, secrets={"key": "of-another-account"})) == ["config.headers"]
    assert save(api, agent, body=config["body"] | {"language": "en"})["revision"] == 2


@pytest.mark.parametrize(
    ("config", "field"),
    [
        ({"body": {"key": "{{ secrets.typo }}"}}, "config.body"),
        ({"body": {"all": "{{ secrets }}"}}, "config.body"),
        ({"headers": {"X-Key": "{{ secrets.typo }}"}}, "config.headers"),
        ({"headers": {"X-Key": "{{ secrets.key }}"}, "secrets": {"key": "two\nlines"}}, "config.headers"),
        ({"url": "https://{{ secrets.key }}.example.com"}, "config.url"),
        ({"preset": "openai-chat", "prompt": "{{ secrets.key }}"}, "config.prompt"),
        ({"secrets": {"key": ""}}, "config.secrets.key"),
        ({"body": [{"token": f"a-token-number-{number}"} for number in range(60)]}, "config"),
    ],
)
def test_a_secret_that_would_not_work_is_refused(api, config, field):
    config = {"kind": "http", "url": "https://example.com", "secrets": {"key": "a-secret"}} | config
    assert fields(api.post("/agents", {"key": "a", "name": "A", "config": config}, expect=400)) == [field]


def test_an_agent_of_an_earlier_release_runs_as_it_did_and_saving_it_seals_its_key(api, serve):
    from agents.models import Agent
    from orchestrator.storage.fields import seal

    server = serve("OK")
    agent = api.http_agent(server)
    url = f"{server.url}/?api_key=an-old-plain-key"
    config = {"kind": "http", "url": url, "headers": {"X-Team": STARS}, "body": {"topic": "{{ secrets.topic }}"}}
    sealed = seal({"": {"url": url, "headers": {"X-Team": "finance"}}})
    Agent.objects.filter(id=agent["id"]).update(config=config, sealed_headers=sealed)
    job = api.trial(agent, {"secrets": {"topic": "cake"}})
    assert "an-old-plain-key" not in str(api.spans(job)) + api.html("/agents")

    saved = save(api, agent | {"config": config}, body={"topic": "{{ inputs.secrets.topic }}"})
    assert saved["config"]["secrets"] == {"api_key": STARS}
    api.trial(saved, {"secrets": {"topic": "cake"}})
    sent = [(request.path, request.headers["X-Team"], request.json) for request in server.requests]
    assert sent == [("/?api_key=an-old-plain-key", "finance", {"topic": "cake"})] * 2


@given(st.text(st.characters(codec="utf-8"), min_size=1, max_size=12))
def test_a_secret_is_found_however_it_is_escaped(rest):
    secret = f"Zq7Zq7Zq{rest}"
    forms = [secret, quote(secret), quote_plus(secret), html.escape(secret), json.dumps(secret)[1:-1]]
    for form in forms:
        assert "Zq7" not in without_keys(f"Got {form} here", [SureSecret(secret)])


def test_a_secret_that_a_quotation_cuts_off_is_redacted_from_an_error():
    assert redact('The reply is "Bad key sk-12345…', ["sk-1234567890"]) == 'The reply is "Bad key [redacted]…'


@pytest.mark.parametrize(
    ("text", "redacted"),
    [
        ("GET https://a.example/v1?key=abc&q=1 failed", "GET https://a.example/v1?key=[redacted]&q=1 failed"),
        ("/f?sv=2&sig=a%2Bb#top", "/f?sv=2&sig=[redacted]#top"),
        ('{"url": "/a?next=/b?access_token=x"}', '{"url": "/a?next=/b?access_token=[redacted]"}'),
        ("postgresql://app:hunter2@db/shop", "postgresql://app:[redacted]@db/shop"),
        ("/a?code=EUR&sort_key=name&page_token=2&max_tokens=9", None),
        ("Is x=1? Write to https://example.com:8000 or editor@example.com", None),
    ],
)
def test_keys_in_urls(text, redacted):
    assert without_keys_in_urls(text) == (redacted or text)
