from django.db import migrations

from orchestrator.storage.content.fields import ContentField


def case_fields(model, workspace_path):
    options_by_name = {
        "expected": {"null": True},
        "inputs": {},
        "metadata": {"default": dict, "help_text": "Never sent to the agent."},
        "tool_responses": {"default": list},
        "turns": {"default": list, "help_text": "The inputs of earlier turns."},
    }
    return [
        migrations.AlterField(model, name, ContentField(workspace_path=workspace_path, **options))
        for name, options in options_by_name.items()
    ]


class Migration(migrations.Migration):
    dependencies = [("evals", "0007_pause_between_alerts"), ("orchestrator", "0010_content_fields")]

    operations = [
        # The columns stay text. Without this wrapper, SQLite would copy a table once for each of them.
        migrations.SeparateDatabaseAndState(
            state_operations=[
                *case_fields("case", "dataset__workspace"),
                *case_fields("versioncase", "version__dataset__workspace"),
                *case_fields("replacedcase", "draft__dataset__workspace"),
                migrations.AlterField("attemptresult", "verdicts", ContentField(workspace_path="run__workspace")),
                migrations.AlterField("result", "verdicts", ContentField(workspace_path="run__workspace")),
                migrations.AlterField(
                    "pendingcase",
                    "verdicts",
                    ContentField(
                        help_text="Those of an earlier run. Only the missing ones are redone.",
                        null=True,
                        workspace_path="run__workspace",
                    ),
                ),
                migrations.AlterField(
                    "score", "verdicts", ContentField(default=list, workspace_path="agent__workspace")
                ),
            ]
        ),
    ]
