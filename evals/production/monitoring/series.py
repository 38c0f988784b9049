"""An agent's production traffic over time.

A run here is one production job, not an evaluation run. The agent's monitor picks a sample of these jobs and scores
them. A picked job has the outcome `WAITING` until it is scored.
"""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import Literal

from django.db.models import Avg, Count, Max, Q, Sum
from django.utils import timezone

from agents.definitions.models import Agent
from evals.evaluators.scoring.outcomes import FULL_POINTS
from evals.production.monitoring.models import SKIPPED, WAITING
from orchestrator.jobs.models import Job, Traffic
from orchestrator.schemas import Schema
from orchestrator.storage.bulk import aggregate_by_period

# By period: the number of buckets, and the length of each.
PERIODS = {"day": (24, timedelta(hours=1)), "week": (28, timedelta(hours=6)), "month": (30, timedelta(days=1))}
EPOCH = datetime.fromtimestamp(0, UTC)


class Period(Schema):
    period: Literal["day", "week", "month"] = "day"


@dataclass(frozen=True)
class Bucket:
    """The totals of an agent's production runs in one stretch of time."""

    start: datetime
    runs: int = 0
    errors: int = 0
    mean_seconds: float | None = None
    most_seconds: float | None = None
    known_cost: Decimal | float | None = None
    unpriced: int = 0  # answered runs whose cost is not known
    scored: int = 0
    skipped: int = 0  # sampled but not scored, for example because the daily cap was reached
    points_sum: int | None = None  # the sum of the scores, in whole numbers: a score of 1 is FULL_POINTS

    @property
    def score(self) -> float | None:
        return int(self.points_sum or 0) / (self.scored * FULL_POINTS) if self.scored else None

    @property
    def error_rate(self) -> float | None:
        return self.errors / self.runs if self.runs else None

    @property
    def cost(self) -> Decimal | None:
        return None if self.unpriced or self.known_cost is None else round(Decimal(self.known_cost), 9)


def bounds_of(period: str) -> list[datetime]:
    """The start of each of the period's buckets, and the end of the last."""
    count, step = PERIODS[period]
    newest_start = EPOCH + (timezone.now() - EPOCH) // step * step
    oldest_start = newest_start - step * (count - 1)
    return [oldest_start + step * index for index in range(count + 1)]


def buckets_of(agent: Agent, period: str) -> list[Bucket]:
    """The agent's figures over the last day, week or month, oldest first."""
    bounds = bounds_of(period)
    jobs = Job.objects.filter(traffic=Traffic.PRODUCTION, target_id=agent.id).exclude(status__in=("queued", "running"))
    answered = Q(status=Job.Status.COMPLETED)
    scored = ~Q(outcome__in=(WAITING, SKIPPED))
    job_figures = aggregate_by_period(
        jobs,
        bounds,
        runs=Count("*"),
        errors=Count("status", filter=~answered),
        mean_seconds=Avg("seconds", filter=answered),
        most_seconds=Max("seconds"),
        known_cost=Sum("cost"),
        unpriced=Count("status", filter=answered & Q(cost=None)),
    )
    score_figures = aggregate_by_period(
        agent.scores.all(),
        bounds,
        scored=Count("outcome", filter=scored),
        skipped=Count("outcome", filter=Q(outcome=SKIPPED)),
        points_sum=Sum("points", filter=scored),
    )
    periods = zip(bounds, job_figures, score_figures, strict=False)
    return [Bucket(start, **of_jobs, **of_scores) for start, of_jobs, of_scores in periods]


def total_of(buckets: list[Bucket]) -> Bucket:
    """The buckets added up as one, without their latency."""
    costs = [Decimal(bucket.known_cost) for bucket in buckets if bucket.known_cost is not None]
    return Bucket(
        start=buckets[0].start,
        runs=sum(bucket.runs for bucket in buckets),
        errors=sum(bucket.errors for bucket in buckets),
        known_cost=sum(costs, Decimal(0)) if costs else None,
        unpriced=sum(bucket.unpriced for bucket in buckets),
        scored=sum(bucket.scored for bucket in buckets),
        skipped=sum(bucket.skipped for bucket in buckets),
        points_sum=sum(bucket.points_sum or 0 for bucket in buckets),
    )
