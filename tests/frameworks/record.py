"""Rewrites the recordings: `python -m tests.frameworks.record [NAME ...]`, once the environments are installed."""

import base64
import json
import lzma
import re
import subprocess
import sys
import threading

from google.protobuf.json_format import MessageToDict
from waitress import create_server

from orchestrator.traces.otlp import decode
from tests.frameworks import model
from tests.frameworks.setups import ENVIRONMENTS, HERE, LOSSY, NO_TELEMETRY, RETRIEVERS, SETUPS, running
from tests.support.api import client
from tests.support.servers import Server

FILE_IN_A_STACK_TRACE = re.compile(r'(?<=File ")[^"]*/|file://[^\s)]*/|/[^\s("]*/node_modules/')


def record(setup):
    """Each turn's spans, as OTLP JSON."""
    model_server = Server(model.answer)
    bodies = []

    def collect(environ, start_response):
        bodies.append(environ["wsgi.input"].read())
        start_response("200 OK", [("Content-Type", "application/x-protobuf")])
        return [b""]

    collector = create_server(collect, host="127.0.0.1", port=0)  # it reads the chunked bodies that Node sends
    threading.Thread(target=collector.run, daemon=True).start()
    turns = []
    with running(setup, model_server.url, f"http://127.0.0.1:{collector.effective_port}") as url:
        for question in (model.WHERE, model.REFUND):
            client(url).post("/", json={"question": question}, headers={"X-Setpoint-Session": "one"}).raise_for_status()
            exports = [decode(body, "", is_json=False) for body in bodies]
            bodies.clear()
            groups = [MessageToDict(group) for export in exports for group in export.resource_spans]
            turns.append({"resourceSpans": _tidied(groups)})
    return turns


def _tidied(value, key=""):
    """OTLP's JSON has ids in hex. Stack traces lose the folders of the machine that made them."""
    if isinstance(value, dict):
        return {name: _tidied(item, name) for name, item in value.items()}
    if isinstance(value, list):
        return [_tidied(item) for item in value]
    if key in ("traceId", "spanId", "parentSpanId"):
        return base64.b64decode(value).hex()
    return FILE_IN_A_STACK_TRACE.sub("", value) if isinstance(value, str) else value


def record_searches(setup):
    """The spans of each search that `agents/retrievers.py` makes, as OTLP JSON."""
    command = [ENVIRONMENTS / setup.environment / "bin" / "python", HERE / "agents" / "retrievers.py"]
    printed = subprocess.check_output([*command, setup.environment, *setup.options], env=NO_TELEMETRY, text=True)
    exports = [decode(base64.b64decode(line), "", is_json=False) for line in printed.splitlines()]
    return [_tidied(MessageToDict(export)) for export in exports]


if __name__ == "__main__":
    for setup in RETRIEVERS:
        if setup.name in sys.argv or len(sys.argv) == 1:
            setup.recording_file.write_bytes(lzma.compress(json.dumps(record_searches(setup), indent=1).encode()))
    for setup in [*SETUPS, LOSSY]:
        if setup.name in sys.argv or len(sys.argv) == 1:
            setup.recording_file.write_bytes(lzma.compress(json.dumps(record(setup), indent=1).encode()))
