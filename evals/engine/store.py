"""A run's state in the database. Every change here is made under the lock on the run's row.

`run.pending` is the run's queue: one `PendingCase` row for each attempt that has no result yet. A robot claims a row by
writing its lease's id into it. The row's `deaths` counts the robots that died while they held it.
"""

import logging
import random
from collections.abc import Sequence
from copy import copy
from decimal import Decimal
from functools import partial
from uuid import UUID

from django.db import transaction
from django.db.models import Exists, F, OuterRef, Q, QuerySet
from django.utils import timezone

from evals.engine import tally
from evals.engine.attempts import Attempt, State
from evals.engine.closing import closing_figures
from evals.engine.dropped_costs import DroppedCosts
from evals.engine.failing_fast import cases_to_spare, stop_if_it_cannot_pass
from evals.engine.recorder import Recorder
from evals.runs.ending import end_run
from evals.runs.models import ACTIVE, Intake, PendingCase, Run, Share, Status
from evals.runs.targets import job_rows
from orchestrator.calls.cache.caching import Caching
from orchestrator.calls.call import Call
from orchestrator.calls.failure_groups import WAS_ERASED
from orchestrator.calls.failures import ErrorKind
from orchestrator.calls.pacing.watch import Waiting
from orchestrator.jobs.erased import is_erased
from orchestrator.jobs.models import Job
from orchestrator.robots.models import abandoned
from orchestrator.robots.runtime import this_robot
from orchestrator.storage.bulk import insert_rows, update_rows
from orchestrator.traces.usage import count_usage_of_calls

log = logging.getLogger(__name__)

# A case that this many robots died holding is tried alone, so that one more death can be blamed on it.
TRIED_ALONE_AFTER_DEATHS = 2
# Each field of an Attempt, and the column of a pending case that it is read from.
ATTEMPT_COLUMNS = {
    "pending_id": "id",
    "case_id": "case_id",
    "position": "position",
    "number": "attempt",
    "deaths": "deaths",
    "earlier_verdicts": "verdicts",
    "name": "case__name",
    "digest": "case__digest",
    "tags": "case__tags",
    "inputs": "case__inputs",
    "expected": "case__expected",
    "metadata": "case__metadata",
    "specs": "case__evaluators",
    "turns": "case__turns",
    "tool_responses": "case__tool_responses",
    "simulate": "case__simulate",
}


class ShareLost(Exception):
    """The run has ended, or this robot's part in it was given to others. Nothing more may be stored."""


class RunStore:
    """Reads and writes the database for one robot's share of one run."""

    def __init__(self, run: Run, lease_id: UUID) -> None:
        self.plan = run.dataset_version.plan
        self.waiting_for: Waiting | None = None  # as it is stored on this robot's share
        self._run = run
        self._lease_id = lease_id
        self._shares: dict[UUID, int] = {}  # the number of slots of each robot in the run, by its lease's id
        self._recorder = Recorder(run)
        self._spent_here = Decimal(0)  # the dollars that this robot has spent on the run
        self._spent_by_other_runs = Decimal(0)  # the dollars spent by the other runs under the same spending cap
        # Locking reloads the run, and Django then forgets the related rows that it had fetched, such as the agent's
        # version. This copy keeps them, so that storing jobs does not query them again each time.
        self._as_started = copy(run)

    @transaction.atomic
    def join(self) -> bool:
        """Takes a share of the run. Returns False if the run is not ready, or already has a robot for each slot."""
        run = self._run
        run.lock()
        if not ready_runs().filter(id=run.id).exists() or run.shares.count() >= run.concurrency:
            return False
        run.shares.create(lease_id=self._lease_id)
        if run.status == Status.QUEUED:
            run.change(status=Status.RUNNING, running_since=timezone.now())
        return True

    def lock(self) -> None:
        """Locks and reloads the run. Call it first in a transaction. Raises ShareLost."""
        self._run.lock()
        self._shares = self._read_shares()
        self._spent_by_other_runs = self._run.spent_under_its_cap - self._run.spent

    def shares_changed(self) -> bool:
        """Whether the stored shares differ from the copy that `lock` read and `take_slots` updated.

        It takes no lock, so a robot that waits for slow answers holds nobody up. Raises ShareLost.
        """
        return self._read_shares() != self._shares

    @property
    def has_ended(self) -> bool:
        """Whether storing the last results has ended the run."""
        return not self._run.is_active

    def cases_ahead(self, wanted: int) -> int:
        """How many cases to hold beyond those in flight. A run that fails fast holds few that it may not need."""
        return min(wanted, cases_to_spare(self._run)) if self._run.fail_fast else wanted

    def has_unclaimed(self) -> bool:
        return self._run.pending.filter(lease_id=None).exists()

    def store(self, answered: Sequence[Attempt], graded: Sequence[Attempt]) -> None:
        """Stores the calls of `answered` and the results of `graded`. An attempt may be in both."""
        run = self._run
        spent_before = run.spent
        calls = [attempt.call for attempt in answered if attempt.call]
        insert_rows(Job, job_rows(self._as_started, calls, this_robot().name))
        self._link_answers([attempt for attempt in answered if attempt.state is not State.GRADED])
        PendingCase.objects.filter(id__in=[attempt.pending_id for attempt in graded]).delete()
        add_to_run(run, self._recorder, calls, graded)
        transaction.on_commit(partial(self._count_spending, run.spent - spent_before))

    def _link_answers(self, ungraded: list[Attempt]) -> None:
        """Notes each answer's job on its queue row, so that it is not asked for again if this robot dies."""
        rows = [{"id": attempt.pending_id, "job_id": attempt.call.id} for attempt in ungraded if attempt.call]
        if rows:
            update_rows(PendingCase, rows)

    @property
    def allowance(self) -> Decimal | None:
        """What this robot may spend on the run in all, counting what it has spent. None if the run has no cap."""
        if self._run.max_cost is None:
            return None
        return self._spent_here + Decimal(self._run.max_cost) - self._run.spent - self._spent_by_other_runs

    def take_slots(self, in_use: int) -> int:
        """How many calls this robot may make at once. It gives slots up only after their calls have ended."""
        for_each_robot, left_over = divmod(self._run.concurrency, len(self._shares))
        place = list(self._shares).index(self._lease_id)
        fair_share = for_each_robot + (1 if place < left_over else 0)
        taken_by_others = sum(self._shares.values()) - self._shares[self._lease_id]
        allowed = min(fair_share, self._run.concurrency - taken_by_others)
        reserved = max(allowed, in_use)
        if reserved != self._shares[self._lease_id]:
            Share.objects.filter(lease_id=self._lease_id).update(slots=reserved)
        # The database has `reserved`, and this copy has `allowed`. While they differ, `shares_changed` is true, so the
        # Driver calls this again, and the spare slots are given up as their calls end.
        self._shares[self._lease_id] = allowed
        return allowed

    def note_waiting(self, waiting: Waiting | None) -> None:
        """Stores what this robot's calls are waiting for, for the run's page and the API."""
        if waiting != self.waiting_for:
            Share.objects.filter(lease_id=self._lease_id).update(waiting=waiting)
            transaction.on_commit(partial(setattr, self, "waiting_for", waiting))

    def claim(self, count: int) -> list[Attempt]:
        return self._claim(Q(deaths__lt=TRIED_ALONE_AFTER_DEATHS), count)

    def claim_anywhere(self, count: int) -> list[Attempt]:
        """Claims attempts from a random place in the dataset onwards. There may be none from there on."""
        start = random.randrange(self._run.items)
        return self._claim(Q(deaths=0, position__gte=start), count)

    def claim_one_to_try_alone(self) -> list[Attempt]:
        attempts = self._claim(Q(deaths__gte=TRIED_ALONE_AFTER_DEATHS), 1)
        for attempt in attempts:
            if attempt.deaths > TRIED_ALONE_AFTER_DEATHS and attempt.state is not State.GRADED:
                message = f"Robots died {attempt.deaths} times while they had this case."
                attempt.fail_without_a_call(ErrorKind.ROBOT_LOST, message)
        return attempts

    def _claim(self, which: Q, count: int) -> list[Attempt]:
        read_at = timezone.now()
        free = self._run.pending.filter(which, lease_id=None).order_by("deaths", "rank", "position")
        rows = list(free.values_list("job_id", *ATTEMPT_COLUMNS.values())[:count])
        job_ids = [row[0] for row in rows]
        attempts = [Attempt(**dict(zip(ATTEMPT_COLUMNS, row[1:], strict=True))) for row in rows]
        PendingCase.objects.filter(id__in=[attempt.pending_id for attempt in attempts]).update(lease_id=self._lease_id)
        jobs = Job.objects.in_bulk(list(filter(None, job_ids)))
        for attempt, job_id in zip(attempts, job_ids, strict=True):
            if self._run.cache:
                attempt.caching = Caching(self._run.workspace_id, attempt.number, since=read_at)
            if is_erased(attempt.inputs) or (job_id in jobs and jobs[job_id].is_erased):
                # Asking again would give a failure a second chance, and leaving it out would lift the score.
                attempt.fail_without_a_call(ErrorKind.ERASED, WAS_ERASED)
            elif job_id in jobs:
                attempt.take_answer(jobs[job_id].as_call(), is_stored=True)
            elif self._run.rescore_of_id:
                # A re-score calls no agent, so an attempt without a stored answer ends as ungraded.
                attempt.leave_unanswered(self.plan)
        return attempts

    @transaction.atomic
    def leave(self, stop_reason: str | None = None, dropped_costs: DroppedCosts | None = None) -> None:
        """Gives up this robot's share and its cases. With a `stop_reason`, it ends the whole run as failed."""
        self.lock()
        if dropped_costs:
            dropped_costs.add_to(self._run)
        if stop_reason:
            end_run(self._run, Status.FAILED, stop_reason)
        else:
            self._run.pending.filter(lease_id=self._lease_id).update(lease_id=None)
            self._run.shares.filter(lease_id=self._lease_id).delete()

    def _count_spending(self, dollars: Decimal) -> None:
        self._spent_here += dollars

    def _read_shares(self) -> dict[UUID, int]:
        shares = dict(self._run.shares.order_by("id").values_list("lease_id", "slots"))
        if self._lease_id not in shares:
            raise ShareLost
        return shares


def add_to_run(run: Run, recorder: Recorder, calls: Sequence[Call], graded: Sequence[Attempt]) -> None:
    """Counts calls whose jobs were just inserted, and stores results. It ends a run that is done, or fails fast."""
    counters: dict[str, object] = {}
    done_before = run.done
    if graded:
        counters = recorder.record(graded) | tally.count_judging(run, graded)
    if run.cache:  # a retry or a re-score has that option if the run whose answers it reuses had it
        counters |= tally.count_cached(run, calls, graded)
    counters |= tally.count_simulations(run, calls)
    if calls or counters:
        # Notices are warnings for the user, such as about a setting that the model did not take.
        run.change(**counters, **tally.count_calls(run, calls), notices=tally.collect_notices(run, calls, graded))
    count_usage_of_calls(run.workspace_id, calls)
    if run.fail_fast:
        stop_if_it_cannot_pass(run, done_before)
    complete_if_done(run)


def complete_if_done(run: Run) -> None:
    """A run that is open for outputs waits for its client to finish it, since that may yet be interrupted."""
    if run.done == run.items and run.intake == Intake.CLOSED:  # both count cases, so every case has its result
        run.change(**closing_figures(run))  # the figures that need all results, such as latency percentiles
        end_run(run, Status.COMPLETED)


def ready_runs() -> QuerySet[Run]:
    """The active runs that need not wait for another.

    A run waits for its baseline. Runs under one spending cap take turns, so that each knows what the others have spent.

    The baseline is the run that it is compared with. Runs that share a cap have the same `cap_group`.
    """
    active = Run.objects.filter(status__in=ACTIVE)
    ahead = active.filter(cap_group=OuterRef("cap_group"), number__lt=OuterRef("number"))
    return active.exclude(baseline__status__in=ACTIVE).exclude(Exists(ahead))


def free_abandoned_cases() -> None:
    """Frees the cases and shares of robots whose lease has run out, for other robots to take."""
    for share in abandoned(Share.objects.select_related("run")):
        with transaction.atomic():
            share.run.lock()
            share.run.pending.filter(lease_id=share.lease_id).update(lease_id=None, deaths=F("deaths") + 1)
            log.warning("A robot stopped answering. Its part in %s goes to others.", share.run)
            share.delete()
