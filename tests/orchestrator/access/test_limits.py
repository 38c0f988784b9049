import gzip
import socket
import sys
from urllib.parse import urlsplit

import psutil
import pytest

from tests.orchestrator.access.test_accounts import PASSWORD, post_form
from tests.support.api import client
from tests.support.servers import Endless, Reply
from tests.support.spans import exporter

ROOM = 400 * 2**20


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux caps another process's memory")
def test_going_past_a_limit_is_refused_under_a_memory_cap(installation, serve):
    server = psutil.Process(installation.serve().pid)
    api = installation.workspace()
    api.trial(api.http_agent(serve("Warm")))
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

    assert api.trial(api.http_agent(serve("x" * 8 * 2**20)))["status"] == "completed"
    assert "MemoryError" not in installation.output()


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
