"""How quickly Agent Runs is searched and filtered, and what indexing costs the intake of spans."""

import json
import math
import statistics
import subprocess
import sys
import time
from collections.abc import Callable

import typer
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from benchmarks.installation import Setpoint, fresh_setpoint, model_server
from benchmarks.model_server import MODEL
from benchmarks.search_history import CHANCE, CHARACTERS, SPANS_PER_TRACE, new_conversation
from benchmarks.spans import exports_of, new_span, send
from benchmarks.timing import seconds_of

# w1 is in nearly every English run, w100 in 15% of them, w400 in 4%, and w30000 in one of 2,000.
QUERIES = [
    "q=w1",
    "q=w100",
    "q=w250",
    "q=w400",
    "q=w30000",
    "q=nowhere",
    "q=w1 w2 w3 w4",
    "q=w50 w60",
    f"q={CHARACTERS[0]}",
    f"q={CHARACTERS[0]}{CHARACTERS[1]}{CHARACTERS[2]}",
    "tool=tool_1",
    "tool=tool_90",
    "agent=shop",
    "agent=Other&version=build-0",
    "status=failed",
    "since=20d&until=19d",
    "minCost=0.09",
    "minSeconds=1",
    "userId=user-7",
    "sessionId=session-7",
    "maxScore=0.5",
    "feedback=negative",
    "feedback=none",
    "q=w1&minSeconds=25",
    "q=w100&status=failed&agent=shop&since=7d",
    "q=w10&tool=tool_2&feedback=negative",
]


def messages(role: str, text: str) -> str:
    return json.dumps([{"role": role, "parts": [{"type": "text", "content": text}]}])


def new_trace() -> list[Span]:
    """Each model call is sent the question again."""
    conversation = new_conversation()
    trace_id = CHANCE.randbytes(16)
    start = time.time_ns()
    root = new_span(trace_id, b"", start, {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": "shop"})
    spans = []
    for number in range(1, SPANS_PER_TRACE):
        attributes: dict[str, str | int]
        if number % 2:
            attributes = {
                "gen_ai.operation.name": "chat",
                "gen_ai.request.model": MODEL,
                "gen_ai.usage.input_tokens": 100,
                "gen_ai.usage.output_tokens": 20,
                "gen_ai.input.messages": messages("user", conversation.texts[0]),
                "gen_ai.output.messages": messages("assistant", conversation.texts[number]),
            }
        else:
            attributes = {
                "gen_ai.operation.name": "execute_tool",
                "gen_ai.tool.name": conversation.tool,
                "gen_ai.tool.call.result": conversation.texts[number],
            }
        spans.append(new_span(trace_id, root.span_id, start + number, attributes))
    return [*spans, root]


def measure_queries(title: str, request: Callable[[str], Callable[[], object]], rounds: int) -> None:
    print(title)
    everything = []
    for query in QUERIES:
        ask = request(query)
        ask()
        timings = [seconds_of(ask) * 1000 for _ in range(rounds)]
        everything += timings
        print(f"  {query:44} {statistics.median(timings):6,.0f} ms", flush=True)
    slow = sorted(everything)[math.ceil(len(everything) * 0.95) - 1]
    print(f"  All: median {statistics.median(everything):,.0f} ms, p95 {slow:,.0f} ms")


def measure_intake(setpoint: Setpoint, spans: int) -> None:
    """Only robots index, so with the robot paused the spans are taken in without that."""

    def new_exports() -> list[bytes]:
        return list(exports_of([span for _ in range(spans // SPANS_PER_TRACE) for span in new_trace()], 500))

    wait_until_indexed(setpoint)
    exports = new_exports()
    with_indexing = send(setpoint, exports, senders=2).seconds
    lag = seconds_of(lambda: wait_until_indexed(setpoint))
    exports = new_exports()
    setpoint.robot.suspend()
    try:
        without = send(setpoint, exports, senders=2).seconds
    finally:
        setpoint.robot.resume()
    print(f"Spans a second: {spans / without:,.0f} without indexing, and {spans / with_indexing:,.0f} with it")
    print(
        f"Indexing costs {1 - without / with_indexing:.0%} of the rate. All was searchable {lag:.1f} s after the last"
    )


def wait_until_indexed(setpoint: Setpoint) -> None:
    while setpoint.call("GET", "/jobs?q=nowhere")["unindexed"]:
        time.sleep(0.2)


def main(spans: int = 1_000_000, rounds: int = 7, intake: int = 50_000) -> None:
    """`intake` is the number of spans that are sent on top, with indexing and without."""
    with model_server(0) as model_url, fresh_setpoint() as setpoint:
        setpoint.connect(model_url)
        setpoint.agent("shop")
        send(setpoint, list(exports_of(new_trace(), 500)))
        [example] = setpoint.call("GET", "/jobs")["items"]
        wait_until_indexed(setpoint)
        traces = spans // SPANS_PER_TRACE
        fill = [sys.executable, "-m", "benchmarks.search_history", example["id"], str(traces)]
        seconds = seconds_of(lambda: subprocess.run(fill, env=setpoint.environment, check=True))
        print(f"Stored {spans:,} spans in {traces:,} traces, in {seconds:.0f} s")
        measure_queries("The page", lambda query: setpoint.opening(f"/agent-runs?{query}"), rounds)
        measure_queries(
            "The API, 50 jobs", lambda query: setpoint.asking(f"/jobs?traffic=production&limit=50&{query}"), rounds
        )
        measure_intake(setpoint, intake)


if __name__ == "__main__":
    typer.run(main)
