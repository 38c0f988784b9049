import re
import secrets
from datetime import timedelta

import pytest
from django.utils import timezone
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest, ExportLogsServiceResponse

from orchestrator.feedback import actions
from orchestrator.feedback.models import Feedback
from tests.evals.deleting.searching import assert_gone, delete, new_marker, tables_with
from tests.orchestrator.access.routes import API
from tests.support.api import client, fields
from tests.support.conversations import send_turn, turn_spans
from tests.support.spans import export, exporter, span

DOWN = {"name": "thumbs", "value": False}


def ratings(api, query=""):
    return [(item["name"], item["value"], item["negative"], item["comment"]) for item in api.all(f"/feedback{query}")]


def in_a_browser(api):
    token = api.post("/tokens", {"name": "Widget", "scope": "feedback"})["token"]
    return client(api.base, headers={"Authorization": f"Bearer {token}", "Origin": "https://shop.example"})


@pytest.mark.parametrize(
    ("sent", "negative"),
    [
        ({"value": False}, True),
        ({"value": -1}, True),
        ({"value": 0.5}, False),
        ({"value": "Thumbs down"}, True),
        ({"value": "thumbsDown"}, True),
        ({"value": "👎🏽"}, True),
        ({"value": "-1"}, True),
        ({"value": "4"}, False),
        ({"value": "fine"}, False),
        ({"value": 2, "negative": True}, True),
    ],
)
def test_a_value_is_kept_as_it_was_sent(api, sent, negative):
    api.post(f"/traces/{send_turn(api, 's', 'Hello', 'Hi')}/feedback", {"name": "rating", **sent})
    assert ratings(api) == [("rating", sent["value"], negative, "")]


def test_words_count_in_the_mean_and_as_positive_just_as_true_and_false_do(api):
    traces = [send_turn(api, None, "Hello", "Hi") for _ in range(5)]
    for trace, value in zip(traces, ["up", "down", "down", "0", "so-so"], strict=True):
        api.post(f"/traces/{trace}/feedback", {"name": "thumbs", "value": value})
    buckets = api.all("/feedback/over-time?period=month")
    assert [(one["count"], one["negative"], one["mean"]) for one in buckets if one["count"]] == [(5, 3, 0.25)]
    assert [job["traceId"] for job in api.all("/jobs?feedback=positive")] == traces[:1]


def test_a_changed_rating_counts_as_given_today(api):
    path = f"/traces/{send_turn(api, None, 'Hello', 'Hi')}/feedback"
    api.post(path, DOWN | {"value": True})
    Feedback.objects.filter(workspace=api.id).update(created_at=timezone.now() - timedelta(days=3))
    api.post(path, DOWN)
    assert api.post("/review/feedback", {"period": "day"})["queued"] == 1


def test_a_key_in_an_events_explanation_is_redacted(api):
    (root,) = turn_spans("s", "Hello", "Hi")
    event = {"gen_ai__evaluation__name": "links", "gen_ai__evaluation__score__label": "fail"}
    explanation = "https://shop.example/orders?api_key=hunter2hunter2 is broken"
    export(api, root, span(root["traceId"], root, gen_ai__evaluation__explanation=explanation, **event))
    assert ratings(api) == [("links", "fail", True, "https://shop.example/orders?api_key=[redacted] is broken")]


def test_bad_feedback_is_refused(api):
    path = f"/traces/{secrets.token_hex(16)}/feedback"
    for change in ({"value": None}, {"value": [1]}, {"value": 1e300}, {"value": "x" * 201}, {"comment": "\0"}):
        assert fields(api.post(path, DOWN | change, expect=400)) == list(change)
    api.post(path, DOWN | {"comment": "x" * 70_000}, expect=413)
    assert ratings(api) == []


def test_a_second_rating_replaces_the_first_and_a_browser_cannot_replace_the_servers(api):
    path = f"/traces/{send_turn(api, 's', 'Hello', 'Hi')}/feedback"
    api.post(path, DOWN | {"comment": "Rude"})
    api.post(path, DOWN)
    assert ratings(api) == [("thumbs", False, True, "Rude")]
    browser = in_a_browser(api)
    browser.post(path, json=DOWN | {"comment": "Oops"})
    browser.post(path, json=DOWN | {"value": True})
    assert ratings(api) == [("thumbs", True, False, ""), ("thumbs", False, True, "Rude")]


def test_feedback_waits_a_day_for_its_trace(api, new_workspace):
    spans = turn_spans("s", "Hello", "Hi")
    never_sent = secrets.token_hex(16)
    for trace in (spans[0]["traceId"], never_sent):
        api.post(f"/traces/{trace}/feedback", DOWN)
    new_workspace().post(f"/traces/{spans[0]['traceId']}/feedback", DOWN | {"name": "of another workspace"})
    export(api, *spans)
    (turn,) = api.get("/sessions/s")["turns"]
    assert [(entry["name"], entry["jobId"]) for entry in turn["feedback"]] == [("thumbs", turn["jobId"])]

    Feedback.objects.filter(workspace=api.id).update(created_at=timezone.now() - timedelta(hours=25))
    actions.settle_waiting_feedback()
    assert [item["traceId"] for item in api.all("/feedback")] == [turn["traceId"]]


def test_a_feedback_token_can_use_no_other_route(api):
    browser = in_a_browser(api)
    examples = {"uuid": api.id, "int": "1", "trace": "a" * 32}
    refused = [browser.get(f"{api.url}/api/v1/me")]
    refused += [browser.post(f"{api.url}/v1/{signal}", json={}) for signal in ("traces", "logs")]
    for route, methods in API.items():
        path = re.sub(r"<(\w+):\w+>", lambda match: str(examples.get(match[1], "a")), route)
        if route != "traces/<trace:trace_id>/feedback":
            refused += [browser.request(method, f"/{path}") for method in methods]
    assert {reply.status_code for reply in refused} == {403}
    assert not any("access-control-allow-origin" in reply.headers for reply in refused)


def test_a_feedback_token_works_across_origins_and_learns_nothing(api, new_member):
    browser = in_a_browser(api)
    known = send_turn(api, None, "Hello", "Hi")
    deleted = send_turn(api, None, "Hello", "Hi")
    api.call("DELETE", f"/traces/{deleted}")
    replies = [browser.post(f"/traces/{trace}/feedback", json=DOWN) for trace in (known, deleted, "b" * 32)]
    assert len({(reply.status_code, reply.text) for reply in replies}) == 1
    path = f"/traces/{known}/feedback"
    replies += [client(api.base).options(path), client(api.base).post(path), browser.post(path, json={})]
    assert [reply.status_code for reply in replies[2:]] == [201, 204, 401, 400]
    assert {reply.headers["access-control-allow-origin"] for reply in replies} == {"*"}
    new_member(api, "viewer").post("/tokens", {"name": "Widget", "scope": "feedback"}, expect=403)


def test_a_feedback_token_is_bounded_and_crowds_out_no_other(api):
    browser = in_a_browser(api)
    path = f"/traces/{send_turn(api, None, 'Hello', 'Hi')}/feedback"
    statuses = [browser.post(path, json=DOWN | {"name": f"n{number}"}).status_code for number in range(51)]
    assert (statuses, len(ratings(api))) == ([201] * 51, 50)  # a deleted trace would never give a 409
    api.post(path, DOWN)

    waiting = {"workspace_id": api.id, "source": "browser", "name": "thumbs", "value": True, "is_negative": False}
    traces = (secrets.token_hex(16) for _ in range(actions.MOST_WAITING))
    Feedback.objects.bulk_create(Feedback(trace_id=trace, **waiting) for trace in traces)
    assert browser.post(f"/traces/{'c' * 32}/feedback", json=DOWN).status_code == 201  # as for a stored trace
    assert len(ratings(api, f"?traceId={'c' * 32}")) == 1
    assert Feedback.objects.filter(workspace=api.id, job=None).count() == actions.MOST_WAITING
    api.post(f"/traces/{'c' * 32}/feedback", DOWN)
    Feedback.objects.filter(workspace=api.id, job=None, value=True).update(source="api")
    api.post(f"/traces/{'d' * 32}/feedback", DOWN, expect=429)
    Feedback.objects.filter(workspace=api.id).delete()

    statuses = [browser.post(path).status_code for _ in range(550)]
    assert statuses[-3:] == [400, 429, 429]


def test_evaluation_events_on_spans_become_feedback_once(api):
    (root,) = turn_spans("s", "Hello", "Hi")
    event = span("", gen_ai__evaluation__name="toxicity", gen_ai__evaluation__score__value=0.1)["attributes"]
    event += span("", gen_ai__evaluation__score__label="pass", gen_ai__evaluation__explanation="Kind")["attributes"]
    root["events"] = [{"name": "gen_ai.evaluation.result", "attributes": event}]
    own_span = span(root["traceId"], root, gen_ai__evaluation__name="thumbs", gen_ai__evaluation__score__label="down")
    without_a_score = span(root["traceId"], root, gen_ai__evaluation__name="broken")
    export(api, root, own_span)
    assert "score.value" in export(api, root, own_span, without_a_score)["partialSuccess"]["errorMessage"]
    assert ratings(api) == [("thumbs", "down", True, ""), ("toxicity", 0.1, False, "Kind")]


def test_evaluation_events_in_logs_become_feedback(api):
    request = ExportLogsServiceRequest()
    records = request.resource_logs.add().scope_logs.add().log_records
    records.add().body.string_value = "An ordinary line"
    for trace in (send_turn(api, "s", "Hello", "Hi"), ""):
        record = records.add(event_name="gen_ai.evaluation.result", trace_id=bytes.fromhex(trace))
        record.attributes.add(key="gen_ai.evaluation.name").value.string_value = "thumbs"
        record.attributes.add(key="gen_ai.evaluation.score.value").value.double_value = 0
    headers = {"Content-Type": "application/x-protobuf"}
    reply = exporter(api).post("/v1/logs", content=request.SerializeToString(), headers=headers)
    assert ExportLogsServiceResponse.FromString(reply.content).partial_success.rejected_log_records == 1
    assert [entry["negative"] for entry in api.get("/sessions/s")["turns"][0]["feedback"]] == [True]


def test_feedback_is_charted_and_feeds_the_queue_without_becoming_a_label(api, serve):
    agent = api.http_agent(serve("OK"))
    traces = [send_turn(api, None, "Hello", "Hi", agent=agent["key"]) for _ in range(4)]
    traces.append(send_turn(api, None, "Hello", "Hi"))
    for trace, value in zip(traces, [True, True, True, False, False], strict=True):
        api.post(f"/traces/{trace}/feedback", {"name": "thumbs", "value": value})
    api.post(f"/traces/{traces[0]}/feedback", {"name": "stars", "value": 5})

    buckets = api.all(f"/feedback/over-time?name=thumbs&period=month&agentId={agent['id']}")
    assert [(one["count"], one["negative"], one["mean"]) for one in buckets if one["count"]] == [(4, 1, 0.75)]
    assert "Of the values: 0.75" in api.html(f"/agent-runs/feedback?period=month&agent={agent['key']}")
    assert [api.post("/review/feedback", {"agentId": agent["id"]})["queued"] for _ in range(2)] == [1, 0]
    assert [item["label"] for item in api.all("/review/items")] == [None]


@pytest.mark.parametrize("key", ["traceId", "sessionId", "userId"])
def test_feedback_goes_with_its_trace_session_or_end_user(api, shared, tmp_path, key):
    marker = new_marker()
    trace = send_turn(api, "s", "Hello", "Hi", user__id="ann")
    api.post(f"/traces/{trace}/feedback", {"name": marker, "value": marker, "comment": marker})
    api.post(f"/traces/{send_turn(api, 'other', 'Hello', 'Hi')}/feedback", DOWN)
    assert tables_with(marker) == {"Feedback.name", "Feedback.value", "Feedback.comment"}
    delete(api, **{key: {"traceId": trace, "sessionId": "s", "userId": "ann"}[key]})
    assert_gone(shared, marker, tmp_path)
    api.post(f"/traces/{trace}/feedback", DOWN, expect=404)
    assert ratings(api) == [("thumbs", False, True, "")]
