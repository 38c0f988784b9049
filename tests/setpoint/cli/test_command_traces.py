"""A suite's command sends its spans to `sp`, which submits them with its answers."""

import json

import pytest

from tests.support.cli import Terminal

NO_REFUND = {"type": "tool_called", "name": "refund", "not": True}

WITH_OPENTELEMETRY = """
import json, os, sys
from opentelemetry import propagate
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

inputs = json.load(sys.stdin)
assert not any("Bearer" in value for value in os.environ.values())
provider = TracerProvider()
provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
parent = propagate.extract({"traceparent": os.environ["TRACEPARENT"]} if inputs.get("continues") else {})
attributes = {"gen_ai.tool.name": inputs["tool"], "note": os.environ["SHOP_KEY"]}
provider.get_tracer("shop").start_span("call", parent, attributes=attributes).end()
print("Done", flush=True)
if inputs.get("forgets"):
    os._exit(0)
"""

WITH_DECORATORS = """
import json, sys
from setpoint_sdk import tracing

@tracing.model("gpt-4o-mini")
def think(prompt):
    tracing.record_usage(100, 20, cost=0.5)
    return "Done"

tracing.tool(json.load(sys.stdin)["tool"])(lambda: None)()
print(think("Well?"))
"""


@pytest.fixture
def run_command(api, tmp_path):
    def run_command(source, cases, **variables):
        sp = Terminal(tmp_path, api)
        sp.environment |= variables
        (tmp_path / "agent.py").write_text(source)
        suite = {"name": "shop", "agent": {"command": "python agent.py"}, "cases": cases, "evaluators": [NO_REFUND]}
        (tmp_path / "suite.yaml").write_text(json.dumps(suite))
        run = sp.json("evals", "run", status=1)
        return run, api.results(run)

    return run_command


def test_an_exporter_needs_no_settings_and_no_token(api, run_command):
    inputs = [
        {"tool": "lookup", "continues": True},
        {"tool": "lookup"},
        {"tool": "refund", "continues": True},
        {"tool": "refund", "forgets": True},
    ]
    _, results = run_command(
        WITH_OPENTELEMETRY,
        [{"input": value} for value in inputs],
        OTEL_EXPORTER_OTLP_TRACES_HEADERS=f"Authorization=Bearer%20{api.token}",
        OTEL_EXPORTER_OTLP_TRACES_COMPRESSION="gzip",
        SHOP_KEY="sk-0123456789abcdefgh",
    )
    assert [result["outcome"] for result in results] == ["passed", "passed", "failed", "ungraded"]
    assert api.spans(results[0])[1]["attributes"]["note"].startswith("[redacted]")
    assert api.get("/jobs?traffic=production")["total"] == 0


def test_the_decorators_need_no_set_up_and_each_turn_is_traced(run_command):
    cases = [{"turns": [{"tool": tool}], "input": {"tool": "lookup"}} for tool in ("lookup", "refund")]
    run, results = run_command(WITH_DECORATORS, cases)
    assert ([result["outcome"] for result in results], run["totalCost"]) == (["passed", "failed"], 2)
