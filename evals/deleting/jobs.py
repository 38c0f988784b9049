"""Deletes jobs with all that hangs on them. Each function that yields does so after each of its transactions."""

from collections.abc import Collection, Iterator
from uuid import UUID

from django.db import IntegrityError, OperationalError, transaction
from django.db.models import QuerySet

from agents.tools.models import Memory
from evals.production.monitoring.models import Score
from evals.review.agreement.models import Check, Opinion
from evals.review.models import ReviewItem
from orchestrator.jobs.models import Job
from orchestrator.storage.batches import ids_until_none_is_left
from orchestrator.traces.deleting import delete_spans
from orchestrator.traces.models import ReceivedTrace

MOST_TRIES = 5


def delete_jobs(workspace_id: UUID, jobs: QuerySet[Job], *, with_memory: bool = True) -> Iterator[None]:
    """Deletes the jobs, their nested jobs, traces, monitors' scores and review items, and what agents remember."""
    in_workspace = Job.objects.filter(workspace=workspace_id)
    for ids in ids_until_none_is_left(jobs):
        ids += in_workspace.filter(parent_job_id__in=ids).values_list("id", flat=True)
        batch = Job.objects.filter(id__in=ids)
        rows = list(batch.values_list("id", "external_trace", "session"))
        trace_ids = [external_trace or job_id for job_id, external_trace, _ in rows]
        if with_memory:
            forget_sessions(workspace_id, {session for _, _, session in rows if session})
            forget_shared_facts(workspace_id, batch)
        yield from delete_spans(workspace_id, trace_ids)
        _delete_despite_robots(workspace_id, ids, trace_ids)
        yield


def _delete_despite_robots(workspace_id: UUID, job_ids: list[UUID], trace_ids: list[UUID]) -> None:
    """Tries again if a monitor gave one of the jobs a score or a review item meanwhile, as it can on PostgreSQL."""
    for try_number in range(1, MOST_TRIES + 1):
        try:
            Score.objects.filter(job__in=job_ids).delete()  # robots drop their work on these, and queue no more items
            _delete_rows(workspace_id, job_ids, trace_ids)
            return
        except (IntegrityError, OperationalError):  # the second is for a deadlock
            if try_number == MOST_TRIES:
                raise


@transaction.atomic
def _delete_rows(workspace_id: UUID, job_ids: list[UUID], trace_ids: list[UUID]) -> None:
    # Storing spans locks a trace before its job, so this does too.
    ReceivedTrace.objects.filter(workspace=workspace_id, trace_id__in=trace_ids).only("id").delete()
    delete_review_items(ReviewItem.objects.filter(job__in=job_ids))
    Job.objects.filter(id__in=job_ids).only("id").delete()


def delete_review_items(items: QuerySet[ReviewItem]) -> None:
    """Deletes the items, and the checks that judged only them, since a case's own evaluator may quote the case."""
    check_ids = set(Opinion.objects.filter(item__in=items).values_list("of", flat=True))
    items.only("id").delete()
    unused_ids = list(Check.objects.filter(id__in=check_ids, opinions=None).values_list("id", flat=True))
    Check.objects.filter(based_on__in=unused_ids).update(based_on=None)
    Check.objects.filter(id__in=unused_ids).delete()


def forget_sessions(workspace_id: UUID, sessions: Collection[str]) -> None:
    if sessions:
        Memory.objects.filter(agent__workspace=workspace_id, session__in=sessions).delete()


def forget_shared_facts(workspace_id: UUID, jobs: QuerySet[Job]) -> None:
    """Removes the facts that these jobs saved from the memory that all of an agent's runs share."""
    shared = Memory.objects.filter(agent__workspace=workspace_id, session="")
    if not shared.exists():
        return
    saved = []
    for spans in jobs.values_list("spans", flat=True).iterator(10):
        saved += [span["input"] for span in spans if span["kind"] == "memory" and span.get("access") == "write"]
    if not saved:
        return
    with transaction.atomic():
        for memory in shared.select_for_update(of=["self"]):
            facts = memory.content.get("facts", {})
            kept = {key: value for key, value in facts.items() if not _was_saved(key, value, saved)}
            if kept != facts:
                memory.content["facts"] = kept
                memory.save()


def _was_saved(key: str, value: str, saved: list[object]) -> bool:
    return any(isinstance(fact, dict) and (fact.get("key"), fact.get("value")) == (key, value) for fact in saved)
