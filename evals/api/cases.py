"""The API for a dataset's cases, which it calls items. A `Shape` describes the JSON of a reply."""

from typing import Any
from uuid import UUID

from django.db.models import QuerySet
from rest_framework import serializers

from evals.datasets import capture, cases, order
from evals.datasets.models import Case, Dataset, DatasetVersion, VersionCase
from evals.datasets.queries import CaseFilter, find_cases
from orchestrator.web.api.endpoints import WorkspaceAPI, endpoint
from orchestrator.web.api.rendering import AnyJSON, Shape


class PublishedItemShape(Shape):
    input = AnyJSON("object", source="inputs")
    expected_output = AnyJSON(source="expected", allow_null=True)

    class Meta:
        model: Any = VersionCase
        fields = [
            "name",
            "input",
            "expected_output",
            "tags",
            "evaluators",
            "source_trace_id",
            "turns",
            "tool_responses",
            "metadata",
            "simulate",
        ]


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


class DuplicateShape(serializers.Serializer[Any]):
    traceId = serializers.CharField(source="trace_id")
    of = serializers.CharField(help_text="The name of the case that asks the same.")


class CapturedItemsShape(AddedItemsShape):
    masked = serializers.DictField(child=serializers.IntegerField(), help_text="How many values of each kind.")
    duplicates = DuplicateShape(many=True)
    warnings = AnyJSON("texts")


class AffectedShape(serializers.Serializer[Any]):
    affected = serializers.IntegerField()


class ItemsAPI(WorkspaceAPI):
    @endpoint("evaluations.view", ItemShape, many=True)
    def get(self, dataset_id: UUID, query: CaseFilter) -> QuerySet[Case]:
        return find_cases(self.actor.fetch(Dataset, id=dataset_id), query)

    @endpoint("evaluations.create", AddedItemsShape, status=201)
    def post(self, dataset_id: UUID, body: cases.NewCases) -> dict[str, object]:
        """Adds all of the items to the draft, or none."""
        rows = cases.add_cases(self.actor.fetch(Dataset, id=dataset_id), body.items)
        return {"created": len(rows), "items": rows}


class CaptureAPI(WorkspaceAPI):
    @endpoint("evaluations.create", CapturedItemsShape, status=201)
    def post(self, dataset_id: UUID, body: capture.Capture) -> dict[str, object]:
        """Adds a case for each job, or one for a whole session, stamped with its trace id."""
        dataset = self.actor.fetch(Dataset, id=dataset_id)
        runs = capture.fetch_runs(self.actor, body)
        added = capture.capture_runs(dataset, runs, body)
        warnings = [warning for run in runs for warning in run.warnings]
        if added.rows and body.use_outputs is None and any(run.complaints for run in runs):
            warnings.append("An answer got negative feedback, so its case has no expected output. Say what was right.")
        warnings += [f"The case {duplicate.of} already asks the same." for duplicate in added.duplicates]
        return {
            "created": len(added.rows),
            "items": added.rows,
            "masked": added.masked,
            "duplicates": added.duplicates,
            "warnings": list(dict.fromkeys(warnings)),
        }


class ItemsDeleteAPI(WorkspaceAPI):
    @endpoint("evaluations.create", AffectedShape)
    def post(self, dataset_id: UUID, body: cases.Selection) -> dict[str, int]:
        dataset = self.actor.fetch(Dataset, id=dataset_id)
        return {"affected": cases.delete_cases(dataset, dataset.cases.filter(id__in=body.ids))}


class ItemsTagAPI(WorkspaceAPI):
    @endpoint("evaluations.create", AffectedShape)
    def post(self, dataset_id: UUID, body: cases.Tagging) -> dict[str, int]:
        dataset = self.actor.fetch(Dataset, id=dataset_id)
        return {"affected": cases.tag_cases(dataset, dataset.cases.filter(id__in=body.ids), body)}


class ItemAPI(WorkspaceAPI):
    @endpoint("evaluations.view", ItemShape)
    def get(self, dataset_id: UUID, case_id: UUID) -> Case:
        return self.actor.fetch(Case, dataset=dataset_id, id=case_id)

    @endpoint("evaluations.create", ItemShape)
    def patch(self, dataset_id: UUID, case_id: UUID, body: cases.CaseChange) -> Case:
        return cases.change_case(self.actor.fetch(Case, dataset=dataset_id, id=case_id), body)

    @endpoint("evaluations.create", None, status=204)
    def delete(self, dataset_id: UUID, case_id: UUID) -> None:
        case = self.actor.fetch(Case, dataset=dataset_id, id=case_id)
        cases.delete_cases(case.dataset, Case.objects.filter(id=case.id))


class ItemDuplicateAPI(WorkspaceAPI):
    @endpoint("evaluations.create", ItemShape, status=201)
    def post(self, dataset_id: UUID, case_id: UUID) -> Case:
        return cases.duplicate_case(self.actor.fetch(Case, dataset=dataset_id, id=case_id))


class ItemMoveAPI(WorkspaceAPI):
    @endpoint("evaluations.create", ItemShape)
    def post(self, dataset_id: UUID, case_id: UUID, body: order.Move) -> Case:
        return order.move_case(self.actor.fetch(Case, dataset=dataset_id, id=case_id), body)


class VersionItemsAPI(WorkspaceAPI):
    @endpoint("evaluations.view", PublishedItemShape, many=True)
    def get(self, dataset_id: UUID, version: int) -> QuerySet[VersionCase]:
        return self.actor.fetch(DatasetVersion, dataset=dataset_id, version=version).cases.order_by("position")
