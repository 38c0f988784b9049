import re
from uuid import uuid4

import pytest

from tests.access.routes import API, PAGES, QUERIES
from tests.support.api import agent_node, client, numbered
from tests.support.servers import completion

ROLES = ["viewer", "reviewer", "editor", "owner"]
ROUTES = [
    (kind, route, method)
    for kind, table in (("api", API), ("page", PAGES))
    for route in table
    for method in table[route]
]


@pytest.fixture
def world(api, serve, new_member):
    """One of everything, by the names that routes give their arguments."""
    server = serve(completion("OK"))
    agent = api.prompt_agent(server)
    run = api.evaluate(agent, numbered(1))
    return {
        "key": agent["key"],
        "version": 1,
        "invitation_id": api.post("/invitations", {"email": "new@example.com", "role": "viewer"})["id"],
        "tab": "trace",
        "process_id": api.process(agent_node(agent))["id"],
        "position": 1,
        "candidate_id": run["candidateId"],
        "dataset_id": run["datasetId"],
        "run_id": run["id"],
        "job_id": run["results"][0]["jobId"],
        "trace_id": run["results"][0]["traceId"],
        "case_id": api.all(f"/evaluations/datasets/{run['datasetId']}/items")[0]["id"],
        "connection_id": api.all("/connections")[0]["id"],
        "member_id": new_member(api, "viewer").member_id,
        "token_id": api.post("/tokens", {"name": "Spare"})["id"],
    }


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
    attempts = [
        ("/evaluations/datasets", {"name": "A"}, "agentId", api.get(f"/agents/{world['key']}")["id"]),
        (f"/agents/{agent['key']}/candidates/{run['candidateId']}/evaluations", {}, "datasetId", world["dataset_id"]),
        (f"/evaluations/datasets/{run['datasetId']}/runs", {}, "candidateId", world["candidate_id"]),
        (f"/evaluations/datasets/{run['datasetId']}/runs", {}, "baselineRunId", world["run_id"]),
    ]
    for path, body, key, foreign in attempts:
        refusals = [outsider.post(path, body | {key: value}, expect=404) for value in (foreign, str(uuid4()))]
        assert refusals[0] == refusals[1]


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
