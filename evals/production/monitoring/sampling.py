"""Picks the production runs that each agent's monitor will score.

Robots do this afterwards, so that monitoring adds nothing to the run itself.

A production run is one job. A monitor's `since` is when it was switched on, and `sampled_until` is how far its passes
have come. A `Score` row queues one job for scoring: its `not_before` is when it is due, and is None once it is scored.
"""

from collections import defaultdict
from contextlib import suppress
from datetime import datetime, timedelta
from decimal import Decimal
from hashlib import blake2b
from uuid import UUID

from django.db import IntegrityError, transaction
from django.db.models import Exists, OuterRef
from django.utils import timezone

from evals.production.monitoring.models import Monitor, Score
from evals.production.monitoring.scoring import SCORES
from orchestrator.jobs.models import Job, Traffic
from orchestrator.storage.records import first_id_at
from orchestrator.traces.models import ReceivedTrace

# Each pass looks back this far, since a job's id holds the time when it was made, and the job is committed later.
OVERLAP = timedelta(seconds=60)
LONGEST_PERIOD = timedelta(minutes=30)  # one pass looks through at most this much new traffic


def is_sampled(job_id: UUID, rate: Decimal) -> bool:
    """Whether the job is in the sample.

    That depends only on its id, so robots agree, and its outcome cannot bias it.
    """
    return int.from_bytes(blake2b(job_id.bytes, digest_size=8).digest()) < rate * 2**64


def sample_production_runs() -> None:
    monitors_by_workspace = defaultdict(list)
    for monitor in Monitor.objects.filter(enabled=True).select_related("agent"):
        monitors_by_workspace[monitor.agent.workspace_id].append(monitor)
    for workspace_id, monitors in monitors_by_workspace.items():
        _sample_workspace(workspace_id, monitors)


def _sample_workspace(workspace_id: UUID, monitors: list[Monitor]) -> None:
    """A monitor whose agent has had no traffic costs no query of its own."""
    now = timezone.now()
    earliest = min(monitor.sampled_until for monitor in monitors) - OVERLAP
    active_agents = _agents_with_traffic(workspace_id, since=earliest)
    for monitor in monitors:
        if monitor.agent_id in active_agents:
            # If a sampled job was deleted just now, the next pass covers the period again.
            with suppress(IntegrityError):
                _sample(monitor)
        elif now - monitor.sampled_until > OVERLAP / 2:
            _record_progress(monitor, now)


def _agents_with_traffic(workspace_id: UUID, since: datetime) -> set[UUID | None]:
    jobs = Job.objects.filter(workspace=workspace_id)
    received = ReceivedTrace.objects.filter(workspace=workspace_id, received_at__gte=since)
    own_jobs = jobs.filter(traffic=Traffic.PRODUCTION, id__gte=first_id_at(since))
    external_jobs = jobs.filter(external_trace__in=received.values("trace_id"), external_trace__isnull=False)
    agents: set[UUID | None] = set()
    for recent_jobs in (own_jobs, external_jobs):
        agents.update(recent_jobs.order_by().values_list("target_id", flat=True))
    return agents


def _sample(monitor: Monitor) -> None:
    """Queues a Score for each sampled job since the monitor's last pass."""
    now = timezone.now()
    start = max(monitor.since, monitor.sampled_until - OVERLAP)
    end = min(now, monitor.sampled_until + LONGEST_PERIOD)
    jobs = Job.objects.filter(
        workspace=monitor.agent.workspace_id, traffic=Traffic.PRODUCTION, target_id=monitor.agent_id
    )
    received = ReceivedTrace.objects.filter(workspace=monitor.agent.workspace_id, received_at__range=(start, end))
    # Setpoint ran some of the jobs itself, and finds those by their ids, which start with the time. The others stand
    # for traces that were sent from outside, and have that trace's id in `external_trace`.
    own_jobs = jobs.filter(id__range=(first_id_at(start), first_id_at(end)), external_trace=None)
    external_jobs = jobs.filter(external_trace__in=received.values("trace_id"), external_trace__isnull=False)
    new_scores = []
    for candidates in (own_jobs, external_jobs):
        for job_id, created_at in candidates.filter(score=None).values_list("id", "created_at").iterator():
            if is_sampled(job_id, monitor.sample_rate):
                new_scores.append(
                    Score(job_id=job_id, agent_id=monitor.agent_id, created_at=created_at, not_before=now)
                )

    # A trace that gained spans after it was scored is scored again.
    newer_spans = received.filter(trace_id=OuterRef("job__external_trace"), received_at__gt=OuterRef("scored_at"))
    outdated = Score.objects.filter(Exists(newer_spans), job__in=external_jobs, not_before=None)
    if outdated.exists():
        outdated.update(not_before=now)

    # An idle monitor records its progress only now and then, which saves a write on each pass.
    if new_scores or end - monitor.sampled_until > OVERLAP / 2:
        with transaction.atomic():
            Score.objects.bulk_create(new_scores, ignore_conflicts=True)
            _record_progress(monitor, end)
            if new_scores:
                SCORES.wake()


def _record_progress(monitor: Monitor, until: datetime) -> None:
    Monitor.objects.filter(id=monitor.id, sampled_until__lt=until).update(sampled_until=until)
