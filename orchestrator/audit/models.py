from django.db import models

from orchestrator.storage.records import Record
from orchestrator.workspaces.models import Member, Workspace


class AuditEvent(Record):
    workspace = models.ForeignKey(Workspace, models.PROTECT)
    email = models.EmailField()  # not a foreign key: the record outlives the account
    action = models.CharField(max_length=60)
    subject = models.TextField()


def audit(actor: Member, action: str, subject: object) -> None:
    AuditEvent.objects.create(workspace=actor.workspace, email=actor.user.email, action=action, subject=str(subject))
