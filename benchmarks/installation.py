"""A throwaway Setpoint, reached only as a user reaches it: through `sp` and the API."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import httpx2

SP = [sys.executable, "-m", "setpoint"]


@dataclass
class Setpoint:
    api: httpx2.Client
    browser: httpx2.Client

    def call(self, method: str, path: str, body: Any = None) -> Any:
        return self.api.request(method, path, json=body).raise_for_status().json()

    def opening(self, url: str) -> Callable[[], object]:
        return lambda: self.browser.get(url).raise_for_status()

    def wait_for(self, run: dict[str, Any]) -> dict[str, Any]:
        while run["status"] in ("queued", "running"):
            time.sleep(0.05)
            run = self.call("GET", f"/evaluations/runs/{run['id']}")
        return run


@contextmanager
def running(command: list[str], environment: dict[str, str] | None = None) -> Iterator[str]:
    """Start a server, and give the first URL that it prints."""
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield next(word for line in process.stdout or () for word in line.split() if word.startswith("http://"))
        finally:
            process.terminate()


def model_server(delay: float) -> Any:
    return running([sys.executable, "-m", "benchmarks.model_server", str(delay)])


@contextmanager
def fresh_setpoint() -> Iterator[Setpoint]:
    """On SQLite, whatever the shell's own settings point at."""
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(("SETPOINT_", "DATABASE_URL", "CELERY_"))}
    with tempfile.TemporaryDirectory() as home:
        environment = inherited | {"SETPOINT_HOME": home, "SETPOINT_ALLOWED_NETWORKS": "127.0.0.1/32"}
        create = [*SP, "admin", "create-workspace", "Benchmark", "--owner", "benchmark@localhost", "--json"]
        made = json.loads(subprocess.check_output(create, env=environment))
        with running([*SP, "serve", "--port", "0"], environment) as url:
            base = f"{url}/api/v1/tenants/{made['tenantId']}/workspaces/{made['workspaceId']}"
            with (
                httpx2.Client(base_url=base, headers={"Authorization": f"Bearer {made['token']}"}, timeout=120) as api,
                httpx2.Client(base_url=url, follow_redirects=True, timeout=120) as browser,
            ):
                browser.get(made["loginUrl"]).raise_for_status()
                yield Setpoint(api, browser)
