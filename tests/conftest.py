"""Most tests share one real `sp serve`, and keep apart by having a tenant each. Nothing is rolled back."""

import os
import re
import secrets
import signal
import threading
from contextlib import closing
from datetime import UTC, datetime

import pytest
from hypothesis import settings

from tests.support.api import Api, agent_node, numbered
from tests.support.environment import isolated_environment
from tests.support.files import image
from tests.support.installation import Installation
from tests.support.scripts import close_the_loop
from tests.support.servers import Server, completion

settings.register_profile("seeded", derandomize=True, max_examples=150, deadline=None, database=None)
settings.load_profile("seeded")

# A shell that runs the suite in the background ignores Ctrl-C, and the processes under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

# The tests' runs are not of the checkout, or the CI job, in which the tests themselves run.
os.environ["SETPOINT_GIT"] = "off"
for _name in [name for name in os.environ if name.startswith(("GITHUB_", "GITLAB_", "CI_", "GIT_"))]:
    del os.environ[_name]

SERVER_KEY = "the-key-of-the-server-itself"


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    marks = {
        "chromium": ["browser", "slow"],
        "public_data": ["public_data", "slow"],
        "installation": ["database", "slow"],
        "shared": ["database"],
    }
    for item in items:
        for mark in (mark for fixture in item.fixturenames for mark in marks.get(fixture, ())):
            item.add_marker(mark)


@pytest.fixture(scope="session")
def shared(django_db_blocker):
    leaky = ("OPENAI_API_KEY", "OPENAI_ORG_ID", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "GOOGLE_API_KEY")
    environment = os.environ | dict.fromkeys(leaky, SERVER_KEY) | {"OPENAI_CUSTOM_HEADERS": f"X-Own: {SERVER_KEY}"}
    installation = Installation(environment)
    with closing(installation), django_db_blocker.unblock():
        installation.serve()
        yield installation
    assert re.findall(r"(?m)^[\w.]+(?:Error|Exception|Exist|Match)\b.*", installation.output()) == []
    assert "Traceback" not in installation.output()


@pytest.fixture(scope="session")
def new_workspace(shared):
    from orchestrator.access.accounts.models import User
    from setpoint.provisioning import provision_workspace

    def make(administrator=False):
        name = secrets.token_hex(6)
        api = Api(shared.url, **provision_workspace("Finance", name, f"{name}@example.com"))
        api.email = f"{name}@example.com"
        User.objects.filter(email=api.email).update(is_superuser=administrator)
        return api

    return make


@pytest.fixture(scope="session")
def new_member(shared):
    from orchestrator.access.accounts.actions import create_sign_in_link, ensure_user
    from orchestrator.access.tokens.actions import NewToken, create_token
    from orchestrator.access.workspaces.models import Member

    def make(api, role):
        user = ensure_user(f"{secrets.token_hex(6)}@example.com")
        member = Member.objects.get(id=api.post("/members", {"email": user.email, "role": role})["id"])
        token = create_token(member, NewToken(name="Test"))[1]
        theirs = Api(shared.url, api.tenant_id, api.id, token, create_sign_in_link(user))
        theirs.email, theirs.member_id = user.email, member.id
        return theirs

    return make


@pytest.fixture
def api(new_workspace):
    return new_workspace()


@pytest.fixture
def installation(tmp_path):
    """An installation of the test's own, for starting and killing processes."""
    own = Installation(isolated_environment(tmp_path))
    yield own
    own.close()


@pytest.fixture
def serve():
    servers = []

    def start(answer, **options):
        servers.append(Server(answer if callable(answer) else lambda request: answer, **options))
        return servers[-1]

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.fixture
def release():
    """An event for a server to wait on. It is set when the test ends, at the latest."""
    event = threading.Event()
    yield event
    event.set()


@pytest.fixture(scope="session")
def public_data():
    from pathlib import Path

    if not os.environ.get("SETPOINT_TEST_DATA"):
        pytest.skip("SETPOINT_TEST_DATA does not name a folder of public datasets")
    return Path(os.environ["SETPOINT_TEST_DATA"])


@pytest.fixture
def world(api, serve, new_member):
    """One of everything, by the names that routes give their arguments."""
    from evals.deleting.models import Deletion

    deletion = Deletion.objects.create(
        workspace_id=api.id, subject="Run 9", requested_by=api.email, status="done", held_until=datetime.now(UTC)
    )
    server = serve(completion("OK"))
    agent = api.prompt_agent(server)
    run = api.evaluate(agent, numbered(1))
    api.post(f"/agents/{agent['key']}/candidates/{run['candidateId']}/publish")
    return {
        **{f"{name}_id": found for name, found in close_the_loop(api, agent, run, server).items()},
        "key": agent["key"],
        "version": 1,
        "revision": 1,
        "invitation_id": api.post("/invitations", {"email": "new@example.com", "role": "viewer"})["id"],
        "tab": "trace",
        "file_id": api.file(image())["$file"],
        "deletion_id": deletion.id,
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
