"""Generated requests get no 500, and no reply that breaks the OpenAPI document."""

import os
from contextlib import suppress
from unittest import SkipTest

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_schema_conformance,
    status_code_conformance,
)

from tests.support.api import agent_node, numbered
from tests.support.files import image
from tests.support.scripts import close_the_loop
from tests.support.servers import Server, completion

pytestmark = pytest.mark.slow

CHECKS = [not_a_server_error, status_code_conformance, content_type_conformance, response_schema_conformance]
EXAMPLES = int(os.environ.get("SETPOINT_TEST_EXAMPLES", 6))  # of valid requests, and of invalid ones
FEW = settings(max_examples=EXAMPLES, phases=[Phase.generate], suppress_health_check=list(HealthCheck))


@pytest.fixture(scope="module")
def model():
    with Server(lambda request: completion("OK")) as server:
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
def document(shared):
    return schemathesis.openapi.from_url(f"{shared.url}/api/v1/openapi.json")


@pytest.fixture(scope="module")
def worlds(new_workspace, new_member, model):
    """A workspace with one of everything for each method, so that no deletion empties another's."""
    made = {}

    def world(kind):
        if kind not in made:
            api = new_workspace()
            agent = api.prompt_agent(model)
            api.publish(agent)
            run = api.evaluate(agent, numbered(2), {"evaluators": [{"type": "no_loops"}]})
            process = api.process(agent_node(agent))["id"]
            made[kind] = (
                api,
                {
                    **{f"{name}Id": found for name, found in close_the_loop(api, agent, run, model).items()},
                    "tenantId": api.tenant_id,
                    "workspaceId": api.id,
                    "key": agent["key"],
                    "version": 1,
                    "position": 1,
                    "revision": 1,
                    **{name: run[name] for name in ("candidateId", "datasetId")},
                    **{name: run["results"][0][name] for name in ("jobId", "traceId", "runId")},
                    **dict.fromkeys(("baseline", "baselineRunId", "candidate", "candidateRunId"), run["id"]),
                    **dict.fromkeys(("processId", "automationId"), process),
                    "agentId": agent["id"],
                    "fileId": api.file(image())["$file"],
                    "caseId": api.all(f"/evaluations/datasets/{run['datasetId']}/items")[0]["id"],
                    "connectionId": api.all("/connections")[0]["id"],
                    "memberId": str(new_member(api, "viewer").member_id),
                    "deletionId": api.post("/deletions", {"datasetId": api.dataset(numbered(1))["id"]})["id"],
                    "tokenId": api.post("/tokens", {"name": "Spare"})["id"],
                    "invitationId": api.post("/invitations", {"email": "a@example.com", "role": "viewer"})["id"],
                },
            )
        return made[kind]

    return world


def made_real(value, known, url):
    """Random ids would all be 404s. And whatever is generated, the server may call only the test's own model."""
    if isinstance(value, list):
        return [made_real(one, known, url) for one in value]
    if not isinstance(value, dict):
        return value
    real = {
        name: known[name] if name.endswith("Id") and name in known and one else made_real(one, known, url)
        for name, one in value.items()
    }
    return (
        real
        | {name: url for name in ("url", "baseUrl") if name in value}
        | ({"baseUrl": url} if "provider" in value else {})
    )


@pytest.mark.parametrize("method", ["GET", "POST", "PUT", "PATCH", "DELETE"])
def test_generated_requests(document, worlds, model, subtests, method):
    api, known = worlds(method)

    def send(case):
        case.path_parameters = {name: known[name] for name in case.path_parameters or {}}
        case.query = {name: known.get(name, value) for name, value in (case.query or {}).items()}
        case.body = made_real(case.body, known, model.url)
        case.call_and_validate(headers={"Authorization": f"Bearer {api.token}"}, checks=CHECKS)

    operations = [one.ok() for one in document.get_all_operations() if one.ok().method.upper() == method]
    assert operations
    for operation in operations:
        for mode in schemathesis.GenerationMode:
            with subtests.test(operation.label), suppress(SkipTest):  # some have no invalid request
                FEW(given(operation.as_strategy(generation_mode=mode))(send))()
