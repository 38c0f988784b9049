"""Spans that were stored as one JSON list for each trace become rows, even if the upgrade is interrupted."""

import sqlite3
import subprocess
import sys
from contextlib import closing
from uuid import uuid4

from orchestrator.text import jsontext
from orchestrator.traces.conventions import read_span
from tests.support.api import Api
from tests.support.spans import export, export_body, model_span, sent_in, span
from tests.upgrades.test_upgrades import RELEASE, read_fixture, stored_rows, write_database

DIE_IN_THE_SECOND_BATCH = """
import os
from setpoint.cli.startup import open_installation

open_installation(migrate=False)
from orchestrator.storage import bulk

def insert_rows(model, rows, alias, insert=bulk.insert_rows):
    is_second_batch = model.__name__ == "StoredSpan" and model.objects.exists()
    insert(model, rows, alias)
    if is_second_batch:
        os._exit(9)

bulk.insert_rows = insert_rows
open_installation(migrate=True)
"""


def add_traces(file, trace_spans):
    """Gives the fixture's external trace these spans, and adds over a batch of copies. Returns that trace's id."""
    with closing(sqlite3.connect(file)) as database, database:
        [(trace,)] = database.execute("SELECT max(external_trace) FROM orchestrator_job")
        spans = jsontext.dumps([read_span(sent) for sent in sent_in(export_body(*trace_spans))])
        database.execute("UPDATE orchestrator_receivedtrace SET spans = ? WHERE trace_id = ?", [spans, trace])
        cursor = database.execute("SELECT * FROM orchestrator_receivedtrace WHERE trace_id = ?", [trace])
        row = dict(zip([column[0] for column in cursor.description], cursor.fetchone(), strict=True))
        insert = f"INSERT INTO orchestrator_receivedtrace VALUES ({', '.join('?' * len(row))})"
        for _ in range(1100):
            database.execute(insert, list((row | {"id": None, "trace_id": uuid4().hex}).values()))
    return trace


def test_an_interrupted_upgrade_goes_on_and_moves_every_span_once(installation, tmp_path):
    fixture = read_fixture(RELEASE)
    file = write_database(fixture, tmp_path / "old")
    root = span(uuid4().hex, gen_ai__operation__name="invoke_agent", session__id="chat-1")
    call = model_span(root["traceId"], root, user__id="user-1", gen_ai__prompt="Why? " * 1000)
    trace = add_traces(file, [call, root])
    old = stored_rows(file)
    installation.environment["SETPOINT_ENCRYPTION_KEY"] = old["setpoint_backup"][0]["key"]
    subprocess.run([sys.executable, "-m", "tests.upgrades.load", file], env=installation.environment, check=True)
    died = subprocess.run([sys.executable, "-c", DIE_IN_THE_SECOND_BATCH], env=installation.environment, check=False)
    assert died.returncode == 9

    installation.serve("--no-robot")
    installation.sp("admin", "backup", str(tmp_path / "new"), "--with-key").check_returncode()
    moved = [(row["trace_id"], row["span_id"]) for row in stored_rows(tmp_path / "new")["orchestrator_storedspan"]]
    traces = old["orchestrator_receivedtrace"]
    assert moved == [(row["id"], one["id"]) for row in traces for one in jsontext.loads(row["spans"])]

    api = Api(installation.url, **fixture["workspace"])
    stored = api.get(f"/traces/{trace}")
    assert stored["spans"][1]["messages"][0]["content"] == "Why? " * 1000
    job = api.get(f"/jobs/{stored['jobId']}")
    assert (job["sessionId"], job["userId"]) == ("chat-1", "user-1")
    export(api, call | {"traceId": trace}, model_span(trace, root))
    assert api.get(f"/jobs/{job['id']}")["inputTokens"] == 200
