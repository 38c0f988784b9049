"""How long healthy work waits while other work hangs: a production job on a robot, and a request in the web server."""

import statistics
import subprocess
import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial

import httpx2
import typer

from benchmarks.installation import SP, Setpoint, fresh_setpoint
from benchmarks.timing import seconds_of
from tests.support.servers import Request, Server
from tests.support.waiting import until

ROUNDS = 20
# This runs in the installation's own environment. Posting 100,000 jobs would take many minutes.
QUEUE_JOBS = """
import sys
import django
django.setup()
from agents.models import Agent
from agents.runs.actions import job_target
from orchestrator.models import Job
from orchestrator.traces.ids import new_trace_id

agent = Agent.objects.get(key=sys.argv[1])
columns = job_target(agent, agent.live) | {"traffic": "production", "inputs": {}, "session": sys.argv[3]}
jobs = [Job(id=job_id, **columns) for job_id in sorted(new_trace_id() for _ in range(int(sys.argv[2])))]
if columns["session"]:
    for earlier, later in zip(jobs, jobs[1:]):
        later.waits_for_id = earlier.id
Job.objects.bulk_create(jobs, batch_size=1000)
"""


def report(label: str, measure: Callable[[], float]) -> None:
    timings = [measure() * 1000 for _ in range(ROUNDS)]
    print(f"{label:64} {statistics.median(timings):6,.0f} ms, at most {max(timings):6,.0f} ms", flush=True)


def seconds_until_a_job_starts(setpoint: Setpoint, healthy: Server) -> float:
    healthy.requests.clear()
    posted_at = time.monotonic()
    setpoint.call("POST", "/agents/healthy/runs", {"inputs": {}})
    request: Request = until(lambda: healthy.requests, 60)[0]
    return request.at - posted_at


def queue_jobs(setpoint: Setpoint, key: str, count: int, session: str = "") -> None:
    environment = setpoint.environment | {"DJANGO_SETTINGS_MODULE": "setpoint.settings"}
    subprocess.run([SP[0], "-c", QUEUE_JOBS, key, str(count), session], env=environment, check=True)


def time_jobs(setpoint: Setpoint, hanging: Server, backlog: int, agents: int) -> None:
    healthy = Server(lambda request: "OK")
    setpoint.agent("healthy", kind="http", url=healthy.url)
    for number in range(agents):
        setpoint.agent(f"hanging-{number}", kind="http", url=hanging.url, timeoutSeconds=3600)
    measure = partial(seconds_until_a_job_starts, setpoint, healthy)
    report("A job starts, on an idle robot", measure)
    queue_jobs(setpoint, "hanging-0", 200)
    until(lambda: hanging.active >= 100)
    report("Behind 200 jobs of a hanging agent", measure)
    queue_jobs(setpoint, "hanging-0", backlog)
    report(f"Behind {backlog:,} more", measure)
    for number in range(1, agents):
        queue_jobs(setpoint, f"hanging-{number}", 200)
    report(f"With {agents} hanging agents", measure)
    setpoint.agent("chat", kind="http", url=hanging.url, timeoutSeconds=3600)
    queue_jobs(setpoint, "chat", backlog, session="one")
    report(f"And {backlog:,} more in one session", measure)


def time_requests(setpoint: Setpoint, hanging: Server, clients: ThreadPoolExecutor) -> None:
    connection = {"name": "slow", "provider": "openai-compatible", "baseUrl": hanging.url}
    test_path = f"/connections/{setpoint.call('POST', '/connections', connection)['id']}/test"
    trial = {"evaluators": [{"type": "llm_judge", "rubric": "It is polite.", "model": "slow:any"}], "output": "Hello"}
    health = partial(seconds_of, lambda: setpoint.browser.get("/healthz").raise_for_status())
    page = partial(seconds_of, setpoint.opening("/agents"))
    report("/healthz, in an idle web server", health)
    report("A page", page)
    requests: list[Future[httpx2.Response]] = []
    for count in (12, 100):
        while len(requests) < count:
            requests.append(clients.submit(setpoint.api.post, "/evaluations/evaluators/try", json=trial))
            requests.append(clients.submit(setpoint.api.post, test_path))
        until(lambda expected=count: hanging.active + sum(one.done() for one in requests) >= expected, 60)
        refused = Counter(one.result().status_code for one in requests if one.done())[429]
        report(f"/healthz, after {count} hanging Try requests and tests ({refused} refused)", health)
        report("A page", page)


def main(backlog: int = 100_000, agents: int = 10) -> None:
    release = threading.Event()
    judge, agent = (Server(lambda request: release.wait() and "OK") for _ in range(2))
    with fresh_setpoint() as setpoint, ThreadPoolExecutor(100) as clients:
        try:
            time_requests(setpoint, judge, clients)
            time_jobs(setpoint, agent, backlog, agents)
        finally:
            release.set()


if __name__ == "__main__":
    typer.run(main)
