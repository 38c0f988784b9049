"""The API for generations: a model writes cases, which join a dataset only when someone accepts them."""

from typing import Any
from uuid import UUID

from django.db.models import QuerySet
from rest_framework import serializers

from evals.generating import actions, queries
from evals.generating.models import GeneratedCase, Generation
from orchestrator.web.api.endpoints import WorkspaceAPI, endpoint
from orchestrator.web.api.rendering import AnyJSON


class GenerationShape(serializers.Serializer[Any]):
    id = serializers.UUIDField()
    url = serializers.CharField(source="get_absolute_url")
    datasetId = serializers.UUIDField(source="dataset_id")
    datasetName = serializers.CharField(source="dataset.name")
    status = serializers.CharField(help_text="running, completed, failed or cancelled.")
    error = serializers.CharField(help_text="Why it stopped by itself. Its cases so far can still be accepted.")
    summary = serializers.CharField()
    model = serializers.CharField()
    count = serializers.IntegerField(source="wanted")
    written = serializers.IntegerField()
    duplicates = serializers.IntegerField(help_text="Dropped as too like another case.")
    unusable = serializers.IntegerField(help_text="Dropped for lacking the agent's inputs.")
    calls = serializers.IntegerField()
    cost = serializers.FloatField(allow_null=True, help_text="In dollars. Null without a price.")
    maxCost = serializers.FloatField(source="max_cost", allow_null=True)
    startedBy = serializers.CharField(source="started_by")
    createdAt = serializers.DateTimeField(source="created_at")


class GeneratedCaseShape(serializers.Serializer[Any]):
    id = serializers.UUIDField()
    position = serializers.IntegerField()
    topic = serializers.CharField(help_text="What it tests, in the model's words.")
    input = AnyJSON("object", source="inputs")
    expectedOutput = AnyJSON(source="expected", allow_null=True)
    passage = AnyJSON("object", allow_null=True, help_text="The one that the model says it used, as {document, text}.")
    accepted = serializers.BooleanField(source="is_accepted")


class AcceptedShape(serializers.Serializer[Any]):
    created = serializers.IntegerField(help_text="A case that was accepted before is not added again.")


class GenerationsAPI(WorkspaceAPI):
    @endpoint("evaluations.view", GenerationShape, many=True)
    def get(self, query: queries.GenerationFilter) -> QuerySet[Generation]:
        """Newest first."""
        return queries.generations_of(self.actor, query.dataset_id)

    @endpoint("evaluations.create", GenerationShape, status=201)
    def post(self, body: actions.NewGeneration) -> Generation:
        """Has a model write cases from the dataset's agent, its cases and the documents. The dataset is not changed."""
        return actions.start_generation(self.actor, body)


class GenerationAPI(WorkspaceAPI):
    @endpoint("evaluations.view", GenerationShape)
    def get(self, generation_id: UUID) -> Generation:
        return queries.fetch_generation(self.actor, generation_id)

    @endpoint("evaluations.create", None, status=204)
    def delete(self, generation_id: UUID) -> None:
        """Discards it. The cases that were accepted stay in the dataset."""
        actions.discard_generation(self.actor, queries.fetch_generation(self.actor, generation_id))


class GeneratedCasesAPI(WorkspaceAPI):
    @endpoint("evaluations.view", GeneratedCaseShape, many=True)
    def get(self, generation_id: UUID) -> QuerySet[GeneratedCase]:
        return queries.fetch_generation(self.actor, generation_id).cases.order_by("position")


class GenerationAcceptAPI(WorkspaceAPI):
    @endpoint("evaluations.create", AcceptedShape)
    def post(self, generation_id: UUID, body: actions.Acceptance) -> dict[str, int]:
        """Adds these cases to the dataset's draft, with the tag `model-generated`."""
        generation = queries.fetch_generation(self.actor, generation_id)
        return {"created": actions.accept_cases(self.actor, generation, body)}


class GenerationCancelAPI(WorkspaceAPI):
    @endpoint("evaluations.create", GenerationShape)
    def post(self, generation_id: UUID) -> Generation:
        """Stops the writing. The cases so far are kept."""
        return actions.cancel_generation(self.actor, queries.fetch_generation(self.actor, generation_id))
