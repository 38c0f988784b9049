"""The timeline of a large trace is small, and loads a span's details when it is opened."""

import json
import secrets
import sys
from itertools import count

import pytest

from orchestrator.traces.exchange import Exchange
from orchestrator.traces.tool_responses import tool_responses
from tests.support.spans import export, export_body, model_span, span, tool_span, trace_from


def details(api, job, span_id):
    return api.browser.get(job["url"], params={"details": span_id})


def test_a_long_trace_comes_in_pages_without_its_messages(api):
    trace = secrets.token_hex(16)
    root = span(trace, gen_ai__operation__name="invoke_agent", input__value="Go")
    calls = [model_span(trace, root, gen_ai__prompt=f"Question {number}: " + "x" * 15_000) for number in range(250)]
    export(api, root, *calls)
    (job,) = api.all("/jobs")
    page = api.html(job["url"])
    assert ("Spans 1–200 of" in page, "Question" in page, len(page) < 300_000) == (True, False, True)
    assert "Spans 201–251 of" in api.html(f"{job['url']}?spans=2")

    last_id = calls[-1]["spanId"]
    assert "Question 249: " + "x" * 15_000 in details(api, job, last_id).text
    linked = api.html(f"{job['url']}?span={last_id}")
    assert ("Question 249" in linked, "Question 248" in linked) == (True, False)
    assert details(api, job, "unknown").status_code == 404


def test_details_include_what_another_report_of_the_call_and_the_provider_add(api):
    trace = secrets.token_hex(16)
    parts = [
        {"type": "tool_call", "id": "a/b c", "name": "web_search", "arguments": {"q": "weather"}},
        {"type": "tool_call_response", "id": "a/b c", "response": "Rain " * 30_000},
    ]
    outer = model_span(trace, None)
    export(api, outer, model_span(trace, outer, gen_ai__output__messages=json.dumps([{"parts": parts}])))
    (job,) = api.all("/jobs")
    page = api.html(job["url"])
    assert ("web_search" in page, "counted once" in page, "Rain" in page) == (True, True, False)
    assert "weather" in details(api, job, outer["spanId"]).text
    assert "Rain Rain" in details(api, job, f"{outer['spanId']}-a/b c").text


def test_setpoints_own_large_spans_load_when_opened_too(api, serve):
    job = api.trial(api.prompt_agent(serve("OK"), instructions="Be brief. " * 9000), {"text": "x" * 20_000})
    assert "Be brief." not in api.html(job["url"])
    assert "Be brief." in details(api, job, api.spans(job)[-1]["id"]).text


def lines_run_to_read(length, is_deep):
    trace = secrets.token_hex(16)
    parent = span(trace)
    spans = [parent]
    for number in range(length):
        agent = span(trace, parent, gen_ai__operation__name="invoke_agent", agent_name="bot", gen_ai__agent__name="bot")
        asks = json.dumps([{"parts": [{"type": "tool_call", "id": str(number), "name": f"tool_{number}"}]}])
        step = span(trace, agent)
        spans += [agent, step, model_span(trace, step, gen_ai__output__messages=asks)]
        spans.append(tool_span(trace, step, f"tool_{number}"))
        spans.append(span(trace, step, gen_ai__operation__name="invoke_agent"))
        if is_deep:
            parent = step
    whole = trace_from(export_body(*spans))
    lines = count()

    def count_line(*_):
        next(lines)
        return count_line

    earlier_tracer = sys.gettrace()
    sys.settrace(count_line)
    try:
        _ = (whole.blind_spot, whole.may_get_more_spans, whole.cost, Exchange(whole).answer, tool_responses(whole))
    finally:
        sys.settrace(earlier_tracer)
    return next(lines)


@pytest.mark.parametrize("is_deep", [False, True])
def test_reading_a_trace_takes_work_in_proportion_to_its_length(is_deep):
    assert lines_run_to_read(200, is_deep) < 4.2 * lines_run_to_read(50, is_deep)
