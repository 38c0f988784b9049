"""What robots do with an optimisation's tasks. Each result is stored by itself, so a dead robot loses little."""

import asyncio
from decimal import Decimal
from functools import partial

from django.db import transaction
from django.db.models import QuerySet

from evals.evaluators.base import NoVerdict
from evals.judges.budget import known_total
from evals.judges.spending import wait_for_room
from evals.optimising import planning
from evals.optimising.calls import Ending, ProposerCall, Trial
from evals.optimising.models import Optimisation, OptimisationTask
from evals.optimising.records import History, Progress
from evals.runs.models import Status
from orchestrator.errors import Refusal
from orchestrator.outbound.client import Network
from orchestrator.robots.queues import INTERNAL_ERROR, NextStep, Queue, Step, Store, store_only

Kind = OptimisationTask.Kind
State = OptimisationTask.State
MOST_DEATHS = 3
MOST_OUTAGES_IN_A_ROW = 5


class Optimisations(Queue[OptimisationTask]):
    model = OptimisationTask
    lane_column = "optimisation_id"
    network = Network()  # its own, so that a rate limit that it meets pauses no production run

    def waiting(self) -> QuerySet[OptimisationTask]:
        return OptimisationTask.objects.filter(state=State.WAITING, lease_id=None).order_by("id")

    def begin(self, row: OptimisationTask) -> Step:
        optimisation = row.optimisation
        if row.kind == Kind.PLAN:
            if optimisation.best_round:
                return store_only(partial(_store_plan, row, None))
            return _plan(row, planning.history_of(optimisation))
        try:
            work = Trial(row, self.network) if row.kind == Kind.TRIAL else ProposerCall(row, self.network)
        except (Refusal, NoVerdict) as problem:  # as when a connection was removed
            return store_only(partial(_store, row, Ending(stop_reason=str(problem))))
        if not self._reserve(row, work.most_calls):
            return _put_back(row)
        return _answer(row, work) if isinstance(work, Trial) else _propose(row, work)

    @transaction.atomic
    def _reserve(self, task: OptimisationTask, calls: int) -> bool:
        """Counts the calls against the limits, if those allow them now. If they never will, the optimisation stops."""
        optimisation = task.optimisation
        optimisation.lock()
        budget = optimisation.budget
        budget.in_flight = optimisation.tasks.filter(state=State.WAITING, calls_in_flight__gt=0).count()
        has_calls_left = optimisation.calls + calls <= optimisation.max_calls
        if budget.exhausted:
            planning.stop(optimisation, Status.FAILED, budget.exhausted)
        elif not has_calls_left and not budget.in_flight:
            planning.stop(optimisation, Status.FAILED, "It reached its limit on calls.")
        has_room = budget.in_flight < optimisation.workspace.max_concurrency
        if not (optimisation.is_running and has_calls_left and has_room and budget.allows_a_call()):
            return False
        if not self.held().filter(id=task.id, calls_in_flight=0).update(calls_in_flight=calls):
            return False
        optimisation.change(calls=optimisation.calls + calls)
        return True

    def give_up(self, row: OptimisationTask) -> None:
        OptimisationTask.objects.filter(id=row.id).update(deaths=row.deaths + 1)
        _store_loss(row, "Robots kept stopping while they worked on it." if row.deaths + 1 >= MOST_DEATHS else None)

    def fail(self, row: OptimisationTask) -> None:
        _store_loss(row, INTERNAL_ERROR)


async def _plan(task: OptimisationTask, history: History) -> Store:
    return partial(_store_plan, task, await asyncio.to_thread(_search, history))


def _search(history: History) -> Progress:
    from evals.optimising.search import search  # only a robot that optimises needs `gepa` in its memory

    return search(history)


async def _answer(task: OptimisationTask, trial: Trial) -> NextStep:
    await trial.answer()

    def check() -> Step:
        trial.check()
        return _judge(task, trial)

    return NextStep(check)


async def _judge(task: OptimisationTask, trial: Trial) -> Store:
    return partial(_store, task, await trial.judge())


async def _propose(task: OptimisationTask, proposer: ProposerCall) -> Store:
    return partial(_store, task, await proposer.ask())


async def _put_back(task: OptimisationTask) -> Store:
    await wait_for_room()
    return partial(_store, task, Ending())


def _store_plan(task: OptimisationTask, progress: Progress | None) -> None:
    """`progress` is None once the search is over."""
    optimisation = task.optimisation
    optimisation.lock()
    OptimisationTask.objects.filter(id=task.id).delete()
    if not optimisation.is_running or optimisation.tasks.filter(state=State.WAITING).exists():
        return  # it was stopped, and perhaps resumed, while the plan was being made
    if progress is None:
        planning.finish(optimisation)
    else:
        planning.go_on(optimisation, progress)


def _store_loss(task: OptimisationTask, stop_reason: str | None) -> None:
    """Calls whose replies were lost may have been paid for. They count as much as the most expensive task so far."""
    calls = OptimisationTask.objects.values_list("calls_in_flight", flat=True).get(id=task.id)
    dearest = task.optimisation.dearest
    costs: list[Decimal | None] = [Decimal(dearest)] if calls and dearest else []
    _store(task, Ending(calls, costs, stop_reason=stop_reason))


def _store(task: OptimisationTask, ending: Ending) -> None:
    """Ends a robot's turn at a task, and stops the optimisation if it cannot go on."""
    optimisation = task.optimisation
    optimisation.lock()
    row = OptimisationTask.objects.filter(id=task.id)
    reserved = row.values_list("calls_in_flight", flat=True).get()
    if reserved:
        optimisation.add_costs(ending.costs, ending.savings)
        optimisation.change(
            calls=optimisation.calls - reserved + ending.calls,
            cached_calls=optimisation.cached_calls + len(ending.savings),
            saved=optimisation.saved + known_total(ending.savings),
        )
    if ending.stop_reason:
        planning.stop(optimisation, Status.FAILED, ending.stop_reason)
    if ending.columns:
        row.update(state=State.DONE, calls_in_flight=0, had_an_outage=bool(ending.outage), **ending.columns)
        _count_outages(optimisation, task, ending.outage)
        planning.plan_if_idle(optimisation)
    else:
        row.update(state=State.WAITING if optimisation.is_running else State.PAUSED, calls_in_flight=0)


def _count_outages(optimisation: Optimisation, task: OptimisationTask, outage: str | None) -> None:
    if outage is None:
        optimisation.change(outages_in_a_row=0)
    elif not task.had_an_outage:  # or cases that can never be answered would stop every resumption
        optimisation.change(outages_in_a_row=optimisation.outages_in_a_row + 1)
        if optimisation.outages_in_a_row >= MOST_OUTAGES_IN_A_ROW:
            reason = f"{MOST_OUTAGES_IN_A_ROW} cases in a row got no answer or no verdict. {outage}"
            planning.stop(optimisation, Status.FAILED, reason)


OPTIMISATIONS = Optimisations()
