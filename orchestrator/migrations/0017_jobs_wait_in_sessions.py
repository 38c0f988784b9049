from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("orchestrator", "0016_deleting"),
    ]

    operations = [
        migrations.RemoveIndex(
            model_name="job",
            name="job_queued_by_target",
        ),
        migrations.AddField(
            model_name="job",
            name="waits_for_id",
            field=models.UUIDField(null=True),
        ),
        migrations.AddIndex(
            model_name="job",
            index=models.Index(
                condition=models.Q(("status", "queued"), ("waits_for_id", None)),
                fields=["target_id", "id"],
                name="job_ready_by_target",
            ),
        ),
        migrations.AddIndex(
            model_name="job",
            index=models.Index(
                condition=models.Q(("waits_for_id__isnull", False)), fields=["waits_for_id"], name="job_waiting"
            ),
        ),
    ]
