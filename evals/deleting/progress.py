"""Carries out a deletion that has been started: removes its rows in batches, and then has the files wiped.

Every step can be repeated. So if a request or a robot dies, another robot starts the deletion over.
"""

import time
from collections.abc import Iterator
from datetime import datetime, timedelta
from uuid import UUID

from django.db.models import Min, Q
from django.utils import timezone

from evals.deleting.answers import erase_answers
from evals.deleting.cases import renew_digests
from evals.deleting.field_names import erase_field_names
from evals.deleting.files import free_content, wipe_if_due
from evals.deleting.generations import delete_generations
from evals.deleting.groupings import forget_groupings
from evals.deleting.jobs import delete_jobs, forget_sessions
from evals.deleting.models import Deletion
from evals.deleting.optimisations import delete_optimisations
from evals.deleting.playgrounds import delete_playground_answers, delete_playgrounds_of_dataset
from evals.deleting.runs import delete_dataset, delete_deliveries, empty_run
from evals.deleting.scope import Scope
from evals.runs.models import ACTIVE, Run
from orchestrator.calls.cache.storage import clear_cached_replies
from orchestrator.files.freeing import free_unused_files
from orchestrator.traces.deleting import delete_spans_of_lost_calls
from orchestrator.web.idempotency.models import withdraw_replies

HELD_FOR = timedelta(seconds=30)
# A writer in another process polls for SQLite's lock every 0.1 s, so a shorter pause might never let it in.
WORK_SECONDS = 0.3
PAUSE_SECONDS = 0.12


def carry_out(deletion: Deletion, seconds: float = float("inf")) -> None:
    """Works on a deletion that the caller holds. If the time runs out, it is left to a robot."""
    deadline = time.monotonic() + seconds
    row = Deletion.objects.filter(id=deletion.id)
    next_pause_at = time.monotonic() + WORK_SECONDS
    for _ in steps_of(deletion):
        if time.monotonic() > deadline:
            row.update(held_until=timezone.now())
            return
        if time.monotonic() > next_pause_at:
            row.update(held_until=timezone.now() + HELD_FOR)
            time.sleep(PAUSE_SECONDS)
            next_pause_at = time.monotonic() + WORK_SECONDS
    if not deletion.requested_by:
        row.delete()  # a run that went for its age needs no wiping, and the audit log has the record
        return
    free_content()
    deletion.change(status=Deletion.Status.WIPING, scope=None, held_until=timezone.now())
    wipe_if_due()
    deletion.refresh_from_db()


def steps_of(deletion: Deletion) -> Iterator[None]:
    """Removes the deletion's rows, and yields after each transaction."""
    scope = Scope.model_validate(deletion.scope)
    is_requested = bool(deletion.requested_by)
    if is_requested:
        withdraw_replies(scope.workspace_id, before=deletion.created_at)
    # A retry or a re-score refers to the jobs of an older run, so the newest goes first.
    for run in scope.runs().only("workspace").order_by("-number"):
        yield from empty_run(run, with_memory=is_requested)
    for run_id in scope.run_ids:
        delete_deliveries(scope.workspace_id, Q(body__contains=str(run_id)))
    yield from delete_optimisations(scope)
    yield from delete_generations(scope)
    if scope.dataset_id:
        yield from delete_playgrounds_of_dataset(scope.dataset_id)
        yield from delete_dataset(scope.dataset_id)
    for jobs in scope.production_jobs():
        yield from delete_jobs(scope.workspace_id, jobs)
    forget_sessions(scope.workspace_id, scope.sessions)  # memory outlasts the jobs that retention has deleted
    yield from erase_answers(deletion.workspace, scope)
    yield from delete_playground_answers(scope, is_requested=is_requested)
    yield from erase_field_names(scope)
    yield from forget_groupings(scope)
    yield from renew_digests(scope)
    if is_requested and (scope.run_ids or scope.dataset_id or scope.case_names):
        yield from delete_spans_of_lost_calls(scope.workspace_id, start_of_calls_in_flight(scope.workspace_id))
    if is_requested:
        yield from clear_cached_replies(scope.workspace_id)  # any of them may quote what went
        yield from free_unused_files(scope.workspace_id, after_a_deletion=True)


def start_of_calls_in_flight(workspace_id: UUID) -> datetime:
    """Returns a time before which no call began whose job a run may still store."""
    now = timezone.now()
    going = Run.objects.filter(workspace=workspace_id, status__in=ACTIVE)
    earliest: datetime | None = going.aggregate(earliest=Min("running_since"))["earliest"]
    return earliest - timedelta(minutes=1) if earliest else now  # the minute allows for robots' clocks


def finish_deletions() -> None:
    """Takes up the deletions that nobody is working on. Robots call it every few seconds."""
    unheld = Deletion.objects.filter(status=Deletion.Status.DELETING, held_until__lte=timezone.now())
    for deletion in unheld.order_by("id"):
        if unheld.filter(id=deletion.id).update(held_until=timezone.now() + HELD_FOR):
            carry_out(deletion)
    wipe_if_due()
