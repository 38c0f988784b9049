"""Runs of each kind of agent and check, how they grow with the dataset, and how soon they start."""

import statistics
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import httpx2
import typer

from benchmarks.installation import Setpoint, fresh_setpoint, model_server
from benchmarks.model_server import MODEL
from benchmarks.timing import seconds_of, watching_memory
from orchestrator.text.jsontext import JSONObject

SAYS_OK = {"type": "contains", "value": "OK"}
CODE_SAYS_OK = {"type": "python", "code": 'def evaluate(output):\n    return "OK" in output'}


def questions(count: int, words: str = "") -> list[JSONObject]:
    return [{"input": {"question": f"Is invoice {number} in order? {words}"}} for number in range(count)]


def kinds(url: str) -> dict[str, tuple[JSONObject, str, list[JSONObject]]]:
    """Each with its agent's settings, the words in its questions, and its evaluators."""
    line = {"type": "object", "properties": {"item": {"type": "string"}, "amount": {"type": "number"}}}
    schema = {
        "type": "object",
        "properties": {"decision": {"type": "string"}, "lines": {"type": "array", "items": line}},
    }
    tool = {"type": "http", "name": "look_up", "url": f"{url}/service", "safeInEvaluations": True}
    tool["parameters"] = {"type": "object", "properties": {"number": {"type": "string"}}}
    judge = {"type": "llm_judge", "rubric": "It says whether the invoice is in order.", "model": f"model:{MODEL}"}
    return {
        "plain": ({}, "", [SAYS_OK]),
        "python": ({}, "", [CODE_SAYS_OK]),
        "long-answers": ({}, "Answer at length.", [SAYS_OK]),
        "long-answers-and-policies": (
            {},
            "Answer at length.",
            [{"type": "no_sensitive_data"}, {"type": "forbidden_text", "values": ["refund"]}],
        ),
        "non-latin": ({}, "請求書 счёт فاتورة from abroad", [SAYS_OK]),
        "structured": ({"outputSchema": schema}, "", [{"type": "field_equals", "field": "decision", "value": "OK"}]),
        "judge": ({}, "", [judge]),
        "tool": ({"tools": [tool]}, "", [SAYS_OK, {"type": "tool_called", "name": "look_up"}]),
        "http-agent": ({"kind": "http", "url": f"{url}/service"}, "", [SAYS_OK]),
    }


def rate(setpoint: Setpoint, start: Callable[[], JSONObject], rounds: int) -> float:
    def once() -> float:
        started = time.perf_counter()
        run = setpoint.wait_for(start())
        if run["passed"] != run["items"]:
            raise RuntimeError(f"Not every case passed: {run}")
        return float(run["items"] / (time.perf_counter() - started))

    return statistics.median(once() for _ in range(rounds))


def time_kinds(setpoint: Setpoint, url: str, cases: int) -> None:
    print(f"{cases:,} cases at a concurrency of 10, in cases a second; median of 3")
    starts: dict[str, Callable[[], Any]] = {}
    for name, (config, words, evaluators) in kinds(url).items():
        dataset = setpoint.dataset(setpoint.agent(name, **config), questions(cases, words), evaluators=evaluators)
        starts[name] = partial(setpoint.start, dataset)
    nodes = [
        {"id": "ask", "type": "agent", "agentKey": "plain", "next": "end"},
        {"id": "end", "type": "output", "value": "{{ previous }}"},
    ]
    process = setpoint.call("POST", "/processes", {"name": "Process", "nodes": nodes})
    body = {"datasetId": dataset["id"], "automationId": process["id"], "concurrency": 10}
    starts["process"] = partial(setpoint.call, "POST", "/evaluations/run", body)
    outputs = [
        {"name": case["name"], "output": "OK"}
        for at in range(0, cases, 1000)
        for case in setpoint.call("GET", f"{dataset['path']}/items?limit=1000&offset={at}")["items"]
    ]
    starts["submitted"] = partial(
        setpoint.call, "POST", f"{dataset['path']}/submissions", {"datasetVersion": 1, "outputs": outputs}
    )
    for name, start in starts.items():
        print(f"{name:52} {rate(setpoint, start, 3):8,.0f}", flush=True)


def time_python_check(setpoint: Setpoint, cases: int, rounds: int = 5) -> None:
    """Runs with the two checks take turns, so that a change in the machine's load meets both."""
    agent = setpoint.agent("compared")
    plain = setpoint.dataset(agent, questions(cases), evaluators=[SAYS_OK])
    coded = setpoint.dataset(agent, questions(cases), evaluators=[CODE_SAYS_OK])
    ratios = []
    for _ in range(rounds):
        with_contains = rate(setpoint, partial(setpoint.start, plain), 1)
        with_python = rate(setpoint, partial(setpoint.start, coded), 1)
        ratios.append(with_contains / with_python)
    print(f"{'A run with python, against one with contains':52} {statistics.median(ratios):8.2f} times as long")


def time_the_start(setpoint: Setpoint, url: str) -> None:
    dataset = setpoint.dataset(setpoint.agent("start"), questions(20), evaluators=[SAYS_OK])
    waits = []
    for number in range(9):
        time.sleep(0.5 + number / 90)
        httpx2.get(url)
        started = time.time()
        setpoint.wait_for(setpoint.start(dataset))
        waits.append(httpx2.get(url).json() - started)
    print(f"{'From the API call to the first model call':52} {statistics.median(waits) * 1000:8,.0f} ms", flush=True)


def time_growth(setpoint: Setpoint, sizes: tuple[int, int]) -> None:
    agent = setpoint.agent("growth")
    for cases in sizes:
        dataset = setpoint.dataset(agent, questions(cases), evaluators=[SAYS_OK])
        with watching_memory(setpoint.robot) as readings:
            each = 1000 / rate(setpoint, partial(setpoint.start, dataset), 3 if cases < 10_000 else 1)
        print(f"{cases:,} cases: {each:.2f} ms each; the robot went from {readings[0]} to at most {max(readings)} MB")


def time_production(setpoint: Setpoint) -> None:
    def job() -> None:
        found = setpoint.call("POST", "/agents/production/runs", {"inputs": {"question": "In order?"}})
        while setpoint.call("GET", f"/jobs/{found['id']}")["status"] in ("queued", "running"):
            time.sleep(0.01)

    setpoint.agent("production")
    for label in ("A production run, from start to answer", "The same, with a monitor judging each"):
        print(f"{label:52} {statistics.median(seconds_of(job) for _ in range(30)) * 1000:8,.0f} ms", flush=True)
        setpoint.call("PUT", "/agents/production/monitor", {"evaluators": kinds("")["judge"][2], "sampleRate": 1})
    if not setpoint.call("GET", "/agents/production/scores?outcome=passed")["total"]:
        raise RuntimeError("The monitor judged nothing.")


def main(cases: int = 1500, small: int = 5000, large: int = 50_000, only_python: bool = False) -> None:
    with model_server(0) as url, fresh_setpoint() as setpoint:
        setpoint.connect(url)
        time_python_check(setpoint, cases)
        if only_python:
            return
        time_the_start(setpoint, url)
        time_production(setpoint)
        time_growth(setpoint, (small, large))
        time_kinds(setpoint, url, cases)


if __name__ == "__main__":
    typer.run(main)
