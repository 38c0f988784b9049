import json
import re
from uuid import uuid4

import pytest

from tests.orchestrator.access.routes import API, PAGES, QUERIES
from tests.support.api import agent_node, client, numbered

ROLES = ["viewer", "reviewer", "editor", "owner"]
ROUTES = [
    (kind, route, method)
    for kind, table in (("api", API), ("page", PAGES))
    for route in table
    for method in table[route]
]


def status(caller, owner, world, kind, route, method):
    path = re.sub(r"<\w+:(\w+)>", lambda match: str(world[match[1]]), route)
    path += QUERIES.get(route, "").format(**world)
    if kind == "api":
        return caller.http.request(method, f"{owner.base}/{path}").status_code
    if method == "GET":
        return caller.browser.get(f"{owner.pages}/{path}", follow_redirects=False).status_code
    return caller.submit(f"{owner.pages}/{path}", follow_redirects=False).status_code


def test_the_table_lists_every_route():
    from agents import urls as agents
    from evals import urls as evals
    from orchestrator import urls as orchestrator

    modules = (agents, evals, orchestrator)
    assert {str(route.pattern) for module in modules for route in module.pages} == set(PAGES)
    methods = {str(route.pattern): route.callback.cls().allowed_methods for module in modules for route in module.api}
    assert {route: set(found) - {"OPTIONS"} for route, found in methods.items()} == {
        route: set(API[route]) for route in API
    }


@pytest.mark.parametrize("role", ROLES)
def test_each_role_can_do_its_part_and_no_more(api, world, new_member, role):
    member = new_member(api, role)
    for kind, route, method in sorted(ROUTES, key=lambda entry: entry[2] != "GET"):
        allowed = ROLES.index(role) >= ROLES.index((API if kind == "api" else PAGES)[route][method])
        found = status(member, api, world, kind, route, method)
        assert (found == 403) != allowed, (kind, route, method, found)
        assert found < 500, (kind, route, method)
        assert found == 200 or method != "GET" or not allowed, (kind, route, found)


def test_an_outsider_finds_nothing(api, world, new_workspace):
    outsider = new_workspace(administrator=True)
    assert {status(outsider, api, world, *route) for route in ROUTES} == {404}


def test_foreign_ids_are_not_found_in_ones_own_workspace(world, new_workspace):
    outsider = new_workspace()
    for kind, route, method in ROUTES:
        if "<" in route or route in QUERIES:
            # An empty body may be refused before the id is looked up.
            assert status(outsider, outsider, world, kind, route, method) in (
                (404,) if method == "GET" else (302, 400, 404)
            )


def test_a_foreign_id_in_a_body_is_like_one_that_does_not_exist(api, world, new_workspace, serve):
    outsider = new_workspace()
    agent = outsider.http_agent(serve("OK"))
    run = outsider.evaluate(agent, numbered(1))
    process, key = outsider.process(agent_node(agent))["id"], agent["key"]
    dataset = f"/evaluations/datasets/{run['datasetId']}"
    case = outsider.all(f"{dataset}/items")[0]["id"]
    theirs = world | {"agent_id": api.get(f"/agents/{world['key']}")["id"]}
    own = {"datasetId": run["datasetId"], "automationId": process}
    attempts = [
        ("POST", "/evaluations/datasets", {"name": "A", "agentId": "agent_id"}),
        ("PATCH", dataset, {"agentId": "agent_id"}),
        ("PATCH", dataset, {"processId": "process_id", "nodeId": "ask"}),
        ("PUT", f"/agents/{key}", {"revision": 1, "gate": {"datasetId": "dataset_id", "minScore": 1}}),
        ("POST", f"/agents/{key}/candidates/{run['candidateId']}/evaluations", {"datasetId": "dataset_id"}),
        ("POST", f"{dataset}/runs", {"candidateId": "candidate_id"}),
        ("POST", f"{dataset}/runs", {"baselineRunId": "run_id"}),
        ("POST", f"{dataset}/comparisons", {"candidateIds": [run["candidateId"], "candidate_id"]}),
        ("POST", f"{dataset}/submissions", {"datasetVersion": 1, "outputs": [], "candidateId": "candidate_id"}),
        ("POST", "/review/items", {"jobIds": ["job_id"]}),
        ("POST", f"{dataset}/captures", {"jobIds": ["job_id"]}),
        ("POST", f"{dataset}/items/{case}/move", {"before": "case_id"}),
        ("POST", "/evaluations/run", own | {"datasetId": "dataset_id"}),
        ("POST", "/evaluations/run", own | {"automationId": "process_id"}),
        ("GET", f"/evaluations/runs/{run['id']}/export?baseline=run_id", None),
        ("GET", f"/evaluations/compare?baseline=run_id&candidate={run['id']}", None),
    ]
    for method, *request in attempts:
        refusals = []
        for pick in (lambda name: theirs[name[0]], lambda name: str(uuid4())):
            path, body = json.loads(re.sub(r"[a-z]+_id", pick, json.dumps(request)))
            refusals.append(outsider.call(method, path, body, expect=404))
        assert refusals[0] == refusals[1]
    assert outsider.post(f"{dataset}/items/delete", {"ids": [world["case_id"]]}) == {"affected": 0}


def test_the_routes_outside_a_workspace(api, new_workspace, new_member):
    from setpoint.urls import urlpatterns

    public = ["sign-in", "sign-in/<slug:secret>", "sso", "sso/callback", "invitations/<slug:secret>", "sign-out"]
    public += ["api/v1/openapi.json", "api/v1/suite.schema.json", "api/reference", "favicon.ico", "admin"]
    closed = {"": 302, "account": 302, "admin/": 302, "api/v1/me": 401, "v1/traces": 401, "v1/logs": 401}
    assert {str(route.pattern) for route in urlpatterns if "_id>" not in str(route.pattern)} == {*public, *closed}
    assert {path: client(api.url).get(f"/{path}").status_code for path in closed} == closed
    callers, path = (
        [*(new_member(api, role) for role in ROLES), new_workspace()],
        f"{api.url}/api/v1/tenants/{api.tenant_id}/settings",
    )
    assert [one.http.get(path).status_code for one in callers] == [200, 200, 200, 200, 404]
    assert [one.http.patch(path).status_code for one in callers] == [403, 403, 403, 200, 404]


def test_nobody_gets_in_without_signing_in(api, world, new_workspace):
    nobody = new_workspace()
    nobody.http = client(api.base)
    nobody.browser = client(api.url)
    nobody.browser.get("/sign-in")
    assert {(route[0], status(nobody, api, world, *route)) for route in ROUTES} == {("api", 401), ("page", 302)}


def test_the_admin_shows_every_model_but_no_secret_and_changes_no_result(api, world, new_workspace):
    from django.contrib import admin

    browser = new_workspace(administrator=True).browser
    assert "instance administrators" in api.browser.get("/admin/").text
    for model in admin.site._registry:
        base = f"/admin/{model._meta.app_label}/{model._meta.model_name}/"
        assert browser.get(base, params={"q": "a"}).status_code == 200
        if row := model.objects.order_by("pk").last():
            page = browser.get(f"{base}{row.pk}/change/").raise_for_status().text
            assert not re.search(r"field-(sealed|secret|password)", page)
            assert ('name="_save"' in page) == (model.__name__ in ("User", "Tenant", "Workspace", "Member"))
