"""How long it takes to choose among large runs."""

import typer

from benchmarks.installation import fresh_setpoint, model_server
from benchmarks.timing import report


def main(cases: int = 50_000, versions: int = 3) -> None:
    with model_server(0) as url, fresh_setpoint() as setpoint:
        setpoint.connect(url)
        items = [{"name": f"case-{n}", "input": {"question": f"Question {n}"}} for n in range(cases)]
        graded = {"type": "similarity", "value": "{{ question }}", "trackOnly": True, "metric": "likeness"}
        dataset = setpoint.dataset(
            setpoint.agent("chosen"), items, evaluators=[{"type": "regex", "pattern": "."}, graded]
        )
        ids = [setpoint.wait_for(setpoint.start(dataset, concurrency=50))["id"] for _ in range(versions)]
        choice = f"/evaluations/choice?runs={','.join(ids)}"
        pages = {
            "choose": choice,
            "choose, another margin": f"{choice}&margin=0.00001",
            "choose by a metric": f"{choice}&metric=likeness",
            "compare": f"/evaluations/compare?baseline={ids[0]}&candidate={','.join(ids[1:])}",
        }
        for label, path in pages.items():
            report(f"{label}, first view", setpoint.opening(path), rounds=1)
            report(label, setpoint.opening(path), rounds=20)


if __name__ == "__main__":
    typer.run(main)
