"""How long commands take to start, and what an idle installation holds."""

import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import httpx2
import typer

from benchmarks.installation import SP, fresh_setpoint, model_server, running
from benchmarks.timing import megabytes, report, seconds_of
from tests.support.cli import clean_environment


def time_serving(environment: dict[str, str]) -> float:
    started = time.perf_counter()
    with running([*SP, "serve", "--port", "0"], environment) as (url, _):
        httpx2.get(f"{url}/readyz").raise_for_status()
        return time.perf_counter() - started


THREE_CASES = """
from setpoint_sdk import Eval
cases = [{"input": {"n": n}, "expectedOutput": str(n)} for n in range(3)]
Eval("three", cases=cases, task=lambda inputs: inputs["n"]).run().assert_gate()
"""


def time_without_a_server(folder: str) -> None:
    environment = clean_environment(Path(folder) / "home")

    def command(*words: str) -> Callable[[], object]:
        return lambda: subprocess.run(words, cwd=folder, env=environment, check=True, capture_output=True)

    report("python, doing nothing", command(sys.executable, "-c", "pass"))
    report("python, importing the client", command(sys.executable, "-c", "import setpoint_sdk"))
    three_cases = command(sys.executable, "-c", THREE_CASES)
    print(f"{'Three cases with no server, the first time ever':52} {seconds_of(three_cases) * 1000:8,.0f} ms")
    report("Three cases with no server", three_cases, rounds=5)
    report("sp evals run with no server", command(*SP, "evals", "run"), rounds=5)


def main() -> None:
    with model_server(0) as url, fresh_setpoint() as setpoint, tempfile.TemporaryDirectory() as folder:
        for label in ("with no connection", "with a model's SDK loaded"):
            time.sleep(6)
            setpoint.opening("/evaluations")()
            both = (setpoint.server, setpoint.robot)
            shared_once = sum(getattr(one.memory_full_info(), "pss", 0) for one in both) // 10**6
            print(f"Idle, {label}: {' + '.join(str(megabytes(one)) for one in both)} MB resident, {shared_once} MB PSS")
            if "no" in label.split():
                setpoint.connect(url)
        report("sp --help", setpoint.command("--help"))
        report("sp whoami", setpoint.command("whoami"))
        setpoint.command("init", folder)()
        report(
            "sp evals run, the starter suite", setpoint.command("evals", "run", Path(folder) / "suite.yaml"), rounds=3
        )
        time_without_a_server(folder)
        seconds = statistics.median(time_serving(setpoint.environment) for _ in range(5))
        print(f"{'sp serve to ready, with an existing database':52} {seconds * 1000:8,.0f} ms")


if __name__ == "__main__":
    typer.run(main)
