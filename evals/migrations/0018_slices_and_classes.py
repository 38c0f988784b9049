import django.db.models.deletion
from django.db import migrations, models

import orchestrator.storage.fields


class Migration(migrations.Migration):
    dependencies = [
        ("evals", "0017_git_checkouts"),
    ]

    operations = [
        migrations.AddField(
            model_name="attemptresult",
            name="wrong_fields",
            field=models.TextField(db_default="", help_text="A hash of each field that json_fields found wrong."),
        ),
        migrations.AddField(
            model_name="result",
            name="wrong_fields",
            field=models.TextField(db_default="", help_text="A hash of each field that json_fields found wrong."),
        ),
        migrations.AddField(
            model_name="run",
            name="gated_slices",
            field=orchestrator.storage.fields.JSONTextField(
                help_text="The sums behind those, once it has completed.", null=True
            ),
        ),
        migrations.AddField(
            model_name="run",
            name="slice_gates",
            field=orchestrator.storage.fields.JSONTextField(
                help_text="The same three limits, by the name of a slice.", null=True
            ),
        ),
        migrations.CreateModel(
            name="Grouping",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("kind", models.CharField(choices=[("slices", "Slices"), ("classes", "Classes")], max_length=10)),
                (
                    "by",
                    models.TextField(
                        blank=True, help_text="tag or metadata.KEY. For classes, a field of the expected outputs."
                    ),
                ),
                ("is_offered", models.BooleanField(help_text="Pages and reports show it without being asked.")),
                ("note", models.TextField(blank=True, help_text="Why it has no groups, or how they were made.")),
                ("groups", orchestrator.storage.fields.JSONTextField()),
                (
                    "members",
                    orchestrator.storage.fields.JSONTextField(help_text="The positions of each group's cases."),
                ),
                (
                    "erased",
                    orchestrator.storage.fields.JSONTextField(
                        help_text="The positions of erased cases that may have been in any of the groups."
                    ),
                ),
                (
                    "version",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="groupings", to="evals.datasetversion"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="GroupedFigures",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "done",
                    models.PositiveIntegerField(
                        help_text="How many results the run had. A stopped run can be resumed."
                    ),
                ),
                ("figures", orchestrator.storage.fields.JSONTextField(null=True)),
                (
                    "summary",
                    orchestrator.storage.fields.JSONTextField(
                        help_text="Of changes: the little that a comparison says of them.", null=True
                    ),
                ),
                (
                    "members",
                    orchestrator.storage.fields.JSONTextField(
                        help_text="Of classes: the cases in each cell of the confusion matrix.", null=True
                    ),
                ),
                (
                    "baseline",
                    models.ForeignKey(
                        help_text="If they are changes.",
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="evals.run",
                    ),
                ),
                (
                    "run",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="grouped_figures", to="evals.run"
                    ),
                ),
                (
                    "grouping",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="evals.grouping"
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "grouped figures",
            },
        ),
    ]
