"""Queues production jobs and trials, and defines how robots work through them.

A trial is a call with which someone tries an agent's draft. A session is a conversation, whose jobs share a `session`
id.
"""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import Annotated
from uuid import UUID

from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet
from pydantic import Field, StringConstraints

from orchestrator.calls.call import Call, Invoke
from orchestrator.calls.failures import ErrorKind
from orchestrator.files.actions import use_files
from orchestrator.jobs.models import Job, Traffic
from orchestrator.jobs.nested import store_nested_jobs
from orchestrator.jobs.progress import Progress
from orchestrator.jobs.search.changes import note_changed_calls
from orchestrator.robots.database_retries import DATABASE_AWAY
from orchestrator.robots.queues import INTERNAL_ERROR, Queue, Step, Store, store_only
from orchestrator.robots.runtime import this_robot
from orchestrator.robots.slots import Slots
from orchestrator.schemas import Name, Schema
from orchestrator.storage.bulk import update_rows
from orchestrator.storage.locks import hold_lock
from orchestrator.text.jsontext import JSONObject
from orchestrator.traces.ids import new_trace_id
from orchestrator.traces.usage import count_usage_of_calls

# A job's `target_type` says whether it calls an agent or a process. For each type, this has a function that returns the
# way to invoke a job, or raises if it cannot be invoked.
targets: dict[str, Callable[[Job], Invoke]] = {}
SECONDS_BETWEEN_CHECKS_FOR_A_STOP = 0.5
_UNFINISHED = (Job.Status.QUEUED, Job.Status.RUNNING)
_MILLISECOND = 1 << 80  # a version 7 UUID has its time in milliseconds above the lowest 80 bits


class NewJob(Schema):
    inputs: JSONObject
    session_id: Annotated[str, StringConstraints(pattern=r"^[!-~]{1,200}$")] | None = Field(
        None,
        description="Jobs with the same id are one conversation: they run in order, and share their turns and memory.",
    )
    user_id: Name | None = Field(None, description="Your id for the end user, by which their jobs can be deleted.")

    def columns(self) -> dict[str, object]:
        return {"inputs": self.inputs, "session": self.session_id or "", "end_user": self.user_id}


@transaction.atomic
def enqueue(**columns: object) -> Job:
    job = Job(id=new_trace_id(), **columns)
    use_files(job.workspace_id, {"inputs": job.inputs})
    if job.session:
        _put_last_in_its_session(job)
    job.save(force_insert=True)
    note_changed_calls(job.workspace_id, [job.id])
    JOBS.wake()
    return job


def _put_last_in_its_session(job: Job) -> None:
    """Moves the job's id above those of its session's unfinished jobs, since they run in the order of their ids.

    Ids start with the time, and another server's clock may be ahead of this one's.
    """
    _lock_session(job)
    last = _unfinished_in_session(job.workspace_id, job.session).order_by("id").only("id").last()
    if last and job.traffic != Traffic.TRIAL:
        job.waits_for_id = last.id
    if last and last.id > job.id:
        milliseconds = last.id.int // _MILLISECOND + 1
        job.id = UUID(int=milliseconds * _MILLISECOND + job.id.int % _MILLISECOND)


def _lock_session(job: Job) -> None:
    hold_lock(f"session {job.workspace_id} {job.session}")


def _release_the_next_job(ended: Job) -> None:
    if ended.session:
        _lock_session(ended)  # or a job that is being queued now could wait for this one after its end
        Job.objects.filter(waits_for_id=ended.id).update(waits_for_id=None)


def release_stranded_jobs() -> None:
    """Releases the jobs that wait for one which no robot ended, because it was deleted, for example."""
    is_unfinished = Exists(Job.objects.filter(id=OuterRef("waits_for_id"), status__in=_UNFINISHED))
    stranded = Job.objects.filter(~is_unfinished, waits_for_id__isnull=False)
    stranded_ids = list(stranded.values_list("id", flat=True)[:1000])
    if stranded_ids:
        Job.objects.filter(id__in=stranded_ids).update(waits_for_id=None)


def _unfinished_in_session(workspace: UUID | OuterRef, session: str | OuterRef) -> QuerySet[Job]:
    """Returns the session's queued and running jobs. It uses `exclude`, so that SQLite picks the sessions' index."""
    in_sessions = Job.objects.exclude(session="").exclude(traffic=Traffic.TRIAL)
    return in_sessions.filter(workspace=workspace, session=session, status__in=_UNFINISHED)


class Jobs(Queue[Job]):
    model = Job
    lane_column = "target_id"
    slots = Slots(shared=100, assured=25, spare=800)
    idle_seconds = 0

    def __init__(self) -> None:
        super().__init__()
        self._progress = Progress()  # stores the spans of jobs that are still running, so that people can follow them

    def waiting(self) -> QuerySet[Job]:
        """A production job waits for the earlier ones of its session, on whichever robot they are.

        `waits_for_id` keeps most such jobs out of the index, so that a long session is not searched again and again.
        """
        earlier = _unfinished_in_session(OuterRef("workspace"), OuterRef("session")).filter(id__lt=OuterRef("id"))
        is_next_in_its_session = Q(session="") | Q(traffic=Traffic.TRIAL) | ~Exists(earlier)
        return Job.objects.filter(is_next_in_its_session, status=Job.Status.QUEUED, waits_for_id=None).order_by("id")

    def held(self) -> QuerySet[Job]:
        return Job.objects.filter(status=Job.Status.RUNNING)

    def when_claimed(self) -> dict[str, object]:
        return {"status": Job.Status.RUNNING, "robot": this_robot().name}

    def begin(self, row: Job) -> Step:
        row.robot = this_robot().name  # as it was stored when the row was claimed
        call = Call(row.inputs, row.traffic, row.id, session=row.session)
        try:
            return self._run(row, targets[row.target_type](row), call)
        except DATABASE_AWAY:
            raise
        except Exception as error:
            call.fail(ErrorKind.SETUP, str(error))
            return store_only(partial(_store, row, call))

    async def _run(self, job: Job, invoke: Invoke, call: Call) -> Store:
        calling = asyncio.ensure_future(invoke(call))
        watcher = asyncio.create_task(self._progress.watch(call))
        try:
            while not calling.done():
                if call.has_only_waited and this_robot().stopping.is_set():
                    return partial(_queue_again, job)
                await asyncio.wait([calling], timeout=SECONDS_BETWEEN_CHECKS_FOR_A_STOP)
            calling.result()  # raises what the call has raised
        finally:
            calling.cancel()
            watcher.cancel()
        return partial(_store, job, call)

    def store_progress(self, lease_id: UUID) -> None:
        self._progress.store(lease_id)

    def give_up(self, row: Job) -> None:
        message = "Its robot stopped before the job ended. It was not run again, because it may already have acted."
        row.change(status=Job.Status.FAILED, error_kind=ErrorKind.ROBOT_LOST, error=message)
        store_nested_jobs(row, row.as_call())
        note_changed_calls(row.workspace_id, [row.id])
        _release_the_next_job(row)

    def fail(self, row: Job) -> None:
        row.change(status=Job.Status.FAILED, error_kind=ErrorKind.INTERNAL, error=INTERNAL_ERROR)
        note_changed_calls(row.workspace_id, [row.id])
        _release_the_next_job(row)


def _queue_again(job: Job) -> None:
    """Leaves a job to another robot. It was waiting for a rate limit, and no service has worked on it."""
    job.change(status=Job.Status.QUEUED, robot="", spans=[])


def _store(job: Job, call: Call) -> None:
    """Stores the finished job, and counts the tokens and costs in the spans that its agent has sent so far.

    In production, each agent that it called through a node or a hand-off also gets a job, which is called nested.
    """
    update_rows(Job, [{"id": call.id, **call.job_columns()}])
    store_nested_jobs(job, call)
    _release_the_next_job(job)
    note_changed_calls(job.workspace_id, [job.id])
    count_usage_of_calls(job.workspace_id, [call])


JOBS = Jobs()
