"""What robots do with a diagnosis. It goes through the queue once for each call to the model.

The calls come one after another, since each is told the causes that the earlier ones found.
"""

from decimal import Decimal
from functools import partial

from django.db.models import QuerySet

from evals.evaluators.base import NoVerdict, Verdict
from evals.evaluators.failure_causes import CauseFinder, assign_causes, question_about
from evals.judges.estimates import estimate_cost
from evals.judges.grading import JudgeModels, Question
from evals.review.diagnoses.batches import Batch, next_batch
from evals.review.diagnoses.models import Diagnosis
from evals.runs.models import Status
from orchestrator.outbound.client import Network
from orchestrator.robots.queues import INTERNAL_ERROR, Queue, Step, Store, store_only
from orchestrator.web.pages.formats import money


class Diagnoses(Queue[Diagnosis]):
    model = Diagnosis
    lane_column = "workspace_id"
    network = Network()  # its own, so that the model's rate limit pauses no production run

    def waiting(self) -> QuerySet[Diagnosis]:
        return Diagnosis.objects.filter(status=Status.RUNNING, lease_id=None).order_by("id")

    def begin(self, row: Diagnosis) -> Step:
        finder = CauseFinder(model=row.model_to_ask)
        try:
            judge = JudgeModels(row.workspace, row.default_judge, self.network).resolve(finder.model_to_ask)
        except NoVerdict as problem:
            return store_only(partial(_stop, row, str(problem)))
        batch = next_batch(row)
        question = Question(finder, judge, question_about(batch.descriptions, row.causes))
        estimate = estimate_cost([question], row.workspace, row.default_judge)
        obstacle = _obstacle_in_cap(row, estimate)
        if obstacle:
            return store_only(partial(_stop, row, obstacle))
        is_still_wanted = self.held().filter(id=row.id, status=Status.RUNNING).update(estimate=estimate)
        return _ask(row, question, batch) if is_still_wanted else store_only(lambda: None)

    def give_up(self, row: Diagnosis) -> None:
        _lose_call(row, "A robot stopped while it was asking the model.")

    def fail(self, row: Diagnosis) -> None:
        _lose_call(row, INTERNAL_ERROR)


def _obstacle_in_cap(diagnosis: Diagnosis, estimate: Decimal | None) -> str | None:
    budget = diagnosis.budget
    if budget.allowance is None or budget.exhausted:
        return budget.exhausted
    if estimate is None:
        return f"The price of {diagnosis.model} is not known, so the spending cap cannot be kept."
    if budget.spent + estimate > budget.allowance:
        return f"The next call would cost about {money(estimate)}, which is more than its spending cap has left."
    return None


async def _ask(diagnosis: Diagnosis, question: Question, batch: Batch) -> Store:
    return partial(_store_reply, diagnosis, batch, await question.ask())


def _store_reply(diagnosis: Diagnosis, batch: Batch, verdict: Verdict) -> None:
    record = verdict.judge
    assert record
    diagnosis.lock()
    diagnosis.add_costs([record["cost"]])
    diagnosis.change(estimate=None)
    if verdict.outcome == "none":
        _stop(diagnosis, verdict.reason)
        return
    assignment = assign_causes(record["replies"][-1], record["prompt"], len(batch.descriptions), diagnosis.causes)
    for number, ids in enumerate(batch.failure_ids, start=1):
        diagnosis.failures.filter(id__in=ids).update(was_read=True, cause=assignment.cause_by_failure.get(number))
    is_done = not diagnosis.failures.filter(was_read=False).exists()
    diagnosis.change(causes=assignment.causes, status=Status.COMPLETED if is_done else diagnosis.status)


def _lose_call(diagnosis: Diagnosis, reason: str) -> None:
    """`estimate` is set while a call is in flight. One whose reply is lost may have been paid for, so it counts."""
    diagnosis.lock()
    if diagnosis.estimate:
        diagnosis.add_costs([Decimal(diagnosis.estimate)])
        diagnosis.change(estimate=None)
    _stop(diagnosis, reason)


def _stop(diagnosis: Diagnosis, reason: str) -> None:
    diagnosis.lock()
    if diagnosis.is_running:
        diagnosis.change(status=Status.FAILED, error=reason)


DIAGNOSES = Diagnoses()
