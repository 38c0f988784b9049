from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("orchestrator", "0022_search_index"),
    ]

    operations = [
        migrations.RemoveIndex(
            model_name="job",
            name="job_to_filter",
        ),
        migrations.AddIndex(
            model_name="job",
            index=models.Index(
                condition=models.Q(("traffic", "production"), models.Q(("status", ""), _negated=True)),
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
    ]
