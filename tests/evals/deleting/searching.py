"""Searches the bytes of an installation's database files, and of a new backup of it."""

import secrets
import subprocess
from pathlib import Path

from tests.support.waiting import until


def new_marker():
    return f"Secret{secrets.token_hex(8)}"


def database_files(installation):
    """SQLite's file with its log, or the files of PostgreSQL's tables and indexes."""
    if not installation.environment.get("DATABASE_URL"):
        return list(installation.home.glob("setpoint.sqlite3*"))
    installation.change("CHECKPOINT")
    folder = "SELECT current_setting('data_directory') || '/base/' || oid FROM pg_database"
    [(path,)] = installation.query(f"{folder} WHERE datname = current_database()")
    return list(Path(path).iterdir())


def files_with(installation, marker):
    """Another process reads them: closing a file drops all locks that this one's SQLite connections hold on it."""
    found = subprocess.run(
        ["grep", "-lsaF", marker, *database_files(installation)], capture_output=True, text=True, check=False
    )
    return found.stdout.split()


def tables_with(marker):
    """Names the columns whose rows hold the marker, which tells more than a file's name when a test fails."""
    from django.apps import apps

    found = set()
    for model in apps.get_models():
        for row in model._base_manager.values():
            found.update(f"{model.__name__}.{column}" for column, value in row.items() if marker in str(value))
    return found


def delete(api, **target):
    api.post("/deletions", target)
    finish_wiping(api)


def finish_wiping(api):
    """On a slow machine Setpoint rests between two wipes, which a test need not wait for."""
    from evals.deleting.files import wipe_now

    until(lambda: api.all("/deletions")[0]["status"] != "deleting", 60)
    if api.all("/deletions")[0]["status"] != "done":
        wipe_now()


def assert_gone(installation, marker, folder):
    assert files_with(installation, marker) == [], tables_with(marker)
    backup = folder / f"{secrets.token_hex(4)}.backup"
    assert installation.sp("admin", "backup", str(backup)).returncode == 0
    assert marker.encode() not in backup.read_bytes()
