"""How fast spans are taken in, what a long trace costs, and how quickly its page opens."""

import json
import random
import statistics
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import httpx2
import typer
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from benchmarks.installation import Setpoint, fresh_setpoint
from benchmarks.model_server import MODEL
from benchmarks.timing import report

CHANCE = random.Random(0)
WORDS = ["order", "refund", "invoice", "parcel", "the", "was", "sent", "on", "Monday", "to", "your", "address"]


def text_of(length: int) -> str:
    return " ".join(CHANCE.choices(WORDS, k=length // 4))[:length]


def message(role: str, length: int) -> str:
    return json.dumps([{"role": role, "parts": [{"type": "text", "content": text_of(length)}]}])


def new_span(trace_id: bytes, parent_id: bytes, start: int, attributes: dict[str, str | int]) -> Span:
    span = Span(trace_id=trace_id, span_id=CHANCE.randbytes(8), parent_span_id=parent_id, name="span")
    span.start_time_unix_nano = start
    span.end_time_unix_nano = start + 10**6
    for name, value in attributes.items():
        attribute = span.attributes.add(key=name)
        if isinstance(value, int):
            attribute.value.int_value = value
        else:
            attribute.value.string_value = value
    return span


def new_trace(length: int, span_bytes: int) -> list[Span]:
    """An agent's model and tool calls in turn, and then its root, in the order in which an exporter sends them."""
    trace_id = CHANCE.randbytes(16)
    start = time.time_ns()
    root = new_span(trace_id, b"", start, {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": "Shop"})
    root.end_time_unix_nano = start + length * 10**6
    spans = []
    for number in range(1, length):
        attributes: dict[str, str | int]
        if number % 2:
            attributes = {
                "gen_ai.operation.name": "chat",
                "gen_ai.request.model": MODEL,
                "gen_ai.usage.input_tokens": CHANCE.randrange(100, 5000),
                "gen_ai.usage.output_tokens": CHANCE.randrange(10, 500),
                "gen_ai.input.messages": message("user", span_bytes - 550),
                "gen_ai.output.messages": message("assistant", 200),
            }
        else:
            attributes = {
                "gen_ai.operation.name": "execute_tool",
                "gen_ai.tool.name": "lookup",
                "gen_ai.tool.call.arguments": json.dumps({"order": number}),
                "gen_ai.tool.call.result": text_of(span_bytes - 150),
            }
        spans.append(new_span(trace_id, root.span_id, start + number * 10**6, attributes))
    return [*spans, root]


def exports_of(spans: Sequence[Span], spans_per_export: int) -> Iterator[bytes]:
    for start in range(0, len(spans), spans_per_export):
        request = ExportTraceServiceRequest()
        request.resource_spans.add().scope_spans.add().spans.extend(spans[start : start + spans_per_export])
        yield request.SerializeToString()


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float  # of the web server and the robot


def send(setpoint: Setpoint, exports: Sequence[bytes], senders: int = 1) -> Cost:
    def cpu_seconds() -> float:
        return float(sum(sum(process.cpu_times()[:2]) for process in (setpoint.server, setpoint.robot)))

    headers = {"Authorization": setpoint.api.headers["Authorization"], "Content-Type": "application/x-protobuf"}
    with httpx2.Client(base_url=setpoint.environment["SETPOINT_URL"], headers=headers, timeout=120) as client:

        def post(export: bytes) -> None:
            client.post("/v1/traces", content=export).raise_for_status()

        cpu_before = cpu_seconds()
        started = time.perf_counter()
        with ThreadPoolExecutor(senders) as pool:
            list(pool.map(post, exports))
        return Cost(time.perf_counter() - started, cpu_seconds() - cpu_before)


def measure_intake(setpoint: Setpoint, total: int, trace_length: int, rounds: int) -> None:
    costs = []
    for _ in range(rounds):
        spans = [span for _ in range(total // trace_length) for span in new_trace(trace_length, 1000)]
        costs.append(send(setpoint, list(exports_of(spans, 500)), senders=2))
    rate = total / statistics.median(cost.seconds for cost in costs)
    microseconds = statistics.median(cost.cpu_seconds for cost in costs) / total * 1e6
    print(f"Traces of {trace_length:3} spans: {rate:7,.0f} spans a second, {microseconds:.0f} µs of CPU for each")


def measure_long_trace(setpoint: Setpoint, length: int) -> None:
    separate_traces = [span for _ in range(length // 5) for span in new_trace(5, 2300)]
    separate = send(setpoint, list(exports_of(separate_traces, 5)))
    long = send(setpoint, list(exports_of(new_trace(length, 2300), 5)))
    print(
        f"One trace of {length:,} spans, 5 to an export: {long.cpu_seconds:.1f} s of CPU, "
        f"{long.cpu_seconds / separate.cpu_seconds:.2f} times that of separate traces"
    )


def measure_page(setpoint: Setpoint, length: int) -> None:
    spans = new_trace(length, 15_000)
    send(setpoint, list(exports_of(spans, 100)))
    job = setpoint.call("GET", "/jobs?limit=1")["items"][0]
    kilobytes = len(setpoint.browser.get(job["url"]).content) // 1000
    report(f"The page of {length:,} spans of 15 kB ({kilobytes} kB)", setpoint.opening(job["url"]))
    details = f"{job['url']}?details={spans[0].span_id.hex()}"
    report("Opening a span", setpoint.opening(details))


def main(spans: int = 30_000, length: int = 2000, rounds: int = 3) -> None:
    with fresh_setpoint() as setpoint:
        send(setpoint, list(exports_of(new_trace(10, 1000), 10)))  # the first export loads protobuf and the prices
        for trace_length in (10, 100):
            measure_intake(setpoint, spans, trace_length, rounds)
        for times in (1, 10):
            measure_long_trace(setpoint, length * times)
        measure_page(setpoint, length)


if __name__ == "__main__":
    typer.run(main)
