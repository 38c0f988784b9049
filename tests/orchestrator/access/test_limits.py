import gzip
import socket
import sys
from urllib.parse import urlsplit

import psutil
import pytest

from tests.orchestrator.access.test_accounts import PASSWORD, post_form
from tests.support.api import client, fields
from tests.support.models import in_steps, tool_call
from tests.support.oversized import FILTER_SCHEMA, NAMES_SCHEMA, wrong_filter, wrong_names
from tests.support.servers import Endless, Reply, completion
from tests.support.spans import exporter

ROOM = 400 * 2**20


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux caps another process's memory")
def test_going_past_a_limit_is_refused_under_a_memory_cap(installation, serve):
    server = psutil.Process(installation.serve().pid)
    api = installation.workspace()
    api.trial(api.prompt_agent(serve(completion("Warm"))))
    for process in (server, *server.children()):
        process.rlimit(psutil.RLIMIT_DATA, (process.memory_info().data + ROOM,) * 2)
    bomb = gzip.compress(bytes(2**28), 1)

    with socket.create_connection(("127.0.0.1", urlsplit(api.url).port)) as sender:
        sender.sendall(b"POST /sign-in HTTP/1.1\r\nHost: localhost\r\nContent-Length: 900000000\r\n\r\n")
        assert b" 413 " in sender.recv(100)  # before any of the body was sent
    api.post("/agents", b" " * (64 * 2**20 + 1), expect=413)
    assert "Nested more than 100" in api.post("/agents", b"[" * 900_000, expect=400)["message"]
    api.post("/agents", b"[" + b"{}," * 20_000_000 + b"1]", expect=413)
    headers = {"Content-Type": "application/x-protobuf", "Content-Encoding": "gzip"}
    assert exporter(api).post("/v1/traces", content=bomb, headers=headers).status_code == 413
    anchors = "a: &a [x, x]\n" + "".join(f"{n}: &{n} [*{n - 1 or 'a'}, *{n - 1 or 'a'}]\n" for n in range(1, 40))
    api.upload(api.dataset([]), "cases.yaml", anchors, expect=413)
    api.upload(api.dataset([]), "cases.csv", "question,answer\n" + "a,b\n" * 10_000_000, expect=413)
    for reply in (Endless(bytes(65536)), Reply(bomb, headers={"Content_Encoding": "gzip"})):
        assert api.trial(api.http_agent(serve(reply)))["error"] == "The reply is larger than 8 MiB."
    assert_answers_with_very_many_faults_fail(api, serve)

    assert api.trial(api.http_agent(serve("x" * 8 * 2**20)))["status"] == "completed"
    assert "MemoryError" not in installation.output()


def assert_answers_with_very_many_faults_fail(api, serve):
    for schema, answer in [(FILTER_SCHEMA, wrong_filter(3, leaves=5000)), (NAMES_SCHEMA, wrong_names(2_500_000))]:
        assert (
            "does not fit the output schema" in api.trial(api.http_agent(serve(answer), outputSchema=schema))["error"]
        )
        check = {"evaluators": [{"type": "json_schema", "schema": schema}], "output": answer}
        assert api.post("/evaluations/evaluators/try", check)["outcome"] == "failed"
        tool = {"type": "http", "name": "search", "url": serve("Found").url, "parameters": schema}
        agent = api.prompt_agent(serve(in_steps(tool_call("search", answer))), tools=[tool])
        assert "The arguments do not fit" in api.trial(agent)["output"]


def test_a_body_with_very_many_faults_gets_only_the_first_ones(api):
    items = f"{api.dataset([])['path']}/items"
    two_wrong = api.post(items, {"items": [{"input": 1}, {"input": {}}, {}]}, expect=400)
    assert fields(two_wrong) == ["items.0.input", "items.2.input"]
    assert api.post(items, {"items": [{}] * 50_000}, expect=400)["message"].endswith("(and 999 more)")
    assert "maxImportCases" in api.post(items, {"items": [{}] * 50_001}, expect=413)["message"]
    in_a_string = {"input": f'{{"a": [{"{}," * 1000}1]}}'}
    assert "objects and lists" in api.post(items, {"items": [in_a_string] * 1000}, expect=413)["message"]
    unknown_keys = {"input": {}} | dict.fromkeys(map(str, range(5000)))
    assert fields(api.post(items, {"items": [unknown_keys]}, expect=400)) == ["items.0"]
    wrong_entries = {"input": {}, "evaluators": [{"type": "has_field_names", "names": [1] * 5000}]}
    assert fields(api.post(items, {"items": [wrong_entries]}, expect=400)) == ["items.0.evaluators.0.names.0"]


def test_a_token_past_its_rate_is_told_when_to_come_back_and_holds_up_no_other(installation):
    installation.environment["SETPOINT_REQUESTS_PER_MINUTE"] = "5"
    installation.serve("--no-robot")
    api = installation.workspace()
    other = client(api.base, headers={"Authorization": f"Bearer {api.post('/tokens', {'name': 'Other'})['token']}"})
    replies = [api.http.get("/agents") for _ in range(5)]
    assert [reply.status_code for reply in (*replies, other.get("/agents"))] == [200, 200, 200, 200, 429, 200]
    assert 0 < int(replies[-1].headers["Retry-After"]) <= 60


def test_ten_wrong_passwords_lock_the_password_and_not_the_person(api, new_workspace):
    from orchestrator.access.accounts.actions import create_sign_in_link
    from orchestrator.models import User

    def sign_in(email, password):
        return post_form(client(api.url), "/sign-in", {"username": email, "password": password}).status_code

    other = new_workspace()
    for one in (api, other):
        post_form(one.browser, "/account", {"new_password1": PASSWORD, "new_password2": PASSWORD})
    assert [sign_in(api.email.upper() if n % 2 else f" {api.email}", "guess") for n in range(10)] == [200] * 9 + [429]
    assert [sign_in(*tried) for tried in ((api.email, PASSWORD), (other.email, PASSWORD), ("a\x00" * 200, "x"))] == [
        429,
        302,
        200,
    ]
    link = create_sign_in_link(User.objects.get(email=api.email))
    assert client(api.url, follow_redirects=True).get(link).url.path == f"{api.pages}/evaluations"
