"""The chores by which robots delete old evaluation runs, and clear away what no row needs any more."""

import time
from contextlib import suppress
from datetime import datetime, timedelta

from django.db import transaction
from django.utils import timezone

from evals.deleting.actions import record_deletion, take_effect
from evals.deleting.finding import with_linked_runs
from evals.deleting.progress import carry_out, start_of_calls_in_flight
from evals.deleting.scope import Scope
from evals.review.models import ReviewItem
from evals.runs.models import ACTIVE, Run
from orchestrator.access.audit.models import AuditEvent
from orchestrator.access.workspaces.models import Workspace
from orchestrator.errors import Conflict
from orchestrator.files.freeing import delete_stray_bytes, free_unused_files
from orchestrator.storage.content.freeing import free_unused_content
from orchestrator.traces.deleting import delete_spans_of_lost_calls, forget_old_deleted_traces

DAY_SECONDS = 24 * 3600
_next_housekeeping_at = time.monotonic() + 600  # a robot that has just started has other things to do


def delete_old_runs() -> None:
    for workspace in Workspace.objects.exclude(run_retention_days=None):
        days = workspace.run_retention_days or 0
        before = timezone.now() - timedelta(days=days)
        old = Run.objects.filter(workspace=workspace, finished_at__lt=before).exclude(status__in=ACTIVE)
        for run in old.only("number", "deleted_at").order_by("number"):
            with suppress(Conflict):  # someone has just resumed or retried it
                _delete_if_unneeded(workspace, run, before)


def _delete_if_unneeded(workspace: Workspace, run: Run, before: datetime) -> None:
    scope = Scope(workspace_id=workspace.id, run_ids=with_linked_runs(run.id))
    if _is_needed(scope, before):
        return
    with transaction.atomic():
        workspace.lock()
        if not Run.objects.filter(id=run.id).exists():
            return  # it went with the run that it retried, or another robot was first
        if _is_needed(scope, before):
            return  # it became a baseline, or got labels, while this waited for the lock
        take_effect(scope)
        details = f"It was older than {workspace.run_retention_days:,} days."
        AuditEvent.objects.create(
            workspace=workspace, email="Setpoint", action="run.deleted", subject=str(run), details=details
        )
        deletion = record_deletion(scope, str(run), requested_by="")
    carry_out(deletion)


def _is_needed(scope: Scope, before: datetime) -> bool:
    """Whether one of the runs has labels, or is recent, or is the baseline of a recent one."""
    recent = Run.objects.exclude(finished_at__lt=before)
    labels = ReviewItem.objects.filter(workspace=scope.workspace_id, label__isnull=False, result__run__in=scope.run_ids)
    return (
        recent.filter(id__in=scope.run_ids).exists()
        or recent.filter(baseline__in=scope.run_ids).exists()
        or labels.exists()
    )


def keep_house() -> None:
    """Does the daily housekeeping, if a day has passed since this robot last did."""
    global _next_housekeeping_at
    if time.monotonic() < _next_housekeeping_at:
        return
    _next_housekeeping_at = time.monotonic() + DAY_SECONDS
    clear_away_leftovers()


def clear_away_leftovers() -> None:
    forget_old_deleted_traces()
    for workspace_id in Workspace.objects.values_list("id", flat=True):
        for _ in delete_spans_of_lost_calls(workspace_id, start_of_calls_in_flight(workspace_id) - timedelta(hours=1)):
            time.sleep(0.1)  # leaves SQLite's lock to other writers
    free_unused_content()
    for workspace_id in Workspace.objects.values_list("id", flat=True):
        for _ in free_unused_files(workspace_id):
            time.sleep(0.1)
        delete_stray_bytes(workspace_id)
