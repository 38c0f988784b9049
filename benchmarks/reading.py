"""The pages that read results, over runs that robots really made. Medians, over HTTP."""

from typing import Any

import typer

from benchmarks.installation import Setpoint, fresh_setpoint, model_server
from benchmarks.model_server import MODEL
from benchmarks.timing import report


def make_runs(setpoint: Setpoint, cases: int, count: int) -> list[dict[str, Any]]:
    """Each run is on a new version of the dataset, in which other cases fail."""
    config = {"model": f"model:{MODEL}", "prompt": "{{ question }}"}
    agent = setpoint.call("POST", "/agents", {"key": f"agent-{cases}", "name": "Agent", "config": config})
    dataset = setpoint.call("POST", "/evaluations/datasets", {"name": f"{cases}", "agentId": agent["id"]})
    path = f"/evaluations/datasets/{dataset['id']}"
    runs: list[dict[str, Any]] = []
    items: list[dict[str, Any]] = [
        {"input": {"question": f"Question {n}"}, "expectedOutput": f"OK {n % 7}", "tags": [f"group-{n % 12}"]}
        for n in range(cases)
    ]
    for number, item in enumerate(items):
        item["evaluators"] = [{"type": "contains", "value": "OK" if number % 5 else "no"}]
    setpoint.call("POST", f"{path}/items", {"items": items})
    for number in range(count):
        for case in setpoint.call("GET", f"{path}/items?limit=20&offset={number * 20}")["items"]:
            setpoint.call("PATCH", f"{path}/items/{case['id']}", {"revision": 1, "evaluators": []})
        setpoint.call("POST", f"{path}/versions")
        options = {"concurrency": 10, "baselineRunId": runs[-1]["id"] if runs else None}
        runs.append(setpoint.wait_for(setpoint.call("POST", f"{path}/runs", options)))
    return [run | {"datasetUrl": dataset["url"]} for run in runs]


def time_pages(setpoint: Setpoint, runs: list[dict[str, Any]]) -> None:
    run, baseline = runs[-1], runs[-2]
    print(f"\n{len(runs)} runs of {run['items']:,} cases; the last took {run['durationSeconds']:.1f} s")
    pages = {
        "run": run["url"],
        "run, last page": f"{run['url']}?page=last",
        "run, regressions with one open": f"{run['url']}?outcome=regressed&case=30",
        "compare two runs": f"{run['url']}/compare?baseline={baseline['id']}",
        "recent runs": f"{run['datasetUrl']}/runs",
        "trends": f"{run['datasetUrl']}/trends",
        "agent runs": f"{run['url'].partition('/evaluations')[0]}/agent-runs?traffic=all",
    }
    for label, url in pages.items():
        report(label, setpoint.opening(url))
    report(
        "1,000 results through the API",
        lambda: setpoint.call("GET", f"/evaluations/runs/{run['id']}/results?limit=1000"),
    )


def main(small: int = 2000, large: int = 50_000) -> None:
    with model_server(0) as url, fresh_setpoint() as setpoint:
        setpoint.call("POST", "/connections", {"name": "model", "provider": "openai-compatible", "baseUrl": url})
        time_pages(setpoint, make_runs(setpoint, small, 20))
        time_pages(setpoint, make_runs(setpoint, large, 2))


if __name__ == "__main__":
    typer.run(main)
