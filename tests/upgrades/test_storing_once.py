import json
import re
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

from tests.support.api import Api
from tests.support.prose import prose
from tests.support.waiting import until
from tests.upgrades.test_upgrades import RELEASE, read_fixture, stored_rows, write_database

COPIES = 400
# It reports after each batch, as a large upgrade does every few seconds.
MIGRATE = """
from setpoint.cli import startup
startup.open_installation(migrate=False)
from orchestrator.storage import migrating
migrating.REPORT_EVERY_SECONDS = 0
startup.open_installation(migrate=True)
"""


def test_an_upgrade_that_is_killed_goes_on_and_stores_equal_content_once(installation, tmp_path):
    fixture = read_fixture(RELEASE)
    file = write_database(fixture, tmp_path / "old")
    inputs = {"document": prose(200_000, "upgraded")}
    dataset_id = fixture["ids"]["dataset_id"]
    with closing(sqlite3.connect(file)) as old, old:
        old.row_factory = sqlite3.Row
        case = dict(
            old.execute("SELECT * FROM evals_case WHERE dataset_id = ?", [dataset_id.replace("-", "")]).fetchone()
        )
        for number in range(COPIES):
            copy = case | {"id": f"{number:032x}", "name": f"large-{number}", "inputs": json.dumps(inputs)}
            old.execute(f"INSERT INTO evals_case VALUES ({', '.join('?' * len(copy))})", list(copy.values()))
    installation.environment["SETPOINT_ENCRYPTION_KEY"] = stored_rows(file)["setpoint_backup"][0]["key"]
    subprocess.run([sys.executable, "-m", "tests.upgrades.load", file], env=installation.environment, check=True)

    log = tmp_path / "upgrade.log"
    with log.open("w") as output:
        upgrade = subprocess.Popen([sys.executable, "-c", MIGRATE], env=installation.environment, stderr=output)
    until(lambda: re.search(rf"storing the inputs of cases once, \d+ of {COPIES}", log.read_text()), 60)
    upgrade.send_signal(signal.SIGKILL)
    upgrade.wait()
    still_whole = "SELECT count(*) FROM evals_case WHERE length(inputs) > 100000"
    assert 0 < installation.query(still_whole)[0][0] < COPIES

    installation.serve("--no-robot")
    assert installation.query(still_whole) == [(0,)]
    assert installation.query("SELECT sum(length(text)) FROM orchestrator_piece")[0][0] < 300_000
    api = Api(installation.url, **fixture["workspace"])
    cases = api.all(f"/evaluations/datasets/{dataset_id}/items?search=large-&limit=1000")
    assert [case["input"] for case in cases] == [inputs] * COPIES

    backup = tmp_path / "backup"
    installation.sp("admin", "backup", str(backup), "--with-key").check_returncode()
    assert backup.stat().st_size < 5_000_000
    installation.sp("admin", "restore", str(backup), "--replace").check_returncode()
    assert api.get(f"/evaluations/datasets/{dataset_id}/items?search=large-7")["items"][0]["input"] == inputs
