"""The API for reading jobs and their traces.

A job's `traffic` says why it ran: for production, for an evaluation, or as a trial of an agent's draft. Its `build` is
the version of the agent's own code, such as a commit id, if that was stated.
"""

from dataclasses import dataclass
from uuid import UUID

from django.http.response import HttpResponseBase
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from orchestrator.errors import NotFound
from orchestrator.jobs.listing import ListedJobs
from orchestrator.jobs.models import Job
from orchestrator.jobs.queries import JobFilter, job_of_trace
from orchestrator.jobs.search.indexing import count_unindexed
from orchestrator.traces.queries import trace_of
from orchestrator.traces.spans import Span, parents_first
from orchestrator.traces.summaries import catch_up_briefly, with_latest_spans
from orchestrator.traces.trace import Trace
from orchestrator.web.api.endpoints import WorkspaceAPI, endpoint, next_page
from orchestrator.web.api.lists import list_reply
from orchestrator.web.api.rendering import Shape


class JobShape(Shape):
    url = serializers.CharField(source="get_absolute_url")
    job_id = serializers.UUIDField(source="id")
    trace_id = serializers.CharField()
    run_id = serializers.UUIDField(source="source_id", allow_null=True)  # the evaluation run that started the job
    session_id = serializers.CharField(source="session")
    user_id = serializers.CharField(source="end_user", allow_null=True)
    duration_seconds = serializers.FloatField(source="seconds", allow_null=True)
    cost = serializers.FloatField(allow_null=True)
    saved_cost = serializers.FloatField(allow_null=True)

    class Meta:
        model = Job
        fields = [
            "id",
            "url",
            "job_id",
            "trace_id",
            "run_id",
            "parent_job_id",
            "traffic",
            "status",
            "target_type",
            "target_id",
            "target_name",
            "target_version",
            "build",
            "inputs",
            "output",
            "error",
            "error_kind",
            "session_id",
            "user_id",
            "robot",
            "duration_seconds",
            "input_tokens",
            "output_tokens",
            "cost",
            "cached_calls",
            "saved_cost",
            "created_at",
        ]


@dataclass(frozen=True)
class JobTrace:
    job: Job
    trace: Trace


class TraceShape(Shape):
    id = serializers.CharField(source="job.trace_id")
    job_id = serializers.UUIDField(source="job.id")
    left_out = serializers.CharField(
        source="trace.left_out", allow_null=True, help_text="What was not kept, because the trace is too large."
    )
    outlined_spans = serializers.IntegerField(
        source="trace.outlined_spans", help_text="How many spans have `isLeftOut`: only their outlines were kept."
    )
    is_cut = serializers.BooleanField(source="trace.is_cut", help_text="Some spans were refused altogether.")
    spans = serializers.SerializerMethodField(help_text="Setpoint's own and those that were received, parents first.")

    class Meta:
        model = Job
        fields = ["id", "job_id", "left_out", "outlined_spans", "is_cut", "spans"]

    @extend_schema_field({"type": "array", "items": {"type": "object", "additionalProperties": {}}})
    def get_spans(self, found: JobTrace) -> list[Span]:
        return parents_first([*found.trace.own, *found.trace.received])


class JobsAPI(WorkspaceAPI):
    @endpoint("jobs.view", JobShape, many=True)
    def get(self, query: JobFilter) -> HttpResponseBase:
        """Calls by nodes and hand-offs are listed only with `parentJobId` or `agent`: their parent's cost has theirs.

        With `q` or `tool`, the reply has two more keys. `totalIsExact` is false if counting stopped early, because
        thousands of jobs match. `unindexed` is the number of jobs whose latest messages could not be searched yet.
        """
        catch_up_briefly(self.actor.workspace_id)  # a program may list its job just after sending the spans
        jobs = ListedJobs(self.actor, query)
        total = jobs.total()
        rest: dict[str, object] = {"total": total.count, "next": next_page(self.request, query, total.count)}
        if query.needs_the_index:
            rest |= {"totalIsExact": total.is_exact, "unindexed": count_unindexed(self.actor.workspace_id)}
        return list_reply(jobs, range(query.offset, query.offset + query.limit), JobShape, rest)


class JobAPI(WorkspaceAPI):
    @endpoint("jobs.view", JobShape)
    def get(self, job_id: UUID) -> Job:
        return with_latest_spans(self.actor.fetch(Job, id=job_id))


class TraceAPI(WorkspaceAPI):
    @endpoint("jobs.view", TraceShape)
    def get(self, trace_id: UUID) -> JobTrace:
        job = job_of_trace(self.actor, trace_id)
        if job is None or job.is_erased:
            raise NotFound("No such trace.")
        return JobTrace(job, trace_of(job))
