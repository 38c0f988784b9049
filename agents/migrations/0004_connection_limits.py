from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("agents", "0003_replaced_drafts"),
    ]

    operations = [
        migrations.AddField(
            model_name="connection",
            name="booked_until",
            field=models.DateTimeField(editable=False, null=True),
        ),
        migrations.AddField(
            model_name="connection",
            name="requests_per_minute",
            field=models.PositiveIntegerField(help_text="The most that all robots send together.", null=True),
        ),
        migrations.AddField(
            model_name="connection",
            name="tokens_per_minute",
            field=models.PositiveIntegerField(help_text="The same for input and output tokens.", null=True),
        ),
    ]
