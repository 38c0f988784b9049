"""A run's state in the database. Every change here is made under the lock on the run's row."""

from collections import Counter
from collections.abc import Sequence
from typing import Any
from uuid import UUID

from django.db import transaction
from django.db.models import F
from django.utils import timezone

from agents.runs.actions import job_target
from evals.runs.attempts import RETRIED_ALONE_AT, Attempt
from evals.runs.models import PendingCase, Result, Run, Share, Status
from orchestrator.jobs.calls import Call
from orchestrator.jobs.models import Job, Traffic
from orchestrator.robots.models import Lease
from orchestrator.storage.bulk import insert_rows, update_rows

MAX_BUILDS = 20
_ATTEMPT_COLUMNS = ["id", "case_id", "position", "deaths", "case__inputs", "case__expected", "case__evaluators"]


class ShareLost(Exception):
    """The run has ended, or this robot's part in it was given to others. Nothing more may be stored."""


class Ledger:
    """One robot's part in one run."""

    def __init__(self, run: Run, lease_id: UUID) -> None:
        self._run = run
        self._lease_id = lease_id
        self._shares: dict[UUID, int] = {}
        target = job_target(run.candidate.agent, run.candidate)
        self._job_columns = target | {"traffic": Traffic.EVALUATION.value, "source_id": run.id}

    @transaction.atomic
    def join(self) -> bool:
        run = self._run
        run.lock()
        if not run.is_active or run.shares.count() >= run.concurrency:
            return False
        run.shares.create(lease_id=self._lease_id)
        if run.status == Status.QUEUED:
            run.change(status=Status.RUNNING, running_since=timezone.now())
        return True

    def open(self) -> None:
        """Call first in a transaction. Raises ShareLost."""
        self._run.lock()
        self._shares = self._read_shares()

    def shares_changed(self) -> bool:
        """Raises ShareLost. It only reads, so a robot that waits for slow answers holds nobody up."""
        return self._read_shares() != self._shares

    def has_unclaimed(self) -> bool:
        return self._run.pending.filter(lease_id=None).exists()

    def store(self, answered: Sequence[Attempt], graded: Sequence[Attempt]) -> None:
        """Store the calls of `answered` and the results of `graded`. An attempt may be in both."""
        calls = [attempt.call for attempt in answered if attempt.call]
        insert_rows(Job, [self._job_row(call) for call in calls])
        for attempt in answered:
            attempt.call_is_stored = True
        if waiting := [{"id": one.pending_id, "job_id": one.call.id} for one in answered if one.call and not one.grade]:
            update_rows(PendingCase, waiting)
        results = [self._result_row(attempt) for attempt in graded]
        insert_rows(Result, results)
        PendingCase.objects.filter(id__in=[attempt.pending_id for attempt in graded]).delete()
        if calls or results:
            self._run.change(**_with_calls(self._run, calls), **_with_results(self._run, results))
        if self._run.done == self._run.items:
            end_run(self._run, Status.COMPLETED)

    def take_slots(self, in_use: int) -> int:
        """How many calls this robot may make at once. It gives slots up only after their calls have ended."""
        each, spare = divmod(self._run.concurrency, len(self._shares))
        fair = each + (list(self._shares).index(self._lease_id) < spare)
        taken_by_others = sum(self._shares.values()) - self._shares[self._lease_id]
        allowed = min(fair, self._run.concurrency - taken_by_others)
        if (reserved := max(allowed, in_use)) != self._shares[self._lease_id]:
            Share.objects.filter(lease_id=self._lease_id).update(slots=reserved)
        # While more is reserved than allowed, this keeps `shares_changed` true, which brings the driver back here.
        self._shares[self._lease_id] = allowed
        return allowed

    def claim(self, count: int, *, suspects: bool = False) -> list[Attempt]:
        """Suspects are the cases that several robots died holding."""
        free = self._run.pending.filter(lease_id=None).order_by("deaths", "position")
        free = free.filter(deaths__gte=RETRIED_ALONE_AT) if suspects else free.filter(deaths__lt=RETRIED_ALONE_AT)
        rows = list(free.values_list("job_id", *_ATTEMPT_COLUMNS)[:count])
        attempts = [Attempt(*row[1:]) for row in rows]
        PendingCase.objects.filter(id__in=[attempt.pending_id for attempt in attempts]).update(lease_id=self._lease_id)
        answered = {row[0]: attempt for row, attempt in zip(rows, attempts, strict=True) if row[0]}
        for job in Job.objects.filter(id__in=answered):
            answered[job.id].call, answered[job.id].call_is_stored = job.as_call(), True
        return attempts

    @transaction.atomic
    def leave(self, fatal: str | None = None) -> None:
        self.open()
        if fatal:
            end_run(self._run, Status.FAILED, fatal)
        else:
            self._run.pending.filter(lease_id=self._lease_id).update(lease_id=None)
            self._run.shares.filter(lease_id=self._lease_id).delete()

    def _read_shares(self) -> dict[UUID, int]:
        shares = dict(self._run.shares.order_by("id").values_list("lease_id", "slots"))
        if self._lease_id not in shares:
            raise ShareLost
        return shares

    def _job_row(self, call: Call) -> dict[str, Any]:
        return {
            "id": call.id,
            "created_at": call.created_at,
            "inputs": call.inputs,
            **self._job_columns,
            **call.job_columns(),
        }

    def _result_row(self, attempt: Attempt) -> dict[str, Any]:
        assert attempt.call
        assert attempt.grade
        return {
            "run_id": self._run.id,
            "case_id": attempt.case_id,
            "job_id": attempt.call.id,
            "position": attempt.position,
            "outcome": attempt.grade.outcome,
            "points": attempt.grade.points,
            "verdicts": attempt.grade.verdicts,
            "no_verdict": attempt.grade.lacks_a_verdict,
        }


def end_run(run: Run, status: Status, error: str | None = None) -> None:
    """The run must be locked. With its shares gone, a late answer can no longer be stored."""
    run.shares.all().delete()
    run.pending.exclude(lease_id=None).update(lease_id=None)
    run.change(
        status=status, error=error, earlier_seconds=run.duration_seconds, running_since=None, finished_at=timezone.now()
    )


def free_abandoned_cases() -> None:
    for share in Share.objects.exclude(lease_id__in=Lease.ids()).select_related("run"):
        with transaction.atomic():
            share.run.lock()
            share.run.pending.filter(lease_id=share.lease_id).update(lease_id=None, deaths=F("deaths") + 1)
            share.delete()


def _with_calls(run: Run, calls: Sequence[Call]) -> dict[str, Any]:
    costs = [call.cost for call in calls if call.cost is not None]
    return {
        "input_tokens": run.input_tokens + sum(call.input_tokens or 0 for call in calls),
        "output_tokens": run.output_tokens + sum(call.output_tokens or 0 for call in calls),
        "known_cost": sum(costs, run.known_cost or 0) if costs else run.known_cost,
        "unpriced": run.unpriced + sum(call.is_unpriced for call in calls),
        "builds": list(dict.fromkeys([*run.builds, *(call.build for call in calls if call.build)]))[:MAX_BUILDS],
    }


def _with_results(run: Run, results: Sequence[dict[str, Any]]) -> dict[str, Any]:
    outcomes = Counter(result["outcome"] for result in results)
    judged = [verdict["judge"] for result in results for verdict in result["verdicts"] if "judge" in verdict]
    return {
        "judge_models": list(dict.fromkeys([*run.judge_models, *(judge["model"] for judge in judged)])),
        "judge_cost": None
        if run.judge_cost is None or any(judge["cost"] is None for judge in judged)
        else run.judge_cost + sum(judge["cost"] for judge in judged),
        "passed": run.passed + outcomes["passed"],
        "failed": run.failed + outcomes["failed"],
        "errors": run.errors + outcomes["error"],
        "ungraded": run.ungraded + outcomes["ungraded"],
        "no_verdict": run.no_verdict + sum(result["no_verdict"] for result in results),
        "points": run.points + sum(result["points"] or 0 for result in results),
    }
