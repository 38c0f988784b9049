from django.db import models

from orchestrator.access.workspaces.models import Workspace
from orchestrator.storage.fields import JSONTextField
from orchestrator.storage.records import Record


class Deletion(Record):
    """One request to delete or erase something, and how far it has come. A robot goes on with an unfinished one."""

    class Status(models.TextChoices):
        DELETING = "deleting"
        WIPING = "wiping"  # no row holds the content, but the database's files may still have its bytes
        NEEDS_WIPE = "needs_wipe"  # the same, in a database that is too large to be rewritten without being asked
        DONE = "done"

    workspace = models.ForeignKey(Workspace, models.PROTECT)
    subject = models.TextField(help_text="What was deleted. It never holds the id of a session or an end user.")
    requested_by = models.EmailField(help_text="Empty if a run was deleted for its age.")
    status = models.CharField(max_length=20, choices=Status, default=Status.DELETING, db_index=True)
    scope = JSONTextField(holds="object", null=True, help_text="The rows that go. It is emptied once they are gone.")
    # Until this time, a request or a robot is working on it, or it rests. Afterwards any robot may take it up.
    held_until = models.DateTimeField()
    wiped_at = models.DateTimeField(null=True)
    wipe_seconds = models.FloatField(null=True)

    def __str__(self) -> str:
        return self.subject

    @property
    def is_active(self) -> bool:
        return self.status in (self.Status.DELETING, self.Status.WIPING)
