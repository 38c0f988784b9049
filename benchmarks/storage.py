"""Stores large cases in ten versions and ten runs, and reports the database's size and the processes' memory."""

import argparse
import random
import sqlite3
import string
import time
from contextlib import closing
from pathlib import Path

import psycopg

from benchmarks.installation import Setpoint, fresh_setpoint, model_server
from benchmarks.timing import megabytes, seconds_of, watching_memory
from orchestrator.text.jsontext import JSONObject

CASE_BYTES = 200_000
CASES_PER_REQUEST = 250
# In capitals, random text spells none of the words to which the model server has another answer.
_LETTERS = bytes.maketrans(bytes(range(256)), ((string.ascii_uppercase + "     ") * 9)[:255].encode() + b"\n")


def large_case(number: int) -> JSONObject:
    """Its text has line breaks, and is random so that no database gains by compressing it."""
    document = random.Random(number).randbytes(CASE_BYTES).translate(_LETTERS).decode()
    return {"name": f"case-{number}", "input": {"question": document}, "expectedOutput": "OK"}


def database_bytes(setpoint: Setpoint) -> int:
    url = setpoint.environment.get("DATABASE_URL")
    if url:
        with psycopg.connect(url) as postgresql:
            return int(postgresql.execute("SELECT pg_database_size(current_database())").fetchall()[0][0])
    with closing(sqlite3.connect(Path(setpoint.environment["SETPOINT_HOME"]) / "setpoint.sqlite3")) as sqlite:
        return int(
            sqlite.execute("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size").fetchone()[0]
        )


def report_request(setpoint: Setpoint, label: str, path: str) -> None:
    """Times a request to the API, or to a page if the path is one."""
    client = setpoint.browser if path.startswith("/w/") else setpoint.api
    started = time.perf_counter()
    with watching_memory(setpoint.server) as readings, client.stream("GET", path) as reply:
        size = sum(len(part) for part in reply.raise_for_status().iter_bytes())
    milliseconds = (time.perf_counter() - started) * 1000
    added = max(*readings, megabytes(setpoint.server)) - readings[0]
    print(f"{label:36} {milliseconds:8,.0f} ms {size / 1e6:8.2f} MB sent {added:5} MB of memory added", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=2000)
    parser.add_argument("--rounds", type=int, default=10, help="how many versions and runs")
    parser.add_argument("--template", action="store_true", help="send the text through a prompt, and not as JSON")
    options = parser.parse_args()
    size_of_cases = options.cases * CASE_BYTES
    with fresh_setpoint() as setpoint, model_server(0) as url:
        setpoint.connect(url)
        agent = setpoint.agent("reader", prompt="Read this: {{ question }}" if options.template else None)
        empty = database_bytes(setpoint)
        print(f"The web server holds {megabytes(setpoint.server)} MB at first")
        dataset = setpoint.dataset(agent, [large_case(0)])
        path = dataset["path"]
        for start in range(1, options.cases, CASES_PER_REQUEST):
            numbers = range(start, min(start + CASES_PER_REQUEST, options.cases))
            setpoint.call("POST", f"{path}/items", {"items": [large_case(number) for number in numbers]})
        time.sleep(3)
        print(f"The web server holds {megabytes(setpoint.server)} MB after {options.cases:,} cases were posted")
        print(f"The draft takes {(database_bytes(setpoint) - empty) / size_of_cases:.3f} times the size of the cases")

        for number in range(1, options.rounds + 1):
            if number > 1:
                setpoint.call("POST", f"{path}/items", {"items": [large_case(-number - options.cases)]})
            publishing = seconds_of(lambda: setpoint.call("POST", f"{path}/versions"))
            with watching_memory(setpoint.robot) as readings:
                run = setpoint.wait_for(setpoint.start(dataset))
            assert run["passed"] == run["items"], run
            times = (database_bytes(setpoint) - empty) / size_of_cases
            timing = f"published in {publishing:.2f} s, ran in {run['durationSeconds']:.1f} s"
            print(f"Version and run {number:2}: {times:.3f} times; {timing}; robot {max(readings)} MB", flush=True)

        dataset_page = dataset["url"]
        requests = {
            "1,000 results": f"/evaluations/runs/{run['id']}/results?limit=1000",
            "1,000 jobs": "/jobs?limit=1000&traffic=evaluation",
            "1,000 cases": f"{path}/items?limit=1000",
            "Export of the run": f"/evaluations/runs/{run['id']}/export?format=json",
            "Export of the dataset": f"{path}/export?format=jsonl",
            "Search of the cases": f"{path}/items?search=nowhere-to-be-found",
            "Page of the dataset": dataset_page,
            "Page of a version's changes": f"{dataset_page}/versions/2",
            "Page of a version's cases": f"{dataset_page}/versions/2/cases",
            "Page of the run": run["url"],
        }
        for label, request_path in requests.items():
            report_request(setpoint, label, request_path)
        time.sleep(3)
        print(f"The web server holds {megabytes(setpoint.server)} MB at the end")


if __name__ == "__main__":
    main()
