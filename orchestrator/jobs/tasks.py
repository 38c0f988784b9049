"""Runs queued jobs. They have a task of their own on every robot, so no evaluation can hold them up."""

import asyncio
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from functools import partial
from typing import Annotated, Any
from uuid import UUID

from celery import shared_task
from django.db import transaction
from pydantic import Field, StringConstraints

from orchestrator.calls.call import Call, Invoke
from orchestrator.calls.failures import ErrorKind
from orchestrator.jobs.models import Job
from orchestrator.robots import work
from orchestrator.robots.models import Lease
from orchestrator.robots.patience import patiently
from orchestrator.robots.runtime import HeldLease, this_robot
from orchestrator.schemas import Schema
from orchestrator.traces.ids import new_trace_id

JOBS_PER_ROBOT = 100
KEY = "jobs"

# Higher apps say how to invoke each `target_type`. They raise if it cannot be invoked.
targets: dict[str, Callable[[Job], Invoke]] = {}


class NewJob(Schema):
    inputs: dict[str, Any]
    session_id: Annotated[str, StringConstraints(pattern=r"^[!-~]{1,200}$")] | None = Field(
        None, description="Jobs with the same id are one conversation: an agent sees their turns and their memory."
    )

    def columns(self) -> dict[str, Any]:
        return {"inputs": self.inputs, "session": self.session_id or ""}


def enqueue(**columns: Any) -> Job:
    job = Job.objects.create(id=new_trace_id(), **columns)
    work.wake_on_commit(JOBS, KEY)
    return job


@shared_task
def drive_jobs(key: str) -> None:
    with this_robot().lease(JOBS, key) as lease:
        if lease:
            _drive(lease)


def _drive(lease: HeldLease) -> None:
    robot = this_robot()
    running: dict[Future[None], Call] = {}
    try:
        while not robot.out_of_time:
            if lease.is_fresh and not robot.stopping.is_set():
                running.update(
                    _start(job) for job in patiently(lambda: _claim(lease.id, JOBS_PER_ROBOT - len(running)))
                )
            if not running:
                return
            finished, _ = wait(running, timeout=0.05, return_when=FIRST_COMPLETED)
            if finished:
                patiently(partial(_store, lease.id, [running.pop(future) for future in finished]))
    finally:
        for future in running:
            future.cancel()


def _claim(lease_id: UUID, count: int) -> list[Job]:
    if not count or not _due():
        return []
    with transaction.atomic():
        queued = Job.objects.filter(status=Job.Status.QUEUED).order_by("id")
        jobs = list(queued.select_for_update(skip_locked=True)[:count])
        Job.objects.filter(id__in=[job.id for job in jobs]).update(
            status=Job.Status.RUNNING, lease_id=lease_id, robot=this_robot().name
        )
    return jobs


def _start(job: Job) -> tuple[Future[None], Call]:
    call = Call(job.inputs, job.traffic, job.id, session=job.session)

    async def run(invoke: Invoke | None) -> None:
        if invoke:
            await invoke(call)

    try:
        invoke = patiently(lambda: targets[job.target_type](job))
    except Exception as error:  # one job's fault must not end the others that this task runs
        invoke = None
        call.fail(ErrorKind.SETUP, str(error))
    return asyncio.run_coroutine_threadsafe(run(invoke), this_robot().loop), call


@transaction.atomic
def _store(lease_id: UUID, calls: list[Call]) -> None:
    for call in calls:
        Job.objects.filter(id=call.id, status=Job.Status.RUNNING, lease_id=lease_id).update(**call.job_columns())


def _due() -> list[str]:
    return [KEY] if Job.objects.filter(status=Job.Status.QUEUED).exists() else []


def _fail_orphans() -> None:
    orphans = Job.objects.filter(status=Job.Status.RUNNING).exclude(lease_id__in=Lease.ids())
    if orphans.exists():
        message = "Its robot stopped before the job ended. It was not run again, because it may already have acted."
        orphans.update(status=Job.Status.FAILED, error_kind=ErrorKind.ROBOT_LOST, error=message)


JOBS = work.Work(drive_jobs, due=_due, recover=_fail_orphans, tasks_per_robot=1)
work.kinds.append(JOBS)
