"""Makes a fixture and a small backup: `python -m tests.upgrades.record VERSION`.

Run it on the code of each release. What it has made is never changed.
"""

import json
import lzma
import socket
import sqlite3
import sys
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

from tests.support.api import numbered
from tests.support.environment import isolated_environment
from tests.support.installation import Installation
from tests.support.servers import Server
from tests.upgrades.populate import PROVIDER_KEY, Services, populate

FIXTURES = Path(__file__).parent / "fixtures"
BACKUPS = Path(__file__).parent / "backups"


@contextmanager
def dump_of(database):
    """`iterdump` cannot dump a full-text index. So the dump builds it anew."""
    of_the_index = "SELECT sql FROM sqlite_master WHERE name = 'orchestrator_searchindex' OR type = 'trigger'"
    creating = [f"{sql};" for (sql,) in database.execute(of_the_index)]
    with closing(sqlite3.connect(":memory:")) as copy:
        database.backup(copy)
        copy.execute("DROP TABLE orchestrator_searchindex")
        for (trigger,) in copy.execute("SELECT name FROM sqlite_master WHERE type = 'trigger'").fetchall():
            copy.execute(f"DROP TRIGGER {trigger}")
        rebuild = "INSERT INTO orchestrator_searchindex (orchestrator_searchindex) VALUES ('rebuild');"
        return "\n".join([*copy.iterdump(), *creating, rebuild])


def new_installation():
    with tempfile.TemporaryDirectory() as home:
        installation = Installation(isolated_environment(home, {}) | {"SETPOINT_ALLOWED_NETWORKS": "127.0.0.0/8"})
        try:
            yield installation
        finally:
            installation.close()


def back_up(installation):
    file = installation.home / "backup"
    installation.sp("admin", "backup", str(file), "--with-key").check_returncode()
    return file


def record_fixture(name):
    with new_installation() as installation:
        installation.serve()
        api = installation.workspace()
        api.administrator_link = installation.link
        server = Server(Services(api))
        contents = populate(api, server)
        replies = {path: api.http.get(path).raise_for_status().text for path in contents.replies}
        for path, text in contents.pages.items():
            assert text in api.html(path), path
        installation.sp("admin", "sign-in-link", "o@example.com").check_returncode()
        with closing(sqlite3.connect(back_up(installation))) as database:
            dump = dump_of(database)
        server.answer.may_answer.set()
    fixture = {
        "workspace": {"tenantId": api.tenant_id, "workspaceId": api.id, "token": api.token, "loginUrl": ""},
        "server": server.url,
        "ids": contents.ids,
        "replies": replies,
        "pages": contents.pages,
        "backup": dump,
    }
    with lzma.open(FIXTURES / f"{name}.json.xz", "xt") as target:
        target.write(json.dumps(fixture).replace(f"{socket.gethostname()}:", "robot:"))


def record_backup(name):
    """The very bytes that `sp admin backup` wrote."""
    with new_installation() as installation:
        installation.serve("--no-robot")
        api = installation.workspace()
        api.post("/connections", {"name": "models", "provider": "openai", "apiKey": PROVIDER_KEY})
        dataset = api.dataset(numbered(3), api.agent({"model": "models:any"}))
        api.post(f"{dataset['path']}/versions")
        with lzma.open(BACKUPS / f"{name}.backup.xz", "xb") as target:
            target.write(back_up(installation).read_bytes())


if __name__ == "__main__":
    record_fixture(sys.argv[1])
    record_backup(sys.argv[1])
