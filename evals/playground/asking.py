"""What robots do in a playground: ask a variant, grade its answer as a run would, and store it.

A row that is deleted meanwhile, as by a new round or an erase, stores nothing.
"""

from dataclasses import dataclass, field
from decimal import Decimal
from functools import partial

from django.db import transaction
from django.db.models import QuerySet

from agents.invocation.invoke import build_invoker
from evals.datasets.models import VersionCase
from evals.engine.attempts import Attempt, State
from evals.engine.call_costs import costs_of, savings_of
from evals.engine.span_waits import SpanWaits
from evals.evaluators.scoring.outcomes import UNGRADED, Grade
from evals.evaluators.scoring.plan import Plan
from evals.judges.budget import known_total
from evals.judges.estimates import cost_of_large_calls
from evals.judges.grading import JudgeModels
from evals.judges.spending import wait_for_room
from evals.playground.answers import answer_columns, failure_columns
from evals.playground.cases import source_case
from evals.playground.models import SOURCE_POSITION, WAITING, Playground, Stage, VariantAnswer
from evals.playground.setups import Setup, Setups
from evals.runs.tool_responses import require_targets_are_sent
from orchestrator.calls.cache.caching import Caching
from orchestrator.calls.call import Call, Invoke
from orchestrator.calls.failures import ErrorKind
from orchestrator.errors import Invalid, Refusal
from orchestrator.jobs.erased import is_erased
from orchestrator.outbound.client import Network
from orchestrator.robots.clock import REAL_CLOCK
from orchestrator.robots.queues import INTERNAL_ERROR, NextStep, Queue, Step, store_only, wait_then
from orchestrator.robots.slots import Slots


class Answers(Queue[VariantAnswer]):
    model = VariantAnswer
    lane_column = "playground_id"
    slots = Slots(shared=20, assured=5, spare=100)
    idle_seconds = 0.2  # someone is watching
    network = Network()  # its own, so that a rate limit pauses no production run

    def waiting(self) -> QuerySet[VariantAnswer]:
        return VariantAnswer.objects.filter(outcome=WAITING, lease_id=None).order_by("id")

    def begin(self, row: VariantAnswer) -> Step:
        try:
            asking = Asking.of(row, self.network)
        except Refusal as refusal:
            return store_only(partial(_store, row, failure_columns(refusal.message)))
        return asking.begin()

    def give_up(self, row: VariantAnswer) -> None:
        _store_lost_call(row, "The robot stopped while it was asking for this answer.")

    def fail(self, row: VariantAnswer) -> None:
        _store_lost_call(row, INTERNAL_ERROR)


@dataclass
class Asking:
    """One row on its way. A method that returns a Step may use the database, and an async one must not."""

    row: VariantAnswer
    setups: Setups
    setup: Setup
    invoke: Invoke
    judge_models: JudgeModels
    attempt: Attempt
    span_waits: SpanWaits = field(init=False)

    def __post_init__(self) -> None:
        self.span_waits = SpanWaits(self.playground.workspace_id, REAL_CLOCK)

    @classmethod
    def of(cls, row: VariantAnswer, network: Network) -> "Asking":
        """Raises a Refusal if the variant cannot be asked this case."""
        playground = row.playground
        caching = Caching(playground.workspace_id, attempt=1)  # before the case is read, so that an erase is noticed
        case = row.case or source_case(playground)
        if case is None or is_erased(case.inputs):
            raise Invalid("These inputs were erased.")
        setups = Setups(playground)
        setup = setups.of(row.variant.settings)
        # Starting the round checked this too, but a hand-off may have another live version by now.
        require_targets_are_sent([setup.target], [(case.name, case.tool_responses)])
        judge_models = JudgeModels(playground.workspace, setups.default_judge, network)
        invoke = build_invoker(setup.target, network)
        attempt = _attempt_at(row, case, None if _is_timed(playground, case) else caching)
        attempt.prepare_call(judge_models)
        return cls(row, setups, setup, invoke, judge_models, attempt)

    @property
    def playground(self) -> Playground:
        return self.setups.playground

    def begin(self) -> Step:
        # Most waits are for the concurrency, and this finds that out without a lock.
        if self._in_flight() < self.playground.concurrency and self._take_a_place():
            return self._ask_the_variant()
        return wait_then(wait_for_room, self.begin)

    @transaction.atomic
    def _take_a_place(self) -> bool:
        """Whether the concurrency and the cap allow this call now. If the cap never will, this stops the round."""
        playground = self.playground
        playground.lock()
        budget = playground.budget
        if budget.exhausted:
            stop_round(playground, budget.exhausted)
            return False
        budget.in_flight = self._in_flight()
        if budget.allowance is not None and budget.highest_cost is None:
            budget.first_guess = self._first_guess()
        if budget.in_flight >= playground.concurrency or not budget.allows_a_call():
            return False
        return bool(ANSWERS.held().filter(id=self.row.id).update(stage=Stage.ASKING))

    def _in_flight(self) -> int:
        # With the playground in the query, SQLite would read all of its answers, and not only those that are held.
        being_asked = ANSWERS.held().filter(stage=Stage.ASKING).values_list("playground", flat=True)
        return list(being_asked).count(self.playground.id)

    def _first_guess(self) -> Decimal | None:
        try:
            return cost_of_large_calls(self.setups.billed_models(self.setup.target))
        except Invalid:
            return None

    async def _ask_the_variant(self) -> NextStep:
        call = self.attempt.new_call()
        await self.invoke(call)
        self.attempt.take_answer(call)
        return NextStep(self._check)

    def _check(self) -> Step:
        version = self.playground.dataset_version
        if version is None or self.row.case_id is None:  # a job's inputs are no case, so nothing grades them
            return self._finish(UNGRADED)
        return self._check_with(version.plan)

    def _check_with(self, plan: Plan) -> Step:
        attempt = self.attempt
        if attempt.state is State.NEEDS_SPANS:
            self.span_waits.collect()
        if attempt.state is State.NEEDS_CHECKS:
            self._run_checks(plan)
        if attempt.state is State.NEEDS_SPANS:
            return wait_then(wait_for_room, self._check)
        if attempt.state is State.NEEDS_JUDGES:
            return wait_then(attempt.ask_judges, self._check)
        assert attempt.grade
        return self._finish(attempt.grade)

    def _run_checks(self, plan: Plan) -> None:
        self.attempt.check(plan, self.judge_models)
        if self.attempt.state is State.NEEDS_SPANS:  # of an HTTP agent that it handed off to
            self.span_waits.add(self.attempt)

    def _finish(self, grade: Grade) -> Step:
        call = self.attempt.call
        assert call
        self._pay(call)
        return store_only(partial(_store, self.row, answer_columns(call, grade) | {"setup": self.setup.digest}))

    @transaction.atomic
    def _pay(self, call: Call) -> None:
        """Adds the calls' cost to the round, and frees their place."""
        playground = self.playground
        playground.lock()
        if not VariantAnswer.objects.filter(id=self.row.id, stage=Stage.ASKING).update(stage=Stage.PAID):
            return
        costs = costs_of(call)
        savings = savings_of(call)
        if self.attempt.grading:
            costs += self.attempt.grading.costs
            savings += self.attempt.grading.savings
        playground.add_costs(costs, savings)
        if known_total(savings):
            playground.change(saved=playground.saved_cost + known_total(savings))
        if call.error_kind == ErrorKind.SETUP:  # such as a bad key, with which the variant's other calls would fail too
            _not_yet_asked(playground).filter(variant=self.row.variant_id).delete()


def _is_timed(playground: Playground, case: VersionCase) -> bool:
    """Whether a check needs the answer's duration. A cached answer has none, so it would never get that verdict."""
    version = playground.dataset_version
    if version is None or case.position == SOURCE_POSITION:
        return False
    evaluators = version.plan.for_case(case.evaluators, case.expected is not None)
    return any(evaluator.reads_duration for evaluator in evaluators)


def _attempt_at(row: VariantAnswer, case: VersionCase, caching: Caching | None) -> Attempt:
    return Attempt(
        pending_id=row.id,
        case_id=case.id,
        position=case.position,
        number=1,
        deaths=0,
        earlier_verdicts=None,
        name=case.name,
        digest=case.digest,
        tags=case.tags,
        inputs=case.inputs,
        expected=case.expected,
        metadata=case.metadata,
        specs=case.evaluators,
        turns=case.turns,
        tool_responses=case.tool_responses,
        simulate=case.simulate,
        caching=caching,
    )


def _store(row: VariantAnswer, columns: dict[str, object]) -> None:
    for name, value in columns.items():
        setattr(row, name, value)
    row.save(update_fields=columns)


def _store_lost_call(row: VariantAnswer, message: str) -> None:
    if VariantAnswer.objects.filter(id=row.id, stage=Stage.ASKING).exists():
        row.playground.lock()
        _pay_for_a_lost_call(row.playground)
    _store(row, failure_columns(message))


def _pay_for_a_lost_call(playground: Playground) -> None:
    """A call whose reply is lost may have been paid for. It counts as much as the most expensive one so far."""
    playground.add_costs([Decimal(playground.dearest or 0)])


def drop_answers(playground: Playground, answers: QuerySet[VariantAnswer]) -> None:
    """Deletes some answers of a locked playground. The calls in flight among them still count for the round."""
    for _ in range(answers.filter(outcome=WAITING, stage=Stage.ASKING).count()):
        _pay_for_a_lost_call(playground)
    answers.delete()


def _not_yet_asked(playground: Playground) -> QuerySet[VariantAnswer]:
    """The waiting rows for which no call is in flight, and no answer is about to be stored."""
    return playground.answers.filter(outcome=WAITING, stage=Stage.NOT_ASKED)


def stop_round(playground: Playground, reason: str) -> None:
    """Takes a locked playground's cases out of the queue. Calls in flight are paid for, so they finish."""
    dropped, _ = _not_yet_asked(playground).delete()
    if dropped:
        playground.change(stop_reason=reason)


ANSWERS = Answers()
