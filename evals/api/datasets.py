"""The API routes for datasets, their published versions, and the drafts that a restore has replaced.

A shape is the serializer of a reply. The API calls a case an item. `actions.SCORING` lists the fields that say how a
dataset is scored. A `Snapshot` is either a version, or a dataset that stands for its draft.
"""

from dataclasses import asdict
from typing import Any
from uuid import UUID

from django.db.models import QuerySet
from rest_framework import serializers
from rest_framework.response import Response

from evals.api.deletions import delete_and_reply
from evals.datasets import actions, versions
from evals.datasets.changes import Snapshot, changes_of
from evals.datasets.models import Dataset, DatasetVersion, ReplacedDraft
from evals.datasets.queries import datasets_of
from evals.deleting.finding import Target
from orchestrator.schemas import Slug
from orchestrator.web.api.endpoints import Paging, WorkspaceAPI, endpoint
from orchestrator.web.api.rendering import AnyJSON, Shape


class DatasetFilter(Paging):
    agent_id: UUID | None = None
    archived: bool = False
    suite: Slug | None = None  # the name of the suite that owns it


class DatasetShape(Shape):
    url = serializers.CharField(source="get_absolute_url")
    agent_id = serializers.UUIDField(allow_null=True)
    process_id = serializers.UUIDField(allow_null=True)
    node_id = serializers.SerializerMethodField()
    item_count = serializers.IntegerField(source="case_count")
    latest_version = serializers.IntegerField(source="newest.version", allow_null=True)
    draft_changed = serializers.BooleanField(source="edited")

    class Meta:
        model = Dataset
        fields = [
            "id",
            "url",
            "name",
            "description",
            "agent_id",
            *actions.SCORING,
            "revision",
            "tags",
            "item_count",
            "latest_version",
            "draft_changed",
            "archived",
            "created_at",
            "process_id",
            "node_id",
            "profile_mode",
            "pinned_profile",
        ]

    def get_node_id(self, dataset: Dataset) -> str | None:
        return dataset.node_id or None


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
            "changes",
            "warnings",
            "published_by",
            "created_at",
        ]


class ReplacedDraftShape(Shape):
    item_count = serializers.IntegerField(source="case_count")

    class Meta:
        model = ReplacedDraft
        fields = ["revision", "item_count", *actions.SCORING, "replaced_by", "created_at"]


class ChangedCaseShape(serializers.Serializer[Any]):
    name = serializers.CharField()
    change = serializers.ChoiceField(["added", "changed", "removed"])
    differences = AnyJSON("objects", help_text="Each field that differs, as {field, before, after}.")


class ChangeList:
    """A version's changed cases, read a page at a time."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._changes = changes_of(snapshot)

    def __len__(self) -> int:
        return len(self._changes.cases)

    def __getitem__(self, part: slice) -> list[dict[str, object]]:
        cases = self._changes.describe(self._changes.cases[part])
        return [{**case, "differences": list(map(asdict, case["differences"]))} for case in cases]


class DatasetsAPI(WorkspaceAPI):
    @endpoint("evaluations.view", DatasetShape, many=True)
    def get(self, query: DatasetFilter) -> QuerySet[Dataset]:
        datasets = datasets_of(self.actor, query.archived)
        if query.suite:
            datasets = datasets.filter(suite__name=query.suite)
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

    @endpoint("data.delete", None, status=204, also=202)
    def delete(self, dataset_id: UUID) -> Response:
        """Deletes the dataset with all of its versions and runs."""
        return delete_and_reply(self.actor, Target(datasetId=dataset_id))


class DraftChangesAPI(WorkspaceAPI):
    @endpoint("evaluations.view", ChangedCaseShape, many=True)
    def get(self, dataset_id: UUID) -> ChangeList:
        """The cases in which the draft differs from the newest version."""
        return ChangeList(self.actor.fetch(Dataset, id=dataset_id))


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


class VersionChangesAPI(WorkspaceAPI):
    @endpoint("evaluations.view", ChangedCaseShape, many=True)
    def get(self, dataset_id: UUID, version: int) -> ChangeList:
        """The cases in which the version differs from the one before."""
        return ChangeList(self.actor.fetch(DatasetVersion, dataset=dataset_id, version=version))


class VersionRestoreAPI(WorkspaceAPI):
    @endpoint("evaluations.create", DatasetShape)
    def post(self, dataset_id: UUID, version: int) -> Dataset:
        """Replaces the whole draft with this version. Its unpublished edits are kept as a replaced draft."""
        stored_version = self.actor.fetch(DatasetVersion, dataset=dataset_id, version=version)
        return versions.restore_version(self.actor, stored_version)


class ReplacedDraftsAPI(WorkspaceAPI):
    @endpoint("evaluations.view", ReplacedDraftShape, many=True)
    def get(self, dataset_id: UUID) -> QuerySet[ReplacedDraft]:
        """The latest drafts with unpublished edits that a restore replaced, newest first."""
        return self.actor.fetch(Dataset, id=dataset_id).replaced_drafts.order_by("-revision")


class ReplacedDraftRestoreAPI(WorkspaceAPI):
    @endpoint("evaluations.create", DatasetShape)
    def post(self, dataset_id: UUID, revision: int) -> Dataset:
        """Replaces the whole draft with this earlier one."""
        replaced = self.actor.fetch(ReplacedDraft, dataset=dataset_id, revision=revision)
        return versions.restore_version(self.actor, replaced)
