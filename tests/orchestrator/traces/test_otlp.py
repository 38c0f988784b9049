import gzip
import json
import secrets

import pytest
from google.rpc.status_pb2 import Status

from tests.support.api import client
from tests.support.spans import export, export_body, exporter, model_span, span, tool_span

JSON = {"Content-Type": "application/json"}


@pytest.fixture
def trace():
    return secrets.token_hex(16)


def test_a_foreign_trace_is_a_production_run_whatever_the_order_of_its_spans(api, serve, trace):
    agent = api.http_agent(serve("OK"))
    root = span(trace.upper(), gen_ai__operation__name="invoke_agent", gen_ai__agent__name=agent["key"])
    said = {"gen_ai__input__messages": "Where is 7?", "gen_ai__output__messages": "It is sent."}
    messages = {
        name: json.dumps([{"role": role, "parts": [{"type": "text", "content": text}]}])
        for (name, text), role in zip(said.items(), ("user", "assistant"), strict=True)
    }
    children = [tool_span(trace, root, "lookup"), model_span(trace, root, **messages)]
    for batch in (children, [root], children):
        assert export(api, *batch) == {}
    (job,) = api.all(f"/agents/{agent['key']}/runs?traffic=production")
    assert (job["traceId"], job["inputs"], job["output"]) == (trace, {"input": "Where is 7?"}, "It is sent.")
    assert (job["inputTokens"], job["cost"] > 0) == (100, True)
    assert [one["kind"] for one in api.spans(job)] == ["agent", "tool", "model"]
    assert job["id"] in api.html("/agent-runs")

    dataset = api.dataset([], agent)
    api.post(f"{dataset['path']}/captures", {"jobIds": [job["id"]]})
    (item,) = api.all(f"{dataset['path']}/items")
    assert (item["expectedOutput"], item["sourceTraceId"]) == ("It is sent.", trace)
    assert job["url"] in api.html(f"{dataset['path']}/cases/{item['id']}")


def test_openinference_names_are_read(api, trace):
    root = span(trace, openinference__span__kind="CHAIN", input__value='{"q": "Hi"}', output__value="Hello")
    model = span(
        trace,
        root,
        openinference__span__kind="LLM",
        llm__model_name="own",
        llm__token_count__prompt=7,
        llm__token_count__completion=3,
        llm__cost__total=0.25,
        llm__input_messages__0__message__role="user",
        llm__input_messages__0__message__content="<b>Hi</b>",
        llm__output_messages__0__message__role="assistant",
        llm__output_messages__0__message__tool_calls__0__tool_call__function__name="greet",
    )
    tool = span(
        trace, root, status={"code": 2}, openinference__span__kind="TOOL", tool__name="greet", input__value="{}"
    )
    export(api, root, model, tool)
    (job,) = api.all("/jobs")
    assert (job["targetName"], job["inputs"], job["output"], job["cost"]) == ("shop", {"q": "Hi"}, "Hello", 0.25)
    _, model, tool = api.spans(job)
    assert (model["messages"][0], model["asksForTools"]) == ({"role": "user", "content": "<b>Hi</b>"}, ["greet"])
    assert (tool["name"], tool["input"], tool["error"]) == ("greet", {}, "It failed.")
    assert "&lt;b&gt;Hi" in api.html(job["url"])


def test_a_call_that_two_libraries_report_is_counted_once(api, trace):
    outer = model_span(trace, None)
    tool = tool_span(trace, outer, "research")
    embedding = span(trace, tool, gen_ai__operation__name="embeddings", gen_ai__usage__input_tokens=5)
    export(api, outer, model_span(trace, outer), tool, model_span(trace, tool), embedding)
    (job,) = api.all("/jobs")
    assert (job["inputTokens"], "embeddings" in api.html(job["url"])) == (200, True)


def test_recorded_headers_are_not_kept(api, trace):
    export(api, model_span(trace, None, http__request__header__x_tenant="hidden-value", db__password="hidden-value"))
    assert "hidden-value" not in str(api.get(f"/traces/{trace}"))


def test_traces_without_an_agents_span_are_not_listed_and_none_crosses_workspaces(api, new_workspace, trace):
    export(api, span(secrets.token_hex(16), name="GET /health"))
    export(new_workspace(), model_span(trace, None))
    assert api.all("/jobs") == []
    api.get(f"/traces/{trace}", expect=404)


def test_odd_values_are_stored_and_shown(api, trace):
    odd = model_span(
        trace, None, gen_ai__usage__input_tokens=-1, items="\x00", gen_ai__input__messages='[1, {"parts": 2}]'
    )
    odd |= {"name": "\x00", "startTimeUnixNano": 2**64 - 1}
    odd["attributes"].append({"key": "nan", "value": {"doubleValue": "NaN"}})
    circle = span(trace, "ab" * 8) | {"spanId": "ab" * 8}
    export(api, odd, circle, service="a\x00b")
    (job,) = api.all("/jobs")
    assert (job["targetName"], job["inputTokens"]) == ("ab", None)
    assert "nan" in api.html(job["url"])


def test_bad_spans_are_refused_one_by_one(api, trace):
    reply = export(api, model_span(trace, None), span("00" * 16), span("ab"))
    assert reply["partialSuccess"]["rejectedSpans"] == "2"


def test_the_protocols_own_answers(api, new_member, trace):
    def post(content, sender=None, **headers):
        return (sender or exporter(api)).post("/v1/traces", content=content, headers=JSON | headers)

    body = json.dumps(export_body(model_span(trace, None)) | {"unknown": 1}).encode()
    assert post(gzip.compress(body), **{"Content-Encoding": "gzip"}).status_code == 200
    assert post(body, client(api.url)).status_code == 401
    assert post(body, exporter(new_member(api, "viewer"))).status_code == 403
    assert {post(junk).status_code for junk in (b"{", b"[]", b"[" * 100_000, b'{"traceId": 1}', b'"a"')} == {400}
    assert post(gzip.compress(body)[:-9], **{"Content-Encoding": "gzip"}).status_code == 400
    assert post(gzip.compress(b" " * (64 * 2**20 + 1), 1), **{"Content-Encoding": "gzip"}).status_code == 413
    empty, broken = (post(content, **{"Content-Type": "application/x-protobuf"}) for content in (b"", b"\xff"))
    assert (empty.status_code, empty.content, broken.status_code) == (200, b"", 400)
    assert "not an OTLP" in Status.FromString(broken.content).message


@pytest.mark.parametrize(
    ("content_type", "start", "entry", "times", "end", "said"),
    [
        ("application/json", b'{"resourceSpans":[', b"{},", 2_000_000, b"{}]}", "too many values"),
        ("application/x-protobuf", b"", b"\n\0", 30_000_000, b"", "too many values"),
        ("application/x-protobuf", b"", b"\n\x04\x12\x02\x12\0", 100_001, b"", "100,000 spans"),
    ],
)
def test_an_export_of_countless_tiny_parts_is_refused(api, content_type, start, entry, times, end, said):
    headers = {"Content-Type": content_type, "Content-Encoding": "gzip"}
    reply = exporter(api).post("/v1/traces", content=gzip.compress(start + entry * times + end, 1), headers=headers)
    assert (reply.status_code, said in reply.text) == (413, True)
