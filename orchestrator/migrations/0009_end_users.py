from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("orchestrator", "0008_late_spans"),
    ]

    operations = [
        migrations.AddField(
            model_name="job",
            name="end_user",
            field=models.CharField(
                help_text="The caller's id for the person that it served.", max_length=200, null=True
            ),
        ),
        migrations.AddIndex(
            model_name="job",
            index=models.Index(
                condition=models.Q(("end_user__isnull", False)),
                fields=["workspace", "end_user", "id"],
                name="job_by_end_user",
            ),
        ),
    ]
