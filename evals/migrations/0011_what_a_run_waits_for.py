from django.db import migrations

import orchestrator.storage.fields


class Migration(migrations.Migration):
    dependencies = [
        ("evals", "0010_queues_by_lane"),
    ]

    operations = [
        migrations.AddField(
            model_name="share",
            name="waiting",
            field=orchestrator.storage.fields.JSONTextField(
                help_text="The service that its calls wait for, and why.", null=True
            ),
        ),
    ]
