import pytest

from tests.support.api import fields, numbered
from tests.support.servers import Reply

SECRET = "a-long-secret-for-the-agent"
JSON = {"Content_Type": "application/json"}


def test_a_body_template_keeps_types_and_text(api, serve):
    server = serve({"result": {"text": "OK"}})
    body = {"q": "Ask: {{ text }}", "n": "{{ n }}", "all": ["{{ inputs }}"], "fixed": 1}
    inputs = {"text": 'a "b"\n{{ n }}', "n": 3}
    assert api.trial(api.http_agent(server, body=body, outputPath="result.text"), inputs)["output"] == "OK"
    assert server.requests[0].json == {"q": 'Ask: a "b"\n{{ n }}', "n": 3, "all": [inputs], "fixed": 1}


@pytest.mark.parametrize(
    ("reply", "output"),
    [
        (Reply('"quoted"', headers=JSON), "quoted"),
        (Reply('"quoted"'), '"quoted"'),
        (Reply('{"a":1}', headers=JSON), '{"a":1}'),
        (Reply("Köln".encode("latin-1"), headers={"Content_Type": "text/plain; charset=latin-1"}), "Köln"),
    ],
)
def test_the_reply_is_the_answer(api, serve, reply, output):
    assert api.trial(api.http_agent(serve(reply)))["output"] == output


@pytest.mark.parametrize(
    ("reply", "path", "words"),
    [
        ({"other": 1}, "text", 'nothing at "text"'),
        ({"text": None}, "text", "null"),
        ("prose", "text", "not valid JSON"),
        (Reply('{"a": ', headers=JSON), None, "not valid JSON"),
        (b"\xff\xfe", None, "not UTF-8"),
        (Reply("", 204), None, "no content"),
        (Reply("Who?", 403), None, "HTTP 403: Who?"),
    ],
)
def test_an_unusable_reply_is_an_error(api, serve, reply, path, words):
    job = api.trial(api.http_agent(serve(reply), outputPath=path))
    assert job["status"] == "failed"
    assert words in job["error"]


def test_redirects_are_not_followed(api, serve):
    elsewhere = serve("OK")
    job = api.trial(api.http_agent(serve(Reply("", 307, {"Location": elsewhere.url}))))
    assert (job["status"], elsewhere.requests) == ("failed", [])


def test_cookies_do_not_carry_over_between_cases(api, serve):
    server = serve(Reply("OK", headers={"Set_Cookie": "memory=1"}))
    api.evaluate(
        api.agent({"kind": "http", "url": server.url.replace("127.0.0.1", "localhost")}), numbered(3), concurrency=1
    )
    assert [request.headers["Cookie"] for request in server.requests] == [None] * 3


def test_a_production_call_that_may_have_acted_is_not_repeated(api, serve):
    server = serve(Reply("Down", 500))
    agent = api.http_agent(server)
    api.publish(agent)
    assert api.job(api.post(f"/agents/{agent['key']}/runs", {"inputs": {}}))["status"] == "failed"
    assert [request.headers["X-Setpoint-Traffic"] for request in server.requests] == ["production"]


def test_headers_are_sent_and_never_shown_or_stored_in_clear(api, serve):
    from agents.models import Agent, Candidate

    server = serve("OK")
    agent = api.http_agent(server, headers={"Authorization": f"Bearer {SECRET}"})
    changed = api.put(f"/agents/{agent['key']}", {"revision": 1, "config": agent["config"] | {"timeoutSeconds": 9}})
    candidate = api.candidate(agent)
    api.trial(agent)
    assert server.requests[0].headers["Authorization"] == f"Bearer {SECRET}"
    rows = [*Agent.objects.filter(id=agent["id"]).values(), *Candidate.objects.filter(agent=agent["id"]).values()]
    assert SECRET not in str(
        [agent, changed, candidate, rows, api.html(f"{agent['url']}/edit"), api.html(agent["url"])]
    )


def test_stored_headers_do_not_follow_a_new_url(api, serve):
    agent = api.http_agent(serve("OK"), headers={"Authorization": SECRET})
    body = {"revision": 1, "config": agent["config"] | {"url": serve("OK").url}}
    assert fields(api.put(f"/agents/{agent['key']}", body, expect=400)) == ["config.headers"]


def test_an_answer_that_holds_the_agents_key_is_an_error_without_it(api, serve):
    agent = api.http_agent(serve(f"The key is {SECRET}"), headers={"Authorization": f"Bearer {SECRET}"})
    scoring = {"evaluators": [{"type": "contains", "value": "a-long-secret", "not": True}]}
    result = api.evaluate(agent, numbered(1), scoring)["results"][0]
    assert (result["outcome"], result["output"]) == ("error", "The key is [redacted]")


def test_a_part_of_a_cookie_that_is_quoted_back_is_removed(api, serve):
    agent = api.http_agent(serve(Reply(f"Bad session {SECRET}", 401)), headers={"Cookie": f"session={SECRET}; a=b"})
    assert api.trial(agent)["error"].endswith("Bad session [redacted]")
