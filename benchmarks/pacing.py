"""Times runs against a provider that limits its rate, beside pydantic-evals, and against one that goes down."""

import asyncio
import itertools
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

import httpx2
import typer
from openai import AsyncOpenAI
from pydantic_evals import Case, Dataset

from benchmarks.installation import SP, Setpoint, fresh_setpoint, running
from benchmarks.model_server import MODEL
from benchmarks.throughput import with_a_bare_call
from benchmarks.unreliable_server import Counts
from orchestrator.text.jsontext import JSONObject

RATE = 50
BURST = 5
CONCURRENCIES = [10, 50, 200]
SDK_RETRIES = (2, 20)  # its default, and enough for most cases to get through

app = typer.Typer()
_numbers = itertools.count()


class Provider:
    def __init__(self, url: str) -> None:
        self.url = url

    def behave(self, **behaviour: object) -> None:
        httpx2.post(f"{self.url}/behave", json=behaviour).raise_for_status()

    def counts(self) -> Counts:
        return Counts(**httpx2.get(self.url).json())


@contextmanager
def unreliable_provider() -> Iterator[Provider]:
    with running([sys.executable, "-m", "benchmarks.unreliable_server"]) as (url, _):
        yield Provider(url)


@contextmanager
def further_robots(setpoint: Setpoint, count: int) -> Iterator[None]:
    robots = [subprocess.Popen([*SP, "robot"], env=setpoint.environment) for _ in range(count)]
    try:
        while setpoint.call("GET", "/robots")["total"] < count + 1:
            time.sleep(0.1)
        yield
    finally:
        for robot in robots:
            robot.terminate()
            robot.wait()


def new_dataset(setpoint: Setpoint, provider: Provider, cases: int, **limits: object) -> JSONObject:
    """Each has a connection with a key of its own, so that no run starts with the rate that an earlier one found."""
    name = f"model-{next(_numbers)}"
    connection = {"name": name, "provider": "openai-compatible", "baseUrl": provider.url, "apiKey": name}
    setpoint.call("POST", "/connections", connection | limits)
    items = [{"input": {"question": f"Is invoice {n} in order?"}, "expectedOutput": "OK"} for n in range(cases)]
    return setpoint.dataset(setpoint.agent(name, model=f"{name}:{MODEL}"), items)


def timed_run(setpoint: Setpoint, dataset: JSONObject, concurrency: int) -> tuple[JSONObject, float]:
    started = time.perf_counter()
    run = setpoint.wait_for(setpoint.start(dataset, concurrency=concurrency))
    return run, time.perf_counter() - started


def warm_up(setpoint: Setpoint, provider: Provider) -> None:
    """Has every robot import the provider's SDK."""
    setpoint.call("PATCH", "/settings", {"maxConcurrency": max(CONCURRENCIES)})
    provider.behave(delay=0.5)
    dataset = new_dataset(setpoint, provider, 40)
    for _ in range(2):
        timed_run(setpoint, dataset, concurrency=10)


def print_rate(title: str, passed: int, cases: int, seconds: float, provider: Provider) -> None:
    rate = passed / seconds
    refused = provider.counts().refused
    print(f"{title:54} {rate:5.1f}/s {rate / RATE:4.0%} {cases - passed:5,} errors {refused:6,} refused", flush=True)


@app.command()
def limit(
    cases: int = 1500,
    robots: int = 1,
    concurrency: Annotated[list[int], typer.Option()] = CONCURRENCIES,
    retry_after: bool = True,
    stated: bool = False,
) -> None:
    """Times runs from the API call to `completed`. With --stated, the connection states the provider's limit."""
    limits = {"requestsPerMinute": RATE * 60} if stated else {}
    with unreliable_provider() as provider, fresh_setpoint() as setpoint, further_robots(setpoint, robots - 1):
        warm_up(setpoint, provider)
        for at_once in concurrency:
            dataset = new_dataset(setpoint, provider, cases, **limits)
            provider.behave(rate=RATE, burst=BURST, sends_retry_after=retry_after)
            run, seconds = timed_run(setpoint, dataset, at_once)
            print_rate(f"Setpoint, robots {robots}, concurrency {at_once}", run["passed"], cases, seconds, provider)


@app.command()
def peer(
    cases: int = 1000, concurrency: Annotated[list[int], typer.Option()] = CONCURRENCIES, retry_after: bool = True
) -> None:
    """Times pydantic-evals with the OpenAI SDK's own retries. Only the cases that pass count towards its rate."""
    dataset = Dataset[str, str, None](name="Questions", cases=[Case(inputs=f"Invoice {n}?") for n in range(cases)])

    async def count_passes(url: str, at_once: int, retries: int) -> int:
        async with AsyncOpenAI(base_url=url, api_key="none", max_retries=retries) as client:
            report = await dataset.evaluate(with_a_bare_call(client), max_concurrency=at_once, progress=False)
        return sum(case.output == "OK" for case in report.cases)

    with unreliable_provider() as provider:
        for retries, at_once in itertools.product(SDK_RETRIES, concurrency):
            provider.behave(rate=RATE, burst=BURST, sends_retry_after=retry_after)
            started = time.perf_counter()
            passed = asyncio.run(count_passes(provider.url, at_once, retries))
            title = f"pydantic-evals, {retries} retries, concurrency {at_once}"
            print_rate(title, passed, cases, time.perf_counter() - started, provider)


@app.command()
def outage(cases: int = 5000, concurrency: int = 50, seconds: float = 120, robots: int = 1) -> None:
    """Has the provider answer HTTP 503 for so many seconds, once a fifth of the cases are done."""
    with unreliable_provider() as provider, fresh_setpoint() as setpoint, further_robots(setpoint, robots - 1):
        warm_up(setpoint, provider)
        dataset = new_dataset(setpoint, provider, cases)
        provider.behave(down_after=cases // 5, down_for=seconds)
        run, duration = timed_run(setpoint, dataset, concurrency)
        print(f"{cases:,} cases, concurrency {concurrency}, robots {robots}, an outage of {seconds:g} s")
        print(f"{run['status']} in {duration:.1f} s: {run['passed']:,} passed, {run['errors']:,} errors")
        print(f"{provider.counts().failed:,} requests during the outage")


if __name__ == "__main__":
    app()
