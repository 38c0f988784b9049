"""The queue in which robots score the production runs that monitors have sampled.

`begin` reads the database and returns a Step, which runs on the event loop. The Step returns a Store: a function that
the robot calls in a transaction to save the result.

A monitor scores a fraction of an agent's production jobs, called runs here, and has a daily cap on what its judges may
cost. A `Score` row waits in the queue for each of them. A job has an `external_trace` if Setpoint did not make the
call, and knows it only from the spans that the agent sent.
"""

from collections.abc import Callable
from dataclasses import replace
from datetime import timedelta
from functools import partial

from django.db.models import QuerySet
from django.db.models.functions import Now
from django.utils import timezone

from evals.evaluators.base import Sample
from evals.evaluators.scoring.outcomes import Grade, grade_error
from evals.judges.budget import Costs
from evals.judges.grading import Grading, JudgeModels
from evals.judges.resolution import current_default
from evals.judges.samples import sample_of
from evals.production.monitoring.alerts import announce_cap_reached, check_level
from evals.production.monitoring.models import SKIPPED, Monitor, Score
from evals.production.monitoring.spending import reserve, settle
from orchestrator.jobs.models import Job
from orchestrator.outbound.client import Network
from orchestrator.robots.queues import INTERNAL_ERROR, Queue, Step, Store, store_only, wait_then
from orchestrator.traces.models import ReceivedTrace
from orchestrator.traces.summaries import with_latest_spans
from orchestrator.traces.waiting import SpanDeadline

POSTPONE_BY = timedelta(seconds=1)
WAIT_FOR_A_ROOT = timedelta(minutes=2)  # for an external trace's root span, counted from its latest span

listeners: list[Callable[[Score], None]] = []  # called in the transaction that stores a score


class Scores(Queue[Score]):
    model = Score
    lane_column = "agent_id"
    network = Network()  # its own, so that a judge's rate limit pauses no production run

    def waiting(self) -> QuerySet[Score]:
        due = Score.objects.filter(not_before__lte=timezone.now(), lease_id=None)
        return due.filter(job__status__in=(Job.Status.COMPLETED, Job.Status.FAILED)).order_by("not_before")

    def begin(self, row: Score) -> Step:
        monitor = Monitor.objects.select_related("agent__workspace").get(agent=row.agent_id)
        workspace = monitor.agent.workspace
        store = partial(_store, row, monitor)
        row.specs = monitor.evaluators
        row.default_judge = current_default(workspace)
        row.scored_at = timezone.now()
        job = with_latest_spans(row.job)
        sample = sample_of(job)
        if not monitor.enabled:
            return store_only(partial(store, Grade(SKIPPED, None)))
        if _waits_for_spans(row, sample):
            return store_only(partial(_postpone, row))
        if job.error_kind:
            return store_only(partial(store, grade_error(row.evaluators, sample)))
        if job.external_trace and (job.output is None or not _has_root_span(sample)):
            return store_only(partial(store, _no_verdict("Its trace has no root span, or shows no answer.")))
        grading = Grading(row.evaluators, sample, JudgeModels(workspace, row.default_judge, self.network))
        begin_judging = partial(self._begin_judging, row, monitor, grading)
        if grading.has_unwritten_questions:
            return wait_then(grading.write_questions, begin_judging)
        return begin_judging()

    def _begin_judging(self, row: Score, monitor: Monitor, grading: Grading) -> Step:
        # `questions` are what judge models have to be asked. `reserve` sets their estimated cost aside, and returns
        # False if that does not fit under the cap or is not known.
        if not grading.questions or reserve(monitor, row, grading.questions):
            return _judge(row, monitor, grading)
        # Runs that are being judged may cost less than was reserved for them, and leave room for this one.
        if self.held().filter(agent=row.agent_id, reservation__isnull=False).exists():
            return store_only(partial(_postpone, row))
        return _check_without_judges(row, monitor, grading)

    def give_up(self, row: Score) -> None:
        """Called when the robot that held the row has died."""
        _store_no_verdict(row, "Its robot stopped while judging it.")

    def fail(self, row: Score) -> None:
        """Called when scoring the row, or storing its score, raised an exception."""
        _store_no_verdict(row, INTERNAL_ERROR)


def _store_no_verdict(score: Score, reason: str) -> None:
    score.refresh_from_db()
    score.scored_at = timezone.now()
    unknown_cost = [None]  # a judge may have been called
    _store(score, Monitor.objects.get(agent=score.agent_id), _no_verdict(reason), unknown_cost)


def _waits_for_spans(score: Score, sample: Sample) -> bool:
    job = score.job
    trace = sample.trace
    if trace.gap is None:
        return False
    if job.external_trace:
        received = ReceivedTrace.objects.filter(workspace=job.workspace_id, trace_id=job.external_trace)
        return received.filter(received_at__gt=Now() - WAIT_FOR_A_ROOT).exists()
    if not any(evaluator.needs_trace for evaluator in score.evaluators):
        return False
    deadline = SpanDeadline.of(trace.own, waiting_since=job.created_at.timestamp())
    return not deadline.ends_the_wait(trace, timezone.now().timestamp())


def _has_root_span(sample: Sample) -> bool:
    """Whether the top span of an external trace has arrived.

    A span of an agent counts as the root, since its parent may be in a service that sends its spans elsewhere.
    """
    root = next(span for span in sample.trace.spans if "received" in span)
    is_an_agent = root["kind"] == "agent" or root["attributes"].get("gen_ai.operation.name") == "invoke_agent"
    # "request" is set if the span is below the request span that `sample_of` puts above the spans without a parent. It
    # is None if the span names a parent that has not arrived.
    return root["request"] is not None or is_an_agent


def _no_verdict(reason: str) -> Grade:
    return Grade("ungraded", None, [{"type": "monitor", "outcome": "none", "score": None, "reason": reason}])


async def _judge(score: Score, monitor: Monitor, grading: Grading) -> Store:
    await grading.complete()
    return partial(_store, score, monitor, grading.grade(), grading.costs)


def _postpone(score: Score) -> None:
    Score.objects.filter(id=score.id).update(not_before=timezone.now() + POSTPONE_BY)


async def _check_without_judges(score: Score, monitor: Monitor, grading: Grading) -> Store:
    """Runs only the checks that cost nothing, once the daily cap is reached. They can still fail the run."""
    grading.skip_judges("The daily cap is reached.")
    await grading.complete()
    return partial(_store_past_the_cap, score, monitor, grading.grade())


def _store_past_the_cap(score: Score, monitor: Monitor, grade: Grade) -> None:
    _store(score, monitor, grade if grade.outcome == "failed" else replace(grade, outcome=SKIPPED))
    announce_cap_reached(monitor)


def _store(score: Score, monitor: Monitor, grade: Grade, costs: Costs = ()) -> None:
    monitor.lock()
    settle(monitor, score, costs)  # replaces the reserved cost with the real one
    score.outcome = grade.outcome
    score.points = grade.points or 0
    score.verdicts = grade.verdicts
    score.not_before = None
    score.lease_id = None
    score.save()
    for listener in listeners:
        listener(score)
    check_level(monitor)  # sends an alert if the recent average has fallen below the monitor's threshold


SCORES = Scores()
