from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("orchestrator", "0013_move_spans")]

    operations = [
        migrations.RemoveField("receivedtrace", "spans"),
        migrations.AlterField("receivedtrace", "span_count", models.PositiveIntegerField(default=0)),
        migrations.AlterField(
            "receivedtrace",
            "size",
            models.BigIntegerField(default=0, help_text="The bytes in which the spans that are kept whole were sent."),
        ),
        migrations.AddField(
            "receivedtrace",
            "possible_roots",
            models.PositiveIntegerField(default=0, help_text="Spans that looked like its root on arrival."),
        ),
        migrations.AddField(
            "receivedtrace",
            "summarized_spans",
            models.PositiveIntegerField(default=0, help_text="How many spans the summary covers."),
        ),
        migrations.AddField(
            "receivedtrace",
            "robot_summaries",
            models.PositiveIntegerField(default=0, help_text="How often a robot has summarized it."),
        ),
        migrations.AddIndex(
            "receivedtrace",
            models.Index(
                condition=models.Q(summary_due_at__isnull=False), fields=["summary_due_at"], name="received_summary_due"
            ),
        ),
    ]
