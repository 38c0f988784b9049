import json
import lzma
import re
import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import datetime

import pytest

from orchestrator.storage.fields import unseal
from tests.orchestrator.access.routes import PAGES, QUERIES
from tests.support.api import Api
from tests.upgrades.populate import HEADER_SECRET, PROVIDER_KEY, Services
from tests.upgrades.record import BACKUPS, FIXTURES

NAMES = [path.name for path in sorted(FIXTURES.iterdir())]
RELEASE = "0.1.0.json.xz"

# A restore leaves these behind, and a new sign-in link replaces the old one.
OF_THE_MOMENT = {
    "django_migrations",
    "evals_pendingcase.lease_id",
    "evals_share",
    "orchestrator_keyproof.changed_at",
    "orchestrator_lease",
    "orchestrator_robot",
    "orchestrator_signinlink",
    "setpoint_backup",
    "sqlite_sequence",
}
# Tables, or `table.column`, whose content a migration moves or rewrites. The replies must still show that content.
MIGRATED = {"evals_result.standing", "orchestrator_receivedtrace.spans"}


def read_fixture(name):
    return json.loads(lzma.decompress((FIXTURES / name).read_bytes()))


def write_database(fixture, file):
    with closing(sqlite3.connect(file)) as database:
        database.executescript(fixture["backup"])
    return file


def stored_rows(file):
    """Each table's rows in a backup that holds its key, with the secrets decrypted."""
    tables = {}
    with closing(sqlite3.connect(file)) as database:
        database.row_factory = sqlite3.Row
        key = database.execute("SELECT key FROM setpoint_backup").fetchone()["key"]
        for (table,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall():
            rows = database.execute(f"SELECT * FROM {table}")
            tables[table] = [{name: read_value(name, value, key) for name, value in dict(row).items()} for row in rows]
    return tables


def read_value(column, value, key):
    if column.startswith("sealed_"):
        return unseal(value, key)
    if column.endswith("_at") and value:
        return datetime.fromisoformat(value)  # SQLite's own clock writes fewer digits than Django
    return value


def assert_no_row_changed(installation, old_file):
    new_file = installation.home / "upgraded"
    installation.sp("admin", "backup", str(new_file), "--with-key").check_returncode()
    now, left_out = stored_rows(new_file), OF_THE_MOMENT | MIGRATED
    for table, old_rows in stored_rows(old_file).items():
        if table in left_out:
            continue
        new_rows = {row["id"]: row for row in now[table]} if old_rows else {}
        for old_row in old_rows:
            for column, value in old_row.items():
                if f"{table}.{column}" not in left_out:
                    assert new_rows[old_row["id"]][column] == value, f"{table}.{column}"


def upgrade(installation, file, how):
    """Returns a sign-in link for the owner."""
    if how == "restored":
        assert installation.sp("admin", "restore", str(file)).stderr == ""
    else:
        installation.environment["SETPOINT_ENCRYPTION_KEY"] = stored_rows(file)["setpoint_backup"][0]["key"]
        subprocess.run([sys.executable, "-m", "tests.upgrades.load", file], env=installation.environment, check=True)
    link = installation.sp("admin", "sign-in-link", "o@example.com")
    assert link.stderr == ""
    return link.stdout.strip()


def as_far_as(then, now):
    """A newer version may say more, and nothing else."""
    if isinstance(then, dict) and isinstance(now, dict):
        return {key: as_far_as(value, now[key]) for key, value in then.items() if key in now}
    if isinstance(then, list) and isinstance(now, list) and len(then) == len(now):
        return list(map(as_far_as, then, now))
    return now


def todays_pages(ids):
    """Every page whose arguments the fixture has ids for, also those that its version did not have."""
    for route, methods in PAGES.items():
        query = QUERIES.get(route, "")
        needed = re.findall(r"<\w+:(\w+)>", route) + re.findall(r"{(\w+)}", query)
        if "GET" in methods and set(needed) <= set(ids):
            path = re.sub(r"<\w+:(\w+)>", lambda match: str(ids[match[1]]), route)
            yield f"/{path}{query.format(**ids)}"


def test_the_fixture_of_the_release_has_rows_of_every_model(tmp_path):
    tables = stored_rows(write_database(read_fixture(RELEASE), tmp_path / "old"))
    ours = [table for table in tables if table.startswith(("orchestrator_", "agents_", "evals_"))]
    assert len(ours) == 40
    assert [table for table in ours if not tables[table]] == []


@pytest.mark.parametrize("how", ["migrated", "restored"])
@pytest.mark.parametrize("name", NAMES)
def test_what_an_earlier_version_stored_is_unchanged(installation, tmp_path, name, how):
    fixture = read_fixture(name)
    file = write_database(fixture, tmp_path / "old")
    link = upgrade(installation, file, how)
    assert_no_row_changed(installation, file)

    installation.serve("--no-robot")
    api = Api(installation.url, **fixture["workspace"] | {"loginUrl": link})
    for path, reply in fixture["replies"].items():
        then = json.loads(reply, parse_float=str)
        now = json.loads(api.http.get(path).text, parse_float=str)
        assert as_far_as(then, now) == then, path
    for path, text in fixture.get("pages", {}).items():
        assert text in api.html(path), path
    if "ids" in fixture:
        for path in todays_pages(fixture["ids"]):
            assert api.browser.get(api.pages + path).status_code == 200, path

    newest = api.all("/evaluations/runs")[0]
    assert api.post(f"/evaluations/datasets/{newest['datasetId']}/runs")["number"] == newest["number"] + 1


def test_work_that_the_release_began_goes_on_with_its_secrets_and_memory(installation, serve, tmp_path):
    fixture, server = read_fixture(RELEASE), serve(Services())
    fixture["backup"] = fixture["backup"].replace(fixture["server"], server.url)
    upgrade(installation, write_database(fixture, tmp_path / "old"), "migrated")
    installation.environment["SETPOINT_LEASE_SECONDS"] = "2"
    installation.serve("--no-robot")
    api, ids = Api(installation.url, **fixture["workspace"]), fixture["ids"]
    api.call("DELETE", f"/evaluations/datasets/{ids['dataset_id']}/schedule")  # by now it is due
    installation.robot()

    assert api.finish({"id": ids["interrupted_run_id"]})["passed"] == 3
    assert api.finish(api.post(f"/evaluations/runs/{ids['cancelled_run_id']}/resume"))["passed"] == 3
    assert [request.headers["X-Key"] for request in server.requests] == [HEADER_SECRET] * 4

    job = api.job(api.post(f"/agents/{ids['clerk_key']}/runs", {"inputs": {"say": "And now?"}, "sessionId": "chat"}))
    assert "the blue door" in job["output"]
    assert b"What do you know?" in server.requests[-1].body
    assert server.requests[-1].headers["Authorization"] == f"Bearer {PROVIDER_KEY}"

    dataset = f"/evaluations/datasets/{ids['dataset_id']}"
    api.post(f"{dataset}/versions/1/restore")
    api.patch(dataset, {"evaluators": [{"type": "contains", "value": "OK"}]})
    api.post(f"{dataset}/versions")
    assert api.finish(api.post(f"/evaluations/runs/{ids['run_id']}/rescore"))["errors"] == 1


@pytest.mark.parametrize("name", [path.name for path in sorted(BACKUPS.iterdir())])
def test_a_backup_that_an_earlier_version_wrote_restores_whole(installation, tmp_path, name):
    file = tmp_path / "old"
    file.write_bytes(lzma.decompress((BACKUPS / name).read_bytes()))
    upgrade(installation, file, "restored")
    assert_no_row_changed(installation, file)
    assert stored_rows(installation.home / "upgraded")["agents_connection"][0]["sealed_key"] == PROVIDER_KEY
