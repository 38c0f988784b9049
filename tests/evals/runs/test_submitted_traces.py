"""Spans that come with submitted outputs, through the API."""

import json

import pytest

from orchestrator.traces.models import StoredSpan
from setpoint_sdk.tracing.ids import new_trace_id
from tests.support.api import fields
from tests.support.spans import export, export_body, model_span, tool_span

TURN = "00000000000000a1"
FOREIGN = "ab" * 16


@pytest.fixture
def submit(api, serve):
    checks = [{"type": "tool_called", "name": "refund", "not": True}]
    dataset = api.dataset([{"name": "a", "input": {"n": 1}}], api.http_agent(serve("Unused")), evaluators=checks)
    api.post(f"{dataset['path']}/versions")

    def submit(trace, expect=201):
        body = {"datasetVersion": 1, "outputs": [{"name": "a", "output": "OK", "trace": trace}]}
        reply = api.post(f"{dataset['path']}/submissions", body, expect=expect)
        return api.results(api.finish(reply))[0] | {"run": reply} if expect == 201 else reply

    return submit


def turn(*spans, **more):
    return {"spanId": TURN, "otlpJson": [json.dumps(export_body(*spans))], **more}


def test_only_a_marked_and_unused_id_is_kept(api, submit):
    marked = f"{new_trace_id():032x}"
    results = [
        submit({"id": wanted, "turns": [turn(model_span(wanted, None))]}) for wanted in (marked, marked, FOREIGN)
    ]
    assert [result["outcome"] for result in results] == ["passed"] * 3
    assert [result["traceId"] in (marked, FOREIGN) for result in results] == [True, False, False]
    assert [len(api.spans(result)) for result in results] == [2, 2, 2]


def test_spans_that_the_agent_sent_itself_join_the_trace_and_late_ones_are_noticed(api, submit):
    first, second = (f"{new_trace_id():032x}" for _ in range(2))
    export(api, tool_span(first, TURN, "refund"))
    assert submit({"id": first, "turns": [turn(model_span(first, TURN))]})["outcome"] == "failed"
    run = submit({"id": second, "turns": [turn(model_span(second, TURN))]})["run"]
    export(api, tool_span(second, TURN, "refund"))
    assert "after it was judged" in api.html(run["url"])


@pytest.mark.parametrize(
    ("turns", "why"),
    [
        ([turn(model_span(FOREIGN, None), incomplete="The disk was full.")], "The disk was full."),
        ([turn(model_span(FOREIGN, None), otlpProtobuf=["not base64!"])], "cannot be read"),
        ([turn(model_span(FOREIGN, None), model_span("00" * 16, None))], "not valid"),
        ([turn(model_span(FOREIGN, None), model_span(FOREIGN, "00000000000000ff"))], "missing"),
        ([turn(model_span(FOREIGN, None)), {"spanId": "00000000000000a2"}], "each turn"),
        ([{"spanId": TURN, "otlpJson": ["{"]}], "cannot be read"),
        ([{"spanId": TURN}], "no spans"),
    ],
)
def test_a_damaged_trace_keeps_its_answer_and_passes_no_check(api, submit, turns, why):
    result = submit({"turns": turns})
    assert (result["outcome"], result["output"]) == ("ungraded", "OK")
    assert why in result["verdicts"][0]["reason"]
    assert api.post("/evaluations/traces/read", {"trace": {"turns": turns}})["trace"] is None


def test_turns_need_ids_of_their_own(submit):
    assert fields(submit({"turns": [turn(), turn()]}, expect=400)) == ["outputs.0.trace.turns"]


def test_deleting_the_run_deletes_its_spans(api, submit):
    result = submit({"turns": [turn(model_span(FOREIGN, None))]})
    api.call("DELETE", f"/evaluations/runs/{result['run']['id']}")
    assert not StoredSpan.objects.filter(workspace=api.id).exists()
