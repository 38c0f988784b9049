"""Deletes received spans, and remembers deleted traces so that an exporter cannot bring them back."""

from collections.abc import Collection, Iterator
from datetime import datetime, timedelta
from uuid import UUID

from django.db import models, transaction
from django.db.models import Exists, OuterRef, QuerySet
from django.utils import timezone

from orchestrator.access.workspaces.models import Workspace
from orchestrator.feedback.models import Feedback
from orchestrator.jobs.models import Job
from orchestrator.storage.batches import ids_until_none_is_left, in_batches
from orchestrator.storage.records import first_id_at
from orchestrator.traces.ids import is_own
from orchestrator.traces.models import ReceivedTrace, StoredSpan

REMEMBERED_FOR = timedelta(days=7)
SPANS_AT_ONCE = 1000


class DeletedTrace(models.Model):
    """A trace that was deleted or erased lately. Spans that still arrive for it are dropped."""

    workspace = models.ForeignKey(Workspace, models.PROTECT, db_index=False)
    trace_id = models.UUIDField()
    deleted_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["workspace", "trace_id"], name="deleted_once")]

    def __str__(self) -> str:
        return self.trace_id.hex


def deleted_among(workspace_id: UUID, trace_ids: Collection[UUID]) -> set[UUID]:
    deleted = DeletedTrace.objects.filter(workspace=workspace_id, trace_id__in=trace_ids)
    return set(deleted.values_list("trace_id", flat=True))


def delete_spans(workspace_id: UUID, trace_ids: Collection[UUID]) -> Iterator[None]:
    """Stops the traces from growing, and deletes their spans and feedback. It yields after each transaction.

    Their `ReceivedTrace` rows stay, for the caller to delete together with their jobs.
    """
    rows = [DeletedTrace(workspace_id=workspace_id, trace_id=trace_id) for trace_id in trace_ids]
    DeletedTrace.objects.bulk_create(rows, ignore_conflicts=True)
    Feedback.objects.filter(workspace=workspace_id, trace_id__in=trace_ids).delete()
    received = ReceivedTrace.objects.filter(workspace=workspace_id, trace_id__in=trace_ids)
    row_ids = list(received.values_list("id", flat=True))
    if row_ids:
        received.update(summary_due_at=None)  # a summary of half a trace would change its job
    yield
    for span_ids in ids_until_none_is_left(StoredSpan.objects.filter(trace__in=row_ids), SPANS_AT_ONCE):
        StoredSpan.objects.filter(id__in=span_ids).delete()
        yield


def traces_without_a_job(workspace_id: UUID) -> QuerySet[ReceivedTrace]:
    jobs = Job.objects.filter(workspace=workspace_id)
    has_a_job = Exists(jobs.filter(id=OuterRef("trace_id"))) | Exists(jobs.filter(external_trace=OuterRef("trace_id")))
    return ReceivedTrace.objects.filter(~has_a_job, workspace=workspace_id)


def delete_spans_of_lost_calls(workspace_id: UUID, started_before: datetime) -> Iterator[None]:
    """Deletes the spans of Setpoint's calls that were never stored, such as those in flight when a run was cancelled.

    No page shows them, but they hold what the agent was asked. It yields after each transaction.
    """
    without_a_job = traces_without_a_job(workspace_id).filter(trace_id__lt=first_id_at(started_before))
    for batch in in_batches(without_a_job.values_list("id", "trace_id")):
        lost = [trace_id for _, trace_id in batch if is_own(trace_id)]
        if lost:
            yield from delete_spans(workspace_id, lost)
            with transaction.atomic():
                ReceivedTrace.objects.filter(workspace=workspace_id, trace_id__in=lost).only("id").delete()
            yield


def forget_old_deleted_traces() -> None:
    old = DeletedTrace.objects.filter(deleted_at__lt=timezone.now() - REMEMBERED_FOR)
    for batch in in_batches(old.values_list("id"), size=2000):
        DeletedTrace.objects.filter(id__in=[row_id for (row_id,) in batch]).delete()
