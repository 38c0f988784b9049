from django.db import models

from orchestrator.access.workspaces.models import Member
from orchestrator.storage.records import Record


class Token(Record):
    """An API token. It acts as its member, with their current role, and is deleted when they leave."""

    class Scope(models.TextChoices):
        ALL = "all", "All that your role allows"
        FEEDBACK = "feedback", "Only send feedback (safe in a browser)"

    workspace_path = "member__workspace"

    member = models.ForeignKey(Member, models.CASCADE)
    name = models.CharField(max_length=200)
    scope = models.CharField(max_length=20, choices=Scope, default=Scope.ALL)
    hint = models.CharField(max_length=12)  # the secret's first characters, by which people tell tokens apart
    secret_digest = models.CharField(max_length=64, unique=True)
    expires_at = models.DateTimeField(null=True)
    last_used_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return f"{self.name} ({self.hint}…)"

    @property
    def only_sends_feedback(self) -> bool:
        return self.scope == self.Scope.FEEDBACK
