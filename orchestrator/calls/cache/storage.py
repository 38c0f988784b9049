"""Reads, writes, clears and bounds the cache of model calls. All of it uses the database, so none runs on the loop."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from uuid import UUID

from django.conf import settings
from django.db import transaction
from django.db.models import F, Q, QuerySet, Sum
from django.utils import timezone

from orchestrator.access.workspaces.models import Workspace
from orchestrator.calls.cache.models import CachedReply, ReplyCache
from orchestrator.storage.batches import ids_until_none_is_left

ROW_BYTES = 200  # about what a reply takes besides its text
ROWS_AT_ONCE = 500
FULL_AFTER_TRIMMING = 0.9  # so that a full cache is not trimmed for each new reply


def most_bytes() -> int:
    """The size of the replies that one workspace may keep."""
    return int(settings.CACHE_MB * 2**20)


def days_kept(run_retention_days: int | None) -> int:
    """A reply does not outlast the runs of a workspace that deletes old ones."""
    return int(min(settings.CACHE_DAYS, run_retention_days or settings.CACHE_DAYS))


def _oldest_allowed(run_retention_days: int | None) -> datetime:
    return timezone.now() - timedelta(days=days_kept(run_retention_days))


def _not_cleared() -> QuerySet[CachedReply]:
    never_cleared = Q(workspace__reply_cache__cleared_at=None)
    return CachedReply.objects.filter(never_cleared | Q(asked_at__gt=F("workspace__reply_cache__cleared_at")))


def usable_replies(workspace: Workspace) -> QuerySet[CachedReply]:
    return _not_cleared().filter(workspace=workspace, asked_at__gt=_oldest_allowed(workspace.run_retention_days))


def read_replies(keys: Sequence[str]) -> list[str | None]:
    """Returns the text of the reply for each key, or None."""
    rows = _not_cleared().filter(key__in=keys).values_list("key", "text", "asked_at", "workspace__run_retention_days")
    texts = {key: text for key, text, asked_at, retention in rows if asked_at > _oldest_allowed(retention)}
    return [texts.get(key) for key in keys]


def write_replies(groups: Sequence[list[CachedReply]]) -> list[None]:
    """Stores the replies of several calls. A reply takes the place of an earlier one to the same request."""
    by_workspace = defaultdict[UUID, dict[str, CachedReply]](dict)
    for replies in groups:
        for reply in replies:
            by_workspace[reply.workspace_id][reply.key] = reply
    for workspace_id, by_key in by_workspace.items():
        _add(workspace_id, list(by_key.values()))
    return [None] * len(groups)


@transaction.atomic
def _add(workspace_id: UUID, replies: list[CachedReply]) -> None:
    cache = _locked_cache(workspace_id)
    allowed = [reply for reply in replies if cache.cleared_at is None or reply.asked_at > cache.cleared_at]
    CachedReply.objects.bulk_create(
        allowed, update_conflicts=True, unique_fields=["key"], update_fields=["asked_at", "size", "text"]
    )
    cache.size_at_most += sum(reply.size for reply in allowed)
    if cache.size_at_most > most_bytes():
        cache.size_at_most = _drop_the_oldest(workspace_id)
    cache.save(update_fields=["size_at_most"])


def _locked_cache(workspace_id: UUID) -> ReplyCache:
    return ReplyCache.objects.select_for_update().get_or_create(workspace_id=workspace_id)[0]


def _drop_the_oldest(workspace_id: UUID) -> int:
    """Makes room in the workspace's cache, and returns the size of what is left."""
    replies = CachedReply.objects.filter(workspace=workspace_id)
    size: int = replies.aggregate(total=Sum("size", default=0))["total"]
    wanted = most_bytes() * FULL_AFTER_TRIMMING
    while size > wanted:
        oldest = list(replies.order_by("asked_at").values_list("id", "size")[:ROWS_AT_ONCE])
        if not oldest:
            return 0  # another robot has deleted them for their age
        dropped = []
        for reply_id, reply_size in oldest:
            if size > wanted:
                dropped.append(reply_id)
                size -= reply_size
        CachedReply.objects.filter(id__in=dropped).delete()
    return size


@transaction.atomic
def withdraw_cached_replies(workspace_id: UUID) -> datetime:
    """From now on, no reply that has been asked for so far is used or stored. Returns that time."""
    cache = _locked_cache(workspace_id)
    now = timezone.now()
    cache.cleared_at = now
    cache.save(update_fields=["cleared_at"])
    return now


def clear_cached_replies(workspace_id: UUID) -> Iterator[None]:
    """Withdraws and deletes all of the workspace's replies. It yields after each transaction."""
    yield from delete_replies_until(workspace_id, withdraw_cached_replies(workspace_id))


def drop_old_replies() -> None:
    """Deletes the replies that are too old, and any that an interrupted clearing has left."""
    caches = ReplyCache.objects.values_list("workspace", "cleared_at", "workspace__run_retention_days")
    for workspace_id, cleared_at, retention in list(caches):
        too_old = _oldest_allowed(retention)
        for _ in delete_replies_until(workspace_id, max(too_old, cleared_at or too_old)):
            pass


def delete_replies_until(workspace_id: UUID, moment: datetime) -> Iterator[None]:
    replies = CachedReply.objects.filter(workspace=workspace_id, asked_at__lte=moment)
    for ids in ids_until_none_is_left(replies, ROWS_AT_ONCE):
        with transaction.atomic():
            _locked_cache(workspace_id)  # or a writer that replaces some of these rows could deadlock with this
            replies.filter(id__in=ids).delete()
        yield
