import sqlite3
from contextlib import closing

from tests.support.api import Api
from tests.support.environment import isolated_environment
from tests.support.files import image, scanned_pdf
from tests.support.installation import Installation

PDF = scanned_pdf()


def stored_bytes(installation):
    return [path.read_bytes() for path in (installation.home / "files").glob("*/*")]


def test_a_backup_holds_the_files(installation, tmp_path, request):
    installation.serve()
    api, backup = installation.workspace(), tmp_path / "backup"
    scan = api.file(PDF)
    api.dataset([{"input": {"scan": scan}}])
    assert "files 1" in installation.sp("admin", "backup", str(backup)).stdout

    other = Installation(isolated_environment(tmp_path / "other"))
    request.addfinalizer(other.close)
    assert other.sp("admin", "restore", str(backup)).returncode == 0
    other.serve()
    moved = Api(other.url, api.tenant_id, api.id, api.token, "")
    assert moved.http.get(f"/files/{scan['$file']}/content").content == PDF

    moved.file(image())
    assert other.sp("admin", "restore", str(backup), "--replace").returncode == 0
    assert stored_bytes(other) == [PDF]

    with closing(sqlite3.connect(backup)) as damaged, damaged:
        damaged.execute("UPDATE setpoint_backup_files SET content = x'00'")
    assert "is damaged" in other.sp("admin", "restore", str(backup), "--replace").stderr
    assert moved.http.get(f"/files/{scan['$file']}/content").content == PDF

    installation.environment["SETPOINT_FILES"] = str(tmp_path / "elsewhere")
    assert "does not have: 1" in installation.sp("admin", "backup", str(tmp_path / "second")).stderr
