"""The API for a run's results: one for each case, the attempts behind it, a case's history, and the run's totals.

A `Shape` is the serializer of a reply. `AnyJSON` sends a value as it is, and its first argument names the value's type
for the OpenAPI document. A case's `position` is its place in the dataset's version.
"""

from typing import Any
from uuid import UUID

from django.db.models import QuerySet
from rest_framework import serializers

from evals.datasets.models import Dataset
from evals.runs.models import Run
from evals.runs.results.metrics import Metrics, metrics_of
from evals.runs.results.models import AttemptResult, Graded, Result, attempts_of
from evals.runs.results.queries import CaseName, ResultFilter, ResultPages, case_history, find_results, results_in_order
from orchestrator.web.api.endpoints import WorkspaceAPI, endpoint
from orchestrator.web.api.rendering import AnyJSON, Shape


class SimulationShape(serializers.Serializer[Any]):
    goal = serializers.CharField()
    model = serializers.CharField()
    ending = serializers.CharField(
        allow_null=True, help_text="goal_met, out_of_turns or failed. Null after the agent's error. It is no verdict."
    )
    calls = serializers.IntegerField()
    durationSeconds = serializers.FloatField(source="seconds")
    cost = serializers.FloatField(allow_null=True)


class ConversationTurnShape(serializers.Serializer[Any]):
    user = serializers.CharField()
    agent = serializers.CharField(allow_null=True, help_text="Null if it failed to answer.")


class AttemptShape(Shape):
    score = serializers.FloatField(allow_null=True)
    metrics = serializers.DictField(
        source="metric_scores",
        child=serializers.FloatField(allow_null=True),
        help_text="By name. Null is a missing value, which counts as 0.",
    )
    output = serializers.CharField(source="job.output", allow_null=True)
    error = serializers.CharField(source="job.error", allow_null=True)
    error_kind = serializers.CharField(source="job.error_kind", allow_null=True)
    reason = serializers.CharField(help_text="The first thing that went wrong, if anything did.")
    duration_seconds = serializers.FloatField(source="seconds", allow_null=True)
    cost = serializers.FloatField(source="job.cost", allow_null=True)
    job_id = serializers.UUIDField(allow_null=True)
    trace_id = serializers.CharField(source="job.trace_id", allow_null=True)
    simulation = SimulationShape(allow_null=True, help_text="Of its simulated user, if the case has one.")
    conversation = ConversationTurnShape(many=True, allow_null=True, help_text="Its turns with that user.")

    class Meta:
        model: Any = AttemptResult
        fields = [
            "attempt",
            "outcome",
            "score",
            "metrics",
            "reason",
            "cause",  # why it did not pass, in words that similar failures share
            "output",
            "error",
            "error_kind",
            "verdicts",
            "duration_seconds",
            "cost",
            "cached",
            "job_id",
            "trace_id",
            "simulation",
            "conversation",
        ]


class ResultShape(AttemptShape):
    url = serializers.CharField(source="get_absolute_url")
    run_id = serializers.UUIDField()
    input = AnyJSON("object", source="case.inputs")
    expected_output = AnyJSON(source="case.expected", allow_null=True)
    tags = AnyJSON("texts", source="case.tags")
    metadata = AnyJSON("object", source="case.metadata")
    flagged = serializers.BooleanField()  # it did not pass, or scored below the run's minimum score
    label = serializers.CharField(
        allow_null=True, help_text="A reviewer's label: right or wrong. It changes no outcome."
    )  # type: ignore[assignment]

    class Meta:
        model = Result
        fields = [
            "url",
            "run_id",
            "position",
            "name",
            "input",
            "expected_output",
            "tags",
            "metadata",
            "flagged",
            "label",
            "passes",  # how many of its attempts passed
            "flaky",  # it both passed and did not, among its repeats or in runs with the same settings
            "change",  # against the baseline run, such as "regressed" or "improved"
            *AttemptShape.Meta.fields,
        ]


class ResultsAPI(WorkspaceAPI):
    @endpoint("evaluations.view", ResultShape, many=True)
    def get(self, run_id: UUID, query: ResultFilter) -> QuerySet[Result] | ResultPages:
        """One for each case. With repeats, the output and verdicts are of an attempt that had the case's outcome."""
        run = self.actor.fetch(Run, id=run_id)
        return results_in_order(run, query) if query.sort else find_results(run, query)


class AttemptsAPI(WorkspaceAPI):
    @endpoint("evaluations.view", AttemptShape, many=True)
    def get(self, run_id: UUID, position: int) -> list[Graded]:
        attempts = attempts_of(self.actor.fetch(Run, id=run_id)).filter(position=position)
        return list(attempts.select_related("job", "case").order_by("attempt"))


class CarriedShape(serializers.Serializer[Any]):
    runId = serializers.UUIDField(source="run_id")
    outcome = serializers.CharField()
    score = serializers.FloatField(allow_null=True)


class AnswerShape(ResultShape):
    carried_to = CarriedShape(many=True, help_text="The retries and re-scores that reused this answer.")

    class Meta(ResultShape.Meta):
        fields = [*ResultShape.Meta.fields, "carried_to"]


class CaseHistoryAPI(WorkspaceAPI):
    @endpoint("evaluations.view", AnswerShape, many=True)
    def get(self, dataset_id: UUID, query: CaseName) -> list[Result]:
        """One case's answers in the dataset's latest 50 runs, newest first."""
        return case_history(self.actor.fetch(Dataset, id=dataset_id), query.name)


class MetricsShape(serializers.Serializer[Any]):
    latency = serializers.DictField(child=serializers.FloatField(allow_null=True), help_text="Seconds, by percentile.")
    answers = serializers.IntegerField()
    untraced = serializers.IntegerField(
        help_text="Answers of HTTP agents that sent no spans. No total has their steps."
    )
    modelCalls = serializers.IntegerField(source="model_calls")
    toolCalls = serializers.IntegerField(source="tool_calls")
    toolErrors = serializers.IntegerField(source="tool_errors")
    inputTokens = serializers.IntegerField(source="input_tokens", allow_null=True)
    outputTokens = serializers.IntegerField(source="output_tokens", allow_null=True)
    cost = serializers.FloatField(allow_null=True)


class MetricsAPI(WorkspaceAPI):
    @endpoint("evaluations.view", MetricsShape)
    def get(self, run_id: UUID) -> Metrics:
        return metrics_of(self.actor.fetch(Run, id=run_id))
