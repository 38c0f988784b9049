"""The API for reading jobs and their traces.

A job's `traffic` says why it ran: for production, for an evaluation, or as a trial of an agent's draft. Its `build` is
the version of the agent's own code, such as a commit id, if that was stated.
"""

from uuid import UUID

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from orchestrator.errors import NotFound
from orchestrator.jobs.models import Job
from orchestrator.jobs.queries import JobFilter, OutermostJobs, find_jobs, job_of_trace
from orchestrator.traces.queries import trace_of
from orchestrator.traces.spans import Span, parents_first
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
            "created_at",
        ]


class TraceShape(Shape):
    id = serializers.CharField(source="trace_id")
    job_id = serializers.UUIDField(source="id")
    spans = serializers.SerializerMethodField(help_text="Setpoint's own and those that were received, parents first.")

    class Meta:
        model = Job
        fields = ["id", "job_id", "spans"]

    @extend_schema_field({"type": "array", "items": {"type": "object", "additionalProperties": {}}})
    def get_spans(self, job: Job) -> list[Span]:
        trace = trace_of(job)
        return parents_first([*trace.own, *trace.received])


class JobsAPI(WorkspaceAPI):
    @endpoint("jobs.view", JobShape, many=True)
    def get(self, query: JobFilter) -> QuerySet[Job] | OutermostJobs:
        """Calls by nodes and hand-offs are listed only with `parentJobId`: their parent's cost includes theirs."""
        return find_jobs(self.actor, query) if query.parent_job_id else OutermostJobs(self.actor, query)


class JobAPI(WorkspaceAPI):
    @endpoint("jobs.view", JobShape)
    def get(self, job_id: UUID) -> Job:
        return self.actor.fetch(Job, id=job_id)


class TraceAPI(WorkspaceAPI):
    @endpoint("jobs.view", TraceShape)
    def get(self, trace_id: UUID) -> Job:
        job = job_of_trace(self.actor, trace_id)
        if job is None:
            raise NotFound("No such trace.")
        return job
