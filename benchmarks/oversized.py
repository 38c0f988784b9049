"""How quickly, and in how much memory, answers with very many faults are failed and huge uploads are refused."""

import subprocess
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import psutil
import typer

from benchmarks.installation import SP, Setpoint, fresh_setpoint
from orchestrator.text.jsontext import JSONObject
from tests.support.models import in_steps, tool_call
from tests.support.oversized import FILTER_SCHEMA, NAMES_SCHEMA, workbook_of, wrong_filter, wrong_names, yaml_cases
from tests.support.servers import Server


def resident_bytes(processes: list[psutil.Process]) -> dict[int, int]:
    sizes = {}
    for process in processes:
        with suppress(psutil.Error):  # a command may have ended by now
            sizes[process.pid] = process.memory_info().rss
    return sizes


def cpu_seconds() -> float:
    """The CPU time so far of the server, its robot and workers, and the commands that have ended."""
    this = psutil.Process()
    running = sum(sum(child.cpu_times()[:2]) for child in this.children(recursive=True))
    return running + this.cpu_times().children_user + this.cpu_times().children_system


def measure(label: str, action: Callable[[], str]) -> None:
    """Prints the action's time and outcome, and the most memory that one process gained. A new one starts at zero."""
    before = resident_bytes(psutil.Process().children(recursive=True))
    gains = [0]
    is_over = threading.Event()

    def watch() -> None:
        while not is_over.wait(0.01):
            sizes = resident_bytes(psutil.Process().children(recursive=True))
            gains.extend(size - before.get(pid, 0) for pid, size in sizes.items())

    watcher = threading.Thread(target=watch)
    watcher.start()
    cpu_before = cpu_seconds()
    started = time.perf_counter()
    try:
        outcome = action()
    finally:
        seconds = time.perf_counter() - started
        is_over.set()
        watcher.join()
    figures = f"{seconds:5.2f} s, {cpu_seconds() - cpu_before:5.2f} s of CPU, {max(gains) // 10**6:4} MB"
    print(f"{label:46} {figures}  {outcome[:70]}", flush=True)


def measure_answer(setpoint: Setpoint, label: str, schema: JSONObject, answer: str) -> None:
    def try_check(output: str) -> str:
        body = {"evaluators": [{"type": "json_schema", "schema": schema}], "output": output}
        return str(setpoint.call("POST", "/evaluations/evaluators/try", body)["outcome"])

    def call_agent(agent: JSONObject) -> str:
        job = setpoint.call("POST", f"/agents/{agent['key']}/runs", {"inputs": {}})
        while job["status"] in ("queued", "running"):
            time.sleep(0.02)
            job = setpoint.call("GET", f"/jobs/{job['id']}")
        return str(job["error"] or job["output"])

    # Each kind of call is made once before it is measured, to start a worker process or to load a library.
    try_check("{}")
    measure(f"{label}: Try", lambda: try_check(answer))
    with Server(lambda request: answer) as service:
        agent = setpoint.agent(f"http-{len(answer)}", kind="http", url=service.url, outputSchema=schema)
        call_agent(setpoint.agent(f"warm-{len(answer)}", kind="http", url=service.url + "/{{ missing }}"))
        measure(f"{label}: an output schema", lambda: call_agent(agent))
        service.shutdown()
    with Server(in_steps(tool_call("search", answer))) as model:
        name = f"model-{len(answer)}"
        setpoint.call("POST", "/connections", {"name": name, "provider": "openai-compatible", "baseUrl": model.url})
        call_agent(setpoint.agent(f"warm-{name}", model=f"{name}:any", prompt="{{ missing }}"))
        tool = {"type": "http", "name": "search", "url": model.url, "parameters": schema}
        agent = setpoint.agent(name, model=f"{name}:any", prompt="Search.", tools=[tool])
        measure(f"{label}: a tool's arguments", lambda: call_agent(agent))
        model.shutdown()


def measure_uploads(setpoint: Setpoint, folder: Path, scale: float) -> None:
    dataset = setpoint.call("POST", "/evaluations/datasets", {"name": "Large"})
    path = f"/evaluations/datasets/{dataset['id']}"

    def post_items(count: int) -> None:
        body = '{"items": [' + ",".join(['{"input": {"question": "a"}}'] * count) + "]}"
        measure(f"{count:,} posted items", lambda: setpoint.api.post(f"{path}/items", content=body).text)

    def preview(label: str, name: str, content: bytes) -> None:
        upload = {"file": (name, content)}
        measure(label, lambda: setpoint.api.post(f"{path}/import", files=upload, data={"preview": "true"}).text)

    def run_command(*arguments: str) -> str:
        ended = subprocess.run([*SP, *arguments], env=setpoint.environment, cwd=folder, capture_output=True, text=True)
        return ended.stderr.strip().partition("\n")[0]

    cases = int(300_000 * scale)
    (folder / "tests.yaml").write_text(f"tests:\n{yaml_cases(cases)}")
    (folder / "suite.yaml").write_text(f"name: large\ncases:\n{yaml_cases(cases)}")
    preview(f"{cases:,} cases as YAML", "cases.yaml", yaml_cases(cases).encode())
    measure("The same with sp's import", lambda: run_command("evals", "datasets", "import", "Large", "tests.yaml"))
    measure("The same in a suite", lambda: run_command("evals", "run"))
    post_items(int(1_000_000 * scale))
    post_items(int(490_000 * scale))  # at full size, nearly the most that are parsed before they are refused
    rows = int(49_000 * scale)
    preview(f"A workbook of {rows * 100:,} cells", "cases.xlsx", workbook_of(rows, 100))


def main(scale: float = typer.Option(1, help="The share of the full sizes. From 0.25, all is still refused.")) -> None:
    with fresh_setpoint() as setpoint, tempfile.TemporaryDirectory() as folder:
        items = int(2_500_000 * scale)
        measure_answer(setpoint, "A filter nested 12 deep", FILTER_SCHEMA, wrong_filter(12))
        measure_answer(setpoint, f"{items:,} wrong items", NAMES_SCHEMA, wrong_names(items))
        measure_uploads(setpoint, Path(folder), scale)


if __name__ == "__main__":
    typer.run(main)
