from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("agents", "0003_replaced_drafts"),
        ("evals", "0009_store_content_once"),
        ("orchestrator", "0011_queues_by_lane"),
    ]

    operations = [
        migrations.RemoveIndex(
            model_name="opinion",
            name="opinion_waiting",
        ),
        migrations.AddIndex(
            model_name="opinion",
            index=models.Index(
                condition=models.Q(("lease_id__isnull", False)), fields=["lease_id"], name="opinion_held"
            ),
        ),
        migrations.AddIndex(
            model_name="opinion",
            index=models.Index(
                condition=models.Q(("lease_id", None), ("outcome", "waiting")),
                fields=["of", "id"],
                name="opinion_waiting_by_check",
            ),
        ),
        migrations.AddIndex(
            model_name="score",
            index=models.Index(
                condition=models.Q(("not_before__isnull", False)),
                fields=["agent", "not_before"],
                name="score_due_by_agent",
            ),
        ),
    ]
