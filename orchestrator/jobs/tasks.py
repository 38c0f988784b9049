"""Runs queued jobs."""

from collections.abc import Callable
from functools import partial
from typing import Annotated, Any

from django.db.models import QuerySet
from pydantic import Field, StringConstraints

from orchestrator.calls.call import Call, Invoke
from orchestrator.calls.failures import ErrorKind
from orchestrator.jobs.models import Job
from orchestrator.robots.patience import AWAY
from orchestrator.robots.queues import Queue, Step, Store, at_once
from orchestrator.robots.runtime import this_robot
from orchestrator.schemas import Schema
from orchestrator.traces.ids import new_trace_id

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
    JOBS.wake()
    return job


class Jobs(Queue[Job]):
    model = Job
    at_once = 100
    idle_seconds = 0

    def waiting(self) -> QuerySet[Job]:
        return Job.objects.filter(status=Job.Status.QUEUED).order_by("id")

    def held(self) -> QuerySet[Job]:
        return Job.objects.filter(status=Job.Status.RUNNING)

    def when_claimed(self) -> dict[str, Any]:
        return {"status": Job.Status.RUNNING, "robot": this_robot().name}

    def begin(self, row: Job) -> Step:
        call = Call(row.inputs, row.traffic, row.id, session=row.session)
        try:
            return _run(targets[row.target_type](row), call)
        except AWAY:
            raise
        except Exception as error:
            call.fail(ErrorKind.SETUP, str(error))
            return at_once(partial(_store, call))

    def give_up(self, row: Job) -> None:
        message = "Its robot stopped before the job ended. It was not run again, because it may already have acted."
        row.change(status=Job.Status.FAILED, error_kind=ErrorKind.ROBOT_LOST, error=message)


async def _run(invoke: Invoke, call: Call) -> Store:
    await invoke(call)
    return partial(_store, call)


def _store(call: Call) -> None:
    Job.objects.filter(id=call.id).update(**call.job_columns())


JOBS = Jobs()
