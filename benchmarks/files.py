"""Runs few and then many cases with a photo each, and reports the memory. Then exports, deletes and imports them."""

import argparse
import io
import random
import tempfile
import time
from pathlib import Path

from PIL import Image

from benchmarks.installation import Setpoint, fresh_setpoint, model_server
from benchmarks.storage import report_request
from benchmarks.timing import watching_memory
from orchestrator.text.jsontext import JSONObject


def upload_photos(setpoint: Setpoint, count: int) -> list[JSONObject]:
    """Returns a case for each. The photos are noise, and differ only in some bytes after their end."""
    photo = io.BytesIO()
    Image.frombytes("RGB", (1800, 1400), random.Random(1).randbytes(1800 * 1400 * 3)).save(photo, "JPEG", quality=90)
    started = time.perf_counter()
    cases: list[JSONObject] = []
    for number in range(count):
        upload = {"file": (f"{number}.jpg", photo.getvalue() + number.to_bytes(4))}
        reference = {"$file": setpoint.api.post("/files", files=upload).raise_for_status().json()["id"]}
        cases.append({"name": f"case-{number}", "input": {"photo": reference}, "expectedOutput": "OK"})
    print(f"Uploading {count} photos of {photo.tell() / 1e6:.1f} MB: {time.perf_counter() - started:.1f} s", flush=True)
    return cases


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=400)
    options = parser.parse_args()
    with fresh_setpoint() as setpoint, model_server(0.05) as url, tempfile.TemporaryDirectory() as folder:
        setpoint.connect(url)
        agent = setpoint.agent("reader", prompt="What is this? {{ photo }}")
        cases = upload_photos(setpoint, options.cases)
        for count in (1, options.cases // 10, options.cases):
            dataset = setpoint.dataset(agent, cases[:count])
            with watching_memory(setpoint.robot) as readings:
                run = setpoint.wait_for(setpoint.start(dataset))
            seconds = run["durationSeconds"]
            print(f"{count:5} cases: {run['passed']} passed in {seconds:.1f} s, robot at most {max(readings)} MB")
        report_request(setpoint, "A result's page", f"{run['url']}?case=1")
        report_request(setpoint, "Exporting a ZIP", f"{dataset['path']}/export?format=zip")
        archive = Path(folder, "all.zip")
        setpoint.command("evals", "datasets", "export", dataset["id"], "--output", archive)()
        started = time.perf_counter()
        setpoint.call("POST", "/deletions", {"datasetId": dataset["id"]})
        left = setpoint.call("GET", "/files")["total"]
        print(f"Deleting the dataset: {time.perf_counter() - started:.1f} s, {left} files left")
        copy = setpoint.call("POST", "/evaluations/datasets", {"name": "Copy"})
        started = time.perf_counter()
        setpoint.command("evals", "datasets", "import", copy["id"], archive)()
        stored = setpoint.call("GET", "/files")["total"]
        print(f"Importing the ZIP with sp: {time.perf_counter() - started:.1f} s, {stored} files")


if __name__ == "__main__":
    main()
