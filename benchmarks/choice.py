"""How long it takes to choose among large runs. Their answers are submitted, so the page has no costs to plot."""

import typer

from benchmarks.installation import fresh_setpoint, model_server
from benchmarks.metrics import make_dataset, score_answers
from benchmarks.timing import report


def main(cases: int = 50_000, versions: int = 3) -> None:
    with model_server(0) as url, fresh_setpoint() as setpoint:
        setpoint.connect(url)  # never called
        dataset = make_dataset(setpoint, "chosen", cases, named=True)
        ids = [score_answers(setpoint, dataset, cases)["id"] for _ in range(versions)]
        choice = f"/evaluations/choice?runs={','.join(ids)}"
        pages = {
            "choose": choice,
            "choose, another margin": f"{choice}&margin=0.003",
            "choose by a metric": f"{choice}&metric=first",
            "compare": f"/evaluations/compare?baseline={ids[0]}&candidate={','.join(ids[1:])}",
        }
        for label, path in pages.items():
            report(f"{label}, first view", setpoint.opening(path), rounds=1)
            report(label, setpoint.opening(path), rounds=20)


if __name__ == "__main__":
    typer.run(main)
