import asyncio
import dataclasses
import datetime
import enum
import sqlite3
import sys
import threading
from contextvars import ContextVar
from decimal import Decimal

import PIL.Image
import pydantic
import pytest

from setpoint_sdk import Eval, GateFailed, SetpointError, Verdict, scorer
from tests.support.api import numbered
from tests.support.servers import completion
from tests.support.waiting import until


@pytest.fixture
def evaluate(api, connection):
    def run(task, cases=3, name="suite", **options):
        cases = numbered(cases) if isinstance(cases, int) else cases
        run = Eval(name, cases=cases, task=task, connection=connection, progress=False, **options).run()
        run.rows = api.results(run.data)
        return run

    return run


def ok(inputs):
    return "OK"


async def ok_later(inputs):
    await asyncio.sleep(0)
    return "OK"


def same(output, expected):
    return output == expected


async def same_later(output, expected):
    await asyncio.sleep(0)
    return output == expected


def outcomes(run):
    return [row["outcome"] for row in run.rows]


def reasons(run):
    return [verdict["reason"] for row in run.rows for verdict in row["verdicts"]]


@pytest.mark.parametrize("task", [ok, ok_later, lambda inputs: ok_later(inputs)])
@pytest.mark.parametrize("check", [same, same_later])
def test_tasks_and_scorers_may_be_sync_or_async(evaluate, task, check):
    cases = [*numbered(2), {"input": {}, "expectedOutput": "Other"}]
    run = evaluate(task, cases, scorers=[check], evaluators=[{"type": "contains", "value": "O"}])
    assert outcomes(run) == ["passed", "passed", "failed"]
    assert run.metrics[check.__name__].mean == pytest.approx(2 / 3)
    with pytest.raises(GateFailed):
        run.assert_gate()


def test_it_runs_where_an_event_loop_is_running_and_can_be_awaited(connection):
    loops = []

    async def task(inputs):
        loops.append(asyncio.get_running_loop())
        return "OK"

    async def notebook():
        evaluation = Eval("suite", cases=numbered(1), task=task, connection=connection, progress=False)
        return [evaluation.run().succeeded, (await evaluation.run_async()).succeeded], asyncio.get_running_loop()

    succeeded, own_loop = asyncio.run(notebook())
    assert succeeded == [True, True]
    assert [loop is own_loop for loop in loops] == [False, True]


def test_runs_share_one_loop_so_that_an_async_client_can_serve_them_all(evaluate):
    loops = set()

    async def task(inputs):
        loops.add(asyncio.get_running_loop())
        return "OK"

    assert ([evaluate(task).succeeded for _ in range(2)], len(loops)) == ([True, True], 1)


def test_an_exit_in_a_task_that_the_task_started_is_an_error(evaluate):
    async def leave():
        sys.exit(1)

    async def task(inputs):
        return await asyncio.create_task(ok_later(inputs) if inputs["n"] else leave())

    assert outcomes(evaluate(task)) == ["error", "passed", "passed"]


def test_a_task_that_blocks_the_loop_for_good_does_not_keep_the_run_open(evaluate, release):
    async def task(inputs):
        release.wait()

    assert outcomes(evaluate(task, timeout=0.1, concurrency=1)) == ["error"] * 3


def test_cancelling_the_awaited_form_interrupts_the_run(api, connection):
    async def cancel_midway():
        reached = asyncio.Event()

        async def task(inputs):
            if inputs["n"] == 2:
                reached.set()
                await asyncio.Event().wait()
            return "OK"

        evaluation = Eval("suite", cases=numbered(4), task=task, concurrency=1, connection=connection, progress=False)
        running = asyncio.create_task(evaluation.run_async())
        await reached.wait()
        running.cancel()
        with pytest.raises(asyncio.CancelledError):
            await running

    asyncio.run(cancel_midway())
    (run,) = api.all("/evaluations/runs")
    assert (run["status"], run["passed"], run["done"]) == ("cancelled", 2, 2)
    assert run["error"] == "Its client was interrupted."


@pytest.mark.parametrize("is_async", [False, True])
def test_an_exception_in_a_task_is_an_error_without_secrets(evaluate, monkeypatch, is_async):
    monkeypatch.setenv("SHOP_API_KEY", "sk-0123456789abcdefgh")

    def task(inputs):
        if inputs["n"] == 0:
            raise ValueError("Bad key sk-0123456789abcdefgh")
        if inputs["n"] == 1:
            sys.exit(3)
        if inputs["n"] == 2:
            raise asyncio.CancelledError
        return "Use sk-0123456789abcdefgh" if inputs["n"] == 3 else "OK"

    async def async_task(inputs):
        return task(inputs)

    run = evaluate(async_task if is_async else task, 5, scorers=[same])
    assert run.rows[0]["error"].endswith(f"\n(in test_eval.py, line {task.__code__.co_firstlineno + 2})")
    assert [row["error"] and row["error"].splitlines()[0] for row in run.rows] == [
        "ValueError: Bad key [redacted]",
        "SystemExit: 3",
        "CancelledError",
        "The answer cannot be stored. It holds a secret from the environment.",
        None,
    ]
    assert (run.metrics["same"].mean, run.metrics["same"].missing) == (0.2, 4)


def test_a_scorer_that_raises_or_returns_no_score_gives_no_verdict(evaluate):
    returned = [1.5, -1, float("nan"), None, "yes", Verdict(None, "Unsure."), Decimal(1) / 7, Verdict(1, "Good.")]

    def pick(input):  # noqa: A002
        return returned[input["n"]]

    run = evaluate(ok, [{"input": {"n": n}} for n in range(9)], scorers=[pick])
    assert outcomes(run) == [*["ungraded"] * 6, "failed", "passed", "ungraded"]
    assert reasons(run)[0] == "pick returned 1.5, which is not True, False or a number from 0 to 1."
    assert reasons(run)[5:] == [
        "Unsure.",
        "pick returned 0.142, which is less than 0.5.",
        "Good.",
        "pick raised IndexError: list index out of range",
    ]
    assert run.metrics["pick"].missing == 7


def test_a_scorer_gets_the_values_that_it_names_and_cannot_change_them_for_others(evaluate):
    seen = []

    def first(input, output, expected, metadata):  # noqa: A002
        seen.append([input.pop("q"), output.pop(), expected.pop(), metadata.pop("level")])
        return True

    def second(**arguments):
        return first(**arguments)

    def task(inputs):
        return [inputs.pop("q")]

    case = {"input": {"q": "a"}, "expectedOutput": ["b"], "metadata": {"level": 1}}
    run = evaluate(task, [case], scorers=[first, second], repeats=2)
    assert (seen, run.succeeded, run.rows[0]["output"]) == ([["a", "a", "b", 1]] * 4, True, '["a"]')


def test_a_scorer_that_needs_an_expected_output_gives_no_verdict_without_one(evaluate):
    run = evaluate(lambda inputs: None, [{"input": {}}], scorers=[same])
    assert (outcomes(run), reasons(run)) == (["ungraded"], ["The case has no expected output."])


def test_a_scorer_can_have_a_threshold_or_be_only_tracked(evaluate):
    strict = scorer(lambda output: 0.8, name="strict", threshold=0.9)
    tracked = scorer(track_only=True, name="tracked")(lambda output: False)
    assert outcomes(evaluate(ok, 1, scorers=[strict])) == ["failed"]
    run = evaluate(ok, 1, scorers=[tracked])
    assert (outcomes(run), run.metrics["tracked"].mean) == (["passed"], 0)


def test_a_judge_mixes_with_scorers(api, evaluate, serve):
    judge = api.connection(serve(completion('{"pass": true, "reason": "Fine."}')))

    def broken(output):
        raise KeyError("x")

    run = evaluate(ok, 1, scorers=[same, broken], evaluators=[{"type": "llm_judge", "model": f"{judge['name']}:m"}])
    assert reasons(run) == ["same returned True.", "broken raised KeyError: 'x'", "Fine."]


@pytest.mark.parametrize("kind", ["sync", "async", "blocking async"])
def test_a_task_that_takes_too_long_is_an_error_and_the_others_go_on(evaluate, release, kind):
    def sync_task(inputs):
        release.wait(None if inputs["n"] == 0 else 0)
        return "OK"

    async def async_task(inputs):
        await asyncio.sleep(1000 if inputs["n"] == 0 else 0)
        return "OK"

    async def blocking_task(inputs):
        release.wait(0.6 if inputs["n"] == 0 else 0)
        return "OK"

    task = {"sync": sync_task, "async": async_task, "blocking async": blocking_task}[kind]
    run = evaluate(task, timeout=0.4, concurrency=1)
    assert (outcomes(run), run.rows[0]["error"]) == (["error", "passed", "passed"], "No answer within 0.4 s.")


@pytest.mark.parametrize("task", [ok, ok_later])
def test_a_scorer_that_takes_too_long_gives_no_verdict(evaluate, release, task):
    def slow(input):  # noqa: A002
        return input["n"] > 0 or release.wait()

    run = evaluate(task, scorers=[same, slow], timeout=0.4, concurrency=1)
    assert outcomes(run) == ["ungraded", "passed", "passed"]
    assert reasons(run)[:2] == ["same returned True.", "The scorers took more than 0.4 s."]


def test_as_many_tasks_run_at_once_as_the_concurrency_says(evaluate):
    together = threading.Barrier(4, timeout=10)
    threads = set()

    def task(inputs):
        together.wait()
        threads.add(threading.current_thread())
        return "OK"

    assert (evaluate(task, 8, concurrency=4).succeeded, len(threads)) == (True, 4)


def test_one_at_a_time_a_task_stays_in_the_calling_thread(evaluate):
    database = sqlite3.connect(":memory:")
    assert evaluate(lambda inputs: database.execute("select 'OK'").fetchone()[0], concurrency=1).succeeded
    database.close()


@pytest.mark.parametrize("is_async", [False, True])
def test_each_attempt_starts_with_the_callers_context(evaluate, is_async):
    variable = ContextVar("variable")
    variable.set("OK")

    def task(inputs):
        found = variable.get()
        variable.set("Changed")
        return found

    async def async_task(inputs):
        return task(inputs)

    assert evaluate(async_task if is_async else task, 6, concurrency=2).succeeded


def test_repeats_are_counted_by_the_server(evaluate):
    answers = iter(["OK", "No", "OK"])
    run = evaluate(lambda inputs: next(answers), 1, repeats=3, min_passes=2, scorers=[same])
    assert (run.succeeded, run.data["flaky"], run.metrics["same"].mean) == (True, 1, pytest.approx(2 / 3))


def test_a_conversation_calls_the_task_for_each_turn_in_one_session(evaluate):
    said = {}

    def task(inputs, session_id):
        said.setdefault(session_id, []).append(inputs)
        return " ".join(said[session_id])

    assert evaluate(task, [{"turns": ["a", "b"], "input": "c", "expectedOutput": "a b c"}], repeats=2).succeeded


def test_outputs_of_any_usual_type_are_stored_as_json(evaluate):
    numpy = pytest.importorskip("numpy")

    class Invoice(pydantic.BaseModel):
        total: Decimal
        due: datetime.date

    @dataclasses.dataclass
    class Line:
        tags: set

    stored = {
        '{"total": 1.5, "due": "2027-01-02"}': Invoice(total="1.50", due="2027-01-02"),
        '{"tags": ["a", "b"]}': Line({"b", "a"}),
        '{"1": [0.5, 2.0], "n": 3}': {1: numpy.array([0.5, 2]), "n": numpy.int64(3)},
        '["NaN", null, "é"]': (float("nan"), None, "é".encode()),
        "null": None,
        "red": enum.Enum("Colour", {"RED": "red"}).RED,
        "": "",
        "a\x00\ud800": "a\x00\ud800",
        None: (word for word in "ab"),
    }
    answers = list(stored.values())
    run = evaluate(
        lambda inputs: answers[inputs["n"]], len(answers), scorers=[scorer(lambda output: numpy.True_, name="any")]
    )
    assert [row["output"] for row in run.rows] == list(stored)
    assert run.data["passed"] == 8
    assert run.rows[-1]["error"] == "TypeError: A value of the type generator has no JSON form"


def test_the_server_reads_a_file_of_cases(evaluate, tmp_path):
    (tmp_path / "cases.csv").write_text("question,expected\nhi,HI\nbye,No\n")
    run = evaluate(lambda inputs: inputs["question"].upper(), tmp_path / "cases.csv", scorers=[same])
    assert outcomes(run) == ["passed", "failed"]


def test_a_dataset_on_the_server_brings_its_evaluators_and_is_not_changed(api, evaluate):
    dataset = api.dataset(numbered(2), evaluators=[{"type": "contains", "value": "X"}])
    api.post(f"{dataset['path']}/versions")
    api.post(f"{dataset['path']}/items", {"items": [{"input": {"draft": True}}]})
    before = api.get(dataset["path"])
    run = evaluate(ok, None, dataset=dataset["name"], scorers=[same])
    assert [[verdict["outcome"] for verdict in row["verdicts"]] for row in run.rows] == [["passed", "failed"]] * 2
    assert api.get(dataset["path"]) == before


def test_a_path_in_an_input_is_stored_as_a_file_and_a_task_gets_a_stored_file_as_a_path(api, evaluate, tmp_path):
    photo = tmp_path / "photo.png"
    PIL.Image.new("RGB", (2, 2)).save(photo)
    seen = []

    def task(inputs):
        seen.append((inputs["photos"][0].name, inputs["photos"][0].read_bytes()))
        return "OK"

    first = evaluate(task, [{"input": {"photos": [photo]}, "expectedOutput": "OK"}])
    (item,) = api.all(f"/evaluations/datasets/{first.data['datasetId']}/items")
    assert api.get(f"/files/{item['input']['photos'][0]['$file']}")["mediaType"] == "image/png"
    evaluate(task, None, name="other", dataset=first.data["datasetName"])
    assert seen == [("photo.png", photo.read_bytes())] * 2
    with pytest.raises(SetpointError, match=r"cases.0: .* cannot be stored as a file"):
        evaluate(task, [{"input": tmp_path}])


def test_a_file_of_cases_can_name_files_beside_it(evaluate, tmp_path):
    PIL.Image.new("RGB", (2, 2)).save(tmp_path / "photo.png")
    (tmp_path / "cases.yaml").write_text("- {inputs: {photo: {$file: photo.png}}, expected_text: PNG}")
    run = evaluate(lambda inputs: inputs["photo"].read_bytes()[1:4].decode(), tmp_path / "cases.yaml")
    assert outcomes(run) == ["passed"]


def test_running_again_clears_no_regression(evaluate):
    gate = {"maxRegressions": 0}
    first = evaluate(ok, gate=gate)
    worse = [evaluate(lambda inputs: "OK" if inputs["n"] else "No", gate=gate) for _ in range(2)]
    assert first.succeeded
    assert [(run.data["baselineRunId"], run.data["regressions"], run.succeeded) for run in worse] == [
        (first.id, 1, False)
    ] * 2


def test_compare_says_when_a_scorer_changed(api, evaluate):
    def lenient(output):
        return True

    before = evaluate(ok, scorers=[scorer(same, name="right")])
    after = evaluate(ok, scorers=[scorer(lenient, name="right")])
    compared = api.get(f"/evaluations/compare?baseline={before.id}&candidate={after.id}")
    assert {warning["code"]: warning["message"] for warning in compared["warnings"]}["scorer_mismatch"] == (
        "Not like for like: the scorer right changed between Run 1 and Run 2."
    )


def test_the_run_is_live_and_cancelling_it_stops_the_tasks(api, evaluate, release):
    def task(inputs):
        if inputs["n"] == 1:
            (run,) = until(lambda: [run for run in api.all("/evaluations/runs") if run["passed"]])
            api.post(f"/evaluations/runs/{run['id']}/cancel")
        release.wait(0.01)
        return "OK"

    run = evaluate(task, 500, concurrency=1)
    assert (run.status, run.data["done"], run.succeeded) == ("cancelled", 1, False)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"gate": {"minScore": 1}}, "minScore"),
        ({"cases": [{"input": {}, "expected": 1}]}, "expected"),
        ({"cases": [{"input": {"x": object()}}]}, "cases.0: A value of the type object"),
        ({"cases": []}, "cases"),
        ({"cases": "missing.csv"}, "missing.csv cannot be read"),
        ({"scorers": [lambda output: True]}, "A lambda has no name"),
        ({"scorers": [ok]}, "The scorer ok needs inputs"),
        ({"scorers": [same, same]}, "Two scorers are named same"),
        ({"cases": [{"input": {}, "toolResponses": [{"tool": "pay", "response": 1}]}]}, "its real tool would run"),
    ],
)
def test_a_mistake_is_refused_before_any_task_is_called(api, evaluate, options, message):
    calls = []
    with pytest.raises((SetpointError, TypeError, ValueError), match=message):
        evaluate(calls.append, **options)
    assert (calls, api.all("/evaluations/runs")) == ([], [])
