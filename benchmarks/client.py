"""Instant in-process cases with one scorer: `Eval`, which stores them, against pydantic-evals, which does not.

Each measurement has a process of its own. Imports are not timed; connecting, syncing and the final scoring are.
"""

import statistics
import subprocess
import sys
from collections.abc import Callable
from importlib import import_module
from typing import Any

import typer

from benchmarks.installation import fresh_setpoint
from benchmarks.timing import seconds_of

app = typer.Typer()


def shout(inputs: dict[str, str]) -> str:
    return inputs["question"].upper()


async def shout_async(inputs: dict[str, str]) -> str:
    return inputs["question"].upper()


def same(output: str, expected: str) -> bool:
    return output == expected


TASKS: dict[str, Callable[..., Any]] = {"sync": shout, "async": shout_async}


def with_setpoint(task: Callable[..., Any], count: int, suite: str) -> Callable[[], None]:
    from setpoint_sdk import Eval

    for lazily_imported in ("httpx2", "httpcore2", "setpoint_sdk.runner"):
        import_module(lazily_imported)

    def evaluate() -> None:
        cases = [{"name": f"c{n}", "input": {"question": f"q{n}"}, "expectedOutput": f"Q{n}"} for n in range(count)]
        run = Eval(suite, cases=cases, task=task, scorers=[same], progress=False).run()
        assert run.data["passed"] == count

    return evaluate


def with_the_peer(task: Callable[..., Any], count: int) -> Callable[[], None]:
    from pydantic_evals import Case, Dataset
    from pydantic_evals.evaluators import Evaluator, EvaluatorContext

    class Same(Evaluator[Any, Any, Any]):
        def evaluate(self, ctx: EvaluatorContext[Any, Any, Any]) -> bool:
            return same(ctx.output, str(ctx.expected_output))

    def evaluate() -> None:
        cases: list[Case[Any, Any, Any]] = [
            Case(name=f"c{n}", inputs={"question": f"q{n}"}, expected_output=f"Q{n}") for n in range(count)
        ]
        report = Dataset(name="peer", cases=cases, evaluators=[Same()]).evaluate_sync(task, progress=False)
        assert sum(case.assertions["Same"].value for case in report.cases) == count

    return evaluate


@app.command(hidden=True)
def once(kind: str, cases: int, suite: str) -> None:
    evaluate = with_the_peer(TASKS[kind], cases) if suite == "peer" else with_setpoint(TASKS[kind], cases, suite)
    print(seconds_of(evaluate))


@app.callback(invoke_without_command=True)
def main(context: typer.Context, cases: int = 2000, rounds: int = 5) -> None:
    if context.invoked_subcommand:
        return
    with fresh_setpoint() as setpoint:

        def measure(kind: str, suite: str) -> float:
            command = [sys.executable, "-m", "benchmarks.client", "once", kind, str(cases), suite]
            return float(subprocess.check_output(command, env=setpoint.environment))

        print(f"{'The first evaluation after the server has started':52} {measure('sync', 'cold') * 1000:8,.0f} ms")
        for kind in TASKS:
            timings: dict[str, list[float]] = {"pydantic-evals": [], "Eval, first run": [], "Eval, rerun": []}
            for number in range(rounds):
                suite = f"{kind}-{number}"
                for seconds, name in zip(timings.values(), ["peer", suite, suite], strict=True):
                    seconds.append(measure(kind, name))
            for label, seconds in timings.items():
                print(f"{f'{label}, {kind} task':52} {statistics.median(seconds) * 1000:8,.0f} ms", flush=True)


if __name__ == "__main__":
    app()
