"""Notes which jobs must be indexed. Call these functions in the transaction that changes the jobs or their spans.

Only production jobs are indexed, so that evaluations pay nothing for search.
"""

from collections.abc import Collection
from uuid import UUID

from django.utils import timezone

from orchestrator.jobs.models import Job, Traffic
from orchestrator.jobs.search.models import UnindexedJob
from orchestrator.storage.records import new_id


def note_changed_jobs(workspace_id: UUID, job_ids: Collection[UUID]) -> None:
    """The jobs must be production jobs."""
    change_id = new_id()
    now = timezone.now()
    rows = [
        UnindexedJob(job_id=job_id, workspace_id=workspace_id, change_id=change_id, due_at=now)
        for job_id in sorted(job_ids)  # so that two transactions lock them in the same order
    ]
    UnindexedJob.objects.bulk_create(rows, update_conflicts=True, unique_fields=["job"], update_fields=["change_id"])


def note_changed_calls(workspace_id: UUID, call_ids: Collection[UUID]) -> None:
    """For calls that Setpoint made, of any traffic. The jobs that are nested in them are noted too."""
    if not call_ids:
        return
    # The other columns are compared here, or SQLite might read all of the workspace's production jobs.
    calls = Job.objects.filter(id__in=call_ids).values_list("id", "workspace", "traffic")
    ids = [job_id for job_id, owner_id, traffic in calls if owner_id == workspace_id and traffic == Traffic.PRODUCTION]
    if ids:
        nested = Job.objects.filter(workspace=workspace_id, parent_job_id__in=ids)
        note_changed_jobs(workspace_id, [*ids, *nested.values_list("id", flat=True)])
