import django.db.models.deletion
from django.db import migrations, models

import orchestrator.storage.content.fields
import orchestrator.storage.fields


class Migration(migrations.Migration):
    """The new columns may be null until the spans are moved. Otherwise SQLite would copy all spans for each of them."""

    dependencies = [("orchestrator", "0011_queues_by_lane")]

    operations = [
        migrations.CreateModel(
            name="StoredSpan",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "trace",
                    models.ForeignKey(
                        db_index=False, on_delete=django.db.models.deletion.CASCADE, to="orchestrator.receivedtrace"
                    ),
                ),
                (
                    "workspace",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="orchestrator.workspace",
                    ),
                ),
                ("span_id", models.CharField(max_length=16)),
                ("outline", orchestrator.storage.fields.JSONTextField(null=True)),
                ("body", orchestrator.storage.content.fields.ContentField(null=True, workspace_path="workspace")),
            ],
            options={"constraints": [models.UniqueConstraint(fields=("trace", "span_id"), name="span_once")]},
        ),
        migrations.AddField("receivedtrace", "span_count", models.PositiveIntegerField(null=True)),
        migrations.AddField("receivedtrace", "size", models.BigIntegerField(null=True)),
        migrations.AddField(
            "receivedtrace",
            "first_start",
            models.BigIntegerField(help_text="Of its earliest span, in Unix microseconds.", null=True),
        ),
        migrations.AddField(
            "receivedtrace",
            "summary_due_at",
            models.DateTimeField(help_text="Empty while the summary is up to date.", null=True),
        ),
    ]
