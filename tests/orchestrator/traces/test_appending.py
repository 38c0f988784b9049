"""Spans are appended: a trace ends up the same however its spans arrive, and a long one is not read again and again."""

import random
import secrets
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from uuid import UUID, uuid4

import pytest
from django.db import connection, transaction
from django.test.utils import CaptureQueriesContext

from orchestrator.models import Job, ReceivedTrace, StoredSpan
from orchestrator.traces import limits, summaries
from orchestrator.traces.deleting import delete_spans
from orchestrator.traces.ids import new_trace_id
from orchestrator.traces.ingest import ingest
from orchestrator.traces.queries import assemble, note_as_judged
from tests.frameworks.setups import SETUPS, recording
from tests.support.spans import export, export_body, model_span, sent_in, span, tool_span
from tests.support.waiting import until

TOTALS = ["model_calls", "tool_calls", "tool_errors", "agents_with_models", "input_tokens", "output_tokens", "cost"]
JOB_COLUMNS = [field.name for field in Job._meta.fields if field.name not in ("id", "external_trace")]


@pytest.fixture
def workspace(api):
    """The id of a workspace whose spans only this test can see, so that no robot summarizes them."""
    with transaction.atomic():
        yield UUID(api.id)
        transaction.set_rollback(True)


def send(workspace, exports, trace_id=None):
    trace_id = trace_id or uuid4()
    for spans in exports:
        ingest(workspace, [replace(one, trace_id=trace_id) for one in spans])
    return trace_id


def summary_of(workspace, trace_id):
    summaries.bring_up_to_date(workspace, [trace_id])
    totals = ReceivedTrace.objects.values(*TOTALS).get(workspace=workspace, trace_id=trace_id)
    return totals | Job.objects.values(*JOB_COLUMNS).get(workspace=workspace, external_trace=trace_id)


def scattered(spans, chance):
    """The spans in small exports, in any order, and some of them twice."""
    waiting = spans + chance.sample(spans, len(spans) // 3)
    chance.shuffle(waiting)
    while waiting:
        size = chance.randint(1, 12)
        yield waiting[:size]
        waiting = waiting[size:]


def random_trace(chance, length):
    """A tree in which calls are nested, repeated and failed, and many spans start at the same time."""
    trace = secrets.token_hex(16)
    spans = []
    for number in range(length):
        parent = chance.choice(spans[-6:]) if spans else chance.choice([None, "ab" * 8])
        more = {"status": {"code": 2, "message": f"Error {number}"}} if chance.random() < 0.15 else {}
        if chance.random() < 0.1:
            more |= {"session__id": f"chat-{number}", "enduser__id": number}
        kind = chance.choice(["model", "model", "tool", "agent", "step"])
        if kind == "model":
            said = {"gen_ai__prompt": f"Question {number}", "gen_ai__completion": f"Answer {number}"}
            new = model_span(trace, parent, gen_ai__usage__input_tokens=number + 1, **said, **more)
        elif kind == "tool":
            arguments = f'{{"text": "{chance.choice("ab") * chance.choice([1, 2000])}"}}'
            name = chance.choice(["lookup", "lookup", "transfer_to_billing"])
            new = tool_span(trace, parent, name, gen_ai__tool__call__arguments=arguments, **more)
        elif kind == "agent":
            name = chance.choice(["Triage", "Billing"])
            new = span(trace, parent, gen_ai__operation__name="invoke_agent", gen_ai__agent__name=name, **more)
        else:
            new = span(trace, parent, openinference__span__kind="CHAIN", output__value=f"Step {number}", **more)
        start = 10**18 + chance.randrange(number // 4 + 1) * 10**6
        spans.append(new | {"startTimeUnixNano": start, "endTimeUnixNano": start + 10**6})
    return sent_in(export_body(*spans))


@pytest.mark.parametrize("seed", range(12))
def test_any_order_and_repeats_give_the_summary_of_one_export(workspace, monkeypatch, seed):
    chance = random.Random(seed)
    spans = random_trace(chance, 120)
    at_once = summary_of(workspace, send(workspace, [spans]))
    if seed % 2:  # most spans are then kept only as outlines
        monkeypatch.setattr(limits, "MOST_WHOLE_SPANS", 10)
    trace_id = send(workspace, scattered(spans, chance))
    assert summary_of(workspace, trace_id) == at_once
    assert StoredSpan.objects.filter(trace__trace_id=trace_id).count() == 120


@pytest.mark.parametrize("setup", SETUPS, ids=lambda setup: setup.name)
def test_a_frameworks_trace_has_the_same_summary_in_any_order_and_the_same_totals_in_outline(
    workspace, monkeypatch, setup
):
    spans = sent_in(recording(setup)[1])
    at_once = summary_of(workspace, send(workspace, [spans]))
    assert summary_of(workspace, send(workspace, scattered(spans, random.Random(setup.name)))) == at_once

    monkeypatch.setattr(limits, "MOST_BYTES", 0)
    monkeypatch.setattr(limits, "BYTES_FOR_ROOTS", 0)
    in_outline = summary_of(workspace, send(workspace, [spans]))
    for column in [*TOTALS, "target_name", "status", "session", "seconds"]:
        assert in_outline[column] == at_once[column], column


def looping_agent(length, shape):
    trace = secrets.token_hex(16)
    spans = [span(trace, gen_ai__operation__name="invoke_agent")]
    parents = {"wide": lambda: spans[0], "deep": lambda: spans[-1], "without parents": lambda: None}
    for number in range(length - 1):
        spans.append(tool_span(trace, parents[shape](), f"tool_{number}"))
    return sent_in(export_body(*spans))


@pytest.mark.parametrize("shape", ["wide", "deep", "without parents"])
@pytest.mark.parametrize("direction", [1, -1], ids=["parents first", "parents last"])
def test_a_long_trace_is_read_back_only_a_few_times_and_no_span_is_written_twice(
    workspace, monkeypatch, shape, direction
):
    spans_read = []
    in_fixed_order = summaries.in_fixed_order
    monkeypatch.setattr(summaries, "in_fixed_order", lambda spans: in_fixed_order(spans_read.extend(spans) or spans))
    spans = looping_agent(800, shape)[::direction]
    with CaptureQueriesContext(connection) as queries:
        trace_id = send(workspace, [spans[start : start + 10] for start in range(0, 800, 10)])
    assert summary_of(workspace, trace_id)["tool_calls"] == 799
    assert len(spans_read) < 4 * 800
    about_spans = [query["sql"] for query in queries if "storedspan" in query["sql"]]
    assert {sql.split()[0] for sql in about_spans} == {"INSERT", "SELECT"}


def test_a_robot_completes_the_summary_of_a_long_trace_and_readers_need_not_wait_for_it(api):
    trace = secrets.token_hex(16)
    root = span(trace, gen_ai__operation__name="invoke_agent")
    export(api, root, *(model_span(trace, root) for _ in range(60)))
    job = Job.objects.filter(workspace=api.id)
    readers = [
        lambda: api.all("/jobs")[0]["inputTokens"],
        lambda: api.get(f"/jobs/{job.get().id}")["inputTokens"],
        lambda: api.html(job.get().get_absolute_url()) and job.get().input_tokens,
    ]
    for calls, read in enumerate(readers, start=61):
        export(api, model_span(trace, root))
        assert read() == calls * 100
    export(api, model_span(trace, root))
    until(lambda: job.get().input_tokens == 6400)
    assert ReceivedTrace.objects.get(workspace=api.id).summary_due_at is None


def test_a_robot_waits_longer_each_time_that_a_trace_goes_on(workspace):
    spans = looping_agent(70, "wide")
    trace_id = send(workspace, [spans[:60]])
    row = ReceivedTrace.objects.filter(workspace=workspace)
    waits = []
    for late in spans[60:64]:
        send(workspace, [[late]], trace_id)
        waits.append(round((row.get().summary_due_at - row.get().received_at).total_seconds()))
        row.update(summary_due_at=row.get().received_at)
        summaries.summarize_due_traces()
    assert (waits, row.get().tool_calls) == ([1, 2, 4, 8], 63)


@pytest.mark.parametrize("is_noted_first", [True, False])
def test_only_a_new_span_is_late_even_if_it_comes_while_the_trace_is_being_read(workspace, is_noted_first):
    *early, late = looping_agent(80, "wide")
    trace_id = send(workspace, [early], new_trace_id())
    row = ReceivedTrace.objects.filter(workspace=workspace)
    traces = assemble(workspace, {trace_id: []})
    if is_noted_first:
        note_as_judged(workspace, traces)
    send(workspace, [early[:3], early], trace_id)
    assert not row.get().has_late_spans
    send(workspace, [[late]], trace_id)
    note_as_judged(workspace, traces)
    assert row.get().has_late_spans


def test_a_span_that_is_sent_again_stays_as_it_was_first_sent(api):
    trace = secrets.token_hex(16)
    failed = tool_span(trace, None, "refund", status={"code": 2, "message": "Declined"})
    export(api, failed, failed | {"status": {}})
    export(api, failed | {"status": {}})
    assert [one["error"] for one in api.get(f"/traces/{trace}")["spans"]] == ["Declined"]


def test_a_job_gets_its_session_and_end_user_from_its_earliest_span_that_names_them(api):
    trace = secrets.token_hex(16)
    root = span(trace, gen_ai__operation__name="invoke_agent", gen_ai__conversation__id="chat\x00-1")
    export(api, model_span(trace, root, session__id="other", user__id=7))
    export(api, root)
    (job,) = api.all("/jobs")
    assert (job["sessionId"], job["userId"]) == ("chat-1", "7")


def test_one_export_may_hold_many_traces_with_any_text(api):
    text = "a\tb\n\\.\n\\N \x00 ü"
    export(api, *(model_span(secrets.token_hex(16), None, gen_ai__completion=text) for _ in range(30)))
    jobs = api.all("/jobs")
    assert [job["output"] for job in jobs] == [text] * 30
    assert api.spans(jobs[0])[0]["messages"][0]["content"] == text


def test_exports_that_race_store_each_span_once_and_leave_the_right_totals(api):
    traces = [secrets.token_hex(16) for _ in range(3)]
    spans = [model_span(trace, "ab" * 8) for trace in traces for _ in range(80)]
    with ThreadPoolExecutor(6) as senders:
        list(senders.map(lambda some: export(api, *some), scattered(spans, random.Random(0))))
    assert [job["inputTokens"] for job in api.all("/jobs")] == [8000] * 3
    assert StoredSpan.objects.filter(workspace=api.id).count() == 240


def test_deleting_a_trace_deletes_its_spans(workspace):
    send(workspace, [looping_agent(3, "wide")])
    ReceivedTrace.objects.filter(workspace=workspace).delete()
    assert not StoredSpan.objects.filter(workspace=workspace).exists()


def test_a_trace_that_is_deleted_while_an_export_waits_for_its_lock_stays_deleted(api, shared):
    if connection.vendor != "postgresql":
        pytest.skip("SQLite has only one writer at a time")
    trace = uuid4()
    export(api, model_span(trace.hex, None))
    received = ReceivedTrace.objects.filter(workspace=api.id, trace_id=trace)
    with ThreadPoolExecutor(1) as pool:
        with transaction.atomic():
            list(delete_spans(UUID(api.id), [trace]))
            received.delete()
            late = pool.submit(export, api, model_span(trace.hex, None))
            until(lambda: shared.query("SELECT 1 FROM pg_locks WHERE NOT granted"))
        late.result()
    assert not received.exists()
