"""The decorators, and the client's place beside a program's own OpenTelemetry."""

import asyncio
import inspect
import json
import subprocess
import sys
from textwrap import dedent

import pytest
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from setpoint_sdk import tracing
from setpoint_sdk.tracing import call_spans
from tests.support.cli import clean_environment
from tests.support.servers import Reply

SHOP = """
import json, sys
from setpoint_sdk import Eval, tracing

@tracing.tool
def lookup(order):
    return "shipped"

@tracing.model("gpt-4o-mini")
def think(messages):
    tracing.record_usage(100, 20)
    return "It shipped."

@tracing.agent("Shop")
def answer(inputs):
    lookup("A1")
    return think([{"role": "user", "content": inputs["question"]}])

def evaluate(task=answer):
    cases = [{"input": {"question": "Where?"}}]
    evaluators = [{"type": "tool_called", "name": "lookup"}]
    return Eval("shop", cases=cases, task=task, evaluators=evaluators, progress=False).run().succeeded

def own_provider(**options):
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import SimpleSpanProcessor
    from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

    exporter = InMemorySpanExporter()
    provider = TracerProvider(**options)
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    return provider, exporter
"""


@pytest.fixture
def program(api, tmp_path):
    """Runs a program in a process of its own, since a global tracer provider can be set only once."""

    def program(source, before="", **variables):
        environment = clean_environment(tmp_path) | {"SETPOINT_URL": api.url, "SETPOINT_TOKEN": api.token} | variables
        (tmp_path / "shop.py").write_text(before + SHOP + dedent(source))
        command = [sys.executable, tmp_path / "shop.py"]
        result = subprocess.run(command, env=environment, capture_output=True, text=True, check=False, timeout=60)
        assert (result.returncode, "Traceback" in result.stderr) == (0, False), result.stderr
        return result

    return program


@pytest.fixture
def spans(monkeypatch):
    exporter = InMemorySpanExporter()
    provider = TracerProvider(shutdown_on_exit=False)
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    monkeypatch.setattr(call_spans, "_tracer", provider.get_tracer("tests"))
    return exporter.get_finished_spans


def test_a_programs_own_provider_keeps_its_spans_whatever_it_samples(program):
    printed = program("""
        from opentelemetry import trace
        from opentelemetry.sdk.trace.sampling import ParentBasedTraceIdRatio

        provider, exporter = own_provider(sampler=ParentBasedTraceIdRatio(0))
        trace.set_tracer_provider(provider)
        print(evaluate(), len(exporter.get_finished_spans()))
    """)
    assert printed.stdout == "True 3\n"


def test_a_provider_can_still_be_set_after_an_evaluation_and_takes_over(program):
    printed = program("""
        from opentelemetry import trace

        first = evaluate()
        provider, exporter = own_provider()
        trace.set_tracer_provider(provider)
        answer({"question": "Where?"})
        print(first, evaluate(), trace.get_tracer_provider() is provider, len(exporter.get_finished_spans()))
    """)
    assert (printed.stdout, printed.stderr) == ("True True True 6\n", "")


def test_a_provider_that_is_not_global_is_captured_once_it_is_named(program):
    printed = program("""
        provider, exporter = own_provider()

        def task(inputs):
            provider.get_tracer("shop").start_span("call", attributes={"gen_ai.tool.name": "lookup"}).end()
            return "It shipped."

        first = evaluate(task)
        tracing.capture_from(provider)
        print(first, evaluate(task))
    """)
    assert printed.stdout == "False True\n"


def test_production_calls_are_sent_as_such_and_those_of_an_evaluation_are_not(api, program):
    program("""
        assert tracing.send_to_setpoint("shop") and tracing.send_to_setpoint("shop")
        answer({"question": "Is it here?"})
        assert evaluate()
    """)
    (job,) = api.all("/jobs?traffic=production")
    job = api.get(f"/jobs/{job['id']}")
    assert (job["inputs"], job["output"], job["inputTokens"]) == ({"question": "Is it here?"}, "It shipped.", 100)


def test_a_server_that_fails_neither_raises_into_the_program_nor_holds_up_its_calls(program, serve):
    failing = serve(lambda request: Reply("Away", status=503))
    source = """
        tracing.send_to_setpoint()
        print({answer({"question": "Where?"}) for _ in range(3000)})
    """
    printed = program(source, SETPOINT_URL=failing.url)
    assert (printed.stdout, printed.stderr.count("cannot be sent")) == ("{'It shipped.'}\n", 1)
    assert "SETPOINT_TOKEN is empty" in program("assert not tracing.send_to_setpoint()", SETPOINT_TOKEN="").stderr


def test_without_opentelemetry_decorators_do_nothing_and_checks_get_no_verdict(program):
    source = """
        print(hasattr(answer, "__wrapped__"), answer({"question": "Where?"}), tracing.send_to_setpoint(), evaluate())
    """
    printed = program(source, before="import sys; sys.modules['opentelemetry'] = None")
    assert printed.stdout == "False It shipped. False False\n"


def test_a_decorated_function_behaves_as_before(spans):
    class Unprintable(Exception):
        def __str__(self):
            raise RuntimeError

    class Shop:
        @tracing.tool("pay", hide=["card"])
        def charge(self, amount: int, card: str, client=None, **more) -> object:
            """Charges a card."""
            if amount < 0:
                raise Unprintable
            return more.get("reply")

    circle = []
    circle.append(circle)
    rows = iter([1, 2])
    assert Shop().charge(5, "4242", rows, note="gift", reply=None) is None
    assert Shop().charge(5, "4242", reply=circle) is circle
    with pytest.raises(Unprintable):
        Shop().charge(-1, "4242")
    with pytest.raises(TypeError, match="missing 2 required"):
        Shop().charge()
    assert (list(rows), Shop.charge.__doc__) == ([1, 2], "Charges a card.")
    assert list(inspect.signature(Shop().charge).parameters) == ["amount", "card", "client", "more"]
    arguments = json.loads(spans()[0].attributes["gen_ai.tool.call.arguments"])
    hidden = {"card": "[redacted]", "client": "[not serializable: list_iterator]"}
    assert arguments == {"amount": 5, "note": "gift", "reply": None} | hidden
    assert [span.status.is_ok for span in spans()] == [True, True, False, False]


def test_a_generators_span_lasts_until_it_ends_and_is_current_only_within_it(spans):
    inner = tracing.tool("inner")(lambda: "b")

    @tracing.agent
    def stream():
        reply = yield "a"
        yield inner() + reply
        return "end"

    @tracing.agent
    async def stream_async():
        try:
            yield "a"
            yield "never"
        finally:
            inner()

    async def read_one():
        pieces = stream_async()
        first = await anext(pieces)
        await pieces.aclose()
        return first

    pieces = stream()
    assert (next(pieces), trace.get_current_span().is_recording(), pieces.send("c")) == ("a", False, "bc")
    with pytest.raises(StopIteration, match="end"):
        next(pieces)
    assert asyncio.run(read_one()) == "a"
    tool, agent, later_tool, later_agent = spans()
    assert (tool.parent.span_id, later_tool.parent.span_id) == (agent.context.span_id, later_agent.context.span_id)
    assert (agent.attributes["output.value"], later_agent.attributes["output.value"]) == ("abc", "a")
