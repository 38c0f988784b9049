"""The Celery task in which a robot works on a run, and how robots find the runs that need one.

`RUNS`, at the end, describes this kind of work to robots. `store.join` takes a share of a run, and `store.leave` with a
reason ends the whole run as failed. `ShareLost` is raised once the run has ended, or the share was given to other
robots.
"""

import contextlib
import time

from celery import shared_task
from django.db import connection
from django.db.models import Count, Exists, F, OuterRef, QuerySet

from evals.engine.call_pool import CallPool
from evals.engine.driver import Driver
from evals.engine.first_guess import guess_highest_cost
from evals.engine.span_waits import SpanWaits
from evals.engine.store import RunStore, ShareLost, free_abandoned_cases, ready_runs
from evals.engine.watches import watch_of
from evals.judges.grading import JudgeModels
from evals.runs.models import ACTIVE, RUN_WORK, PendingCase, Run
from evals.runs.targets import invoker_of
from orchestrator.calls.call import Call, Invoke
from orchestrator.calls.failures import ErrorKind
from orchestrator.robots import work
from orchestrator.robots.clock import REAL_CLOCK
from orchestrator.robots.database_retries import with_database_retries
from orchestrator.robots.runtime import HeldLease, this_robot
from orchestrator.robots.slots import Lane, Slots

# Each run in progress holds a thread and a database connection, so there are few spare slots.
RUN_SLOTS = Slots(shared=16, assured=1, spare=8)
TURN_SECONDS = 10  # how long a run keeps its place while others wait for one


@shared_task
def drive_run(run_id: str) -> None:
    lane = _lane_of(run_id)
    if lane is None:
        return
    with this_robot().lease(RUNS, run_id, lane) as lease, contextlib.suppress(ShareLost):
        if lease is None:
            return
        run = Run.objects.filter(id=run_id, status__in=ACTIVE).first()
        if run:
            _drive(run, lease)


def _lane_of(run_id: str) -> Lane | None:
    try:
        return _lanes(Run.objects.filter(id=run_id, status__in=ACTIVE)).get(run_id)
    finally:
        connection.close()  # this thread may get no lease, and then stay idle


def _lanes(runs: QuerySet[Run]) -> dict[str, Lane]:
    """Returns each run's lane, by its id. The runs of one agent or process are in one lane."""
    rows = runs.values_list("id", "workspace", "candidate__agent", "process_version__process")
    return {str(run_id): Lane(workspace, agent or process) for run_id, workspace, agent, process in rows}


def _drive(run: Run, lease: HeldLease) -> None:
    robot = this_robot()
    store = RunStore(run, lease.id)
    if not store.join():
        return
    if run.baseline and not run.baseline.is_completed:
        store.leave(f"Its baseline, {run.baseline}, stopped before its end. Resume that one first.")
        return
    try:
        invoke: Invoke = _refuse_call
        if run.makes_calls:
            invoke = with_database_retries(lambda: invoker_of(run, robot.network))
    except Exception as error:  # no case is claimed yet, so nothing else would ever end this run
        store.leave(f"{run.evaluated_version} could not be set up. {error}")
        return
    turn_ends = time.monotonic() + TURN_SECONDS

    def should_leave() -> bool:
        other_runs_wait = str(run.id) in robot.taking_turns.get(RUNS, ()) and time.monotonic() > turn_ends
        return robot.stopping.is_set() or other_runs_wait

    pool = CallPool(invoke, lease, robot.loop, REAL_CLOCK, watch_of(run))
    pool.budget.first_guess = with_database_retries(lambda: guess_highest_cost(run))
    driver = Driver(
        store=store,
        pool=pool,
        span_waits=SpanWaits(run.workspace_id, REAL_CLOCK),
        judge_models=JudgeModels(run.workspace, run.default_judge, robot.network),
        clock=REAL_CLOCK,
        should_leave=should_leave,
    )
    driver.drive()


async def _refuse_call(call: Call) -> None:
    call.fail(ErrorKind.INTERNAL, "This run only scores stored answers.")


def _due() -> dict[str, Lane]:
    """The lanes, by id, of the runs that have unclaimed cases, and room for one more robot."""
    active_ids = {str(run_id) for run_id in Run.objects.filter(status__in=ACTIVE).values_list("id", flat=True)}
    if active_ids <= this_robot().keys_in_progress(RUNS):
        return {}  # this robot is on all of them already, so the costlier query is skipped
    unclaimed = PendingCase.objects.filter(run=OuterRef("id"), lease_id=None)
    ready = ready_runs().filter(Exists(unclaimed))  # those that need not wait for another run, such as a baseline
    due = ready.values("id", "concurrency").annotate(robots=Count("shares"))
    due_ids = [run["id"] for run in due.filter(robots__lt=F("concurrency"))]
    return _lanes(Run.objects.filter(id__in=due_ids))


RUNS = work.Work(RUN_WORK, drive_run, due=_due, recover=free_abandoned_cases, slots=RUN_SLOTS)
