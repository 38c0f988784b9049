"""Deletes and erases in a long history, while another client keeps writing: `python -m benchmarks.deleting`."""

import argparse
import subprocess
import sys
import threading
import time

from benchmarks.installation import Setpoint, fresh_setpoint, model_server
from orchestrator.text.jsontext import JSONObject

COPY_RUN = (
    "import sys; from benchmarks.history import *; open_installation(migrate=False); "
    "copy_run(UUID(sys.argv[1]), int(sys.argv[2]))"
)


class Writer(threading.Thread):
    """Changes a setting 20 times a second. It notes its longest wait, and the most memory that Setpoint took."""

    def __init__(self, setpoint: Setpoint) -> None:
        super().__init__()
        self.setpoint = setpoint
        self.stopping = threading.Event()
        self.longest_wait = 0.0
        self.most_bytes = memory_of(setpoint)

    def run(self) -> None:
        while not self.stopping.wait(0.05):
            started = time.perf_counter()
            self.setpoint.call("PATCH", "/settings", {"maxConcurrency": 50})
            self.longest_wait = max(self.longest_wait, time.perf_counter() - started)
            self.most_bytes = max(self.most_bytes, memory_of(self.setpoint))


def memory_of(setpoint: Setpoint) -> int:
    return int(setpoint.server.memory_info().rss + setpoint.robot.memory_info().rss)


def measure(setpoint: Setpoint, title: str, target: JSONObject) -> None:
    started = time.perf_counter()
    setpoint.call("POST", "/deletions/preview", target)
    preview_seconds = time.perf_counter() - started
    bytes_before = memory_of(setpoint)
    writer = Writer(setpoint)
    writer.start()
    started = time.perf_counter()
    deletion = setpoint.call("POST", "/deletions", target)
    while deletion["status"] == "deleting":
        time.sleep(0.2)
        deletion = setpoint.call("GET", f"/deletions/{deletion['id']}")
    seconds = time.perf_counter() - started
    writer.stopping.set()
    writer.join()
    added_megabytes = (writer.most_bytes - bytes_before) / 1e6
    print(
        f"{title}: preview {preview_seconds:.2f} s, deleting {seconds:.1f} s, "
        f"longest wait of a writer {writer.longest_wait:.2f} s, memory +{added_megabytes:.0f} MB"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=5000)
    parser.add_argument("--runs", type=int, default=20)
    options = parser.parse_args()
    with model_server(0) as url, fresh_setpoint(SETPOINT_WIPE_UP_TO_MB="0") as setpoint:
        setpoint.connect(url)
        setpoint.call("PATCH", "/settings", {"maxConcurrency": 50})
        items = [
            {"name": f"case-{number}", "input": {"question": f"Question {number}"}, "expectedOutput": "Answer"}
            for number in range(options.cases)
        ]
        dataset = setpoint.dataset(setpoint.agent("agent"), items)
        run = setpoint.wait_for(setpoint.start(dataset, concurrency=50))
        copying = [sys.executable, "-c", COPY_RUN, run["id"], str(options.runs - 1)]
        subprocess.run(copying, env=setpoint.environment, check=True)

        measure(setpoint, f"Erase a case of {options.runs} runs", {"datasetId": dataset["id"], "caseName": "case-1"})
        measure(setpoint, f"Delete a run of {options.cases:,} cases", {"runId": run["id"]})
        started = time.perf_counter()
        setpoint.command("admin", "wipe")()
        print(f"sp admin wipe: {time.perf_counter() - started:.1f} s")
        results = options.cases * options.runs
        measure(setpoint, f"Delete a dataset with {results:,} results", {"datasetId": dataset["id"]})


if __name__ == "__main__":
    main()
