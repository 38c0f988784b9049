"""What named metrics cost a run, and the pages that show them."""

import random
import time

import typer

from benchmarks.installation import Setpoint, fresh_setpoint, model_server
from benchmarks.timing import report
from orchestrator.text.jsontext import JSONObject

TEXTS = {"first": "aaaaaaaaaa", "second": "aaaaabbbbb", "third": "ababababab"}  # each metric's ideal answer


def make_dataset(setpoint: Setpoint, key: str, cases: int, *, named: bool) -> JSONObject:
    """The same three tracked checks are run with and without their names, so that only the metrics differ."""
    items = [{"name": f"case-{n}", "input": {"n": n}, "tags": [f"group-{n % 12}"]} for n in range(cases)]
    evaluators: list[JSONObject] = [{"type": "regex", "pattern": "^a"}]
    for name, text in TEXTS.items():
        evaluators.append({"type": "similarity", "value": text, "trackOnly": True, "metric": name if named else None})
    return setpoint.dataset(setpoint.agent(key), items, evaluators=evaluators)


def score_answers(setpoint: Setpoint, dataset: JSONObject, cases: int, **options: object) -> JSONObject:
    outputs = [{"name": f"case-{n}", "output": "".join(random.choices("aaab", k=10))} for n in range(cases)]
    body = {"datasetVersion": 1, "outputs": outputs, "concurrency": 10, **options}
    started = time.perf_counter()  # robots begin to score while the outputs are still being stored
    run = setpoint.wait_for(setpoint.call("POST", f"{dataset['path']}/submissions", body))
    label = f"Scoring with {len(run['metrics'])} metrics{', against a baseline' if options else ''}"
    print(f"{label:52} {cases / (time.perf_counter() - started):8,.0f} cases a second", flush=True)
    return run


def main(cases: int = 50_000) -> None:
    with model_server(0) as url, fresh_setpoint() as setpoint:
        setpoint.connect(url)  # never called, since the answers are submitted
        score_answers(setpoint, make_dataset(setpoint, "plain", cases, named=False), cases)
        dataset = make_dataset(setpoint, "measured", cases, named=True)
        baseline = score_answers(setpoint, dataset, cases)
        gates = {"first": {"min": 0.5, "maxDrop": 0.01}}
        run = score_answers(setpoint, dataset, cases, baselineRunId=baseline["id"], metricGates=gates)
        report("compare, first view", setpoint.opening(f"{run['url']}/compare"), rounds=1)
        pages = {
            "compare": f"{run['url']}/compare",
            "run": run["url"],
            "run, lowest first": f"{run['url']}?sort=first",
            "run, highest first, last page": f"{run['url']}?sort=-second&page=last",
            "run, sorted failures": f"{run['url']}?sort=first&outcome=failed",
            "run, sorted passes, last page": f"{run['url']}?sort=first&outcome=passed&page=last",
            "run, one tag sorted": f"{run['url']}?sort=first&tag=group-3",
            "run, a search sorted": f"{run['url']}?sort=first&search=99",
            "trends": f"{dataset['url']}/trends",
        }
        for label, path in pages.items():
            report(label, setpoint.opening(path), rounds=20)


if __name__ == "__main__":
    typer.run(main)
