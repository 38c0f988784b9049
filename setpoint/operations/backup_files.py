"""Copies the bytes of uploaded files between the storage and a backup, in which they are a table of their own."""

import contextlib
import sqlite3
from collections.abc import Iterator
from hashlib import sha256
from pathlib import Path

from orchestrator.errors import Conflict, Invalid
from orchestrator.files.models import StoredFile
from orchestrator.files.storage import delete_bytes, write_bytes
from orchestrator.storage.records import new_id

_TABLE = "setpoint_backup_files"


def add_files(backup: Path, alias: str) -> int:
    """Adds the bytes of each file that the backup describes. Returns how many of them the storage did not have.

    `alias` is that of Django's connection to the backup.
    """
    files = list(StoredFile.objects.using(alias).all())
    missing = 0
    with contextlib.closing(sqlite3.connect(backup)) as database, database:
        database.execute(f"CREATE TABLE {_TABLE} (id TEXT PRIMARY KEY, content BLOB)")
        for file in files:
            try:
                database.execute(f"INSERT INTO {_TABLE} VALUES (?, ?)", [str(file.id), file.read()])
            except Conflict:
                missing += 1
    return missing


@contextlib.contextmanager
def restoring_files(backup: Path, alias: str) -> Iterator[None]:
    """Puts the backup's files into the storage, around the block that replaces the database's rows.

    They get new places there, so the installation's own files stay whole until the block has succeeded.
    """
    replaced = [file.storage_key for file in StoredFile.objects.only("workspace", "storage_id")]
    written: list[str] = []
    try:
        for file in list(StoredFile.objects.using(alias).all()):
            file.change(storage_id=new_id())
            content = _content_of(file, backup)
            if content is not None:
                written.append(file.storage_key)
                write_bytes(file.storage_key, content)
        yield
    except BaseException:
        _delete(written)
        raise
    _delete(replaced)


def _content_of(file: StoredFile, backup: Path) -> bytes | None:
    with contextlib.closing(sqlite3.connect(backup)) as database:
        row = database.execute(f"SELECT content FROM {_TABLE} WHERE id = ?", [str(file.id)]).fetchone()
    if row is None:
        return None
    if sha256(row[0]).hexdigest() != file.digest:
        raise Invalid(f"The file {file.id} is damaged in this backup. Nothing was changed.")
    return bytes(row[0])


def _delete(storage_keys: list[str]) -> None:
    for key in storage_keys:
        delete_bytes(key)
