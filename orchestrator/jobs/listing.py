"""Reads and counts one page of the jobs that a filter found."""

from dataclasses import dataclass

from django.db.models import QuerySet

from orchestrator.access.workspaces.models import Member
from orchestrator.jobs.filters import JobFilter
from orchestrator.jobs.models import Job, Traffic
from orchestrator.jobs.queries import search_jobs

COUNTED_AHEAD_WHEN_SLOW = 100  # jobs past the end of the page


def read_page(page: QuerySet[Job]) -> QuerySet[Job]:
    """Returns the same jobs, but picks their ids first. An index then answers the filters, without reading any row."""
    return Job.objects.filter(id__in=page.values("id")).defer("spans").order_by(*page.query.order_by)


@dataclass(frozen=True)
class Total:
    count: int
    is_exact: bool = True  # otherwise there are at least so many


class ListedJobs:
    """The API's list. It leaves out the jobs that are nested in another, so that costs can be added up.

    They are listed if the query names their parent or their agent.
    """

    def __init__(self, actor: Member, query: JobFilter) -> None:
        self._actor = actor
        self._query = query
        self._found = search_jobs(actor, query)
        self._jobs = self._found.jobs
        if not (query.parent_job_id or query.agent):
            self._jobs = self._jobs.filter(parent_job_id=None)

    def __getitem__(self, page: slice) -> QuerySet[Job]:
        return read_page(self._jobs[page])

    def total(self) -> Total:
        query = self._query
        if self._found.are_slow_to_count:
            most = query.offset + query.limit + COUNTED_AHEAD_WHEN_SLOW
            count = self._jobs.values("id")[:most].count()
            return Total(count, is_exact=count < most)
        if query.model_fields_set <= {"traffic", "status", "run_id", "limit", "offset"}:
            return Total(self._count_by_subtracting())
        return Total(self._jobs.count())

    def _count_by_subtracting(self) -> int:
        """Subtracts two counts that indexes answer. Counting with the filter would read every job's row."""
        query = self._query
        total = self._found.jobs.count()
        if query.run_id or query.traffic not in (None, Traffic.PRODUCTION):
            return total  # only production jobs are nested
        nested = self._actor.rows(Job).filter(parent_job_id__isnull=False)
        if query.status:
            nested = nested.filter(status=query.status)
        return max(total - nested.count(), 0)
