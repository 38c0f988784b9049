"""Stores uploaded files, and checks the references to them in what is being saved."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import asdict
from hashlib import sha256
from itertools import islice
from typing import Any
from uuid import UUID

from django.core.files.uploadedfile import UploadedFile
from django.db import transaction
from django.utils import timezone

from orchestrator.errors import Conflict, Invalid
from orchestrator.files.accepted import refuse_too_large
from orchestrator.files.formats import format_of
from orchestrator.files.models import StoredFile, file_id_for
from orchestrator.files.storage import delete_bytes, write_bytes
from orchestrator.storage.records import new_id
from orchestrator.text.file_references import file_ids_in, is_id, objects_with_the_key, target_of
from orchestrator.text.jsonmatch import quote

IDS_PER_STATEMENT = 500
LONGEST_NAME_BYTES = 190  # with an extension and a prefix, it still fits any file system


def store_upload(workspace_id: UUID, upload: "UploadedFile[Any] | None") -> StoredFile:
    if upload is None:
        raise Invalid.at("file", "Choose a file.")
    refuse_too_large(safe_name(upload.name or ""), upload.size or 0)
    return store_file(workspace_id, upload.name or "", upload.read())


def store_file(workspace_id: UUID, name: str, data: bytes) -> StoredFile:
    """Returns the workspace's file with these bytes, which is stored if it is new. Call it outside a transaction."""
    name = safe_name(name)
    refuse_too_large(name, len(data))
    digest = sha256(data).hexdigest()
    file_id = file_id_for(workspace_id, digest)
    with transaction.atomic():
        existing = StoredFile.objects.select_for_update().filter(id=file_id).first()
        if existing:
            existing.change(uploaded_at=timezone.now(), sweep=None)
    if existing:
        _mend(existing, data)
        return existing

    facts = asdict(format_of(name, data))
    new = StoredFile(file_id, workspace_id=workspace_id, digest=digest, name=name, size=len(data), **facts)
    new.storage_id = new_id()
    write_bytes(new.storage_key, data)
    StoredFile.objects.bulk_create([new], ignore_conflicts=True)
    stored = StoredFile.objects.get(id=file_id)
    if stored.storage_id != new.storage_id:  # another upload of the same bytes was first
        delete_bytes(new.storage_key)
    return stored


def _mend(file: StoredFile, data: bytes) -> None:
    """Writes the bytes again, if the storage has lost or damaged them."""
    with suppress(Conflict):
        file.read()
        return
    write_bytes(file.storage_key, data)


def safe_name(name: str) -> str:
    """Returns the last part of a path, as a name that any file system and any header can hold."""
    name = unicodedata.normalize("NFC", re.split(r"[/\\]", name)[-1])  # macOS writes accents apart from their letters
    name = "".join(" " if character.isspace() else character for character in name)
    name = "".join(character if character.isprintable() and character not in '<>:"|?*' else "_" for character in name)
    return name.encode()[-LONGEST_NAME_BYTES:].decode(errors="ignore").strip(" .") or "file"


def use_files(workspace_id: UUID, values_by_field: Mapping[str, object]) -> None:
    """Raises Invalid unless each reference in the values is to a file of this workspace.

    Call it in the transaction that stores the values. It keeps the files from being freed meanwhile.
    """
    references = {field: list(objects_with_the_key(value)) for field, value in values_by_field.items()}
    known = _hold(workspace_id, file_ids_in(list(references.values())))
    details = []
    for field, objects in references.items():
        faults = [fault for fault in (fault_of_reference(one, known) for one in objects) if fault]
        if faults:
            details.append({"field": field, "message": faults[0]})
    if details:
        raise Invalid.listing(details, code="unknown_file")


def fault_of_reference(reference: object, known_ids: set[str]) -> str | None:
    target = target_of(reference)
    if target is None:
        return 'A file is written as {"$file": id}, with no other key.'
    if not is_id(target):
        return f"{quote(target)} is not the id of a file. Upload the file, and give its id."
    if target not in known_ids:
        return f"This workspace has no file {target}. Upload it again."
    return None


def _hold(workspace_id: UUID, file_ids: Iterable[str]) -> set[str]:
    """Returns those of the ids that exist."""
    known: set[str] = set()
    remaining = iter(sorted(file_ids))  # so that two writers lock the same files in the same order
    while batch := list(islice(remaining, IDS_PER_STATEMENT)):
        files = StoredFile.objects.filter(workspace=workspace_id, id__in=batch)
        known.update(map(str, files.select_for_update().order_by("id").values_list("id", flat=True)))
        files.exclude(has_been_used=True, sweep=None).update(has_been_used=True, sweep=None)
    return known
