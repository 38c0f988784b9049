"""Brings a database's tables up to this version."""

from django.apps import apps
from django.core.management import call_command
from django.db import connections
from django.db.migrations import Migration, RunPython
from django.db.migrations.executor import MigrationExecutor

OWN_APPS = ("orchestrator", "agents", "evals")


def migrate(database: str) -> None:
    executor = MigrationExecutor(connections[database])
    plan = executor.migration_plan(executor.loader.graph.leaf_nodes())
    if not plan:
        return
    if not executor.loader.applied_migrations:
        _create_at_once(executor, [migration for migration, _ in plan])
    # Even with no migration left to apply, this creates the admin's content types and permissions.
    call_command("migrate", database=database, interactive=False, verbosity=0, skip_checks=True)


def _create_at_once(executor: MigrationExecutor, migrations: list[Migration]) -> None:
    """Makes an empty database's tables from the models, which takes far less time than applying each migration."""
    with executor.connection.schema_editor() as editor:
        for model in apps.get_models():
            if not model._meta.proxy:
                editor.create_model(model)
        for migration in migrations:
            for step in _steps_beyond_the_models(migration):
                step.code(apps, editor)  # type: ignore[arg-type]  # the real models are those of the last state
        executor.recorder.ensure_schema()
        for migration in migrations:
            executor.record_migration(migration)  # type: ignore[arg-type, call-arg]  # its stub is wrong


def _steps_beyond_the_models(migration: Migration) -> list[RunPython]:
    """Steps that create such things as the search index. One that only converts existing rows is marked `elidable`."""
    if migration.app_label not in OWN_APPS:
        return []
    return [step for step in migration.operations if isinstance(step, RunPython) and not step.elidable]
