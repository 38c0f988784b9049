"""The API for reading jobs and their traces.

A job's `traffic` says why it ran: for production, for an evaluation, or as a trial of an agent's draft. Its `build` is
the version of the agent's own code, such as a commit id, if that was stated.
"""

from dataclasses import dataclass
from uuid import UUID

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from orchestrator.errors import NotFound
from orchestrator.jobs.models import Job
from orchestrator.jobs.queries import JobFilter, OutermostJobs, find_jobs, job_of_trace
from orchestrator.traces.queries import trace_of
from orchestrator.traces.spans import Span, parents_first
from orchestrator.traces.summaries import catch_up_briefly, with_latest_spans
from orchestrator.traces.trace import Trace
from orchestrator.web.api.endpoints import WorkspaceAPI, endpoint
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
    def get(self, query: JobFilter) -> QuerySet[Job] | OutermostJobs:
        """Calls by nodes and hand-offs are listed only with `parentJobId`: their parent's cost includes theirs."""
        catch_up_briefly(self.actor.workspace_id)  # a program may list its job just after sending the spans
        return find_jobs(self.actor, query) if query.parent_job_id else OutermostJobs(self.actor, query)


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
