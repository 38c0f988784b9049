"""The services here hang until the test ends, so a request that waited for them would never be answered."""

import ast
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait

import pytest

from tests.support.api import client
from tests.support.paths import ROOT
from tests.support.servers import completion
from tests.support.waiting import until

TRY = "/evaluations/evaluators/try"


@pytest.fixture
def hanging(serve, release):
    return serve(lambda request: release.wait() and completion('{"pass": true}'))


@pytest.fixture
def people(release):
    with ThreadPoolExecutor(100) as pool:
        yield pool
        release.set()


def trial_with_judge(api, server):
    judge = {"type": "llm_judge", "rubric": "It is polite.", "model": f"{api.connection(server)['name']}:any"}
    return {"evaluators": [judge], "output": "Hello"}


def database_connections():
    from django.db import connection

    if connection.vendor != "postgresql":
        return 0
    with connection.cursor() as cursor:
        cursor.execute("SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()")
        return cursor.fetchone()[0]


def test_hanging_requests_hold_up_no_others_and_too_many_are_refused(
    api, new_workspace, serve, hanging, people, release
):
    trial = trial_with_judge(api, hanging)
    test_path = f"/connections/{api.connection(hanging)['id']}/test"
    tries = [people.submit(api.http.post, TRY, json=trial) for _ in range(32)]
    until(lambda: hanging.active == 32)
    tests = [people.submit(api.http.post, test_path) for _ in range(8)]
    until(lambda: hanging.active == 40)
    assert database_connections() < 32

    key = {"Idempotency-Key": "refused-once"}
    refused = api.http.post(TRY, json=trial, headers=key)
    assert (refused.status_code, refused.json()["code"]) == (429, "too_many_waiting")
    assert refused.headers["Retry-After"] == "5"
    assert api.http.post(test_path).status_code == 429
    assert client(api.url).get("/healthz").status_code == 200
    assert "Agents" in api.html("/agents")
    assert api.post(TRY, {"evaluators": [{"type": "no_sensitive_data"}], "output": "Hi"})["outcome"] == "passed"
    other = new_workspace()
    assert other.post(TRY, trial_with_judge(other, serve(completion('{"pass": true}'))))["outcome"] == "passed"

    release.set()
    assert {reply.result().json()["outcome"] for reply in tries} == {"passed"}
    assert {reply.result().status_code for reply in tests} == {200}
    assert api.http.post(TRY, json=trial, headers=key).json()["outcome"] == "passed"
    assert database_connections() < 32


def test_a_page_says_why_it_is_refused(api, hanging, people):
    path = f"{api.connection(hanging)['url']}/test"
    htmx = {"HX-Request": "true"}
    api.html("/agents")  # signs in
    for _ in range(32):
        people.submit(api.submit, path, headers=htmx)
    until(lambda: hanging.active == 32)
    refused = api.submit(path, headers=htmx)
    assert refused.status_code == 429
    assert refused.text.startswith("Too many requests like this one are still waiting")


def test_copies_of_a_hanging_request_hold_up_no_others(api, hanging, people, release):
    trial = trial_with_judge(api, hanging)
    copies = [people.submit(api.http.post, TRY, json=trial, headers={"Idempotency-Key": "one"}) for _ in range(33)]
    (without_a_place,) = wait(copies, 30, FIRST_COMPLETED).done
    assert without_a_place.result().json()["code"] == "reply_pending"
    assert api.get("/agents")["total"] == 0

    release.set()
    assert [copy.result().status_code for copy in copies].count(200) == 32
    assert len(hanging.requests) == 1


def test_sign_ins_through_a_hanging_provider_hold_up_no_others(installation, hanging, people):
    installation.environment |= {"SETPOINT_OIDC_ISSUER": hanging.url, "SETPOINT_OIDC_CLIENT_ID": "setpoint"}
    installation.serve("--no-robot")
    for _ in range(32):
        people.submit(client(installation.url).get, "/sso")
    until(lambda: hanging.active == 32)
    page = client(installation.url, follow_redirects=True).get("/sso")
    assert "Too many sign-ins are waiting" in page.text
    assert hanging.active == 32


# Every outgoing call is async, so a view can wait for one only through one of these.
WAYS_TO_WAIT = {
    "asyncio.run",
    "asyncio.Runner",
    "asyncio.run_coroutine_threadsafe",
    "uvloop.run",
    "async_to_sync",
    "time.sleep",
    "subprocess.run",
    "urlopen",
}
MAY_WAIT = {
    "orchestrator/robots/": "Robots serve no requests.",
    "setpoint/cli/": "It is the command.",
    "setpoint/demo/": "The demo's agents are servers of their own.",
    "setpoint/operations/backups.py": "It is a command.",
    "evals/deleting/": "It pauses between its own writes, and a request leaves a long deletion to a robot.",
    "orchestrator/storage/wiping.py": "It waits for the database itself, for a limited time.",
    "agents/providers/dropped.py": "It builds a request, and does not send it.",
    "evals/evaluators/verdicts.py": "An async check runs in a worker process.",
}


def waits_outside_a_waiting_block(node):
    if isinstance(node, ast.With) and any(ast.unparse(item).startswith("waiting(") for item in node.items):
        return
    if isinstance(node, ast.Call) and ast.unparse(node.func) in WAYS_TO_WAIT:
        yield node.lineno
    for child in ast.iter_child_nodes(node):
        yield from waits_outside_a_waiting_block(child)


def test_no_code_that_may_serve_a_request_waits_outside_the_waiting_room():
    assert list(waits_outside_a_waiting_block(ast.parse("def view():\n    return asyncio.run(ask())"))) == [2]
    found = []
    for package in ("orchestrator", "agents", "evals", "setpoint"):
        for file in (ROOT / package).rglob("*.py"):
            name = file.relative_to(ROOT).as_posix()
            if not name.startswith(tuple(MAY_WAIT)):
                found += [f"{name}:{line}" for line in waits_outside_a_waiting_block(ast.parse(file.read_text()))]
    assert found == [], "Use `waiting` or `wait_for`, from orchestrator/web/waiting.py."
