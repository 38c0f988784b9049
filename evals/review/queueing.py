"""Puts answers into the review queue: from an evaluation, chosen jobs, a monitor or feedback. Each is there once.

The evaluators' verdicts are stored with them, as opinions, to be compared with people's labels. An answer is
`chosen_by_verdict` if it was queued because of its verdict, which would bias that comparison.

A `ReviewItem` is an entry in the queue, which a job has as `review`. A monitor scores an agent's production jobs, and a
`Score` is its result for one of them. In a run, a `position` identifies a case, and all its attempts share it.
"""

import random
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Annotated, Literal
from uuid import UUID

from django.db import transaction
from django.db.models import QuerySet
from pydantic import Field

from evals.production.feedback_series import FeedbackPeriod, feedback_in
from evals.production.monitoring.models import Score
from evals.review.agreement.opinions import Judged, note_opinions
from evals.review.models import ReviewItem
from evals.review.samples.models import note_draw
from evals.runs.models import Run
from evals.runs.results.models import AttemptResult, Graded, Result, attempts_of
from orchestrator.access.workspaces.models import Member
from orchestrator.errors import Invalid, NotFound
from orchestrator.jobs.models import Job, Traffic
from orchestrator.schemas import Count, Schema

MOST_AT_ONCE = 1000
# Monitors queue no job with this outcome once a workspace has this many items without a label.
# The limit for ungraded jobs is lower, so that a judge's outage leaves room for failures.
MOST_FROM_MONITORS = {"failed": 5000, "error": 5000, "ungraded": 1000}
_PICKS: dict[str, dict[str, object]] = {
    "sample": {},
    "failures": {"outcome__in": ("failed", "error")},
    "noVerdict": {"no_verdict": True},
}


class FromRun(Schema):
    pick: Literal["sample", "failures", "noVerdict"] = "sample"
    size: Annotated[Count, Field(le=MOST_AT_ONCE)] = Field(50, description="At most so many, drawn at random.")


class FromJobs(Schema):
    job_ids: Annotated[list[UUID], Field(min_length=1, max_length=MOST_AT_ONCE)]


@transaction.atomic
def queue_from_run(actor: Member, run: Run, data: FromRun) -> int:
    """Queues answers that are drawn at random from the run. Returns how many are new in the queue."""
    actor.workspace.lock()
    answers = _finished_answers(run)
    already_queued = set(answers.filter(job__review__isnull=False))
    drawn = list(answers.filter(id__in=_draw_answer_ids(run, data)))
    random.shuffle(drawn)
    # A retry or a re-score has new verdicts on answers that are queued already, whether they were drawn or not.
    queue_answers(run, list(already_queued - set(drawn)), chosen_by_verdict=True)
    queue_answers(run, drawn, chosen_by_verdict=data.pick != "sample")
    if data.pick == "sample":
        note_draw(run, drawn, already_queued)
    return len(set(drawn) - already_queued)


def _finished_answers(run: Run) -> QuerySet[Result] | QuerySet[AttemptResult]:
    """The answers of the cases that have all their attempts."""
    answers = attempts_of(run).filter(job__isnull=False)
    if run.repeats > 1:
        return answers.filter(position__in=run.results.values("position"))
    return answers


def _draw_answer_ids(run: Run, data: FromRun) -> list[int]:
    """Draws cases at random, and one attempt of each."""
    pool = _finished_answers(run).filter(**_PICKS[data.pick])
    if run.repeats > 1:  # an error is drawn only for a case that has nothing else
        answered = run.attempts.exclude(outcome="error").values("position")
        pool = pool.exclude(outcome="error", position__in=answered)
    # A sample is drawn from all cases, also those that are queued. Otherwise earlier picks would skew it.
    if data.pick != "sample":
        queued_positions = pool.filter(job__review__isnull=False).values_list("position", flat=True)
        pool = pool.exclude(position__in=queued_positions)
    ids_by_position: defaultdict[int, list[int]] = defaultdict(list)
    for position, answer_id in pool.values_list("position", "id"):
        ids_by_position[position].append(answer_id)
    positions = random.sample(list(ids_by_position), min(data.size, len(ids_by_position)))
    return [random.choice(ids_by_position[position]) for position in positions]


def answers_to_label(run: Run, names: Collection[str]) -> dict[str, Graded]:
    """For each case, the attempt that its result shows or, if that was an error, the first that was not."""
    results = {result.position: result for result in run.results.filter(job__isnull=False, name__in=names)}
    answers: dict[str, Graded] = {result.name: result for result in results.values()}
    shows_an_error = run.results.filter(name__in=names).exclude(job__error_kind="").values("position")
    for attempt in run.attempts.filter(position__in=shows_an_error).exclude(outcome="error").order_by("-attempt"):
        if attempt.position in results:
            answers[results[attempt.position].name] = attempt
    return answers


def queue_answers(run: Run, answers: Sequence[Graded], *, chosen_by_verdict: bool) -> list[ReviewItem]:
    """Queues the answers, and returns the item of each, whether it is new or not. The workspace must be locked."""
    queued = ReviewItem.objects.filter(job__in=[answer.job_id for answer in answers])
    if not chosen_by_verdict:
        queued.update(chosen_by_verdict=False)
    known: dict[UUID | None, ReviewItem] = {item.job_id: item for item in queued}
    case_results = run.results.filter(position__in=[answer.position for answer in answers]).select_related("case")
    results = {result.position: result for result in case_results}
    plan = run.dataset_version.plan
    items = []
    judged = []
    for answer in answers:
        result = results[answer.position]
        item = known.get(answer.job_id)
        if item is None:
            item = ReviewItem(
                workspace_id=run.workspace_id, job_id=answer.job_id, result=result, chosen_by_verdict=chosen_by_verdict
            )
        items.append(item)
        evaluators = plan.for_case(result.case.evaluators, result.case.expected is not None)
        judged.append(Judged(item.id, evaluators, answer, run.default_judge))
    ReviewItem.objects.bulk_create(item for item in items if item.job_id not in known)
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
    new_jobs = [job for job in jobs if not hasattr(job, "review")]
    _queue_new_jobs(actor, new_jobs, chosen_by_verdict=False)
    return len(new_jobs)


@transaction.atomic
def queue_from_feedback(actor: Member, data: FeedbackPeriod) -> int:
    """Queues the newest production runs that got negative feedback and are not queued yet. Returns how many.

    They count as `chosen_by_verdict`, because they are no fair sample either.
    """
    actor.workspace.lock()
    negative = feedback_in(actor, data).filter(is_negative=True, job__review=None)
    of_ended_jobs = negative.filter(job__status__in=(Job.Status.COMPLETED, Job.Status.FAILED))
    job_ids = list(of_ended_jobs.values_list("job", flat=True)[:MOST_AT_ONCE])
    jobs = list(Job.objects.filter(id__in=job_ids).select_related("score").defer("spans", "inputs", "output"))
    _queue_new_jobs(actor, jobs, chosen_by_verdict=True)
    return len(jobs)


def _queue_new_jobs(actor: Member, jobs: Sequence[Job], *, chosen_by_verdict: bool) -> None:
    judged = []
    for job in jobs:
        item = _queue_job(job, chosen_by_verdict=chosen_by_verdict)
        if hasattr(job, "score"):
            judged.append(_judged(item, job.score))
    note_opinions(actor.workspace_id, judged)


def note_score(score: Score) -> None:
    """Queues a production run that did not pass. One that is queued already gets its verdicts."""
    job = score.job
    item = ReviewItem.objects.filter(job=job).first()
    if item is None and score.outcome in MOST_FROM_MONITORS:
        waiting = ReviewItem.objects.filter(workspace=job.workspace_id, label=None)
        if waiting.count() < MOST_FROM_MONITORS[score.outcome]:
            item = _queue_job(job, chosen_by_verdict=True)
    if item:
        note_opinions(job.workspace_id, [_judged(item, score)])


def _queue_job(job: Job, *, chosen_by_verdict: bool) -> ReviewItem:
    columns = {"workspace_id": job.workspace_id, "chosen_by_verdict": chosen_by_verdict}
    item, _ = ReviewItem.objects.get_or_create(job=job, defaults=columns)
    return item


def _judged(item: ReviewItem, score: Score) -> Judged:
    return Judged(item.id, score.evaluators, score, score.default_judge)


def traces_with_a_label(traces: Collection[UUID]) -> set[UUID]:
    """Returns those of the traces whose answer someone has labelled, which must not be deleted for their age.

    A trace has its job's id, unless Setpoint did not start it. Its id is then the job's `external_trace`.
    """
    jobs = Job.objects.filter(review__label__isnull=False)
    own = jobs.filter(id__in=traces).values_list("id", flat=True)
    external = jobs.filter(external_trace__in=traces).values_list("external_trace", flat=True)
    return {trace_id for trace_id in [*own, *external] if trace_id}
