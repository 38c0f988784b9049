"""The API for diagnoses, in which a model groups the failures of a run, or of a set of traces, by their causes."""

from typing import Any
from uuid import UUID

from django.db.models import QuerySet
from rest_framework import serializers

from evals.review.diagnoses import actions, queries
from evals.review.diagnoses.models import Diagnosis
from orchestrator.web.api.endpoints import WorkspaceAPI, endpoint
from orchestrator.web.api.rendering import AnyJSON


class CauseShape(serializers.Serializer[Any]):
    number = serializers.IntegerField()
    name = serializers.CharField()
    description = serializers.CharField()
    count = serializers.IntegerField()


class DiagnosisShape(serializers.Serializer[Any]):
    id = serializers.UUIDField()
    url = serializers.CharField(source="get_absolute_url")
    runId = serializers.UUIDField(source="run_id", allow_null=True)
    traces = AnyJSON("object", source="filters", allow_null=True, help_text="The filters that chose the traces.")
    subject = serializers.CharField(help_text="Which failures it is about, in words.")
    status = serializers.CharField(help_text="running, completed, failed or cancelled.")
    error = serializers.CharField(allow_null=True, help_text="Why it stopped by itself, as at its cap.")
    madeByModel = serializers.CharField(source="model", help_text="The model that made the grouping. It may be wrong.")
    failures = serializers.IntegerField(source="failure_count", help_text="The causes' counts plus `notGrouped`.")
    hasMore = serializers.BooleanField(source="has_more", help_text="There were more failures than `size`.")
    causes = CauseShape(source="counted_causes", many=True, help_text="The most frequent first.")
    notGrouped = serializers.IntegerField(source="not_grouped")
    read = serializers.IntegerField(help_text="How many of the failures the model has replied about.")
    canResume = serializers.BooleanField(source="can_resume")
    maxCost = serializers.FloatField(source="max_cost", allow_null=True)
    cost = serializers.FloatField(allow_null=True)
    startedBy = serializers.CharField(source="started_by")
    createdAt = serializers.DateTimeField(source="created_at")


class DiagnosedFailureShape(serializers.Serializer[Any]):
    name = serializers.CharField()
    url = serializers.CharField()
    jobId = serializers.UUIDField(source="job.id")
    traceId = serializers.CharField(source="job.trace_id")
    cause = serializers.IntegerField(allow_null=True, help_text="Its number. Null if the failure is not grouped.")
    causeName = serializers.CharField(source="cause_name", allow_null=True)
    reason = serializers.CharField(help_text="What a check, an error, a reviewer or an end user said.")


class DiagnosesAPI(WorkspaceAPI):
    @endpoint("evaluations.view", DiagnosisShape, many=True)
    def get(self, query: queries.DiagnosisFilter) -> QuerySet[Diagnosis]:
        """Newest first."""
        return queries.find_diagnoses(self.actor, query)

    @endpoint("evaluations.create", DiagnosisShape, status=201)
    def post(self, body: actions.NewDiagnosis) -> Diagnosis:
        """Has a model group failures. If it was asked about the same ones before, that diagnosis is the reply."""
        return actions.start_diagnosis(self.actor, body)


class DiagnosisAPI(WorkspaceAPI):
    @endpoint("evaluations.view", DiagnosisShape)
    def get(self, diagnosis_id: UUID) -> Diagnosis:
        return queries.fetch_diagnosis(self.actor, diagnosis_id)


class DiagnosedFailuresAPI(WorkspaceAPI):
    @endpoint("evaluations.view", DiagnosedFailureShape, many=True)
    def get(self, diagnosis_id: UUID, query: queries.FailureFilter) -> queries.FailureList:
        """In the order of the run's cases. Traces come newest first."""
        return queries.FailureList(queries.fetch_diagnosis(self.actor, diagnosis_id), query.cause)


class DiagnosisCancelAPI(WorkspaceAPI):
    @endpoint("evaluations.create", DiagnosisShape)
    def post(self, diagnosis_id: UUID) -> Diagnosis:
        """Stops the grouping. The causes so far are kept."""
        return actions.cancel_diagnosis(self.actor, queries.fetch_diagnosis(self.actor, diagnosis_id))


class DiagnosisResumeAPI(WorkspaceAPI):
    @endpoint("evaluations.create", DiagnosisShape)
    def post(self, diagnosis_id: UUID, body: actions.DiagnosisCap) -> Diagnosis:
        """Sends the failures that are not read. The cap stays, unless `maxCost` gives another or is null."""
        return actions.resume_diagnosis(self.actor, queries.fetch_diagnosis(self.actor, diagnosis_id), body)
