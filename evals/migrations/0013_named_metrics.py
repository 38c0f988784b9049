import django.db.models.deletion
from django.db import migrations, models

import orchestrator.storage.fields


class Migration(migrations.Migration):
    dependencies = [
        ("evals", "0012_deleting"),
    ]

    operations = [
        migrations.AddField(
            model_name="attemptresult",
            name="metrics",
            field=orchestrator.storage.fields.JSONTextField(
                help_text="The figures of a Measurement, by the metric's name.", null=True
            ),
        ),
        migrations.AddField(
            model_name="datasetversion",
            name="metrics",
            field=orchestrator.storage.fields.JSONTextField(
                default=dict, help_text="How many cases each named metric applies to."
            ),
        ),
        migrations.AddField(
            model_name="publishgate",
            name="metric_gates",
            field=orchestrator.storage.fields.JSONTextField(
                help_text="A min, a maxDrop or both, by the metric's name.", null=True
            ),
        ),
        migrations.AddField(
            model_name="result",
            name="metrics",
            field=orchestrator.storage.fields.JSONTextField(
                help_text="The figures of a Measurement, by the metric's name.", null=True
            ),
        ),
        migrations.AddField(
            model_name="run",
            name="cases_by_passes",
            field=orchestrator.storage.fields.JSONTextField(
                help_text="With repeats: how many cases passed 0 times, once, and so on.", null=True
            ),
        ),
        migrations.AddField(
            model_name="run",
            name="metric_differences",
            field=orchestrator.storage.fields.JSONTextField(
                default=dict, help_text="The sums behind each named metric's change against the baseline."
            ),
        ),
        migrations.AddField(
            model_name="run",
            name="metric_gates",
            field=orchestrator.storage.fields.JSONTextField(
                help_text="A min, a maxDrop or both, by the metric's name.", null=True
            ),
        ),
        migrations.AddField(
            model_name="run",
            name="metric_totals",
            field=orchestrator.storage.fields.JSONTextField(
                default=dict, help_text="The sums behind each named metric's mean."
            ),
        ),
        migrations.CreateModel(
            name="MetricValue",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("position", models.PositiveIntegerField()),
                ("metric", models.CharField(max_length=64)),
                ("points", models.BigIntegerField()),
                ("errors", models.PositiveSmallIntegerField()),
                ("ungraded", models.PositiveSmallIntegerField()),
                (
                    "result",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="metric_values",
                        to="evals.result",
                    ),
                ),
                (
                    "run",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="metric_values",
                        to="evals.run",
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(fields=["run", "metric", "points", "position", "result"], name="metric_value_order")
                ],
                "constraints": [models.UniqueConstraint(fields=("result", "metric"), name="one_value_a_metric")],
            },
        ),
    ]
