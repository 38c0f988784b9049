"""End users' feedback over time. Each name is counted apart, since a thumb and five stars have different scales."""

from dataclasses import dataclass
from datetime import datetime
from uuid import UUID

from django.db.models import Avg, Count, Q, QuerySet

from evals.production.monitoring.series import Period, bounds_of
from orchestrator.access.workspaces.models import Member
from orchestrator.feedback.models import Feedback
from orchestrator.feedback.queries import FeedbackFilter, find_feedback
from orchestrator.jobs.models import Traffic
from orchestrator.schemas import Name
from orchestrator.storage.bulk import aggregate_by_period

MOST_NAMES = 20


class FeedbackPeriod(Period):
    agent_id: UUID | None = None
    name: Name | None = None


@dataclass(frozen=True)
class FeedbackBucket:
    """The totals of the feedback that came in one stretch of time."""

    start: datetime
    count: int
    negative: int
    mean: float | None  # of the values that are no free text


def feedback_in(actor: Member, query: FeedbackPeriod) -> QuerySet[Feedback]:
    """The period's feedback on production runs, newest first."""
    return _on_production_runs(actor, query).filter(created_at__gte=bounds_of(query.period)[0])


def commonest_names(actor: Member, query: FeedbackPeriod) -> list[tuple[str, int]]:
    """The names that were given most often in the period, each with its count. The query's own name is ignored."""
    feedback = feedback_in(actor, query.model_copy(update={"name": None}))
    counted = feedback.values("name").annotate(count=Count("*")).order_by("-count", "name")
    return list(counted.values_list("name", "count")[:MOST_NAMES])


def feedback_buckets(actor: Member, query: FeedbackPeriod) -> list[FeedbackBucket]:
    """Oldest first."""
    bounds = bounds_of(query.period)
    figures = aggregate_by_period(
        _on_production_runs(actor, query).order_by(),
        bounds,
        count=Count("*"),
        negative=Count("is_negative", filter=Q(is_negative=True)),
        mean=Avg("score"),
    )
    return [FeedbackBucket(start, **totals) for start, totals in zip(bounds, figures, strict=False)]


def _on_production_runs(actor: Member, query: FeedbackPeriod) -> QuerySet[Feedback]:
    chosen = FeedbackFilter.parse({"agentId": query.agent_id, "name": query.name})
    return find_feedback(actor, chosen).filter(job__traffic=Traffic.PRODUCTION)
