import json
import lzma
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from tests.support.api import Api
from tests.upgrades.record import FIXTURES


def as_far_as(then, now):
    """A newer version may say more, and nothing else."""
    if isinstance(then, dict) and isinstance(now, dict):
        return {key: as_far_as(value, now[key]) for key, value in then.items() if key in now}
    if isinstance(then, list) and isinstance(now, list) and len(then) == len(now):
        return list(map(as_far_as, then, now))
    return now


@pytest.mark.parametrize("how", ["migrated", "restored"])
@pytest.mark.parametrize("name", [path.name for path in sorted(FIXTURES.iterdir())])
def test_what_an_earlier_version_stored_is_unchanged(installation, tmp_path, name, how):
    fixture, file = json.loads(lzma.decompress((FIXTURES / name).read_bytes())), tmp_path / "old"
    with closing(sqlite3.connect(file)) as old:
        old.executescript(fixture["backup"])
        (key,) = old.execute("SELECT key FROM setpoint_backup").fetchone()
    if how == "restored":
        assert installation.sp("admin", "restore", str(file)).stderr == ""
    else:
        installation.environment["SETPOINT_ENCRYPTION_KEY"] = key
        subprocess.run([sys.executable, "-m", "tests.upgrades.load", file], env=installation.environment, check=True)
    installation.serve("--no-robot")
    api = Api(installation.url, **fixture["workspace"])
    for path, reply in fixture["replies"].items():
        then, now = (json.loads(text, parse_float=str) for text in (reply, api.http.get(path).text))
        assert as_far_as(then, now) == then, path
    assert api.post(f"/evaluations/datasets/{api.all('/evaluations/datasets')[0]['id']}/runs")["number"] == 5
