from datetime import datetime, timedelta
from uuid import UUID

from django.db import models
from django.utils import timezone

from orchestrator.storage.batches import in_batches

KEPT_FOR_HOURS = 24
WITHDRAWN = "withdrawn"  # takes the place of a reply that may quote content which was deleted since


class HandledRequest(models.Model):
    """A POST that has taken effect, with the reply to give if it is sent again."""

    id = models.CharField(primary_key=True, max_length=64)  # a digest of the request's key
    # A digest of what the request asked for. Another request with the same key and other content is refused.
    content_digest = models.CharField(max_length=64)
    secret_reply = models.TextField(default="")  # encrypted, and empty until the request has been answered
    workspace_id = models.UUIDField(null=True)  # the one in the request's address, if any
    created_at = models.DateTimeField(default=timezone.now, db_index=True)

    def __str__(self) -> str:
        return f"Request {self.id[:12]}"


def withdraw_replies(workspace_id: UUID, before: datetime) -> None:
    """Drops the workspace's stored replies. The requests still count as handled, so a copy has no effect."""
    requests = HandledRequest.objects.filter(workspace_id=workspace_id, created_at__lt=before)
    for batch in in_batches(requests.exclude(secret_reply__in=("", WITHDRAWN)).values_list("id")):
        requests.filter(id__in=[request_id for (request_id,) in batch]).update(secret_reply=WITHDRAWN)


def drop_old_requests() -> None:
    old = HandledRequest.objects.filter(created_at__lt=timezone.now() - timedelta(hours=KEPT_FOR_HOURS))
    if old.exists():  # on SQLite even a DELETE of nothing waits for the write lock
        old.delete()
