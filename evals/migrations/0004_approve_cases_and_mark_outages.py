from django.db import migrations
from django.db.models import Q


def approve_cases(apps, schema_editor):
    """Only what someone who may manage gates is known to have approved: any editor could have added the rest."""
    database = schema_editor.connection.alias
    versions = apps.get_model("evals", "DatasetVersion").objects.using(database)
    for gate in apps.get_model("evals", "PublishGate").objects.using(database).filter(approved=None):
        for version in versions.filter(dataset=gate.dataset_id).order_by("-version"):
            needed_the_permission = any(count for kind, count in version.changes.items() if kind != "added")
            if version.created_at <= gate.created_at or needed_the_permission:
                gate.approved = version
                gate.save(update_fields=["approved"])
                break


def mark_outages(apps, schema_editor):
    """This changes only how later runs see these results. Their outcomes and scores stay."""
    results = apps.get_model("evals", "Result").objects.using(schema_editor.connection.alias)
    not_the_agents_own = Q(job__error_kind__in=("outage", "timeout", "robot_lost"), verdicts=[])
    results.filter(Q(spoiled=True) | not_the_agents_own, standing="error").update(standing="outage")


class Migration(migrations.Migration):
    dependencies = [("evals", "0003_approved_cases_shared_caps_and_replay_costs")]

    operations = [migrations.RunPython(approve_cases, elidable=True), migrations.RunPython(mark_outages, elidable=True)]
