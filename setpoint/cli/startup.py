import os
from importlib import import_module

from orchestrator.errors import Refusal

MIGRATION_LOCK = 0x5E7_9017  # any number that no other PostgreSQL client uses


def open_installation(*, migrate: bool) -> None:
    import django
    from django.db import OperationalError

    os.environ["DJANGO_SETTINGS_MODULE"] = "setpoint.settings"
    try:
        import_module("setpoint.settings")
    except (OSError, ValueError) as error:
        raise Refusal(f"The settings cannot be used: {error}") from None
    import_module("setpoint.celery")
    django.setup()
    try:
        if migrate:
            _migrate()
    except OperationalError as error:
        raise Refusal(f"The database cannot be opened: {error}") from None


def _migrate() -> None:
    """Under a lock, since a server and its robots may start at the same moment."""
    import fcntl

    from django.conf import settings
    from django.core.management import call_command
    from django.db import connection
    from django.db.migrations.executor import MigrationExecutor

    with (settings.HOME / "migration.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if connection.vendor == "postgresql":
            connection.cursor().execute("SELECT pg_advisory_lock(%s)", [MIGRATION_LOCK])
        executor = MigrationExecutor(connection)
        if executor.migration_plan(executor.loader.graph.leaf_nodes()):
            call_command("migrate", interactive=False, verbosity=0, skip_checks=True)
        connection.close()  # which releases the advisory lock
