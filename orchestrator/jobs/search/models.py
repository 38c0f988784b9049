from django.db import models

from orchestrator.access.workspaces.models import Workspace
from orchestrator.jobs.models import Job


# Django deletes a job's related rows in the order of their models, and indexing locks them in this order too.
class UnindexedJob(models.Model):
    """A production job that is new, or has changed since its terms were stored."""

    job = models.OneToOneField(Job, models.CASCADE, related_name="+")
    workspace = models.ForeignKey(Workspace, models.DO_NOTHING, db_index=False, db_constraint=False, related_name="+")
    change_id = models.UUIDField(help_text="New for each change, so that terms which were read before it are dropped.")
    due_at = models.DateTimeField(help_text="When a robot should index it. One that begins to puts this off.")

    class Meta:
        indexes = [
            models.Index(fields=["due_at"], name="unindexed_due"),
            models.Index(fields=["workspace"], name="unindexed_by_workspace"),
        ]

    def __str__(self) -> str:
        return str(self.job_id)


class SearchEntry(models.Model):
    """The terms by which a production job is found.

    The migration that creates this table also creates its full-text index. On SQLite, triggers keep that in step, so a
    later migration that makes SQLite copy the table must create them again.
    """

    workspace_path = "job__workspace"

    job = models.OneToOneField(Job, models.CASCADE, related_name="+")
    terms = models.TextField(help_text="Each once, with a space before and after it.")

    class Meta:
        verbose_name_plural = "search entries"

    def __str__(self) -> str:
        return str(self.job_id)
