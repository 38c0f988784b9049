"""Sets Django up for the commands that use the installation's own database, and migrates that database."""

import logging
import os
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext
from importlib import import_module

from orchestrator.errors import Refusal

log = logging.getLogger("setpoint.startup")
MIGRATION_LOCK = 0x5E7_9017  # any number that no other PostgreSQL client uses


def open_installation(*, migrate: bool, needs_key: bool = False) -> None:
    """Sets Django up. With `needs_key`, it refuses an encryption key other than the one that the database uses."""
    import django

    os.environ["DJANGO_SETTINGS_MODULE"] = "setpoint.settings"
    try:
        import_module("setpoint.settings")
    except (OSError, ValueError) as error:
        raise Refusal(f"The settings cannot be used: {error}") from None
    import_module("setpoint.celery")
    django.setup()
    from orchestrator.storage.keys import require_key

    with database_errors():
        if migrate:
            _migrate()
        if needs_key:
            require_key()


@contextmanager
def database_errors() -> Iterator[None]:
    """Turns an unreachable database into a Refusal, which `sp` prints without a traceback."""
    from orchestrator.robots.database_retries import DATABASE_AWAY

    try:
        yield
    except DATABASE_AWAY as error:
        raise Refusal(f"The database, {database_name()}, cannot be used: {error}") from None


@contextmanager
def startup_lock() -> Iterator[None]:
    """Lets one process at a time migrate or set up, since servers and robots may start at the same moment."""
    import fcntl

    from django.conf import settings
    from django.db import connection

    with (settings.HOME / "migration.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        with _postgresql_lock() if connection.vendor == "postgresql" else nullcontext():
            yield
        connection.close()


@contextmanager
def _postgresql_lock() -> Iterator[None]:
    """Holds an advisory lock in a transaction, on a connection of its own.

    A lock that lasts for the session would never be freed behind PgBouncer, which keeps server connections open.
    """
    from django.db import connections

    with closing(connections.create_connection("default")) as holder, holder.cursor() as cursor:
        holder.set_autocommit(False)
        while True:
            cursor.execute("SELECT pg_try_advisory_xact_lock(%s)", [MIGRATION_LOCK])
            if cursor.fetchone()[0]:
                break
            holder.rollback()  # waiting inside a transaction would take up a place in PgBouncer's pool
            time.sleep(0.1)
        cursor.execute("SET LOCAL idle_in_transaction_session_timeout = 0")
        yield
        holder.rollback()


def database_name() -> str:
    from django.db import connection

    database = connection.settings_dict
    if connection.vendor == "sqlite":
        return str(database["NAME"])
    return f"PostgreSQL's {database['NAME']} on {database['HOST']}"


def tell_operator(text: str) -> None:
    """Prints for whoever started a server or a robot. Where logs are JSON, the text is logged instead."""
    from django.conf import settings

    if settings.LOG_FORMAT == "json":
        log.info(" ".join(text.split()))
    else:
        print(text, flush=True)


def _migrate() -> None:
    from setpoint.operations.migrating import migrate

    with startup_lock():
        migrate("default")
