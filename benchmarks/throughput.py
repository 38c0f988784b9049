"""Cases a second, from the API call that starts a run to `completed`, beside pydantic-evals on the same model."""

import asyncio
import statistics
import time
from collections.abc import Awaitable, Callable

import typer
import uvloop
from openai import AsyncOpenAI, DefaultAioHttpClient
from pydantic_ai import Agent
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider
from pydantic_evals import Case, Dataset
from pydantic_evals.evaluators import EqualsExpected

from benchmarks.installation import Setpoint, fresh_setpoint, model_server
from benchmarks.model_server import MODEL

INSTRUCTIONS = "Answer with OK."
OURS = "Setpoint, storing everything"
Task = Callable[[str], Awaitable[str]]


def prepare_setpoint(setpoint: Setpoint, url: str, questions: list[str], concurrency: int) -> Callable[[], float]:
    setpoint.call("PATCH", "/settings", {"maxConcurrency": concurrency})
    setpoint.connect(url)
    items = [{"input": {"question": question}, "expectedOutput": "OK"} for question in questions]
    dataset = setpoint.dataset(setpoint.agent("agent", instructions=INSTRUCTIONS), items)

    def measure() -> float:
        started = time.perf_counter()
        run = setpoint.wait_for(setpoint.start(dataset, concurrency=concurrency))
        seconds = time.perf_counter() - started
        jobs = setpoint.call("GET", f"/jobs?runId={run['id']}&limit=1")["total"]
        if not run["passed"] == jobs == len(questions) or not run["totalCost"]:
            raise RuntimeError(f"The run did not pass, store and price every case: {run}")
        return seconds

    measure()  # the robot imports the SDK, as the peers have already
    return measure


def with_an_agent(client: AsyncOpenAI) -> Task:
    agent = Agent(OpenAIChatModel(MODEL, provider=OpenAIProvider(openai_client=client)), instructions=INSTRUCTIONS)

    async def task(question: str) -> str:
        return (await agent.run(question)).output

    return task


def with_a_bare_call(client: AsyncOpenAI) -> Task:
    async def task(question: str) -> str:
        reply = await client.chat.completions.create(
            model=MODEL, messages=[{"role": "system", "content": INSTRUCTIONS}, {"role": "user", "content": question}]
        )
        return reply.choices[0].message.content or ""

    return task


async def measure_peer(
    build: Callable[[AsyncOpenAI], Task], url: str, questions: list[str], concurrency: int, *, aiohttp: bool = False
) -> float:
    cases = [Case[str, str, None](inputs=question, expected_output="OK") for question in questions]
    dataset = Dataset[str, str, None](name="Questions", cases=cases, evaluators=[EqualsExpected()])
    http_client = DefaultAioHttpClient() if aiohttp else None
    async with AsyncOpenAI(base_url=url, api_key="none", http_client=http_client) as client:
        task = build(client)
        started = time.perf_counter()
        report = await dataset.evaluate(task, max_concurrency=concurrency, progress=False)
        seconds = time.perf_counter() - started
    if sum(case.output == "OK" for case in report.cases) != len(questions):
        raise RuntimeError("pydantic-evals did not pass every case.")
    return seconds


def main(cases: int = 2000, concurrency: int = 10, delay: float = 0, rounds: int = 5) -> None:
    questions = [f"Is invoice {number} in order?" for number in range(cases)]
    with model_server(delay) as url, fresh_setpoint() as setpoint:
        work = (url, questions, concurrency)
        contenders: dict[str, Callable[[], float]] = {
            OURS: prepare_setpoint(setpoint, *work),
            "pydantic-evals, Agent": lambda: asyncio.run(measure_peer(with_an_agent, *work)),
            "pydantic-evals, bare call": lambda: asyncio.run(measure_peer(with_a_bare_call, *work)),
            "The same on aiohttp and uvloop": lambda: uvloop.run(measure_peer(with_a_bare_call, *work, aiohttp=True)),
        }
        # In turns, so that a noisy moment falls on all of them alike.
        timings = [{name: measure() for name, measure in contenders.items()} for _ in range(rounds)]
    print(f"{cases:,} cases, concurrency {concurrency}, model delay {delay} s; medians of {rounds} rounds")
    for name in contenders:
        seconds = statistics.median(timing[name] for timing in timings)
        ratios = [timing[name] / timing[OURS] for timing in timings]
        spread = f"{statistics.median(ratios):.2f}x ({min(ratios):.2f} to {max(ratios):.2f})"
        print(f"{name:32} {seconds:6.2f} s {cases / seconds:7,.0f} cases/s  {spread}")


if __name__ == "__main__":
    typer.run(main)
