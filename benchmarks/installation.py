"""A throwaway Setpoint, reached only as a user reaches it: through `sp`, the pages and the API."""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import httpx2
import psutil

from benchmarks.model_server import MODEL
from orchestrator.text.jsontext import JSONObject
from tests.support.environment import isolated_environment

SP = [sys.executable, "-m", "setpoint"]


@dataclass
class Setpoint:
    api: httpx2.Client
    browser: httpx2.Client
    pages: str
    environment: dict[str, str]
    server: psutil.Process

    def call(self, method: str, path: str, body: Any = None) -> Any:
        return self.api.request(method, path, json=body).raise_for_status().json()

    def opening(self, url: str) -> Callable[[], object]:
        return lambda: self.browser.get(url if url.startswith("/w/") else self.pages + url).raise_for_status()

    def asking(self, path: str) -> Callable[[], object]:
        return lambda: self.api.get(path).raise_for_status()

    def command(self, *arguments: object) -> Callable[[], object]:
        return lambda: subprocess.run(
            [*SP, *map(str, arguments)], env=self.environment, capture_output=True, check=True
        )

    def connect(self, url: str) -> None:
        self.call("POST", "/connections", {"name": "model", "provider": "openai-compatible", "baseUrl": url})

    def agent(self, key: str, **config: Any) -> JSONObject:
        usual = {} if "url" in config else {"model": f"model:{MODEL}", "prompt": "{{ question }}"}
        agent: JSONObject = self.call("POST", "/agents", {"key": key, "name": key, "config": usual | config})
        candidate = self.call("POST", f"/agents/{key}/candidates", {})
        self.call("POST", f"/agents/{key}/candidates/{candidate['id']}/publish")
        return agent

    def dataset(self, agent: JSONObject, items: list[JSONObject], **scoring: Any) -> JSONObject:
        body = {"name": f"{agent['key']} {len(items)}", "agentId": agent["id"], **scoring}
        dataset: JSONObject = self.call("POST", "/evaluations/datasets", body)
        dataset["path"] = f"/evaluations/datasets/{dataset['id']}"
        self.call("POST", f"{dataset['path']}/items", {"items": items})
        self.call("POST", f"{dataset['path']}/versions")
        return dataset

    def start(self, dataset: JSONObject, **options: Any) -> JSONObject:
        return dict(self.call("POST", f"{dataset['path']}/runs", {"concurrency": 10} | options))

    def wait_for(self, run: JSONObject) -> JSONObject:
        started = time.perf_counter()
        while run["status"] in ("queued", "running"):
            time.sleep(0.05 if time.perf_counter() - started < 15 else 0.25)
            run = self.call("GET", f"/evaluations/runs/{run['id']}")
        return run

    @property
    def robot(self) -> psutil.Process:
        return self.server.children()[0]


@contextmanager
def running(command: list[str], environment: dict[str, str] | None = None) -> Iterator[tuple[str, psutil.Process]]:
    """Start a server, and give the first URL that it prints."""
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as process:
        try:
            url = next(word for line in process.stdout or () for word in line.split() if word.startswith("http://"))
            yield url, psutil.Process(process.pid)
        finally:
            process.terminate()


@contextmanager
def model_server(delay: float) -> Iterator[str]:
    with running([sys.executable, "-m", "benchmarks.model_server", str(delay)]) as (url, _):
        yield url


@contextmanager
def fresh_setpoint(**settings: str) -> Iterator[Setpoint]:
    """On SQLite or, under `.ci/with-services`, on PostgreSQL and Redis."""
    with tempfile.TemporaryDirectory() as home:
        environment = isolated_environment(home) | {"SETPOINT_REQUESTS_PER_MINUTE": "1000000"} | settings
        create = [*SP, "admin", "create-workspace", "Benchmark", "--owner", "benchmark@localhost", "--json"]
        made = json.loads(subprocess.check_output(create, env=environment))
        with running([*SP, "serve", "--port", "0"], environment) as (url, server):
            base = f"{url}/api/v1/tenants/{made['tenantId']}/workspaces/{made['workspaceId']}"
            with (
                httpx2.Client(base_url=base, headers={"Authorization": f"Bearer {made['token']}"}, timeout=120) as api,
                httpx2.Client(base_url=url, follow_redirects=True, timeout=120) as browser,
            ):
                browser.get(made["loginUrl"]).raise_for_status()
                environment |= {"SETPOINT_URL": url, "SETPOINT_TOKEN": made["token"]}
                yield Setpoint(api, browser, f"/w/{made['workspaceId']}", environment, server)
