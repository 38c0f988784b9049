"""Stores the terms of the jobs that have changed.

Robots do it, so that receiving spans need not wait for it. A search first does what they have not got to yet.
"""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import timedelta
from uuid import UUID

from django.db import transaction
from django.utils import timezone

from orchestrator.jobs.models import Job
from orchestrator.jobs.search.content import terms_of_job
from orchestrator.jobs.search.models import SearchEntry, UnindexedJob
from orchestrator.storage.bulk import insert_rows
from orchestrator.storage.chunks import divide, plan_chunks, read_chunk
from orchestrator.traces.models import ReceivedTrace
from orchestrator.traces.queries import traces_of

JOBS_AT_ONCE = 200
TRIED_AGAIN_AFTER = timedelta(minutes=1)  # if the robot that took a job died, or failed on it
# A search waits for so many jobs, and for so long. More are left to the robots.
MOST_JOBS_BEFORE_A_SEARCH = 1000
MOST_SECONDS_BEFORE_A_SEARCH = 2


def index_due_jobs() -> None:
    """Robots call this again and again."""
    while True:
        taken = _take_due_jobs()
        for _ in _index(taken):
            pass
        if len(taken) < JOBS_AT_ONCE:
            return


def index_before_a_search(workspace_id: UUID) -> None:
    waiting = UnindexedJob.objects.filter(workspace=workspace_id)
    if not 0 < waiting[: MOST_JOBS_BEFORE_A_SEARCH + 1].count() <= MOST_JOBS_BEFORE_A_SEARCH:
        return
    deadline = time.monotonic() + MOST_SECONDS_BEFORE_A_SEARCH
    for _ in _index(list(waiting[:MOST_JOBS_BEFORE_A_SEARCH])):
        if time.monotonic() > deadline:
            return


def count_unindexed(workspace_id: UUID) -> int:
    return UnindexedJob.objects.filter(workspace=workspace_id).count()


def _take_due_jobs() -> list[UnindexedJob]:
    """Puts the jobs off, which keeps other robots away from them."""
    due = UnindexedJob.objects.filter(due_at__lte=timezone.now())
    if not due.exists():
        return []  # without a transaction, which on SQLite would wait for the other writers
    with transaction.atomic():
        taken = list(due.select_for_update(skip_locked=True).order_by("due_at")[:JOBS_AT_ONCE])
        postponed = UnindexedJob.objects.filter(id__in=[row.id for row in taken])
        postponed.update(due_at=timezone.now() + TRIED_AGAIN_AFTER)
    return taken


def _index(rows: Sequence[UnindexedJob]) -> Iterator[None]:
    """Yields after each transaction. Jobs are read and split into terms outside of it."""
    changes_by_workspace = defaultdict[UUID, dict[UUID, UUID]](dict)
    for row in rows:
        changes_by_workspace[row.workspace_id][row.job_id] = row.change_id
    for workspace_id, change_ids in changes_by_workspace.items():
        for jobs in _in_groups(workspace_id, list(change_ids)):
            traces = traces_of(jobs)
            terms = {job.id: terms_of_job(job, [*traces[job.id].own, *traces[job.id].received]) for job in jobs}
            _store(terms, change_ids)
            yield


def _in_groups(workspace_id: UUID, job_ids: list[UUID]) -> Iterator[list[Job]]:
    """Yields the jobs in groups whose own and received spans fit in memory together."""
    rows = Job.objects.filter(id__in=job_ids).only(
        "workspace", "external_trace", "parent_job_id", "inputs", "output", "error", "spans"
    )
    for chunk_ids in plan_chunks(rows):
        jobs = {job.id: job for job in read_chunk(rows, chunk_ids)}
        trace_ids = {job.id: job.external_trace or job.parent_job_id or job.id for job in jobs.values()}
        received = ReceivedTrace.objects.filter(workspace=workspace_id, trace_id__in=trace_ids.values())
        sizes = dict(received.values_list("trace_id", "size"))
        for group in divide((job, sizes.get(trace_ids[job.id], 0)) for job in jobs.values()):
            yield [job for job in group if isinstance(job, Job)]


@transaction.atomic
def _store(terms_by_job: dict[UUID, list[str]], change_ids: dict[UUID, UUID]) -> None:
    """Leaves out a job that has changed again, was deleted, or was indexed by someone else since it was read."""
    waiting = UnindexedJob.objects.filter(job__in=terms_by_job).select_for_update().order_by("job_id")
    unchanged = []
    changed_again = []
    for job_id, change_id in waiting.values_list("job_id", "change_id"):
        if change_id == change_ids[job_id]:
            unchanged.append(job_id)
        else:
            changed_again.append(job_id)
    SearchEntry.objects.filter(job__in=unchanged).delete()
    entries = [{"job_id": job_id, "terms": f" {' '.join(terms_by_job[job_id])} "} for job_id in unchanged]
    insert_rows(SearchEntry, entries)
    UnindexedJob.objects.filter(job__in=unchanged).delete()
    UnindexedJob.objects.filter(job__in=changed_again).update(due_at=timezone.now())
