import json
import re
from datetime import UTC, datetime, timedelta
from html import unescape

import pytest

from orchestrator.jobs.models import Job
from orchestrator.jobs.search import indexing, matching
from orchestrator.jobs.search.models import SearchEntry, UnindexedJob
from setpoint_sdk import Client
from tests.orchestrator.jobs.search.talking import conversation, found, talk
from tests.support.api import agent_node
from tests.support.cli import Terminal
from tests.support.servers import Reply, completion
from tests.support.spans import context_of, export, tool_span
from tests.support.waiting import until


def listed(api, query):
    """The ids of the traces on a page of Agent Runs."""
    ids = re.findall(r'<tr id="job-([^"]+)"', api.html(f"/agent-runs?{query}"))
    return [Job.objects.get(id=job_id).trace_id for job_id in ids]


def test_words_are_found_in_any_message_at_once(api):
    refund = talk(api, "I want a refund", answer="It is on its way", tool="find_order", result='{"city": "Zo\\u00eb"}')
    chinese = talk(api, "我想申请退款", answer="ฉันต้องการขอคืนเงิน refund")
    assert found(api, "Refund") == [chinese, refund]
    assert found(api, "way refund") == found(api, "zoe") == found(api, "find_order") == [refund]
    assert found(api, "退款") == found(api, "คืนเงิน") == listed(api, "q=退款") == [chinese]
    assert found(api, "refund parcel") == found(api, "fund") == []
    page = api.get("/jobs?q=refund&limit=1")
    assert (page["total"], page["totalIsExact"], page["unindexed"]) == (2, True, 0)
    assert [job["traceId"] for job in api.get(page["next"])["items"]] == [refund]


def test_typed_text_is_never_query_syntax(api, new_workspace):
    trace = talk(api, "cats or dogs")
    other = new_workspace()
    talk(other, "cats and mice")
    for query in ('"cats', "cats*", "cats OR dogs", "-cats", "(cats) & !dogs:*", "cats\0", "{cats}\\", "cats' --"):
        assert found(api, query) == [trace], query
    for query in ("cats OR mice", "cat*", "mice", "*", '"', "%", f"_w{other.id.replace('-', '')}", "terms:cats"):
        assert found(api, query) == [], query
    assert "200 characters" in api.get(f"/jobs?q={'a' * 201}", expect=400)["message"]


def test_late_spans_are_found(api):
    root, model = conversation("Where is my parcel?")
    export(api, root, *[tool_span(root["traceId"], root, "wait") for _ in range(60)])
    assert found(api, "parcel") == []
    export(api, model)  # a long trace is not summarized for each export
    assert found(api, "parcel") == listed(api, "q=parcel") == [root["traceId"]]


def test_setpoints_own_calls_are_found_with_the_spans_that_their_agent_sends_later(api, serve):
    server = serve("Shipped")
    agent = api.http_agent(server)
    api.publish(agent)
    process = api.process(agent_node(agent))
    job = api.job(api.post(f"/processes/{process['id']}/jobs", {"inputs": {"order": 4711}}))
    assert found(api, "4711 shipped") == [job["traceId"]]
    export(api, tool_span(*context_of(server.requests[0]), "track", gen_ai__tool__call__result="Rotterdam"))
    assert found(api, "rotterdam", tool="track") == [job["traceId"]]
    [nested] = api.all(f"/jobs?parentJobId={job['id']}")
    assert found(api, "rotterdam", agent=agent["key"]) == listed(api, "q=rotterdam") == [nested["traceId"]]


def test_evaluations_are_not_indexed_and_a_search_of_them_says_so(api, serve):
    run = api.evaluate(api.http_agent(serve("OK")), [{"input": {"q": "zebra"}, "expectedOutput": "OK"}])
    assert found(api, "zebra") == []
    assert not SearchEntry.objects.filter(job__workspace=api.id).exists()
    for query in ("traffic=evaluation", f"runId={run['id']}"):
        assert "Only production runs" in api.get(f"/jobs?q=zebra&{query}", expect=400)["message"]
    assert "Only production runs" in api.html("/agent-runs?traffic=evaluation&q=zebra")


def test_each_filter_works_in_the_api_and_on_the_page(api):
    quick = talk(api, "Hello", tool="look_up", user__id="ann", session__id="s1", gen_ai__usage__cost=0.0)
    spans = conversation("Hello", agent="Desk", seconds=5, tool="Look up", user__id="bo", status={"code": 2})
    export(api, *spans)
    slow = spans[0]["traceId"]
    yesterday = datetime.now(UTC) - timedelta(days=1)
    Job.objects.filter(workspace=api.id, external_trace=slow).update(cost="0.1", build="abc123", created_at=yesterday)
    Job.objects.filter(workspace=api.id, external_trace=quick).update(cost="0.001", target_version=3)
    expected = {
        "agent=Desk": [slow],
        "version=v3": [quick],
        "version=abc123": [slow],
        "status=failed": [slow],
        "tool=look_up": [quick],
        "tool=look": [],
        "userId=bo": [slow],
        "sessionId=s1": [quick],
        "since=2h": [quick],
        f"until={yesterday + timedelta(minutes=1):%Y-%m-%d %H:%M}": [slow],
        "since=2020-01-01": [slow, quick],
        "minCost=0.1": [slow],
        "maxCost=0.01": [quick],
        "minSeconds=1": [slow],
        "maxSeconds=1": [quick],
        "q=hello&minSeconds=1&userId=ann": [],
    }
    for query, traces in expected.items():
        page = api.get(f"/jobs?{query}")
        assert ([job["traceId"] for job in page["items"]], page["total"]) == (traces, len(traces)), query
        assert listed(api, query) == traces, query


@pytest.mark.parametrize(
    "query", ["since=soon", "since=7", "until=2026", "since=0001-01-01T00:00%2B05:00", "minCost=nan", "maxScore=2"]
)
def test_a_wrong_filter_is_named(api, query):
    name, typed = query.split("=")
    assert api.get(f"/jobs?{query}", expect=400)["details"][0]["field"] == name
    html = api.html(f"/agent-runs?{query}")
    assert f'value="{typed.replace("%2B", "+")}"' in html
    assert "notice bad" in html


def test_each_figure_of_the_production_tab_links_to_its_runs(api, serve):
    def answer(request):
        return Reply("No", 400) if request.json["say"] == "fail" else request.json["say"]

    agent = api.http_agent(serve(answer))
    api.publish(agent)
    rule = {"evaluators": [{"type": "contains", "value": "good"}], "sampleRate": 1}
    api.put(f"/agents/{agent['key']}/monitor", rule)
    runs = f"/agents/{agent['key']}/runs"
    good, bad, failed = [
        api.job(api.post(runs, {"inputs": {"say": say}}))["traceId"] for say in ("good", "bad", "fail")
    ]
    talk(api, "Of another agent")
    until(lambda: len(found(api, minScore=0)) == 3)
    assert (found(api, minScore=0.5), found(api, maxScore=0.5)) == ([good], [failed, bad])

    html = api.html(f"/agents/{agent['key']}/production")
    figures = dict(re.findall(r'<dt>(\w+)</dt>\s*<dd>\s*<a href="[^"?]+\?([^"]+)"', html))
    assert {name: listed(api, unescape(query)) for name, query in figures.items()} == {
        "Score": [failed, bad, good],
        "Runs": [failed, bad, good],
        "Errors": [failed],
        "Cost": [],
    }
    points = re.findall(r'<a href="[^"?]+\?([^"]+)" tabindex="-1" aria-label="Share of all runs', html)
    assert [trace for query in points for trace in listed(api, unescape(query))] == [failed]


def test_common_words_find_the_same_jobs_and_are_counted_in_part(api, new_workspace, monkeypatch):
    from orchestrator.access.workspaces.models import Member
    from orchestrator.jobs.listing import ListedJobs, Total
    from orchestrator.jobs.queries import JobFilter

    export(api, *[span for n in range(120) for span in conversation(f"hello n{n % 2}x n{n % 3}", tool=f"tool{n % 4}")])
    talk(new_workspace(), "hello n1")
    actor = Member.objects.get(workspace=api.id)

    def search(**query):
        return ListedJobs(actor, JobFilter.parse(query))

    by_the_index = list(search(q="hello n1", tool="tool1")[:100])
    monkeypatch.setattr(matching, "MOST_LOOKED_UP", 5)
    assert list(search(q="hello n1", tool="tool1")[:100]) == by_the_index
    assert search(q="hello n1", tool="tool1").total() == Total(10)
    assert search(q="hello", limit=10).total() == Total(110, is_exact=False)


def test_terms_that_were_read_before_a_change_are_not_stored(api):
    from orchestrator.jobs.search.changes import note_changed_jobs
    from orchestrator.storage.records import new_id

    trace = talk(api, "newest")
    assert found(api, "newest") == [trace]
    job = Job.objects.get(workspace=api.id)
    note_changed_jobs(job.workspace_id, [job.id])
    indexing._store({job.id: ["stale"]}, {job.id: new_id()})
    assert "stale" not in SearchEntry.objects.get(job=job).terms
    until(lambda: not UnindexedJob.objects.filter(job=job).exists())  # a robot does it, without any search
    assert found(api, "newest") == [trace]


def test_a_models_messages_are_found_by_sp_and_the_client(api, serve, tmp_path):
    agent = api.prompt_agent(serve(completion("Bonjour")), instructions="Answer in French")
    api.publish(agent)
    job = api.job(api.post(f"/agents/{agent['key']}/runs", {"inputs": {"q": "Hi"}, "userId": "ann"}))
    talk(api, "French fries")
    sp = Terminal(tmp_path, api)
    rows = sp("traces", "search", "french", "bonjour", "--user", "ann", "--since", "1h").stdout.splitlines()
    assert [row.split("\t")[0] for row in rows] == ["Trace", job["traceId"]]
    newest = sp("traces", "search", "french", "--limit", 1, "--json")
    assert (len(json.loads(newest.stdout)), "newest 1 of 2" in newest.stderr) == (1, True)
    an_hour_ago = datetime.now(UTC) - timedelta(hours=1)
    [by_client] = Client(api.url, api.token).search("french", agent=agent["key"], since=an_hour_ago)
    assert by_client["id"] == job["id"]
