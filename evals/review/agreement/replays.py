"""Replays: running a changed evaluator on the labelled answers that the old one judged, to see if it agrees better.

A `Check` is an evaluator with all its settings, and an `Opinion` is its verdict on one answer. Robots work through the
waiting opinions as a queue.

An opinion's `of` is its check, and its `item` is the answer in the review queue. Its outcome is "none" if there is no
verdict. A check's `digest` is a hash of its settings. A `ReplayRun` records one replay's spending, and keeps
that under its cap. A `Grading` runs evaluators on one answer, and its `questions` are the prompts for judge models.
"""

import asyncio
import math
from dataclasses import dataclass
from decimal import Decimal
from functools import partial
from uuid import UUID

from django.db import transaction
from django.db.models import QuerySet
from pydantic import Field

from evals.evaluators.base import Evaluator
from evals.evaluators.registry import Spec, stored_spec
from evals.judges.budget import Costs
from evals.judges.estimates import SAMPLED_FOR_AN_ESTIMATE, estimate_cost
from evals.judges.grading import Grading, JudgeModels
from evals.judges.resolution import current_default, require_price, resolve_judge
from evals.judges.samples import sample_of
from evals.judges.spending import wait_for_room
from evals.review.agreement.models import WAITING, Check, Opinion
from evals.review.agreement.opinions import check_for, digest_of
from evals.review.models import ReviewItem
from orchestrator.access.audit.models import audit
from orchestrator.access.workspaces.models import Member
from orchestrator.errors import Conflict, Invalid
from orchestrator.outbound.client import Network
from orchestrator.robots.queues import INTERNAL_ERROR, Queue, Step, Store, store_only, wait_then
from orchestrator.schemas import Number, Schema
from orchestrator.web.waiting import wait_for

MOST_REPLAYED = 2000  # the latest labels


class Replay(Schema):
    evaluator: Spec
    max_cost: Number | None = Field(None, description="In dollars. Answers beyond it get no verdict.")


@dataclass(frozen=True)
class ReplayEstimate:
    answers: int
    cost: Decimal | None  # None if the judge has no known price


def estimate_replay(actor: Member, old: Check, data: Replay) -> ReplayEstimate:
    """Estimates a replay's cost, from the judge's questions about a sample of the answers."""
    evaluator = _usable_evaluator(actor, data)
    default = current_default(actor.workspace)
    items = _items_to_judge(old, digest_of(evaluator, default))
    if not items or not evaluator.model_to_ask:
        return ReplayEstimate(len(items), Decimal(0))
    sampled_items = items[:: math.ceil(len(items) / SAMPLED_FOR_AN_ESTIMATE)]
    judge_models = JudgeModels(actor.workspace, default, REPLAYS.network)
    sampled = ReviewItem.objects.filter(id__in=sampled_items).select_related("job", "result__case")
    gradings = [
        Grading([evaluator], sample_of(item.job, item.expected, item.metadata), judge_models) for item in sampled
    ]
    if any(grading.has_unwritten_questions for grading in gradings):
        wait_for(partial(_write_questions, gradings))
    questions = [question for grading in gradings for question in grading.questions]
    cost = estimate_cost(questions, actor.workspace, default)
    return ReplayEstimate(len(items), None if cost is None else round(cost * len(items) / len(sampled_items), 9))


async def _write_questions(gradings: list[Grading]) -> None:
    await asyncio.gather(*(grading.write_questions() for grading in gradings))


def start_replay(actor: Member, old: Check, data: Replay) -> Check:
    """Queues the answers for the changed evaluator, and returns its check.

    Verdicts that the new check has already given are kept. Those that are missing are asked for again.
    """
    estimate = estimate_replay(actor, old, data)
    evaluator = stored_spec(data.evaluator)
    with transaction.atomic():
        actor.workspace.lock()
        default = current_default(actor.workspace)
        new = check_for(actor.workspace_id, evaluator, default)
        if new == old:
            raise Invalid.at("evaluator", "Change the rubric, the model or a setting first.")
        if new.opinions.filter(outcome=WAITING).exists():
            raise Conflict("A replay of this evaluator is going. Stop it, or wait for its end.", code="replay_going")
        items = _items_to_judge(old, new.digest)
        new.change(based_on=old, spec=data.evaluator, default_judge=default)
        replay = new.replay_runs.create(answers=len(items), estimate=estimate.cost, max_cost=data.max_cost)
        new.opinions.filter(item__in=items).update(outcome=WAITING, replay=replay, is_being_judged=False)
        opinions = (Opinion(of=new, item_id=item, replay=replay) for item in items)
        Opinion.objects.bulk_create(opinions, ignore_conflicts=True)
        audit(actor, "check.replayed", f"{new} on {len(items):,} answers")
        REPLAYS.wake()
    return new


@transaction.atomic
def stop_replay(check: Check) -> None:
    """Ends the check's replay. Calls in flight are paid for, so their verdicts and their cost are still stored."""
    if not check.opinions.filter(outcome=WAITING).exists():
        raise Conflict("No replay of this check is going.")
    not_asked = check.opinions.filter(outcome=WAITING, is_being_judged=False)
    not_asked.update(outcome="none", reason="The replay was stopped.", lease_id=None)


def _usable_evaluator(actor: Member, data: Replay) -> Evaluator:
    evaluator = stored_spec(data.evaluator)
    if evaluator.model_to_ask:
        try:
            judge = resolve_judge(evaluator.model_to_ask.name, actor.workspace, current_default(actor.workspace))
        except Conflict as refusal:
            raise Invalid.at("evaluator.model", refusal.message) from None
        if data.max_cost is not None:
            require_price(*judge)
    return evaluator


def _items_to_judge(old: Check, new_digest: str) -> list[UUID]:
    """The ids of the old check's latest labelled answers on which the new check has no verdict yet."""
    labelled = old.opinions.filter(item__label__isnull=False).order_by("-item__labelled_at")
    # Until the evaluator is edited, the new check is the old one. Its estimate should then be for all the answers.
    opinions = Opinion.objects.filter(of__workspace=old.workspace_id, of__digest=new_digest).exclude(of=old)
    already_judged = set(opinions.exclude(outcome="none").values_list("item", flat=True))
    return [item for item in labelled.values_list("item", flat=True)[:MOST_REPLAYED] if item not in already_judged]


# A robot calls `begin` for each row that it claims. That returns a Step, a coroutine that does not use the database.
# The Step returns a Store, a function that saves the result. `give_up` is called if the row's robot died, and `fail`
# after an exception.
class Replays(Queue[Opinion]):
    model = Opinion
    lane_column = "of_id"
    network = Network()  # its own, so that a judge's rate limit pauses no production run

    def waiting(self) -> QuerySet[Opinion]:
        waiting = Opinion.objects.filter(outcome=WAITING, lease_id=None).order_by("id")
        return waiting.select_related("of__workspace", "item__job", "item__result__case")

    def held(self) -> QuerySet[Opinion]:
        return super().held().filter(outcome=WAITING)

    def begin(self, row: Opinion) -> Step:
        check = row.of
        item = row.item
        judge_models = JudgeModels(check.workspace, check.default_judge, self.network)
        grading = Grading([check.evaluator], sample_of(item.job, item.expected, item.metadata), judge_models)
        begin_judging = partial(self._begin_judging, row, grading)
        if grading.has_unwritten_questions:
            return wait_then(grading.write_questions, begin_judging)
        return begin_judging()

    def _begin_judging(self, row: Opinion, grading: Grading) -> Step:
        if not grading.questions:
            return _judge(row, grading)
        with transaction.atomic():
            has_room = True
            replay = row.replay
            if replay and replay.max_cost is not None:
                replay.lock()
                if replay.budget.exhausted:
                    return store_only(partial(_store, row, "none", f"The replay stopped. {replay.budget.exhausted}"))
                in_flight = replay.opinions.filter(outcome=WAITING, is_being_judged=True).count()
                has_room = replay.has_room_for(grading, in_flight, row.of.workspace, row.of.default_judge)
            may_ask = has_room and self.held().filter(id=row.id).update(is_being_judged=True)
        return _judge(row, grading) if may_ask else _put_back()

    def give_up(self, row: Opinion) -> None:
        _store_no_verdict(row, "Its robot stopped while judging it.")

    def fail(self, row: Opinion) -> None:
        _store_no_verdict(row, INTERNAL_ERROR)


def _store_no_verdict(opinion: Opinion, reason: str) -> None:
    was_asked = Opinion.objects.filter(id=opinion.id, is_being_judged=True).exists()
    costs = [None] if was_asked else []  # None is a cost that is not known
    _store(opinion, "none", reason, costs)


async def _put_back() -> Store:
    await wait_for_room()
    return lambda: None


async def _judge(opinion: Opinion, grading: Grading) -> Store:
    await grading.complete()
    (verdict,) = grading.grade().verdicts
    return partial(_store, opinion, verdict["outcome"], verdict["reason"], grading.costs)


def _store(opinion: Opinion, outcome: str, reason: str, costs: Costs = ()) -> None:
    Opinion.objects.filter(id=opinion.id).update(outcome=outcome, reason=reason, is_being_judged=False)
    replay = opinion.replay
    if replay is None or not costs:
        return
    replay.lock()
    replay.add_costs(costs)


REPLAYS = Replays()
