"""Deletes the production runs and trials that a workspace no longer wants to keep.

A trial is a call with which someone tried an agent's draft. An external job is known only from the spans that its agent
sent, and has their trace's id in `external_trace`. Any other job's id is also its trace's id. A nested job is a call of
an agent that was made within another job, its parent. A `ReceivedTrace` holds the spans sent for one trace.
"""

from collections.abc import Callable, Collection
from datetime import datetime, timedelta
from typing import TypeVar
from uuid import UUID

from django.db import transaction
from django.db.models import Exists, OuterRef
from django.utils import timezone

from orchestrator.access.workspaces.models import Workspace
from orchestrator.jobs.models import Job, Traffic
from orchestrator.storage.batches import in_batches
from orchestrator.traces.deleting import traces_without_a_job
from orchestrator.traces.models import ReceivedTrace

BATCH = 500
RowId = TypeVar("RowId")

# Other apps register functions that are given trace ids, and return those that they still need.
keepers: list[Callable[[Collection[UUID]], set[UUID]]] = []


def apply_retention() -> None:
    for workspace in Workspace.objects.exclude(trace_retention_days=None):
        before = timezone.now() - timedelta(days=workspace.trace_retention_days or 0)
        _drop_jobs(workspace, before)
        _drop_stray_spans(workspace, before)


def _drop_jobs(workspace: Workspace, before: datetime) -> None:
    ended = Job.objects.filter(workspace=workspace, status__in=(Job.Status.COMPLETED, Job.Status.FAILED))
    # An external job's `created_at` is by its sender's clock, which may be wrong. So the time of receipt counts too.
    recent = ReceivedTrace.objects.filter(
        workspace=workspace, trace_id=OuterRef("external_trace"), received_at__gte=before
    )
    # A nested job needs the spans that were received for its parent. So nested jobs go first, and a parent stays
    # for as long as one of them does.
    nested = Job.objects.filter(workspace=workspace, parent_job_id=OuterRef("id"))
    groups = (
        ended.filter(parent_job_id__isnull=False, traffic=Traffic.PRODUCTION),
        ended.filter(~Exists(nested), traffic=Traffic.PRODUCTION),
        ended.filter(traffic=Traffic.TRIAL),
    )
    for jobs in groups:
        old = jobs.filter(~Exists(recent), created_at__lt=before)
        for batch in in_batches(old.values_list("id", "external_trace"), size=BATCH):
            with transaction.atomic():
                job_ids_by_trace = {external_trace or job_id: job_id for job_id, external_trace in batch}
                unused = _unused(job_ids_by_trace)
                Job.objects.filter(id__in=unused.values()).only("id").delete()
                ReceivedTrace.objects.filter(workspace=workspace, trace_id__in=unused).delete()


def _drop_stray_spans(workspace: Workspace, before: datetime) -> None:
    """Deletes the spans of traces that never became a job, such as a service's health checks."""
    strays = traces_without_a_job(workspace.id).filter(received_at__lt=before)
    for batch in in_batches(strays.values_list("id", "trace_id"), size=BATCH):
        unused = _unused({trace_id: row_id for row_id, trace_id in batch})
        ReceivedTrace.objects.filter(id__in=unused.values()).delete()


def _unused(ids_by_trace: dict[UUID, RowId]) -> dict[UUID, RowId]:
    """Leaves out the traces that a higher app still refers to."""
    kept = {trace_id for keeper in keepers for trace_id in keeper(ids_by_trace)}
    return {trace_id: row_id for trace_id, row_id in ids_by_trace.items() if trace_id not in kept}
