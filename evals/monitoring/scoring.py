"""Robots score the sampled production runs."""

from datetime import timedelta
from functools import partial

from django.db.models import QuerySet
from django.utils import timezone

from evals.evaluators.base import Sample
from evals.evaluators.judge import LlmJudge
from evals.judges.grading import Bench, Grading
from evals.judges.resolution import current_default
from evals.judges.samples import sample_of
from evals.monitoring.alerts import check_level
from evals.monitoring.models import SKIPPED, Monitor, Score
from evals.monitoring.spending import Reservation, reserve, settle
from evals.review.feeds import note_score
from evals.scoring.outcomes import Grade, grade_error
from orchestrator.jobs.models import Job
from orchestrator.outbound.client import Network
from orchestrator.robots.queues import Queue, Step, Store, at_once
from orchestrator.storage.records import time_of
from orchestrator.traces.trace import remote_calls

MOMENT = timedelta(seconds=1)
LONGEST_FOREIGN_TRACE = timedelta(minutes=2)


class Scores(Queue[Score]):
    model = Score
    network = Network()  # its own, so that a judge's rate limit pauses no production run

    def waiting(self) -> QuerySet[Score]:
        due = Score.objects.filter(not_before__lte=timezone.now(), lease_id=None)
        return due.filter(job__status__in=(Job.Status.COMPLETED, Job.Status.FAILED)).order_by("not_before")

    def begin(self, row: Score) -> Step:
        monitor = Monitor.objects.select_related("agent__workspace").get(agent=row.agent_id)
        workspace, sample = monitor.agent.workspace, sample_of(row.job)
        row.specs, row.default_judge = monitor.evaluators, current_default(workspace)
        if not monitor.enabled:
            return at_once(partial(_skip, row))
        if _waits_for_spans(row, sample):
            return at_once(partial(_put_off, row))
        row.job.refresh_from_db()  # a received trace's job changes with its spans
        sample, reservation = sample_of(row.job), None
        if any(isinstance(one, LlmJudge) for one in row.evaluators) and not (reservation := reserve(monitor, row)):
            # Also a run that needs no judge is skipped, or the sample would no longer be a fair one.
            return at_once(partial(_put_off if self._others_may_free_some(row) else _skip, row))
        if row.job.error_kind or row.job.output is None:
            return at_once(partial(_store, row, monitor, grade_error(row.evaluators, sample), reservation, None))
        grading = Grading(row.evaluators, sample, Bench(workspace, row.default_judge, self.network))
        return _judge(row, monitor, grading, reservation)

    def give_up(self, row: Score) -> None:
        verdict = {"type": "monitor", "outcome": "none", "score": None, "reason": "Its robot stopped while judging it."}
        _store(row, Monitor.objects.get(agent=row.agent_id), Grade("ungraded", None, [verdict]), None, None)

    def _others_may_free_some(self, row: Score) -> bool:
        return self.held().filter(agent=row.agent_id, reserves=True).exists()


def _waits_for_spans(score: Score, sample: Sample) -> bool:
    now, trace = timezone.now(), sample.trace
    if trace.gap is None:
        return False
    if score.job.external_trace:
        return now < time_of(score.job.id) + LONGEST_FOREIGN_TRACE
    deadlines = (span["end"] / 1e6 + float(span["traceWait"]) for span in remote_calls(trace.own))
    return any(one.needs_trace for one in score.evaluators) and now.timestamp() < max(deadlines, default=0)


async def _judge(score: Score, monitor: Monitor, grading: Grading, reservation: Reservation | None) -> Store:
    await grading.ask_judges()
    return partial(_store, score, monitor, grading.grade(), reservation, grading)


def _put_off(score: Score) -> None:
    Score.objects.filter(id=score.id).update(not_before=timezone.now() + MOMENT)


def _skip(score: Score) -> None:
    Score.objects.filter(id=score.id).update(not_before=None, outcome=SKIPPED)


def _store(
    score: Score, monitor: Monitor, grade: Grade, reservation: Reservation | None, grading: Grading | None
) -> None:
    monitor.lock()
    if reservation:
        answered = any(verdict.get("judge", {}).get("replies") for verdict in grade.verdicts)
        settle(monitor, reservation, grading.costs if grading else [], answered=answered)
    score.outcome, score.points, score.verdicts = grade.outcome, grade.points or 0, grade.verdicts
    score.not_before, score.lease_id, score.reserves = None, None, False
    score.save()
    note_score(score)
    check_level(monitor)


SCORES = Scores()
