import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models

import orchestrator.storage.fields
import orchestrator.storage.records


class Migration(migrations.Migration):
    dependencies = [
        ("evals", "0011_what_a_run_waits_for"),
        ("orchestrator", "0016_deleting"),
    ]

    operations = [
        migrations.CreateModel(
            name="Deletion",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        default=orchestrator.storage.records.new_id, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now, editable=False)),
                (
                    "subject",
                    models.TextField(help_text="What was deleted. It never holds the id of a session or an end user."),
                ),
                (
                    "requested_by",
                    models.EmailField(help_text="Empty if a run was deleted for its age.", max_length=254),
                ),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("deleting", "Deleting"),
                            ("wiping", "Wiping"),
                            ("needs_wipe", "Needs Wipe"),
                            ("done", "Done"),
                        ],
                        db_index=True,
                        default="deleting",
                        max_length=20,
                    ),
                ),
                (
                    "scope",
                    orchestrator.storage.fields.JSONTextField(
                        help_text="The rows that go. It is emptied once they are gone.", null=True
                    ),
                ),
                ("held_until", models.DateTimeField()),
                ("wiped_at", models.DateTimeField(null=True)),
                ("wipe_seconds", models.FloatField(null=True)),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.AddField(
            model_name="dataset",
            name="is_deleted",
            field=models.BooleanField(default=False, help_text="Its rows are being removed, and this one goes last."),
        ),
        migrations.AddField(
            model_name="run",
            name="deleted_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="run",
            name="erased_late_traces",
            field=models.PositiveIntegerField(default=0, help_text="Erased traces that had late spans."),
        ),
        migrations.AddField(
            model_name="run",
            name="had_only_timeouts",
            field=models.BooleanField(default=False, help_text="It is deleted, and only time-outs spoiled it."),
        ),
        migrations.AddIndex(
            model_name="attemptresult",
            index=models.Index(fields=["job"], name="attempt_by_job"),
        ),
        migrations.AddIndex(
            model_name="attemptresult",
            index=models.Index(fields=["case"], name="attempt_by_case"),
        ),
        migrations.AddIndex(
            model_name="result",
            index=models.Index(fields=["job"], name="result_by_job"),
        ),
        migrations.AddIndex(
            model_name="result",
            index=models.Index(fields=["case"], name="result_by_case"),
        ),
        migrations.AddIndex(
            model_name="reviewitem",
            index=models.Index(fields=["result"], name="review_by_result"),
        ),
        migrations.AddField(
            model_name="deletion",
            name="workspace",
            field=models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, to="orchestrator.workspace"),
        ),
    ]
