from typing import Any
from uuid import UUID

from django.db.models import QuerySet
from rest_framework import serializers

from agents.candidates.models import Candidate
from evals.datasets.models import Dataset
from evals.runs import actions
from evals.runs.models import Result, Run
from evals.runs.queries import ResultFilter, RunFilter, find_results, find_runs
from orchestrator.api.endpoints import WorkspaceAPI, endpoint
from orchestrator.api.rendering import AnyJSON, Shape


class GateShape(serializers.Serializer[Any]):
    status = serializers.ChoiceField(["passed", "failed", "inconclusive", "none"])
    reasons = serializers.ListField(child=serializers.CharField())


class ProfileShape(serializers.Serializer[Any]):
    badge = serializers.CharField()


class RunShape(Shape):
    url = serializers.CharField(source="get_absolute_url")
    dataset_id = serializers.UUIDField()
    dataset_version = serializers.IntegerField(source="dataset_version.version")
    agent_key = serializers.CharField(source="candidate.agent.key")
    candidate_id = serializers.UUIDField()
    agent_version = serializers.IntegerField(source="candidate.version")
    done = serializers.IntegerField()
    pass_rate = serializers.FloatField()
    pass_rate_interval = serializers.ListField(child=serializers.FloatField())
    avg_score = serializers.FloatField()
    duration_seconds = serializers.FloatField()
    total_cost = serializers.FloatField(allow_null=True)
    agent_cost = serializers.FloatField(allow_null=True)
    judge_cost = serializers.FloatField(allow_null=True)
    gate = GateShape()
    profile = ProfileShape()

    class Meta:
        model = Run
        fields = [
            *("id", "url", "number", "status", "error"),
            *("dataset_id", "dataset_version", "agent_key", "candidate_id", "agent_version", "builds"),
            *("profile", "concurrency", "min_pass_score"),
            *("items", "done", "passed", "failed", "errors", "ungraded", "no_verdict"),
            *("pass_rate", "pass_rate_interval", "avg_score", "gate"),
            *("duration_seconds", "input_tokens", "output_tokens"),
            *("total_cost", "agent_cost", "judge_cost", "judge_models"),
            *("started_by", "created_at", "finished_at"),
        ]


class ResultShape(Shape):
    name = serializers.CharField(source="case.name")
    input = AnyJSON(source="case.inputs")
    expected_output = AnyJSON(source="case.expected", allow_null=True)
    tags = AnyJSON(source="case.tags")
    score = serializers.FloatField(allow_null=True)
    flagged = serializers.BooleanField()
    output = serializers.CharField(source="job.output", allow_null=True)
    error = serializers.CharField(source="job.error", allow_null=True)
    error_kind = serializers.CharField(source="job.error_kind")
    duration_seconds = serializers.FloatField(source="job.seconds")
    cost = serializers.FloatField(source="job.cost", allow_null=True)
    job_id = serializers.UUIDField()
    trace_id = serializers.CharField(source="job.trace_id")

    class Meta:
        model = Result
        fields = [
            *("position", "name", "outcome", "score", "flagged", "input", "expected_output", "tags"),
            *("output", "error", "error_kind", "verdicts", "duration_seconds", "cost", "job_id", "trace_id"),
        ]


class RunsAPI(WorkspaceAPI):
    @endpoint("evaluations.view", RunShape, many=True)
    def get(self, query: RunFilter) -> QuerySet[Run]:
        return find_runs(self.actor, query)


class DatasetRunsAPI(WorkspaceAPI):
    @endpoint("evaluations.view", RunShape, many=True)
    def get(self, dataset_id: UUID) -> QuerySet[Run]:
        return find_runs(self.actor, RunFilter()).filter(dataset=self.actor.fetch(Dataset, id=dataset_id))

    @endpoint("evaluations.create", RunShape, status=201)
    def post(self, dataset_id: UUID, body: actions.DatasetRun) -> Run:
        """By default: the newest published version, on the agent's live version or else a snapshot of its draft."""
        return actions.run_dataset(self.actor, self.actor.fetch(Dataset, id=dataset_id), body)


class CandidateEvaluationsAPI(WorkspaceAPI):
    @endpoint("evaluations.create", RunShape, status=201)
    def post(self, key: str, candidate_id: UUID, body: actions.CandidateRun) -> Run:
        """Publishes the dataset's draft first, if it has changed."""
        candidate = self.actor.fetch(Candidate, agent__key=key, id=candidate_id)
        return actions.evaluate_candidate(self.actor, candidate, body)


class RunAPI(WorkspaceAPI):
    @endpoint("evaluations.view", RunShape)
    def get(self, run_id: UUID) -> Run:
        return self.actor.fetch(Run, id=run_id)


class ResultsAPI(WorkspaceAPI):
    @endpoint("evaluations.view", ResultShape, many=True)
    def get(self, run_id: UUID, query: ResultFilter) -> QuerySet[Result]:
        return find_results(self.actor.fetch(Run, id=run_id), query)


class RunCancelAPI(WorkspaceAPI):
    @endpoint("evaluations.create", RunShape)
    def post(self, run_id: UUID) -> Run:
        return actions.cancel_run(self.actor, self.actor.fetch(Run, id=run_id))


class RunResumeAPI(WorkspaceAPI):
    @endpoint("evaluations.create", RunShape)
    def post(self, run_id: UUID) -> Run:
        """Goes on with the cases that have no result."""
        return actions.resume_run(self.actor, self.actor.fetch(Run, id=run_id))
