"""The API that stores images and PDFs, for inputs to refer to."""

from typing import Annotated, Any
from uuid import UUID

from django.db.models import QuerySet
from django.http.response import HttpResponseBase
from pydantic import Field, WithJsonSchema
from rest_framework import serializers

from orchestrator.errors import Invalid
from orchestrator.files.accepted import EXTENSIONS
from orchestrator.files.actions import store_upload
from orchestrator.files.models import StoredFile, file_id_for
from orchestrator.files.serving import file_response
from orchestrator.web.api.endpoints import Multipart, Paging, WorkspaceAPI, endpoint
from orchestrator.web.api.rendering import Shape


class NewFile(Multipart):
    file: Annotated[Any, WithJsonSchema({"type": "string", "format": "binary"})]


class FileFilter(Paging):
    sha256: str | None = Field(None, pattern="^[0-9a-f,]*$", max_length=8000, description="Digests, joined by commas.")


class FileShape(Shape):
    name = serializers.CharField(source="name_on_disk")
    sha256 = serializers.CharField(source="digest")

    class Meta:
        model = StoredFile
        fields = ["id", "name", "media_type", "size", "sha256", "pages", "needs_password", "created_at"]


class FilesAPI(WorkspaceAPI):
    @endpoint("files.view", FileShape, many=True)
    def get(self, query: FileFilter) -> QuerySet[StoredFile]:
        """The workspace's files, the newest first. With `sha256`, a client finds those that it need not upload."""
        files = self.actor.rows(StoredFile).order_by("-created_at", "id")
        if query.sha256 is None:
            return files
        digests = [digest for digest in query.sha256.split(",") if len(digest) == 64]
        return files.filter(id__in=[file_id_for(self.actor.workspace_id, digest) for digest in digests])

    @endpoint("files.upload", FileShape, status=201)
    def post(self, body: NewFile) -> StoredFile:
        """Stores an image or a PDF. Refer to it in inputs as `{"$file": id}`. The same bytes get the same id."""
        if len(self.request.FILES.getlist("file")) > 1:
            raise Invalid.at("file", "Send one file at a time.")
        return store_upload(self.actor.workspace_id, self.request.FILES.get("file"))


class FileAPI(WorkspaceAPI):
    @endpoint("files.view", FileShape)
    def get(self, file_id: UUID) -> StoredFile:
        return self.actor.fetch(StoredFile, id=file_id)


class FileContentAPI(WorkspaceAPI):
    @endpoint("files.view", None, files=list(EXTENSIONS))
    def get(self, file_id: UUID) -> HttpResponseBase:
        """The file's bytes, as they were uploaded."""
        return file_response(self.actor.fetch(StoredFile, id=file_id))
