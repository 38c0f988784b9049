"""Rewrites the database's files, so that they no longer hold the bytes of deleted and overwritten rows.

Both databases leave such bytes in place until the space is used again. Rewriting makes others wait: on SQLite all
writers for the whole file, and on PostgreSQL all users of one table at a time.
"""

import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from django.db import OperationalError, connection, models, transaction

LONGEST_WAIT_SECONDS = 5  # for the transactions that can still see the old rows

Tables = Sequence[type[models.Model]]


def bytes_rewritten_at_once(tables: Tables) -> int:
    """Returns the size of SQLite's file, or that of the largest of these tables on PostgreSQL."""
    if connection.vendor == "sqlite":
        return int(_one_value("PRAGMA page_count") * _one_value("PRAGMA page_size"))
    return max(int(_one_value("SELECT pg_total_relation_size(%s)", _name(table))) for table in tables)


def wipe_files(tables: Tables) -> bool:
    """Returns False if a long transaction was in the way. Call it outside any transaction."""
    if connection.vendor == "sqlite":
        _execute("VACUUM")
        return empty_write_ahead_log()
    if not _wait_for_older_transactions():
        return False
    if not all(_rewrite_table(table) for table in tables):
        return False
    # The planner's statistics hold sample values of each column, and are rows of a table themselves.
    if not _wait_for_older_transactions():
        return False
    _execute("VACUUM FULL pg_statistic")
    return True


def empty_write_ahead_log() -> bool:
    """Moves SQLite's log into its file, and cuts the log to nothing. Returns False if a reader was in the way."""
    if connection.vendor != "sqlite":
        return False
    usual_milliseconds = _one_value("PRAGMA busy_timeout")
    _execute("PRAGMA busy_timeout = 300")  # writers wait for as long as the checkpoint waits for readers
    try:
        deadline = time.monotonic() + LONGEST_WAIT_SECONDS
        while _one_value("PRAGMA wal_checkpoint(TRUNCATE)"):  # the first value says whether it was blocked
            if time.monotonic() > deadline:
                return False
            time.sleep(0.2)
        return True
    finally:
        _execute(f"PRAGMA busy_timeout = {usual_milliseconds}")


def _wait_for_older_transactions() -> bool:
    """PostgreSQL copies a deleted row into the new file as long as any transaction could still see it."""
    now = _one_value("SELECT pg_current_xact_id()::xid::text")
    older = """
        SELECT count(*) FROM pg_stat_activity
        WHERE datname = current_database()
            AND coalesce(backend_type, '') <> 'autovacuum worker'
            AND greatest(age(backend_xmin), age(backend_xid)) >= age(%s::xid)
    """
    deadline = time.monotonic() + LONGEST_WAIT_SECONDS
    while _one_value(older, now):
        if time.monotonic() > deadline:
            return False
        time.sleep(0.02)
    return True


def _rewrite_table(table: type[models.Model]) -> bool:
    """It uses CLUSTER, which rewrites as VACUUM FULL does, but in a transaction that can limit the wait for a lock."""
    name = _name(table)
    primary_key = "SELECT indexrelid::regclass::text FROM pg_index WHERE indrelid = %s::regclass AND indisprimary"
    index = _one_value(primary_key, name)
    deadline = time.monotonic() + LONGEST_WAIT_SECONDS
    while time.monotonic() < deadline:
        with suppress(OperationalError), transaction.atomic():
            _execute("SET LOCAL lock_timeout = '200ms'")  # everyone else queues behind a waiting lock
            _execute(f"CLUSTER {name} USING {index}")
            if not table._base_manager.exists():
                _drop_statistics(table)  # ANALYZE would leave those of an empty table as they are
            _execute(f"ANALYZE {name}")
            return True
        time.sleep(0.1)
    return False


def _drop_statistics(table: type[models.Model]) -> None:
    """Giving a column its own type again drops its statistics, and needs no superuser."""
    changes = [
        f"ALTER {connection.ops.quote_name(field.attname)} TYPE {field.db_type(connection)}"
        for field in table._meta.concrete_fields
        if field.get_internal_type() in ("TextField", "CharField")
    ]
    _execute(f"ALTER TABLE {_name(table)} {', '.join(changes)}")


def _name(table: type[models.Model]) -> str:
    return connection.ops.quote_name(table._meta.db_table)


def _execute(sql: str) -> None:
    with connection.cursor() as cursor:
        cursor.execute(sql)


def _one_value(sql: str, *parameters: str) -> Any:
    with connection.cursor() as cursor:
        cursor.execute(sql, parameters or None)
        return cursor.fetchone()[0]
