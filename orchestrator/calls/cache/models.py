from django.db import models

from orchestrator.access.workspaces.models import Workspace


class CachedReply(models.Model):
    """What a model replied to a request. Of the request, only a hash is kept."""

    workspace = models.ForeignKey(Workspace, models.CASCADE, db_index=False, related_name="+")
    key = models.CharField(max_length=64, unique=True, help_text="A hash of the request, its connection and workspace.")
    asked_at = models.DateTimeField()
    size = models.PositiveIntegerField(help_text="In bytes.")
    text = models.TextField()

    class Meta:
        verbose_name_plural = "cached replies"
        indexes = [models.Index(fields=["workspace", "asked_at", "size"], name="cached_reply_by_age")]

    def __str__(self) -> str:
        return self.key[:12]


class ReplyCache(models.Model):
    """The state of one workspace's cache. Whoever adds replies or clears them locks this row first."""

    workspace = models.OneToOneField(Workspace, models.CASCADE, related_name="reply_cache")
    cleared_at = models.DateTimeField(null=True, help_text="No reply that was asked for until then is used or stored.")
    size_at_most = models.BigIntegerField(default=0, help_text="In bytes. It is counted anew when it passes the limit.")

    def __str__(self) -> str:
        return f"Cache of {self.workspace}"
