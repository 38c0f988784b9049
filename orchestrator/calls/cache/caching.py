"""How a call uses the cache of model calls."""

from dataclasses import dataclass, field
from datetime import datetime
from uuid import UUID

from django.utils import timezone


@dataclass(frozen=True, slots=True)
class Caching:
    """Lets a call use its workspace's cache.

    Make it before reading what the call will send. Replies are not stored if the cache has been cleared since then, so
    that a call in flight cannot bring back what was erased.
    """

    workspace_id: UUID
    attempt: int = 1  # each of a case's repeats has replies of its own
    since: datetime = field(default_factory=timezone.now)
    reads: bool = True  # False to ask the model anew, and to replace the stored reply
    stores_on_success: bool = True  # False if the caller first checks the answer, and then calls `store_replies`


@dataclass(frozen=True, slots=True)
class FreshReply:
    """A model's reply that is stored if its call ends well."""

    key: str  # a hash of the request
    text: str
