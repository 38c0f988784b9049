"""A workspace as its users reach it: over HTTP, with a token or a signed-in browser's cookies."""

import itertools
import json
import ssl
from functools import cached_property

import httpx2

from tests.support.markup import collapse_white_space
from tests.support.waiting import until

_TLS = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # never used; a default one takes long to load for each client


def client(url, **options):
    return httpx2.Client(base_url=url, verify=_TLS, trust_env=False, timeout=60, **options)


class Api:
    def __init__(self, url, tenantId, workspaceId, token, loginUrl):
        self.url, self.tenant_id, self.id, self.token, self.login_url = url, tenantId, workspaceId, token, loginUrl
        self.base = f"{url}/api/v1/tenants/{tenantId}/workspaces/{workspaceId}"
        self.pages = f"/w/{workspaceId}"
        self.http = client(self.base, headers={"Authorization": f"Bearer {token}"})
        self._numbers = itertools.count(1)

    def call(self, method, path, body=None, expect=(200, 201, 204)):
        content = body if body is None or isinstance(body, str | bytes) else json.dumps(body)
        reply = self.http.request(method, path, content=content, headers={"Content-Type": "application/json"})
        assert reply.status_code in (expect if isinstance(expect, tuple) else (expect,)), reply.text
        return reply.json() if reply.content else None

    def get(self, path, **options):
        return self.call("GET", path, **options)

    def post(self, path, body=None, **options):
        return self.call("POST", path, body, **options)

    def patch(self, path, body, **options):
        return self.call("PATCH", path, body, **options)

    def put(self, path, body, **options):
        return self.call("PUT", path, body, **options)

    def all(self, path):
        items = []
        while path:
            page = self.get(path)
            items += page["items"]
            path = page["next"]
        return items

    @cached_property
    def browser(self):
        browser = client(self.url, follow_redirects=True)
        browser.get(self.login_url).raise_for_status()
        return browser

    def html(self, path):
        reply = self.browser.get(path if path.startswith("/w/") else self.pages + path)
        return collapse_white_space(reply.raise_for_status().text)

    def submit(self, path, fields=None, **options):
        token = {"csrfmiddlewaretoken": self.browser.cookies["setpoint_csrf"]}
        return self.browser.post(
            path if path.startswith("/w/") else self.pages + path, data=token | (fields or {}), **options
        )

    def agent(self, config):
        number = next(self._numbers)
        return self.post("/agents", {"key": f"agent-{number}", "name": f"Agent {number}", "config": config})

    def http_agent(self, server, **config):
        return self.agent({"kind": "http", "url": server.url, **config})

    def connection(self, server, provider="openai-compatible", **fields):
        name = f"models-{next(self._numbers)}"
        return self.post("/connections", {"name": name, "provider": provider, "baseUrl": f"{server.url}/v1", **fields})

    def prompt_agent(self, server, model="any", connection=None, **config):
        return self.agent({"model": f"{(connection or self.connection(server))['name']}:{model}", **config})

    def candidate(self, agent):
        return self.post(f"/agents/{agent['key']}/candidates", {"purpose": "release"})

    def publish(self, agent):
        return self.post(f"/agents/{agent['key']}/candidates/{self.candidate(agent)['id']}/publish")

    def process(self, *nodes):
        return self.post("/processes", {"name": f"Process {next(self._numbers)}", "nodes": nodes})

    def redesign(self, process, *nodes):
        return self.put(f"/processes/{process['id']}", {"nodes": nodes})

    def spans(self, job):
        return self.get(f"/traces/{job['traceId']}")["spans"]

    def dataset(self, items, agent=None, **fields):
        body = {"name": f"Dataset {next(self._numbers)}", "agentId": agent and agent["id"], **fields}
        dataset = self.post("/evaluations/datasets", body)
        dataset["path"] = f"/evaluations/datasets/{dataset['id']}"
        if items:
            self.post(f"{dataset['path']}/items", {"items": items})
        return dataset

    def upload(self, dataset, name, data, mapping=None, expect=(200, 201), **form):
        form |= {"mapping": json.dumps(mapping)} if mapping else {}
        content = data.encode() if isinstance(data, str) else data
        reply = self.http.post(f"{dataset['path']}/import", files={"file": (name, content)}, data=form)
        assert reply.status_code in (expect if isinstance(expect, tuple) else (expect,)), reply.text
        return reply.json()

    def file(self, data, name="file"):
        """Uploads an image or a PDF, and returns the reference to it."""
        reply = self.http.post("/files", files={"file": (name, data)})
        assert reply.status_code == 201, reply.text
        return {"$file": reply.json()["id"]}

    def items(self, dataset):
        """The draft's cases, without what identifies their rows."""
        found = self.all(f"{dataset['path']}/items?limit=1000")
        return [{key: item[key] for key in item if key not in ("id", "revision")} for item in found]

    def start(self, agent, items, scoring=None, **options):
        dataset = self.dataset(items, agent, **scoring or {})
        self.post(f"{dataset['path']}/versions")
        return self.post(f"{dataset['path']}/runs", options)

    def run(self, run):
        return self.get(f"/evaluations/runs/{run['id']}")

    def finish(self, run, seconds=30):
        return until(lambda: _ended(self.run(run)), seconds)

    def evaluate(self, agent, items, scoring=None, **options):
        run = self.finish(self.start(agent, items, scoring, **options))
        return run | {"results": self.results(run)}

    def results(self, run):
        return self.all(f"/evaluations/runs/{run['id']}/results?limit=1000")

    def job(self, job):
        return until(lambda: _ended(self.get(f"/jobs/{job['id']}")))

    def trial(self, agent, inputs=None):
        return self.job(self.post(f"/agents/{agent['key']}/trials", {"inputs": inputs or {}}))


def _ended(thing):
    return thing["status"] not in ("queued", "running") and thing


def numbered(count, expected="OK"):
    return [{"name": f"case-{n}", "input": {"n": n}, "expectedOutput": expected} for n in range(count)]


def fields(error):
    return [detail["field"] for detail in error["details"]]


def agent_node(agent, id="ask", **settings):  # noqa: A002
    return {"id": id, "type": "agent", "agentKey": agent["key"], **settings}
