"""Shows and clears a workspace's cache of model calls."""

import time
from dataclasses import dataclass

from django.db import transaction
from django.db.models import Count, Sum

from orchestrator.access.audit.models import audit
from orchestrator.access.workspaces.models import Member, Workspace
from orchestrator.calls.cache import storage
from orchestrator.text.figures import count

SECONDS_IN_THE_REQUEST = 2  # a robot deletes the rest


@dataclass(frozen=True)
class CacheContents:
    replies: int
    size: int  # in bytes
    most_bytes: int
    days_kept: int


def contents_of(workspace: Workspace) -> CacheContents:
    totals = storage.usable_replies(workspace).aggregate(replies=Count("*"), total=Sum("size", default=0))
    days = storage.days_kept(workspace.run_retention_days)
    return CacheContents(totals["replies"], totals["total"], storage.most_bytes(), days)


def clear_cache(actor: Member) -> None:
    """No reply is used from now on. Runs keep the answers that they have."""
    replies = contents_of(actor.workspace).replies
    with transaction.atomic():
        cleared_at = storage.withdraw_cached_replies(actor.workspace.id)
        audit(actor, "cache.cleared", "The cache of model calls", f"It held {count(replies, 'model call')}.")
    deadline = time.monotonic() + SECONDS_IN_THE_REQUEST
    for _ in storage.delete_replies_until(actor.workspace.id, cleared_at):
        if time.monotonic() > deadline:
            return
