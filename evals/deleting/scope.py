"""The description of the rows that a deletion removes, and the queries that find them.

It names few rows and selects the rest, so it stays small however much goes. An answer is the job of an evaluation.
"""

from collections.abc import Iterator
from datetime import datetime
from uuid import UUID

from django.db.models import Exists, OuterRef, Q, QuerySet
from pydantic import BaseModel

from agents.tools.models import Memory
from evals.datasets.models import VersionCase
from evals.runs.models import Run
from orchestrator.jobs.models import Job

NAMES_AT_ONCE = 500


class Scope(BaseModel):
    workspace_id: UUID
    # These are deleted.
    dataset_id: UUID | None = None
    run_ids: list[UUID] = []
    job_ids: set[UUID] = set()  # production jobs and trials that are in no session
    sessions: dict[str, datetime | None] = {}  # each from the turn that began at that time on, or else all of it
    end_user: str | None = None
    # These are erased.
    case_names: dict[UUID, set[str]] = {}  # by the id of their dataset
    answer_ids: set[UUID] = set()

    def runs(self) -> QuerySet[Run]:
        if self.dataset_id:
            return Run.with_deleted.filter(dataset=self.dataset_id)
        return Run.with_deleted.filter(id__in=self.run_ids)

    def production_jobs(self) -> Iterator[QuerySet[Job]]:
        """Yields the production jobs and trials, in sets that do not overlap. Nested jobs go with their parents."""
        jobs = Job.objects.filter(workspace=self.workspace_id)
        in_sessions = jobs.exclude(session="")  # so that SQLite picks the sessions' index
        for job_id in self.job_ids:
            yield jobs.filter(id=job_id)
        for session, since in self.sessions.items():
            turns = in_sessions.filter(session=session)
            yield turns.filter(created_at__gte=since) if since else turns
        if self.end_user:
            # The end user's own jobs come last, because the other turns of their sessions are found through them.
            yield in_sessions.filter(session__in=self.sessions_of_end_user()).exclude(end_user=self.end_user)
            yield jobs.filter(end_user=self.end_user)

    def sessions_of_end_user(self) -> "QuerySet[Job, str]":
        jobs = Job.objects.filter(workspace=self.workspace_id, end_user=self.end_user)
        if self.end_user is None:
            jobs = jobs.none()
        return jobs.values_list("session", flat=True)

    def memories(self) -> QuerySet[Memory]:
        """What agents remember of the sessions that lose a turn."""
        of_sessions = Memory.objects.filter(agent__workspace=self.workspace_id).exclude(session="")
        return of_sessions.filter(Q(session__in=self.sessions) | Q(session__in=self.sessions_of_end_user()))

    def covers(self, job: Job) -> bool:
        """Whether this production job or trial is deleted. It must not be a nested one."""
        if job.id in self.job_ids or (self.end_user and job.end_user == self.end_user):
            return True
        if job.session in self.sessions:
            since = self.sessions[job.session]
            return since is None or job.created_at >= since
        if not (self.end_user and job.session):
            return False
        turns = Job.objects.filter(workspace=self.workspace_id, session=OuterRef("session")).exclude(session="")
        return Job.objects.filter(Exists(turns.filter(end_user=self.end_user)), id=job.id).exists()

    def batches_of_names(self) -> Iterator[tuple[UUID, list[str]]]:
        """Yields a dataset's id with some names of its erased cases, few enough for one query."""
        for dataset_id, names in self.case_names.items():
            in_order = sorted(names)
            for start in range(0, len(in_order), NAMES_AT_ONCE):
                yield dataset_id, in_order[start : start + NAMES_AT_ONCE]

    def published_cases(self) -> Iterator[QuerySet[VersionCase]]:
        """Yields the erased cases as all versions of their datasets have them."""
        for dataset_id, names in self.batches_of_names():
            yield VersionCase.objects.filter(version__dataset=dataset_id, name__in=names)
