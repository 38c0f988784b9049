"""The API for evaluation runs: starting, listing, cancelling, resuming, retrying and re-scoring them.

A `Shape` is the serializer of a reply. A run's `gate` is its own verdict for CI, from `min_pass_score`,
`max_regressions` and `metric_gates`. The agent's publish gate is another thing, and is reported under `publishing`.
"""

from typing import Any
from uuid import UUID

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers
from rest_framework.response import Response

from agents.candidates.models import Candidate
from evals.api.deletions import delete_and_reply
from evals.datasets.models import Dataset
from evals.deleting.finding import Target
from evals.gates.check import publishing_of
from evals.runs import actions, linked
from evals.runs.models import Run
from evals.runs.options import Cap
from evals.runs.queries import RunFilter, find_runs
from orchestrator.web.api.endpoints import WorkspaceAPI, endpoint
from orchestrator.web.api.rendering import AnyJSON, Shape


class GateShape(serializers.Serializer[Any]):
    status = serializers.ChoiceField(["passed", "failed", "inconclusive", "none"])
    reasons = serializers.ListField(child=serializers.CharField())


class ProfileShape(serializers.Serializer[Any]):
    badge = serializers.CharField(help_text="live @ NODE, pinned, bare config, process, or submitted.")
    mode = serializers.ChoiceField(["live", "pinned"], required=False)
    processId = serializers.UUIDField(required=False)
    nodeId = serializers.CharField(required=False)
    overrides = AnyJSON(
        "object", required=False, help_text="The node's settings, which were laid over the version's own."
    )


class MetricShape(serializers.Serializer[Any]):
    mean = serializers.FloatField(help_text="Over all cases that it applies to.")
    missing = serializers.IntegerField(help_text="Cases with an error or without a verdict, which count as 0.")
    cases = serializers.IntegerField()
    interval = serializers.ListField(child=serializers.FloatField(), help_text="95%.")


class FieldFigureShape(serializers.Serializer[Any]):
    name = serializers.CharField(allow_null=True, help_text="Null if it was erased.")
    accuracy = serializers.FloatField()
    answers = serializers.IntegerField(help_text="The answers that should have this field.")
    missing = serializers.IntegerField(help_text="Answers with an error or without a verdict, which count as 0.")


class FieldAccuracyShape(serializers.Serializer[Any]):
    fields = FieldFigureShape(many=True, help_text="The worst first.")  # type: ignore[assignment]
    nothingInvented = serializers.FloatField(
        source="nothing_invented.accuracy", help_text="The share of answers that invent no field or line."
    )
    isCut = serializers.BooleanField(source="is_cut", help_text="There are more fields than a run keeps count of.")


class GitShape(serializers.Serializer[Any]):
    branch = serializers.CharField(help_text="Empty for a tag or a detached checkout.")
    commit = serializers.CharField()
    dirty = serializers.BooleanField(help_text="Tracked files had changes that were not committed.")
    pullRequest = serializers.IntegerField(source="pull_request", allow_null=True)
    pullRequestUrl = serializers.CharField(source="pull_request_url")
    onDefaultBranch = serializers.BooleanField(source="on_default_branch")

    def get_attribute(self, instance: Run) -> Run | None:
        return instance if instance.commit else None


class RunShape(Shape):
    url = serializers.CharField(source="get_absolute_url")
    dataset_id = serializers.UUIDField()
    dataset_name = serializers.CharField(source="dataset.name")
    subject = serializers.CharField(source="evaluated_version", help_text="The agent or the process, with its version.")
    dataset_version = serializers.IntegerField(source="dataset_version.version")
    agent_key = serializers.CharField(source="candidate.agent.key", allow_null=True)
    candidate_id = serializers.UUIDField(allow_null=True)
    agent_version = serializers.IntegerField(source="candidate.version", allow_null=True)
    # "Automation" is the API's word for a process here.
    automation_id = serializers.UUIDField(source="process_version.process_id", allow_null=True)
    process_version = serializers.IntegerField(source="process_version.version", allow_null=True)
    baseline_run_id = serializers.UUIDField(source="baseline_id", allow_null=True)
    retry_of = serializers.UUIDField(source="retry_of_id", allow_null=True)
    rescore_of = serializers.UUIDField(source="rescore_of_id", allow_null=True)
    done = serializers.IntegerField()
    regressions = serializers.IntegerField(allow_null=True, help_text="Null without a baseline.")
    improvements = serializers.IntegerField(allow_null=True)
    pass_rate = serializers.FloatField()
    pass_rate_interval = serializers.ListField(child=serializers.FloatField())
    avg_score = serializers.FloatField()
    pass_hat_k = serializers.ListField(
        child=serializers.FloatField(), allow_null=True, help_text="pass^1, pass^2 and so on. Null without repeats."
    )
    metrics = serializers.DictField(child=MetricShape(), help_text="The named metrics.")
    field_accuracy = FieldAccuracyShape(allow_null=True, help_text="Null unless json_fields scored the answers.")
    unmet_drops = serializers.ListField(
        child=serializers.CharField(), help_text="The metrics whose maxDrop it completed without meeting."
    )
    duration_seconds = serializers.FloatField()
    total_cost = serializers.FloatField(allow_null=True)
    agent_cost = serializers.FloatField(allow_null=True)
    judge_cost = serializers.FloatField(allow_null=True)
    simulator_cost = serializers.FloatField(allow_null=True, help_text="Of the models that played users.")
    saved_cost = serializers.FloatField(allow_null=True, help_text="What the cached calls would have cost.")
    gate = GateShape()
    succeeded = serializers.BooleanField(help_text="It completed, and its gate passed or, without one, every case did.")
    failed_fast = serializers.BooleanField(help_text="It stopped because it could no longer pass.")
    profile = ProfileShape()
    git = GitShape(allow_null=True, help_text="The checkout that it was started from, if any.")

    class Meta:
        model = Run
        fields = [
            "id",
            "url",
            "number",
            "status",
            "succeeded",
            "failed_fast",
            "error",
            "from_suite",
            "scheduled",
            "retry_of",
            "rescore_of",
            "dataset_id",
            "dataset_version",
            "agent_key",
            "candidate_id",
            "agent_version",
            "builds",
            "git",
            "profile",
            "automation_id",
            "process_version",
            "dataset_name",
            "subject",
            "pins",
            "notices",  # warnings for the user, such as about a setting that the model did not take
            "submitted",  # its answers were made elsewhere, and only scored here
            "concurrency",
            "repeats",
            "min_passes",  # how many of a case's repeats must pass
            "tags",
            "case_names",  # null unless it runs only the cases with these names
            "baseline_run_id",
            "min_pass_score",
            "max_regressions",
            "metric_gates",
            "slice_gates",
            "max_cost",
            "cache",
            "fail_fast",
            "items",  # the number of cases
            "done",
            "passed",
            "failed",
            "errors",
            "ungraded",  # cases whose outcome is neither passed, failed nor an error
            "no_verdict",  # cases that lack a verdict, whatever their outcome
            "spoiled",
            "regressions",
            "improvements",
            "unproven",  # cases that do not pass, and were not graded in the baseline
            "flaky",
            "pass_rate",
            "pass_rate_interval",
            "avg_score",
            "pass_hat_k",
            "metrics",
            "field_accuracy",
            "gate",
            "unmet_drops",
            "duration_seconds",
            "latency",
            "input_tokens",
            "output_tokens",
            "total_cost",
            "agent_cost",
            "judge_cost",
            "simulator_cost",
            "simulator_seconds",
            "cached",
            "cached_verdicts",
            "saved_calls",
            "saved_cost",
            "judge_models",
            "breakdown",  # subtotals, such as by tag, by evaluator and by cause of failure
            "started_by",
            "created_at",
            "finished_at",
        ]


class PublishingShape(serializers.Serializer[Any]):
    passed = serializers.BooleanField()
    message = serializers.CharField()


class WaitingShape(serializers.Serializer[Any]):
    reason = serializers.ChoiceField(["outage", "throttled"])
    service = serializers.CharField()
    message = serializers.CharField()


class RunDetailShape(RunShape):
    waiting = WaitingShape(allow_null=True, help_text="The service that is down or limits its rate, while one does.")
    publishing = serializers.SerializerMethodField(
        help_text="Whether its version can be published now. Null while it runs, without a gate, or once published."
    )

    class Meta(RunShape.Meta):
        fields = [*RunShape.Meta.fields, "waiting", "publishing"]

    @extend_schema_field(PublishingShape(allow_null=True))
    def get_publishing(self, run: Run) -> dict[str, object] | None:
        check = publishing_of(run)
        return dict(PublishingShape(check).data) if check else None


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


class ProcessEvaluationAPI(WorkspaceAPI):
    @endpoint("evaluations.create", RunShape, status=201)
    def post(self, body: actions.ProcessRun) -> Run:
        """Runs the process once for each case."""
        return actions.evaluate_process(self.actor, body)


class RunAPI(WorkspaceAPI):
    @endpoint("evaluations.view", RunDetailShape)
    def get(self, run_id: UUID) -> Run:
        return self.actor.fetch(Run, id=run_id)

    @endpoint("data.delete", None, status=204, also=202)
    def delete(self, run_id: UUID) -> Response:
        """Deletes the run with its retries and re-scores. That opens no gate and moves no baseline."""
        return delete_and_reply(self.actor, Target(runId=run_id))


class RunCancelAPI(WorkspaceAPI):
    @endpoint("evaluations.create", RunShape)
    def post(self, run_id: UUID) -> Run:
        return actions.cancel_run(self.actor, self.actor.fetch(Run, id=run_id))


class RunResumeAPI(WorkspaceAPI):
    @endpoint("evaluations.create", RunShape)
    def post(self, run_id: UUID, body: Cap) -> Run:
        """Continues with the cases that have no result. A `maxCost` replaces the run's cap, and null lifts it."""
        return actions.resume_run(self.actor, self.actor.fetch(Run, id=run_id), body)


class RunRetryAPI(WorkspaceAPI):
    @endpoint("evaluations.create", RunShape, status=201)
    def post(self, run_id: UUID) -> Run:
        """A new run that redoes only outages, time-outs and missing verdicts."""
        return linked.retry_run(self.actor, self.actor.fetch(Run, id=run_id))


class RunRescoreAPI(WorkspaceAPI):
    @endpoint("evaluations.create", RunShape, status=201)
    def post(self, run_id: UUID, body: linked.Rescore) -> Run:
        """A new run that judges the stored answers by a newer version of the dataset."""
        return linked.rescore_run(self.actor, self.actor.fetch(Run, id=run_id), body)
