from django.db import migrations, models

from orchestrator.storage.content.fields import ContentField
from orchestrator.storage.content.segments import postgresql_function_sql


def create_function(apps, schema_editor):
    if schema_editor.connection.vendor == "postgresql":
        schema_editor.execute(postgresql_function_sql())


class Migration(migrations.Migration):
    dependencies = [("orchestrator", "0009_end_users")]

    operations = [
        migrations.CreateModel(
            name="Piece",
            fields=[
                ("digest", models.CharField(max_length=22, primary_key=True, serialize=False)),
                (
                    "sweep",
                    models.UUIDField(help_text="The sweep that found it unused, unless it was used since.", null=True),
                ),
                ("text", models.TextField()),
            ],
        ),
        migrations.RunPython(create_function),
        # The columns stay text. Without this wrapper, SQLite would copy the table once for each of them.
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.AlterField("job", "error", ContentField(null=True, workspace_path="workspace")),
                migrations.AlterField("job", "inputs", ContentField(workspace_path="workspace")),
                migrations.AlterField("job", "output", ContentField(null=True, workspace_path="workspace")),
                migrations.AlterField("job", "spans", ContentField(default=list, workspace_path="workspace")),
            ]
        ),
    ]
