from orchestrator.traces.conventions import read_span
from orchestrator.traces.received import SentSpan
from tests.support.spans import export, model_span

ID = "cd" * 16
URL = "https://maps.example.com/find?key=hush&q=Oslo"


def read(attributes, name="step", error=None):
    return read_span(SentSpan(ID, "1", None, name, 0, 1, error, attributes, {}))


def test_attributes_that_are_named_like_secrets_are_redacted():
    names = ["github.token", "slackToken", "token", "aws.access_key", "ssh.private-key", "db.connection_string"]
    assert read(dict.fromkeys(names, "hush"))["attributes"] == dict.fromkeys(names, "[redacted]")
    nested = read({"config": {"token": "hush", "retries": 3}, "github.token": ["hush"]})
    assert nested["attributes"] == {"config": {"token": "[redacted]", "retries": 3}, "github.token": ["[redacted]"]}


def test_counts_of_tokens_and_ordinary_keys_are_kept():
    attributes = {
        "gen_ai.usage.input_tokens": 7,
        "llm.token_count.total": "9",
        "gen_ai.server.time_to_first_token": "0.2",
        "app.token": 3,
        "gen_ai.token.type": "input",
        "cache.key": "orders",
        "session.id": "chat-1",
    }
    assert read(attributes)["attributes"].items() >= attributes.items()


def test_a_key_in_a_url_is_redacted_wherever_it_is_only_shown():
    stored = read({"url.full": URL, "url.query": "key=hush&q=Oslo"}, name=f"GET {URL}", error=f"403 for {URL}")
    assert "hush" not in str(stored)
    assert stored["attributes"]["url.query"] == "key=[redacted]&q=Oslo"


def test_what_checks_read_stays_so_that_they_find_a_leak():
    tool = {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": "fetch",
        "gen_ai.tool.call.arguments": '{"token": "hush"}',
        "gen_ai.tool.call.result": URL,
    }
    stored = read(tool)
    assert (stored["input"], stored["output"]) == ({"token": "hush"}, URL)


def test_an_export_is_redacted_before_it_is_stored(api):
    export(api, model_span(ID, None, github__token="hush", url__full=URL))
    shown = str(api.get(f"/traces/{ID}"))
    assert "hush" not in shown
    assert "q=Oslo" in shown
