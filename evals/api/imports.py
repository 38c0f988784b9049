"""The API that imports a file of cases into a dataset, and exports a dataset as a file.

A `Mapping` says how to read the file, and which column holds which part of a case. A preset is a ready-made mapping for
the files of another tool. The preview is what the file would import, and is worked out for a real import too.
"""

from typing import Annotated, Any
from uuid import UUID

from django.http import StreamingHttpResponse
from pydantic import BeforeValidator, Field, WithJsonSchema
from rest_framework import serializers
from rest_framework.response import Response

from evals.datasets.files.mapping import Mapping
from evals.datasets.files.writing import WRITERS
from evals.datasets.imports.actions import import_cases, read_upload, store_files
from evals.datasets.imports.export import Export, export_cases
from evals.datasets.imports.preview import preview_table
from evals.datasets.imports.scoring import CHOICE_NEEDED, scoring_of
from evals.datasets.models import Dataset
from orchestrator.text import jsontext
from orchestrator.web.api.endpoints import Multipart, WorkspaceAPI, endpoint
from orchestrator.web.api.rendering import AnyJSON

SAMPLE_CASES = 20
_BINARY = {"type": "string", "format": "binary"}


class Upload(Multipart):
    file: Annotated[Any, WithJsonSchema(_BINARY)]
    attachments: Annotated[Any, WithJsonSchema({"type": "array", "items": _BINARY})] = Field(
        None, description="The files that `file` refers to, each named by its percent-encoded path."
    )
    preview: bool = False
    mapping: Annotated[Mapping, BeforeValidator(lambda text: jsontext.loads(text or "{}"))] = Field(
        default_factory=Mapping
    )


class ImportShape(serializers.Serializer[Any]):
    created = serializers.IntegerField()
    rows = serializers.IntegerField()
    ready = serializers.BooleanField(help_text="Whether this file would be imported with this mapping.")
    preset = serializers.CharField()
    columns = serializers.ListField(child=serializers.CharField())
    mapping = AnyJSON("object")
    notes = serializers.ListField(child=serializers.CharField())
    details = AnyJSON("objects", help_text="Each bad row, as {row, message}.")
    skipped = serializers.ListField(child=serializers.IntegerField(), help_text="The rows that are left out.")
    unsupported = AnyJSON("objects", help_text="Each check that cannot be translated, as {row, check}.")
    filesNeeded = serializers.ListField(
        child=serializers.CharField(), help_text="The paths of the files to upload, and to list in `mapping.uploaded`."
    )
    items = AnyJSON("objects", help_text="The first cases.")


class ImportAPI(WorkspaceAPI):
    @endpoint("evaluations.create", ImportShape, status=201, also=200)
    def post(self, dataset_id: UUID, body: Upload) -> Response:
        """Adds all of a file's cases to the draft, or none. With `preview`, answers 200 and saves nothing."""
        dataset = self.actor.fetch(Dataset, id=dataset_id)
        table = read_upload(dataset, self.request.FILES, body.mapping)
        preview = preview_table(table, body.mapping, dataset.case_names(), scoring_of(dataset), dataset.workspace_id)
        created = 0
        if not body.preview:
            store_files(preview)
            created = import_cases(self.actor, dataset, preview)
        notes = list(preview.notes)
        if preview.needs_scoring_choice:  # the file has other scoring than the dataset, and neither was chosen
            notes.append(CHOICE_NEEDED)
        details: list[dict[str, object]] = [{"row": row, "message": message} for row, message in preview.faults]
        if preview.obstacle:  # something prevents the import that is not the fault of one row
            details.insert(0, {"row": None, "message": preview.obstacle})
        report = {
            "created": created,
            "rows": preview.rows,
            "ready": preview.is_ready,
            "preset": preview.preset.key,
            "columns": list(table.columns),
            "mapping": preview.mapping.as_json(),
            "notes": notes,
            "details": details,
            "skipped": preview.skipped,
            "unsupported": [{"row": row, "check": check} for row, check in preview.unsupported],
            "filesNeeded": list(preview.files.needed),
            "items": [{"row": row, **case.as_json()} for row, case in preview.cases[:SAMPLE_CASES]],
        }
        return Response(ImportShape(report).data, 200 if body.preview else 201)


class ExportAPI(WorkspaceAPI):
    @endpoint("evaluations.view", None, files=[*(kind for _, kind in WRITERS.values()), "application/zip"])
    def get(self, dataset_id: UUID, query: Export) -> StreamingHttpResponse:
        """The draft, or `version`, as a file that can be imported."""
        return export_cases(self.actor, self.actor.fetch(Dataset, id=dataset_id), query)
