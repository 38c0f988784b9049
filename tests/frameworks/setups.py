"""The tested pairs of a framework and its instrumentation, and how to start each one's agent."""

import json
import lzma
import os
import shutil
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).parent
ENVIRONMENTS = HERE.parents[1] / ".venv-frameworks"
NO_TELEMETRY = {
    "TRACELOOP_TELEMETRY": "false",
    "TRACELOOP_METRICS_ENABLED": "false",
    "TRACELOOP_SUPPRESS_WARNINGS": "true",
    "LANGSMITH_TRACING": "false",
    "FASTMCP_CHECK_FOR_UPDATES": "off",
    "DO_NOT_TRACK": "1",
}


@dataclass
class Setup:
    environment: str
    options: tuple[str, ...] = ()
    delegates: bool = False  # Triage asks Support through the tool ask_support, and then gives the answer itself
    model: str = "gpt-4o-mini"

    @property
    def name(self):
        return "-".join([self.environment, *self.options])

    @property
    def recording_file(self):
        return HERE / "recordings" / f"{self.name}.json.xz"


SETUPS = [
    Setup("pydantic_ai", delegates=True),
    Setup("pydantic_ai", ("mcp",), delegates=True),
    Setup("openai_agents", ("openinference",)),
    Setup("openai_agents", ("openllmetry",)),
    Setup("langgraph", ("openinference",)),
    Setup("langgraph", ("openllmetry",)),
    Setup("langgraph", ("prebuilt", "openinference")),
    Setup("langgraph", ("prebuilt", "openllmetry")),
    Setup("llamaindex", ("openinference",)),
    Setup("google_adk", model="gemini-2.5-flash"),
    Setup("google_adk", ("openinference",), model="gemini-2.5-flash"),
    Setup("sdks", ("openai", "openinference"), delegates=True),
    Setup("sdks", ("openai", "openllmetry"), delegates=True),
    Setup("sdks", ("anthropic", "openinference"), delegates=True, model="claude-haiku-4-5"),
    Setup("sdks", ("anthropic", "openllmetry"), delegates=True, model="claude-haiku-4-5"),
    Setup("vercel_ai", ("6",), delegates=True),
    Setup("vercel_ai", ("6", "streaming"), delegates=True),
    Setup("vercel_ai", ("7",), delegates=True),
    Setup("vercel_ai", ("7", "streaming"), delegates=True),
]
# It sends no span for a streamed model call, and does not say that a tool raised.
LOSSY = Setup("llamaindex", ("openllmetry",))


class RetrieverSetup(Setup):
    """A framework's retriever, as `agents/retrievers.py` runs it."""

    @property
    def name(self):
        return f"retriever-{super().name}"


RETRIEVERS = [
    RetrieverSetup(environment, (instrumentation,))
    for environment in ("langgraph", "llamaindex")
    for instrumentation in ("openinference", "openllmetry")
]


def recording(setup):
    """One OTLP export for each turn. `xz -dc` shows them."""
    return json.loads(lzma.decompress(setup.recording_file.read_bytes()))


@contextmanager
def running(setup, model_url, traces_url, token="none", service="shop"):
    """Yields the URL of the agent's service."""
    variables = NO_TELEMETRY | {
        "PATH": os.environ["PATH"],
        "MODEL_URL": model_url,
        "OTEL_SERVICE_NAME": service,
        "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": f"{traces_url}/v1/traces",
        "OTEL_EXPORTER_OTLP_TRACES_HEADERS": f"Authorization=Bearer%20{token}",
    }
    command = [*_program(setup), *setup.options]
    with subprocess.Popen(command, env=variables, stdout=subprocess.PIPE, text=True) as process:
        try:
            port = next((line for line in process.stdout if line.strip().isdigit()), None)
            assert port, f"The agent {setup.name} did not start."
            yield f"http://127.0.0.1:{int(port)}"
        finally:
            process.kill()


def _program(setup):
    environment = ENVIRONMENTS / setup.environment
    if setup.environment == "vercel_ai":
        # Node looks for packages beside the script.
        return ["node", shutil.copy(HERE / "agents" / "with_vercel_ai.mjs", environment)]
    return [environment / "bin" / "python", HERE / "agents" / f"with_{setup.environment}.py"]
