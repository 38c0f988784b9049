"""Gives an empty database the tables and rows of a backup as they were, so that its migrations run on real rows."""

import sys

from setpoint.cli.startup import open_installation


def load(path):
    from django.core.management.color import no_style
    from django.db import connection, connections, transaction
    from django.db.migrations.executor import MigrationExecutor

    from orchestrator.storage.bulk import insert_rows

    given = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": path}}
    connections.settings["old"] = connections.configure_settings(given)["default"]
    applied = MigrationExecutor(connections["old"]).loader.applied_migrations
    newest = list(dict(sorted(applied)).items())
    models = MigrationExecutor(connection).migrate(newest).apps.get_models(include_auto_created=True)
    with transaction.atomic(), connection.cursor() as cursor:
        for model in models:
            insert_rows(model, list(model._base_manager.using("old").values()))
        for statement in connection.ops.sequence_reset_sql(no_style(), models):
            cursor.execute(statement)


if __name__ == "__main__":
    open_installation(migrate=False)
    load(sys.argv[1])
