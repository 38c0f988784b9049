from datetime import timedelta

from django.conf import settings
from django.db import models
from django.db.models.expressions import CombinedExpression
from django.db.models.functions import Now

from orchestrator.storage.records import Record


def expiry() -> CombinedExpression:
    """The time before which a renewal no longer counts, by the database's clock: robots' clocks may differ."""
    return Now() - timedelta(seconds=settings.LEASE_SECONDS)


class Robot(Record):
    name = models.CharField(max_length=300)
    seen_at = models.DateTimeField(db_default=Now())

    def __str__(self) -> str:
        return self.name

    @classmethod
    def any_up(cls) -> bool:
        return cls.objects.filter(seen_at__gte=expiry()).exists()


class Lease(Record):
    """The right to work on whatever names this row. Once the row is gone, the work is free for another robot."""

    robot_id = models.UUIDField()
    renewed_at = models.DateTimeField(db_default=Now())

    @classmethod
    def ids(cls) -> models.QuerySet["Lease", dict[str, object]]:
        return cls.objects.values("id")
