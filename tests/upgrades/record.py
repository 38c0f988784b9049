"""Makes a fixture: `python -m tests.upgrades.record NAME`. One is added for each released format, and never changed."""

import json
import lzma
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from tests.support.api import agent_node, numbered
from tests.support.environment import isolated_environment
from tests.support.installation import Installation
from tests.support.servers import Reply, Server, completion

FIXTURES = Path(__file__).parent / "fixtures"


def populate(api):
    """Returns the paths whose replies must stay as they are."""
    model = Server(lambda request: Reply("", 400) if '"n": 3' in request.prompt else completion("OK \x00 é"))
    judge = api.connection(Server(lambda request: completion('{"score": 0.75, "reason": "Mostly"}')))
    agent = api.prompt_agent(model, connection=api.connection(model, apiKey="an-example-key"))
    api.publish(agent)
    unusual = {"name": "0042", "input": {"z": 9007199254740993, "a": [1.50]}, "expectedOutput": "No", "tags": ["odd"]}
    evaluators = [{"type": "contains"}, {"type": "llm_judge", "model": f"{judge['name']}:any", "scale": "score"}]
    dataset = api.dataset([*numbered(5), unusual], agent, evaluators=evaluators)
    api.post(f"{dataset['path']}/versions")
    api.put(f"/agents/{agent['key']}", {"revision": 1, "gate": {"datasetId": dataset["id"], "minScore": 0.5}})
    options = ({"minPassScore": 0.5}, {"minPassScore": 0.9, "maxRegressions": 0, "repeats": 2}, {"tags": ["odd"]})
    runs = [api.finish(api.post(f"{dataset['path']}/runs", one)) for one in options]
    process = api.process(agent_node(agent))
    runs.append(api.finish(api.post("/evaluations/run", {"datasetId": dataset["id"], "automationId": process["id"]})))
    api.post(f"{dataset['path']}/items", {"items": [{"name": "unpublished", "input": {}}]})
    job = api.job(api.post(f"/agents/{agent['key']}/runs", {"inputs": {"n": 1}}))
    return [
        *("/agents", f"/agents/{agent['key']}/candidates", "/connections", f"/processes/{process['id']}"),
        *(dataset["path"] + part for part in ("", "/items", "/versions", "/versions/1/items")),
        *(f"/evaluations/runs/{run['id']}{part}" for run in runs for part in ("", "/results")),
        f"/evaluations/compare?baseline={runs[0]['id']}&candidate={runs[1]['id']}",
        f"/traces/{job['traceId']}",
    ]


def record(name):
    with tempfile.TemporaryDirectory() as home:
        installation, file = Installation(isolated_environment(home, {})), Path(home) / "backup"
        try:
            installation.serve()
            api = installation.workspace()
            replies = {path: api.http.get(path).raise_for_status().text for path in populate(api)}
        finally:
            installation.close()
        installation.sp("admin", "backup", str(file)).check_returncode()
        with closing(sqlite3.connect(file, isolation_level=None)) as database:
            database.executescript("UPDATE orchestrator_job SET robot = ''; DELETE FROM orchestrator_robot")
            workspace = {"tenantId": api.tenant_id, "workspaceId": api.id, "token": api.token, "loginUrl": ""}
            fixture = {"workspace": workspace, "replies": replies, "backup": "\n".join(database.iterdump())}
    FIXTURES.mkdir(exist_ok=True)
    with lzma.open(FIXTURES / f"{name}.json.xz", "xt") as target:
        json.dump(fixture, target)


if __name__ == "__main__":
    record(sys.argv[1])
