"""The API for optimisations: searches for better instructions for a prompt agent."""

from typing import Any
from uuid import UUID

from django.db.models import QuerySet
from rest_framework import serializers

from evals.optimising import actions, queries
from evals.optimising.models import Optimisation, Proposal
from orchestrator.web.api.endpoints import Paging, WorkspaceAPI, endpoint


class GainShape(serializers.Serializer[Any]):
    cases = serializers.IntegerField(help_text="The held-out cases. Every figure here is from them alone.")
    scoreBefore = serializers.FloatField(source="score_before")
    scoreAfter = serializers.FloatField(source="score_after")
    change = serializers.FloatField(source="mean", help_text="In the average score. `notCounted` cases add nothing.")
    interval = serializers.ListField(child=serializers.FloatField(), help_text="95%.")
    improved = serializers.IntegerField(source="test.improvements")
    regressed = serializers.IntegerField(source="test.regressions")
    notCounted = serializers.IntegerField(source="not_counted", help_text="The original had an error or no verdict.")
    pValue = serializers.FloatField(source="test.p_value", help_text="Exact sign test, two-sided.")
    finding = serializers.CharField()


class PartsShape(serializers.Serializer[Any]):
    learning = serializers.IntegerField()
    validation = serializers.IntegerField()
    heldOut = serializers.IntegerField(source="held_out")


class OptimisationShape(serializers.Serializer[Any]):
    id = serializers.UUIDField()
    url = serializers.CharField(source="get_absolute_url")
    agentKey = serializers.CharField(source="original.agent.key")
    originalId = serializers.UUIDField(source="original_id", help_text="The version that it started from.")
    originalVersion = serializers.IntegerField(source="original.version")
    datasetId = serializers.UUIDField(source="dataset_version.dataset_id")
    datasetName = serializers.CharField(source="dataset_version.dataset.name")
    datasetVersion = serializers.IntegerField(source="dataset_version.version")
    parts = PartsShape(source="part_sizes")
    model = serializers.CharField(source="proposer_name")
    status = serializers.CharField(help_text="running, completed, failed or cancelled.")
    error = serializers.CharField(allow_null=True, help_text="Why it stopped by itself, as at its cap.")
    canResume = serializers.BooleanField(source="can_resume")
    summary = serializers.CharField()
    rounds = serializers.IntegerField()
    roundsDone = serializers.IntegerField(source="rounds_done")
    gain = GainShape(allow_null=True, help_text="Null until the end, and if nothing better was found to test.")
    originalInstructions = serializers.CharField(source="original_instructions")
    instructions = serializers.CharField(source="best_instructions", allow_null=True)
    candidateId = serializers.UUIDField(source="candidate_id", allow_null=True)
    candidateVersion = serializers.IntegerField(source="candidate.version", allow_null=True)
    calls = serializers.IntegerField()
    cachedCalls = serializers.IntegerField(source="cached_calls")
    maxCalls = serializers.IntegerField(source="max_calls")
    cost = serializers.FloatField(allow_null=True)
    savedCost = serializers.FloatField(source="saved", help_text="What the cached calls would have cost.")
    maxCost = serializers.FloatField(source="max_cost", allow_null=True)
    startedBy = serializers.CharField(source="started_by")
    createdAt = serializers.DateTimeField(source="created_at")


class ProposalShape(serializers.Serializer[Any]):
    round = serializers.IntegerField(help_text="0 is the original.")
    instructions = serializers.CharField()
    fate = serializers.CharField(help_text="original, trying, unusable, rejected or validated.")
    score = serializers.FloatField(allow_null=True, help_text="On the validation part. It is no measure of the gain.")


class OptimisationsAPI(WorkspaceAPI):
    @endpoint("evaluations.view", OptimisationShape, many=True)
    def get(self, query: queries.OptimisationFilter) -> QuerySet[Optimisation]:
        """Newest first."""
        return queries.find_optimisations(self.actor, query)

    @endpoint("evaluations.create", OptimisationShape, status=201)
    def post(self, body: actions.NewOptimisation) -> Optimisation:
        """Starts a search for better instructions, on the dataset's newest published version."""
        return actions.start_optimisation(self.actor, body)


class OptimisationAPI(WorkspaceAPI):
    @endpoint("evaluations.view", OptimisationShape)
    def get(self, optimisation_id: UUID) -> Optimisation:
        return queries.fetch_optimisation(self.actor, optimisation_id)


class ProposalsAPI(WorkspaceAPI):
    @endpoint("evaluations.view", ProposalShape, many=True)
    def get(self, optimisation_id: UUID, query: Paging) -> QuerySet[Proposal]:
        """The instructions that each round proposed."""
        return queries.fetch_optimisation(self.actor, optimisation_id).proposals.all()


class OptimisationCancelAPI(WorkspaceAPI):
    @endpoint("evaluations.create", OptimisationShape)
    def post(self, optimisation_id: UUID) -> Optimisation:
        """Stops it. What it has paid for is kept."""
        return actions.cancel_optimisation(self.actor, queries.fetch_optimisation(self.actor, optimisation_id))


class OptimisationResumeAPI(WorkspaceAPI):
    @endpoint("evaluations.create", OptimisationShape)
    def post(self, optimisation_id: UUID, body: actions.OptimisationLimits) -> Optimisation:
        """Goes on where it stopped. A limit that is not given stays as it is."""
        return actions.resume_optimisation(self.actor, queries.fetch_optimisation(self.actor, optimisation_id), body)
