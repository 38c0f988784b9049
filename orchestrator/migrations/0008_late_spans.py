from django.apps.registry import Apps
from django.db import migrations, models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor


def mark_late_traces(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    """Until now, a trace was late if it had more calls than when it was judged."""
    traces = apps.get_model("orchestrator", "ReceivedTrace").objects.using(schema_editor.connection.alias)
    traces.filter(judged_steps__lt=models.F("model_calls") + models.F("tool_calls")).update(has_late_spans=True)


class Migration(migrations.Migration):
    dependencies = [("orchestrator", "0007_nested_jobs")]

    operations = [
        migrations.AddField("receivedtrace", "has_late_spans", models.BooleanField(default=False)),
        migrations.RunPython(mark_late_traces, migrations.RunPython.noop, elidable=True),
    ]
