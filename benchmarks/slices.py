"""What slices and classes cost a large run, and the pages that show them."""

import random
import time

import typer

from benchmarks.installation import Setpoint, fresh_setpoint, model_server
from benchmarks.timing import report
from orchestrator.text.jsontext import JSONObject

CLASSES = 77
EVALUATORS = [{"type": "equals_expected"}, {"type": "similarity", "metric": "near", "trackOnly": True}]
SECONDS_TO_PREPARE = 15


def case(number: int) -> JSONObject:
    """It has a key with few values, one with many, one with numbers, and an id."""
    metadata = {"language": f"l{number % 9}", "shop": f"s{number % 251}", "pages": number % 400, "id": f"t{number}"}
    expected = f"intent_{number % CLASSES}"
    content = {"input": {"n": number}, "expectedOutput": expected, "metadata": metadata}
    return {"name": f"case-{number}", "tags": [f"group-{number % 12}"], **content}


def answer(number: int, wrong: float) -> JSONObject:
    label = random.randrange(CLASSES) if random.random() < wrong else number % CLASSES
    return {"name": f"case-{number}", "output": f"intent_{label}"}


def score(setpoint: Setpoint, dataset: JSONObject, outputs: list[JSONObject], **options: object) -> JSONObject:
    body = {"datasetVersion": 1, "outputs": outputs, "concurrency": 10, **options}
    run = setpoint.wait_for(setpoint.call("POST", f"{dataset['path']}/submissions", body))
    label = f"Scoring{', with a baseline and a gate on a slice' if options else ''}"
    print(f"{label:52} {len(outputs) / run['durationSeconds']:8,.0f} cases a second", flush=True)
    time.sleep(SECONDS_TO_PREPARE)  # the robot works the figures out after the run has completed
    return run


def main(cases: int = 50_000) -> None:
    with model_server(0) as url, fresh_setpoint() as setpoint:
        setpoint.connect(url)  # never called, since the answers are submitted
        dataset = setpoint.dataset(setpoint.agent("intents"), list(map(case, range(cases))), evaluators=EVALUATORS)
        baseline = score(setpoint, dataset, [answer(n, 0.1) for n in range(cases)])
        outputs = [answer(n, 0.1 if n % 9 else 0.3) for n in range(cases)]
        gates = {"metadata.language=l0": {"minPassScore": 0.8, "maxRegressions": 0}}
        run = score(setpoint, dataset, outputs, baselineRunId=baseline["id"], sliceGates=gates)
        for tab in ("slices", "classes"):
            setpoint.opening(f"{baseline['url']}/{tab}")()  # so that the first views below compile no templates
        in_api = f"/evaluations/runs/{run['id']}"
        views = {
            "slices": setpoint.opening(f"{run['url']}/slices"),
            "slices, 101 of them": setpoint.opening(f"{run['url']}/slices?by=metadata.shop"),
            "classes": setpoint.opening(f"{run['url']}/classes"),
            "a slice's cases": setpoint.opening(f"{run['url']}?slice=metadata.language=l0"),
            "a large slice's cases, sorted": setpoint.opening(f"{run['url']}?slice=metadata.shop:other&sort=near"),
            "a confusion's cases": setpoint.opening(f"{run['url']}?expected=intent_1&got=intent_2"),
            "API: slices": setpoint.asking(f"{in_api}/slices?by=shop"),
            "API: classes": setpoint.asking(f"{in_api}/classes"),
            "compare, one slice": setpoint.opening(f"{run['url']}/compare?slice=metadata.language=l0"),
        }
        for label, view in views.items():
            report(f"{label}, first view", view, rounds=1)
            report(label, view, rounds=10)
        against_another = setpoint.opening(f"{baseline['url']}/slices?baseline={run['id']}")
        report("slices against another run, first view", against_another, rounds=1)
        report("slices against another run", against_another, rounds=10)


if __name__ == "__main__":
    typer.run(main)
