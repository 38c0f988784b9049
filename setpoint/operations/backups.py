"""Writes and restores backups, for `sp admin`.

A backup is a SQLite database, whatever it was made from. So an old one is migrated like any installation.

The key is the one that encrypts stored secrets. `KeyProof` is one row of encrypted text, and a key is the right one if
it decrypts that row. `require_key` checks this process's key in that way, and `accept_key` rewrites the row with it.
"""

import contextlib
import shutil
import sqlite3
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from django.apps import apps
from django.conf import settings
from django.contrib.sessions.models import Session
from django.core.management.color import no_style
from django.db import OperationalError, connections, models, transaction
from django.db.migrations.executor import MigrationExecutor

from evals.datasets.models import Dataset
from evals.runs.models import PendingCase, Run, Share
from orchestrator.access.accounts.models import SignInLink
from orchestrator.access.workspaces.models import Workspace
from orchestrator.calls.failures import ErrorKind
from orchestrator.errors import Conflict, Invalid
from orchestrator.files.models import StoredFile
from orchestrator.jobs.models import Job
from orchestrator.jobs.search.purging import purge_deleted_terms
from orchestrator.robots.models import Lease, Robot
from orchestrator.storage.bulk import ROWS_PER_STATEMENT, insert_rows
from orchestrator.storage.content.fields import AsStored, content_fields
from orchestrator.storage.fields import seal, unseal
from orchestrator.storage.keys import KeyProof, accept_key, require_key
from orchestrator.web.idempotency.models import HandledRequest
from setpoint.operations.backup_files import add_files, restoring_files
from setpoint.operations.migrating import migrate

FILE = "backup"  # the alias of Django's connection to the backup file
# These belong to running processes, or sign someone in.
_NOT_COPIED = (Robot, Lease, Share, Session, SignInLink, HandledRequest)
TRIES_TO_LOCK = 200


@dataclass(frozen=True)
class BackedUp:
    contents: str
    missing_files: int  # how many uploaded files the storage did not have


def back_up(target: Path, *, with_key: bool) -> BackedUp:
    """Writes a snapshot of one moment, while others go on writing. The file appears only once it is complete."""
    if target.exists():
        raise Conflict(f"{target} exists already. A backup replaces no file.")
    executor = MigrationExecutor(connections["default"])
    if executor.migration_plan(executor.loader.graph.leaf_nodes()):
        raise Conflict("The database is empty, or of an older version. Check DATABASE_URL and SETPOINT_HOME.")
    if with_key:
        require_key()
    with tempfile.TemporaryDirectory(dir=target.parent) as folder:
        draft = Path(folder) / "backup"
        draft.touch(mode=0o600)
        if connections["default"].vendor == "sqlite":
            connections["default"].cursor().execute("VACUUM INTO %s", [str(draft)])
        else:
            with _opened(draft), transaction.atomic():
                connections["default"].cursor().execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY")
                # Without server-side cursors a table is read whole. Inside a transaction PgBouncer allows them.
                connections["default"].settings_dict["DISABLE_SERVER_SIDE_CURSORS"] = False
                _copy("default", FILE)
        with _opened(draft):
            connections[FILE].cursor().execute("PRAGMA secure_delete = ON")
            purge_deleted_terms(FILE)
            missing_files = add_files(draft, FILE)
        with contextlib.closing(sqlite3.connect(draft)) as file, file:
            file.execute("PRAGMA secure_delete = ON")  # or the sessions' keys would stay in the file's free pages
            file.execute("DELETE FROM django_session")
            file.execute(
                "CREATE TABLE setpoint_backup AS SELECT ? AS key", [settings.ENCRYPTION_KEY if with_key else ""]
            )
        draft.rename(target)
    return BackedUp(_contents(), missing_files)


@dataclass(frozen=True)
class Restored:
    contents: str
    lost_secrets: list[str]  # the kinds of row, such as "connections", whose secrets could not be decrypted


def restore(source: Path, *, replace: bool, key: str | None) -> Restored:
    """Restores everything or nothing. Secrets are encrypted with this installation's key, so no server must restart."""
    if Workspace.objects.exists() and not replace:
        raise Conflict("This installation has data. Add --replace to put the backup in the place of all of it.")
    with tempfile.TemporaryDirectory(dir=settings.HOME) as folder:
        copy = Path(shutil.copyfile(source, Path(folder) / "backup"))
        stored_key = _stored_key(copy)
        with _opened(copy):
            _release_unfinished_work()
            with transaction.atomic(FILE):
                lost_secrets = _reencrypt_secrets(_key_to_try(stored_key, key))
            with restoring_files(copy, FILE), transaction.atomic():
                _lock_every_table()
                _copy(FILE, "default")
                accept_key()
    return Restored(_contents(), lost_secrets)


def has_the_key() -> bool:
    """Whether this process's key is that of the database's secrets."""
    proof = KeyProof.objects.first()
    return proof is None or proof.opens_with()


def _contents() -> str:
    counts = [f"{model._meta.verbose_name_plural} {model.objects.count():,}" for model in (Workspace, Dataset, Run)]
    files = StoredFile.objects.count()
    return ", ".join([*counts, f"files {files:,}"] if files else counts)


def _key_to_try(stored: str, given: str | None) -> str:
    """Returns the key that opens the backup's secrets: the one stored in it, the given one, or this installation's.

    If none fits, everything but the secrets is restored. But a wrong key that the user gave is refused, since they want
    the secrets.
    """
    proof = KeyProof.objects.using(FILE).first()
    for key in (stored, given, settings.ENCRYPTION_KEY):
        if key and (proof is None or proof.opens_with(key)):
            return str(key)
    if given:
        raise Conflict("SETPOINT_BACKUP_KEY is not the key that this backup was made with. Nothing was changed.")
    return str(settings.ENCRYPTION_KEY)


def _lock_every_table() -> None:
    """Locks all tables. Robots lock them in other orders, so each try times out quickly, before it can deadlock."""
    database = connections["default"]
    if database.vendor != "postgresql":
        return
    all_models = apps.get_models(include_auto_created=True)
    tables = ", ".join(database.ops.quote_name(model._meta.db_table) for model in all_models)
    for try_number in range(1, TRIES_TO_LOCK + 1):
        try:
            with transaction.atomic():
                database.cursor().execute(f"SET LOCAL lock_timeout = '200ms'; LOCK {tables}")
            return
        except OperationalError:
            if try_number == TRIES_TO_LOCK:
                raise
            time.sleep(0.05)


def _stored_key(path: Path) -> str:
    try:
        with contextlib.closing(sqlite3.connect(path)) as file:
            if file.execute("PRAGMA quick_check").fetchone() == ("ok",):
                return str(file.execute("SELECT key FROM setpoint_backup").fetchone()[0])
    except sqlite3.DatabaseError:
        pass
    raise Invalid("This is not a backup of Setpoint, or it is damaged. Nothing was changed.")


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[None]:
    """Opens the file as the database connection named FILE, and migrates it to this version."""
    given: Any = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": path}}
    connections.settings[FILE] = connections.configure_settings(given)["default"]
    try:
        loader = MigrationExecutor(connections[FILE]).loader
        if set(loader.applied_migrations) - set(loader.disk_migrations):
            raise Conflict("This backup is from a newer version of Setpoint. Upgrade first.")
        migrate(FILE)
        yield
    finally:
        connections[FILE].close()


def _copy(source: str, target: str) -> None:
    all_models = apps.get_models(include_auto_created=True)
    database = connections[target]
    with transaction.atomic(target), database.cursor() as cursor:
        for statement in database.ops.sql_flush(no_style(), [model._meta.db_table for model in all_models]):
            cursor.execute(statement)
        for model in all_models:
            if model not in _NOT_COPIED:
                _copy_table(model, source, target)
        for statement in database.ops.sequence_reset_sql(no_style(), all_models):
            cursor.execute(statement)


def _copy_table(model: type[models.Model], source: str, target: str) -> None:
    columns: dict[str, str | AsStored] = {field.attname: field.attname for field in model._meta.concrete_fields}
    for field in content_fields(model):
        columns[field.name] = AsStored(field.name)  # its pieces are copied as a table of their own
    rows = model._base_manager.using(source).values_list(*columns.values()).iterator(ROWS_PER_STATEMENT)
    while True:
        batch = [dict(zip(columns, row, strict=True)) for row in islice(rows, ROWS_PER_STATEMENT)]
        if not batch:
            return
        insert_rows(model, batch, target)


def _release_unfinished_work() -> None:
    """Frees the cases of runs, which go on. Unfinished jobs fail, because they may have acted since the backup."""
    PendingCase.objects.using(FILE).exclude(lease_id=None).update(lease_id=None)
    unfinished = Job.objects.using(FILE).filter(status__in=(Job.Status.QUEUED, Job.Status.RUNNING))
    message = "It had not ended when the restored backup was made. It was not run again, because it may have acted."
    unfinished.update(status=Job.Status.FAILED, error_kind=ErrorKind.ROBOT_LOST, error=message)


def _reencrypt_secrets(old_key: str) -> list[str]:
    """Encrypts the backup's secrets with this installation's key.

    Returns the kinds of row with a secret that `old_key` does not open. Such a secret stays, and fails when it is used.
    """
    # Equal encrypted texts must stay equal, since they are compared to tell whether a draft matches a version.
    resealed_by_old_text: dict[str, str] = {}
    lost = set()
    for model, column in _sealed_columns():
        rows: models.QuerySet[Any] = model._base_manager.using(FILE).all()
        for pk, sealed in list(rows.exclude(**{column: ""}).values_list("pk", column)):
            try:
                resealed = resealed_by_old_text.setdefault(sealed, seal(unseal(sealed, old_key)))
            except Conflict:
                lost.add(str(model._meta.verbose_name_plural))
            else:
                rows.filter(pk=pk).update(**{column: resealed})
    return sorted(lost)


def _sealed_columns() -> Iterator[tuple[type[models.Model], str]]:
    for model in apps.get_models():
        for field in model._meta.fields:
            if field.name.startswith("sealed_") and model is not KeyProof:
                yield model, field.name
