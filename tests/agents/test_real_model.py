import socket
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.support.waiting import until

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
CAPITALS = {"France": "Paris", "Japan": "Tokyo", "Italy": "Rome", "Germany": "Berlin", "Spain": "Madrid"}

pytestmark = pytest.mark.real_model


@pytest.fixture(scope="module")
def model_server(tmp_path_factory):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    program = Path(__file__).parents[2] / ".venv-model" / "bin" / "transformers"
    log = tmp_path_factory.mktemp("model") / "log"
    command = [program, "serve", MODEL, "--host", "127.0.0.1", "--port", str(port)]
    with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output) as process:
        try:
            until(lambda: process.poll() is not None or _listens(port), seconds=600)
            assert process.poll() is None, log.read_text()
            yield SimpleNamespace(url=f"http://127.0.0.1:{port}")
        finally:
            process.terminate()


def _listens(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


def test_a_prompt_agent_completes_a_run(api, model_server):
    agent = api.prompt_agent(
        model_server,
        MODEL,
        instructions="Answer in one short sentence.",
        prompt="What is the capital of {{ country }}?",
        temperature=0,
        maxTokens=200,
    )
    items = [{"name": name, "input": {"country": name}, "expectedOutput": city} for name, city in CAPITALS.items()]
    run = api.finish(api.start(agent, items, {"scoringConfig": {"mode": "contains"}}, concurrency=1), seconds=300)
    for result in api.results(run):
        print(result["name"], result["outcome"], repr(result["output"]), result["error"] or "")
    assert (run["status"], run["errors"], run["totalCost"]) == ("completed", 0, None)
    assert run["passed"] >= 3
    assert run["outputTokens"] > 0


def test_a_server_that_ignores_the_output_schema_gives_an_error(api, model_server):
    schema = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
    agent = api.prompt_agent(
        model_server, MODEL, prompt="What is the capital of France?", outputSchema=schema, temperature=0
    )
    assert "output schema" in api.trial(agent)["error"]
