import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("orchestrator", "0020_feedback"),
    ]

    operations = [
        migrations.CreateModel(
            name="SearchEntry",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("terms", models.TextField(help_text="Each once, with a space before and after it.")),
            ],
            options={
                "verbose_name_plural": "search entries",
            },
        ),
        migrations.CreateModel(
            name="UnindexedJob",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "change_id",
                    models.UUIDField(
                        help_text="New for each change, so that terms which were read before it are dropped."
                    ),
                ),
                (
                    "due_at",
                    models.DateTimeField(help_text="When a robot should index it. One that begins to puts this off."),
                ),
            ],
        ),
        migrations.AddIndex(
            model_name="job",
            index=models.Index(
                condition=models.Q(("traffic", "production")),
                fields=[
                    "workspace",
                    "traffic",
                    "-id",
                    "parent_job_id",
                    "target_type",
                    "status",
                    "seconds",
                    "cost",
                    "created_at",
                    "target_id",
                    "target_version",
                    "target_name",
                    "build",
                ],
                name="job_to_filter",
            ),
        ),
        migrations.AddField(
            model_name="searchentry",
            name="job",
            field=models.OneToOneField(
                on_delete=django.db.models.deletion.CASCADE, related_name="+", to="orchestrator.job"
            ),
        ),
        migrations.AddField(
            model_name="unindexedjob",
            name="job",
            field=models.OneToOneField(
                on_delete=django.db.models.deletion.CASCADE, related_name="+", to="orchestrator.job"
            ),
        ),
        migrations.AddField(
            model_name="unindexedjob",
            name="workspace",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to="orchestrator.workspace",
            ),
        ),
        migrations.AddIndex(
            model_name="unindexedjob",
            index=models.Index(fields=["due_at"], name="unindexed_due"),
        ),
        migrations.AddIndex(
            model_name="unindexedjob",
            index=models.Index(fields=["workspace"], name="unindexed_by_workspace"),
        ),
    ]
