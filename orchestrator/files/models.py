"""The images and PDFs that inputs refer to. A row describes one, and Django's default storage holds its bytes."""

from hashlib import sha256
from uuid import UUID

from django.db import models
from django.urls import reverse
from django.utils import timezone

from orchestrator.access.workspaces.models import Workspace
from orchestrator.errors import Conflict
from orchestrator.files.accepted import EXTENSIONS, PDF
from orchestrator.files.storage import read_bytes
from orchestrator.storage.records import Record


class StoredFile(Record):
    """A file, which never changes. Its id is made from its workspace and its digest, so it is stored once there."""

    workspace = models.ForeignKey(Workspace, models.PROTECT)
    digest = models.CharField(max_length=64, help_text="The SHA-256 of its bytes.")
    name = models.CharField(max_length=200, help_text="Under which it was first uploaded.")
    media_type = models.CharField(max_length=40, help_text="By its content, whatever its name says.")
    size = models.PositiveIntegerField(help_text="In bytes.")
    pages = models.PositiveIntegerField(null=True, help_text="Of a PDF that can be opened.")
    needs_password = models.BooleanField(default=False)
    # New for each row, so that freeing a file cannot take the bytes of a later upload of the same content.
    storage_id = models.UUIDField()
    uploaded_at = models.DateTimeField(default=timezone.now, help_text="The last time.")
    has_been_used = models.BooleanField(default=False)
    sweep = models.UUIDField(null=True, help_text="The sweep that found it unused, unless it was used since.")

    class Meta:
        verbose_name = "file"

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("file", args=[self.workspace_id, self.id])

    @property
    def is_pdf(self) -> bool:
        return self.media_type == PDF

    @property
    def storage_key(self) -> str:
        return f"{self.workspace_id}/{self.storage_id}"

    @property
    def name_on_disk(self) -> str:
        """Its name, with an extension that fits its content."""
        extensions = EXTENSIONS[self.media_type]
        return self.name if self.name.lower().endswith(extensions) else self.name + extensions[0]

    def read(self) -> bytes:
        """Raises Conflict if the storage has lost the bytes, and StorageUnavailable if it fails."""
        data = read_bytes(self.storage_key)
        if data is None:
            message = (
                f"The storage does not have the file {self.id}. Upload it again, "
                "and check that all servers and robots have the same SETPOINT_FILES."
            )
            raise Conflict(message, code="file_missing")
        if sha256(data).hexdigest() != self.digest:
            raise Conflict(f"The file {self.id} is damaged in the storage. Upload it again.", code="file_missing")
        return data


def file_id_for(workspace_id: UUID, digest: str) -> UUID:
    return UUID(bytes=sha256(workspace_id.bytes + bytes.fromhex(digest)).digest()[:16], version=4)
