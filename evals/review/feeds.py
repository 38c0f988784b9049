"""How answers get into the review queue. Each is there once."""

import random
from collections.abc import Collection, Sequence
from typing import Annotated, Any, Literal, cast
from uuid import UUID

from django.db import transaction
from pydantic import Field

from evals.agreement.opinions import Judged, note_opinions
from evals.monitoring.models import Score
from evals.results.models import Result
from evals.review.models import ReviewItem
from evals.runs.models import Run
from orchestrator.errors import Invalid, NotFound
from orchestrator.jobs.models import Job, Traffic
from orchestrator.jobs.retention import keepers
from orchestrator.schemas import Count, Schema
from orchestrator.workspaces.models import Member

MOST_AT_ONCE = 1000
MOST_FROM_MONITORS = 5000  # open items in a workspace, beyond which monitors add no more
_PICKS: dict[str, dict[str, Any]] = {
    "sample": {},
    "failures": {"outcome__in": ("failed", "error"), "job__review": None},
    "noVerdict": {"no_verdict": True, "job__review": None},
}


class FromRun(Schema):
    pick: Literal["sample", "failures", "noVerdict"] = "sample"
    size: Annotated[Count, Field(le=MOST_AT_ONCE)] = Field(50, description="At most so many, drawn at random.")


class FromJobs(Schema):
    job_ids: Annotated[list[UUID], Field(min_length=1, max_length=MOST_AT_ONCE)]


@transaction.atomic
def queue_from_run(actor: Member, run: Run, data: FromRun) -> int:
    """Returns how many are new. A sample is drawn from all answers, or earlier picks would skew it."""
    actor.workspace.lock()
    answered = run.results.filter(job__isnull=False).select_related("case")
    known = list(answered.filter(job__review__isnull=False))
    queue_results(run, known, chosen_by_verdict=True)  # a retry or a re-score has new verdicts on them
    ids = list(answered.filter(**_PICKS[data.pick]).values_list("id", flat=True))
    drawn = list(answered.filter(id__in=random.sample(ids, min(data.size, len(ids)))))
    random.shuffle(drawn)
    queue_results(run, drawn, chosen_by_verdict=data.pick != "sample")
    return len(set(drawn) - set(known))


def queue_results(run: Run, results: Sequence[Result], *, chosen_by_verdict: bool) -> list[ReviewItem]:
    """The workspace must be locked. Returns the item of each, whether it is new or not."""
    queued = ReviewItem.objects.filter(job__in=[one.job_id for one in results])
    if not chosen_by_verdict:
        queued.update(chosen_by_verdict=False)
    known = {item.job_id: item for item in queued}
    shared = {"workspace_id": run.workspace_id, "chosen_by_verdict": chosen_by_verdict}
    items = [
        known.get(cast(UUID, one.job_id)) or ReviewItem(job_id=one.job_id, result=one, **shared) for one in results
    ]
    ReviewItem.objects.bulk_create(item for item in items if item.job_id not in known)
    plan = run.dataset_version.plan
    judged = [
        Judged(item.id, plan.for_case(one.case.evaluators, one.case.expected is not None), one, run.default_judge)
        for item, one in zip(items, results, strict=True)
    ]
    note_opinions(run.workspace_id, judged)
    return items


@transaction.atomic
def queue_jobs(actor: Member, data: FromJobs) -> int:
    actor.workspace.lock()
    jobs = list(actor.rows(Job).filter(id__in=data.job_ids).select_related("review", "score").defer("spans"))
    if len(jobs) < len(set(data.job_ids)):
        raise NotFound("No such job.")
    if any(job.traffic == Traffic.EVALUATION or job.is_active for job in jobs):
        raise Invalid.at(
            "jobIds", "Choose production runs or trials that have ended. An evaluation's page queues its own."
        )
    ReviewItem.objects.filter(job__in=jobs).update(chosen_by_verdict=False)
    new = [job for job in jobs if not hasattr(job, "review")]
    items = [ReviewItem.objects.get_or_create(job=job, defaults=_columns(job, False))[0] for job in new]
    note_opinions(
        actor.workspace_id,
        [_judged(item, job.score) for item, job in zip(items, new, strict=True) if hasattr(job, "score")],
    )
    return len(items)


def note_score(score: Score) -> None:
    """Queues a production run that failed. One that is queued already gets its verdicts."""
    job = score.job
    item = ReviewItem.objects.filter(job=job).first()
    if item is None and score.outcome in ("failed", "error"):
        waiting = ReviewItem.objects.filter(workspace=job.workspace_id, label=None)
        if waiting.count() < MOST_FROM_MONITORS:
            item = ReviewItem.objects.get_or_create(job=job, defaults=_columns(job, True))[0]
    if item:
        note_opinions(job.workspace_id, [_judged(item, score)])


def _columns(job: Job, chosen_by_verdict: bool) -> dict[str, Any]:
    return {"workspace_id": job.workspace_id, "chosen_by_verdict": chosen_by_verdict}


def _judged(item: ReviewItem, score: Score) -> Judged:
    return Judged(item.id, score.evaluators, score, score.default_judge)


def _labelled_among(traces: Collection[UUID]) -> set[UUID]:
    jobs = Job.objects.filter(review__label__isnull=False)
    return {
        trace
        for column in ("id", "external_trace")
        for trace in jobs.filter(**{f"{column}__in": traces}).values_list(column, flat=True)
    }


keepers.append(_labelled_among)
