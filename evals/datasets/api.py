from typing import Any
from uuid import UUID

from django.db.models import QuerySet
from rest_framework import serializers

from evals.datasets import actions, cases, versions
from evals.datasets.models import Case, Dataset, DatasetVersion, VersionCase
from evals.datasets.queries import datasets_of
from orchestrator.api.endpoints import Paging, WorkspaceAPI, endpoint
from orchestrator.api.rendering import AnyJSON, Shape


class DatasetFilter(Paging):
    agent_id: UUID | None = None
    archived: bool = False


class DatasetShape(Shape):
    url = serializers.CharField(source="get_absolute_url")
    agent_id = serializers.UUIDField(allow_null=True)
    item_count = serializers.IntegerField(source="case_count")
    latest_version = serializers.IntegerField(source="newest.version", allow_null=True)
    draft_changed = serializers.BooleanField(source="edited")

    class Meta:
        model = Dataset
        fields = [
            *("id", "url", "name", "description", "agent_id", *actions.SCORING),
            *("item_count", "latest_version", "draft_changed", "archived", "created_at"),
        ]


class DatasetVersionShape(Shape):
    dataset_id = serializers.UUIDField()
    item_count = serializers.IntegerField(source="case_count")

    class Meta:
        model = DatasetVersion
        fields = [
            "id",
            "dataset_id",
            "version",
            "changelog",
            "item_count",
            *actions.SCORING,
            "published_by",
            "created_at",
        ]


class PublishedItemShape(Shape):
    input = AnyJSON(source="inputs")
    expected_output = AnyJSON(source="expected", allow_null=True)

    class Meta:
        model: Any = VersionCase
        fields = ["name", "input", "expected_output", "tags", "evaluators"]


class ItemShape(PublishedItemShape):
    class Meta:
        model = Case
        fields = ["id", "revision", *PublishedItemShape.Meta.fields]


class AddedItemShape(serializers.Serializer[Any]):
    id = serializers.UUIDField()
    name = serializers.CharField()


class AddedItemsShape(serializers.Serializer[Any]):
    created = serializers.IntegerField()
    items = AddedItemShape(many=True)


class DatasetsAPI(WorkspaceAPI):
    @endpoint("evaluations.view", DatasetShape, many=True)
    def get(self, query: DatasetFilter) -> QuerySet[Dataset]:
        datasets = datasets_of(self.actor, query.archived)
        return datasets.filter(agent=query.agent_id) if query.agent_id else datasets

    @endpoint("evaluations.create", DatasetShape, status=201)
    def post(self, body: actions.NewDataset) -> Dataset:
        return actions.create_dataset(self.actor, body)


class DatasetAPI(WorkspaceAPI):
    @endpoint("evaluations.view", DatasetShape)
    def get(self, dataset_id: UUID) -> Dataset:
        return self.actor.fetch(Dataset, id=dataset_id)

    @endpoint("evaluations.create", DatasetShape)
    def patch(self, dataset_id: UUID, body: actions.DatasetChange) -> Dataset:
        return actions.change_dataset(self.actor, self.actor.fetch(Dataset, id=dataset_id), body)


class ItemsAPI(WorkspaceAPI):
    @endpoint("evaluations.view", ItemShape, many=True)
    def get(self, dataset_id: UUID) -> QuerySet[Case]:
        return self.actor.fetch(Dataset, id=dataset_id).cases.order_by("position")

    @endpoint("evaluations.create", AddedItemsShape, status=201)
    def post(self, dataset_id: UUID, body: cases.NewCases) -> dict[str, Any]:
        """Adds all of the items to the draft, or none."""
        rows = cases.add_cases(self.actor.fetch(Dataset, id=dataset_id), body.items)
        return {"created": len(rows), "items": rows}


class ItemAPI(WorkspaceAPI):
    @endpoint("evaluations.view", ItemShape)
    def get(self, dataset_id: UUID, case_id: UUID) -> Case:
        return self.actor.fetch(Case, dataset=dataset_id, id=case_id)

    @endpoint("evaluations.create", ItemShape)
    def patch(self, dataset_id: UUID, case_id: UUID, body: cases.CaseChange) -> Case:
        return cases.change_case(self.actor.fetch(Case, dataset=dataset_id, id=case_id), body)

    @endpoint("evaluations.create", None, status=204)
    def delete(self, dataset_id: UUID, case_id: UUID) -> None:
        cases.delete_case(self.actor.fetch(Case, dataset=dataset_id, id=case_id))


class VersionsAPI(WorkspaceAPI):
    @endpoint("evaluations.view", DatasetVersionShape, many=True)
    def get(self, dataset_id: UUID) -> QuerySet[DatasetVersion]:
        return self.actor.fetch(Dataset, id=dataset_id).versions.order_by("version")

    @endpoint("evaluations.create", DatasetVersionShape, status=201)
    def post(self, dataset_id: UUID, body: versions.NewVersion) -> DatasetVersion:
        """Publishes the draft. If it equals the newest version, that version comes back."""
        return versions.publish_dataset(self.actor, self.actor.fetch(Dataset, id=dataset_id), body)


class VersionAPI(WorkspaceAPI):
    @endpoint("evaluations.view", DatasetVersionShape)
    def get(self, dataset_id: UUID, version: int) -> DatasetVersion:
        return self.actor.fetch(DatasetVersion, dataset=dataset_id, version=version)


class VersionItemsAPI(WorkspaceAPI):
    @endpoint("evaluations.view", PublishedItemShape, many=True)
    def get(self, dataset_id: UUID, version: int) -> QuerySet[VersionCase]:
        return self.actor.fetch(DatasetVersion, dataset=dataset_id, version=version).cases.order_by("position")
