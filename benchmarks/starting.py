"""How long commands take to start, and what an idle installation holds."""

import statistics
import tempfile
import time
from pathlib import Path

import httpx2
import typer

from benchmarks.installation import SP, fresh_setpoint, model_server, running
from benchmarks.timing import megabytes, report


def time_serving(environment: dict[str, str]) -> float:
    started = time.perf_counter()
    with running([*SP, "serve", "--port", "0"], environment) as (url, _):
        httpx2.get(f"{url}/readyz").raise_for_status()
        return time.perf_counter() - started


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
        seconds = statistics.median(time_serving(setpoint.environment) for _ in range(5))
        print(f"{'sp serve to ready, with an existing database':52} {seconds * 1000:8,.0f} ms")


if __name__ == "__main__":
    typer.run(main)
