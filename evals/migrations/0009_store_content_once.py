from django.db import migrations

from orchestrator.storage.migrating import store_content_once

MODELS = (
    "evals.Case",
    "evals.VersionCase",
    "evals.ReplacedCase",
    "orchestrator.Job",
    "evals.Result",
    "evals.AttemptResult",
    "evals.Score",
)


def store_once(apps, schema_editor):
    for name in MODELS:
        store_content_once(apps.get_model(name), schema_editor.connection.alias)


class Migration(migrations.Migration):
    atomic = False  # it commits batch by batch, and goes on after an interruption

    dependencies = [("evals", "0008_content_fields")]

    operations = [migrations.RunPython(store_once, elidable=True)]
