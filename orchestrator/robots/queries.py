from django.db.models import Count, OuterRef, QuerySet, Subquery
from django.db.models.functions import Coalesce

from orchestrator.robots.models import Lease, Robot, expiry


def robots_up() -> QuerySet[Robot]:
    """Each with how many `tasks` it has. Robots serve all workspaces, so whose tasks they are is not told."""
    leases = Lease.objects.filter(robot_id=OuterRef("id")).values("robot_id").annotate(count=Count("id"))
    robots = Robot.objects.filter(seen_at__gte=expiry()).order_by("id")
    return robots.annotate(tasks=Coalesce(Subquery(leases.values("count")), 0))
