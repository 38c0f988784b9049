"""A client that is stopped, and a server that is away."""

import signal
import subprocess
import sys

import httpx2
import pytest

from setpoint_sdk import Eval, Output, Recording, SetpointError, Unreachable, recording, send_saved, uploading
from setpoint_sdk.connection import Connection
from tests.evals.runs.test_recordings import fall_silent
from tests.support.api import numbered
from tests.support.waiting import until

HANGS_AT_THE_THIRD_CASE = """
import asyncio, sys, time
from setpoint_sdk import Eval

def in_a_thread(n):
    time.sleep(1000 if n >= 2 else 0)
    return "OK"

async def on_a_loop(n):
    await asyncio.sleep(1000 if n >= 2 else 0)
    return "OK"

cases = [{"input": n, "expectedOutput": "OK"} for n in range(4)]
task = in_a_thread if sys.argv[1] == "sync" else on_a_loop
evaluation = Eval("suite", cases=cases, task=task, concurrency=int(sys.argv[2]), gate={"minPassScore": 0})
asyncio.run(evaluation.run_async()) if sys.argv[1] == "awaited" else evaluation.run()
"""


class Cable(httpx2.HTTPTransport):
    """A way to the server that a test can cut. With `loses_replies`, requests still arrive."""

    is_cut = False
    loses_replies = False

    def handle_request(self, request):
        if self.is_cut and not self.loses_replies:
            raise httpx2.ConnectError("It is cut.")
        reply = super().handle_request(request)
        if self.is_cut:
            reply.close()
            raise httpx2.ReadError("It is cut.")
        return reply


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")


@pytest.fixture
def cable():
    return Cable(verify=False)


@pytest.fixture
def opened(api, cable):
    return Recording.open(
        "suite", cases=numbered(3), task="app:answer", connection=Connection(api.url, api.token, cable)
    )


def saved_files(tmp_path):
    return list((tmp_path / "project").iterdir())


@pytest.mark.parametrize(
    ("stop", "arguments", "status", "said"),
    [
        (signal.SIGINT, ["sync", "1"], -signal.SIGINT, "Its client was interrupted."),
        (signal.SIGINT, ["async", "2"], -signal.SIGINT, "Its client was interrupted."),
        (signal.SIGTERM, ["sync", "2"], 143, "Its client was told to stop (SIGTERM)."),
        (signal.SIGINT, ["awaited", "2"], -signal.SIGINT, "Its client was interrupted."),
        (signal.SIGTERM, ["awaited", "2"], 143, "Its client was told to stop (SIGTERM)."),
        (signal.SIGKILL, ["sync", "2"], -signal.SIGKILL, "Its client sent nothing"),
    ],
)
def test_a_stopped_client_leaves_a_run_that_keeps_its_results_and_does_not_pass(api, stop, arguments, status, said):
    environment = {"SETPOINT_URL": api.url, "SETPOINT_TOKEN": api.token, "SETPOINT_GIT": "off"}
    with subprocess.Popen([sys.executable, "-c", HANGS_AT_THE_THIRD_CASE, *arguments], env=environment) as client:
        try:
            (run,) = until(lambda: [run for run in api.all("/evaluations/runs") if run["passed"] == 2])
            client.send_signal(stop)
            assert client.wait(20) == status
        finally:
            client.kill()
    run = fall_silent(api, run) if stop == signal.SIGKILL else api.run(run)
    assert (run["done"], run["succeeded"], run["gate"]["status"]) == (2, False, "inconclusive")
    assert run["error"].startswith(said)


def test_answers_are_kept_if_the_run_is_interrupted_while_they_are_scored(api, connection):
    def impatient(output):
        raise KeyboardInterrupt

    evaluation = Eval("suite", cases=numbered(2), task=str, scorers=[impatient], concurrency=1, connection=connection)
    with pytest.raises(KeyboardInterrupt):
        evaluation.run()
    (run,) = api.all("/evaluations/runs")
    assert [(result["outcome"], result["output"]) for result in api.results(run)] == [("ungraded", "{'n': 0}")]


def test_a_client_that_has_nothing_to_send_says_that_it_is_alive(opened, monkeypatch):
    from evals.runs.models import Run

    monkeypatch.setattr(uploading, "SECONDS_BETWEEN_SIGNS_OF_LIFE", 0)
    run = Run.objects.get(id=opened.run.id)
    until(lambda: Run.objects.get(id=run.id).heard_at > run.heard_at)
    opened.finish()


@pytest.mark.parametrize("loses_replies", [False, True])
def test_failed_uploads_are_kept_in_a_file_until_the_server_is_back(opened, cable, tmp_path, loses_replies):
    cable.is_cut = True
    cable.loses_replies = loses_replies
    opened.add(Output("case-0", "OK"))
    until(lambda: saved_files(tmp_path))
    opened.add(Output("case-1", "OK"))
    cable.is_cut = False
    opened.add(Output("case-2", "OK"))
    assert (opened.finish().succeeded, saved_files(tmp_path)) == (True, [])


def test_if_the_server_stays_away_the_file_can_be_sent_later(api, connection, opened, cable, tmp_path, monkeypatch):
    monkeypatch.setattr(recording, "MAX_OUTAGE_SECONDS", 0.2)
    cable.is_cut = True
    for number in range(3):
        opened.add(Output(f"case-{number}", "OK"))
    with pytest.raises(Unreachable, match="send_saved") as raised:
        opened.finish()
    assert fall_silent(api, opened.run.data)["status"] == "failed"
    assert saved_files(tmp_path) == [raised.value.extra["file"]]
    assert (send_saved(raised.value.extra["file"], connection=connection).succeeded, saved_files(tmp_path)) == (
        True,
        [],
    )


def test_the_file_of_a_client_that_died_gives_an_interrupted_run(api, connection, opened, cable, tmp_path):
    cable.is_cut = True
    opened.add(Output("case-0", "OK"))
    (file,) = until(lambda: [file for file in saved_files(tmp_path) if "case-0" in file.read_text()])
    (tmp_path / "left.jsonl").write_text(file.read_text() + '{"name": "case-1", "out')
    run = send_saved(tmp_path / "left.jsonl", connection=connection)
    assert (run.status, run.data["passed"]) == ("cancelled", 1)
    cable.is_cut = False
    opened.finish()


def test_a_recording_that_is_dropped_sends_what_it_has_and_falls_silent(api, connection):
    dropped = Recording.open("suite", cases=numbered(3), task="app:answer", connection=connection)
    dropped.add(Output("case-0", "OK"))
    run = dropped.run.data
    uploader = dropped._uploader._thread
    del dropped
    until(lambda: not uploader.is_alive())
    assert api.run(run)["passed"] == 1


def test_another_file_is_neither_sent_nor_removed(connection, tmp_path):
    (tmp_path / "cases.jsonl").write_text('{"input": {}}\n')
    with pytest.raises(SetpointError, match="is not a file of unsent results"):
        send_saved(tmp_path / "cases.jsonl", connection=connection)
    assert (tmp_path / "cases.jsonl").exists()


def test_an_output_that_the_server_refuses_is_an_error_and_costs_no_other(api, opened):
    opened.add(Output("case-0", "OK"))
    opened.add(Output("case-1", "OK", seconds=-1))
    opened.add(Output("no-such-case", "OK"))
    opened.add(Output("case-2", "OK"))
    results = api.results(opened.finish().data)
    assert [result["outcome"] for result in results] == ["passed", "error", "passed"]
    assert results[1]["error"].startswith("The server refused this output.")


def test_results_survive_a_restart_of_the_server(installation, tmp_path):
    server = installation.serve()
    api = installation.workspace()

    def task(inputs):
        if inputs["n"] == 10:
            server.terminate()
            server.wait()
        if inputs["n"] == 20:
            until(lambda: saved_files(tmp_path))
            installation.serve("--port", api.url.rpartition(":")[2])
        return "OK"

    run = Eval("suite", cases=numbered(30), task=task, concurrency=1, connection=Connection(api.url, api.token)).run()
    assert (run.data["passed"], saved_files(tmp_path)) == (30, [])
