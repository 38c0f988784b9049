from django.db import migrations, models

import orchestrator.storage.fields


class Migration(migrations.Migration):
    dependencies = [
        ("evals", "0014_count_cases_by_passes"),
    ]

    operations = [
        migrations.AddField(
            model_name="run",
            name="case_names",
            field=orchestrator.storage.fields.JSONTextField(
                help_text="Only these cases. Empty for the whole dataset.", null=True
            ),
        ),
        migrations.AddField(
            model_name="run",
            name="heard_at",
            field=models.DateTimeField(help_text="When the client of a submitted run last sent something.", null=True),
        ),
        migrations.AddField(
            model_name="run",
            name="intake",
            field=models.CharField(
                blank=True,
                choices=[("", "closed"), ("open", "Open"), ("silent", "Silent"), ("interrupted", "Interrupted")],
                default="",
                max_length=20,
            ),
        ),
    ]
