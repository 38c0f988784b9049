from django.db import migrations
from django.db.models import Count


def count_cases_by_passes(apps, schema_editor):
    """Gives earlier runs with repeats the counts that pass^k is worked out from."""
    database = schema_editor.connection.alias
    runs = apps.get_model("evals", "Run")._base_manager.using(database)
    results = apps.get_model("evals", "Result").objects.using(database)
    for run_id, repeats in list(runs.filter(repeats__gt=1).values_list("id", "repeats")):
        counts = dict(results.filter(run=run_id).values_list("passes").annotate(Count("id")))
        runs.filter(id=run_id).update(cases_by_passes=[counts.get(passes, 0) for passes in range(repeats + 1)])


class Migration(migrations.Migration):
    dependencies = [("evals", "0013_named_metrics")]

    operations = [migrations.RunPython(count_cases_by_passes, elidable=True)]
