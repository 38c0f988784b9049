from django.db import migrations
from django.db.models import Q

REMOVALS = ("member.removed", "admin.member_deleted", "admin.user_deleted")


def end_invitations(apps, schema_editor):
    """Those of people who are members, or who were removed after they had been invited."""
    database = schema_editor.connection.alias
    members = apps.get_model("orchestrator", "Member").objects.using(database)
    events = apps.get_model("orchestrator", "AuditEvent").objects.using(database)
    for invitation in apps.get_model("orchestrator", "Invitation").objects.using(database).all():
        is_member = members.filter(workspace=invitation.workspace_id, user__email=invitation.email).exists()
        removals = events.filter(
            Q(subject=invitation.email) | Q(subject__startswith=f"{invitation.email} in "),
            workspace=invitation.workspace_id,
            action__in=REMOVALS,
            created_at__gte=invitation.created_at,
        )
        if is_member or removals.exists():
            invitation.delete()


class Migration(migrations.Migration):
    dependencies = [("orchestrator", "0003_jobs_by_session")]

    operations = [migrations.RunPython(end_invitations, migrations.RunPython.noop, elidable=True)]
