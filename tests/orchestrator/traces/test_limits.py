"""A trace that is too large keeps its root and its totals, says what was left out, and passes no check."""

import json
import secrets
from uuid import UUID

import pytest

from orchestrator.traces import limits
from orchestrator.traces.ingest import Receipt, ingest
from tests.support.api import numbered
from tests.support.cli import Terminal
from tests.support.spans import context_of, export, export_body, model_span, sent_in, span, tool_span

FAILED = {"code": 2, "message": "It went round in circles."}


@pytest.fixture
def trace():
    return secrets.token_hex(16)


def agent_span(trace, parent=None, **more):
    return span(trace, parent, gen_ai__operation__name="invoke_agent", **more)


@pytest.mark.parametrize(("export_size", "caller"), [(500, None), (2100, "ab" * 8)])
def test_a_looping_agent_keeps_its_root_its_error_and_its_totals(api, tmp_path, trace, export_size, caller):
    root = agent_span(trace, caller, status=FAILED, input__value="q" * 5000)
    spans = [*(model_span(trace, root) for _ in range(2099)), root]
    for start in range(0, 2100, export_size):
        reply = export(api, *spans[start : start + export_size])
    assert reply == {
        "partialSuccess": {"errorMessage": "A trace is too large, so only outlines were kept of 99 of these spans."}
    }
    assert export(api, *spans[-200:]) == {}

    (job,) = api.all("/jobs")
    assert (job["status"], job["error"], job["inputs"]) == ("failed", FAILED["message"], {"input": "q" * 5000})
    assert (job["inputTokens"], job["outputTokens"]) == (209_900, 41_980)
    stored = api.get(f"/traces/{trace}")
    assert (len(stored["spans"]), stored["outlinedSpans"], stored["isCut"]) == (2100, 99, False)
    assert job["cost"] == pytest.approx(2099 * stored["spans"][1]["cost"])
    said = "Long texts and attributes were left out of 99 of its 2,100 received spans."
    assert said in stored["leftOut"]
    assert said in api.html(job["url"])
    assert "were left out, because" in api.html(f"{job['url']}?span={spans[-2]['spanId']}")
    printed = Terminal(tmp_path, api)("traces", "show", trace).stdout
    assert (said in printed, "209900" in printed, FAILED["message"] in printed) == (True, True, True)


def test_a_chat_beyond_the_size_limit_keeps_its_totals_and_its_last_answer(api, monkeypatch, trace):
    monkeypatch.setattr(limits, "MOST_BYTES", 50_000)
    root = agent_span(trace)
    turns = [model_span(trace, root, gen_ai__prompt="q" * 20_000, gen_ai__completion=f"Turn {n}") for n in range(5)]
    assert ingest(UUID(api.id), sent_in(export_body(*turns, root))) == Receipt(outlined=3)
    (job,) = api.all("/jobs")
    assert (job["inputTokens"], job["output"]) == (500, "Turn 4")
    assert len(json.dumps(api.spans(job))) < 50_000


@pytest.mark.parametrize(("wraps_the_first_call", "output"), [(True, "a" * 2000), (False, None)], ids=["kept", "lost"])
def test_a_long_answer_beyond_the_limits_is_kept_or_unknown_and_never_replaced(
    api, monkeypatch, trace, wraps_the_first_call, output
):
    monkeypatch.setattr(limits, "MOST_WHOLE_SPANS", 2)
    root = span(trace, "ab" * 8, http__method="POST")
    earlier = [] if wraps_the_first_call else [tool_span(trace, root, "lookup")]
    agent = agent_span(trace, root, output__value="a" * 2000)
    calls = [model_span(trace, agent, gen_ai__completion="A draft") for _ in range(3)]
    ingest(UUID(api.id), sent_in(export_body(*earlier, *calls, agent, root)))
    assert api.all("/jobs")[0]["output"] == output


def test_refused_spans_leave_the_totals_unknown_and_the_root_is_still_kept(api, monkeypatch, trace):
    monkeypatch.setattr(limits, "MOST_WHOLE_SPANS", 50)
    monkeypatch.setattr(limits, "MOST_SPANS", 60)
    root = agent_span(trace, status=FAILED)

    def send(*spans):
        return ingest(UUID(api.id), sent_in(export_body(*spans)))

    assert send(*(model_span(trace, root, gen_ai__completion="Not the last") for _ in range(60))) == Receipt(
        outlined=10
    )
    assert send(model_span(trace, root)) == Receipt(refused=1)
    assert api.all("/jobs")[0]["inputTokens"] is None
    assert send(root) == Receipt()
    (job,) = api.all("/jobs")
    assert (job["error"], job["inputTokens"], job["cost"], job["output"]) == (FAILED["message"], None, None, None)
    assert api.get(f"/traces/{trace}")["isCut"]
    assert "Some spans were refused" in api.html(job["url"])


def test_no_check_passes_on_a_trace_that_is_too_large_and_its_run_has_the_totals(api, serve):
    def service(request):
        trace, caller = context_of(request)
        root = agent_span(trace, caller)
        calls = [model_span(trace, root) for _ in range(2000)]
        export(
            api, *calls, tool_span(trace, root, "refund", gen_ai__tool__call__arguments=json.dumps({"a": "a" * 2000}))
        )
        export(api, root)
        return "OK"

    checks = [
        {"type": "forbidden_tools", "names": ["refund"]},
        {"type": "forbidden_tools", "names": ["cancel"]},
        {"type": "tool_called", "name": "refund"},
        {"type": "tool_called", "name": "refund", "arguments": {"a": "b"}, "not": True},
        {"type": "max_tool_errors"},
        {"type": "agent_spans_present"},
    ]
    run = api.evaluate(api.http_agent(serve(service), traceWaitSeconds=1), numbered(1), {"evaluators": checks})
    (result,) = api.results(run)
    _, *verdicts = result["verdicts"]  # the first is of the answer
    assert [verdict["outcome"] for verdict in verdicts] == ["failed", *["none"] * 5]
    assert "too large to keep whole" in verdicts[1]["reason"]
    assert api.get(f"/jobs/{result['jobId']}")["inputTokens"] == 200_000
