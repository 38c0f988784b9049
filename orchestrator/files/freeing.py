"""Deletes the files that nothing refers to, without stopping those who write meanwhile.

A sweep marks the unused files with its own id, looks for references again, and deletes those that still have its mark.
A writer that uses a file before it is marked has committed by the second look. One that uses it later clears the mark.
"""

from collections.abc import Iterator
from datetime import timedelta
from uuid import UUID

from django.db import models, transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from orchestrator.files.models import StoredFile
from orchestrator.files.storage import delete_bytes, names_in
from orchestrator.storage.records import first_id_at, new_id
from orchestrator.text.file_references import KEY, file_ids_in, is_id

KEPT_UNUSED_FOR = timedelta(days=1)  # after an upload, so that there is time to use it
FILES_PER_TRANSACTION = 20

# The columns whose references keep a file: each model, with the path to its workspace and the names of its columns.
holders: list[tuple[type[models.Model], str, tuple[str, ...]]] = []


def free_unused_files(workspace_id: UUID, *, after_a_deletion: bool = False) -> Iterator[None]:
    """Yields after each transaction. After a deletion, a file that was in use goes at once, however new it is."""
    may_go = Q(uploaded_at__lt=timezone.now() - KEPT_UNUSED_FOR)
    if after_a_deletion:
        may_go |= Q(has_been_used=True)
    candidates = StoredFile.objects.filter(may_go, workspace=workspace_id)
    sweep = new_id()
    for batch in _unused(candidates, workspace_id):
        with transaction.atomic():
            # Another sweep's mark stays, since it was also made before the second look below.
            candidates.filter(id__in=[file.id for file in _locked(batch)], sweep=None).update(sweep=sweep)
        yield
    marks = dict(candidates.exclude(sweep=None).values_list("id", "sweep"))
    for batch in _unused(candidates.exclude(sweep=None), workspace_id):
        with transaction.atomic():
            for file in _locked(batch):
                if file.sweep == marks.get(file.id):
                    delete_bytes(file.storage_key)  # first, so that a failure leaves the row for another try
                    file.delete()
        yield


def _locked(files: QuerySet[StoredFile]) -> list[StoredFile]:
    return list(files.select_for_update().order_by("id"))


def _unused(files: QuerySet[StoredFile], workspace_id: UUID) -> Iterator[QuerySet[StoredFile]]:
    ids = set(map(str, files.values_list("id", flat=True)))
    if not ids:
        return
    unused = sorted(ids - _ids_in_use(workspace_id))
    for start in range(0, len(unused), FILES_PER_TRANSACTION):
        yield files.filter(id__in=unused[start : start + FILES_PER_TRANSACTION])


def _ids_in_use(workspace_id: UUID) -> set[str]:
    """One statement finds them, so a case that is being copied is seen in one place at least."""
    first, *others = [
        model._base_manager.filter(**{workspace_path: workspace_id, f"{column}__contains": f'"{KEY}"'})
        .order_by()
        .values_list(column, flat=True)
        for model, workspace_path, columns in holders
        for column in columns
    ]
    return {file_id for value in first.union(*others).iterator(100) for file_id in file_ids_in(value)}


def delete_stray_bytes(workspace_id: UUID) -> None:
    """Deletes what the storage holds without a row, as after a crash in the middle of an upload."""
    names = names_in(str(workspace_id))
    described = set(StoredFile.objects.filter(workspace=workspace_id).values_list("storage_id", flat=True))
    first_recent = first_id_at(timezone.now() - KEPT_UNUSED_FOR)
    for name in filter(is_id, names):
        if UUID(name) not in described and UUID(name) < first_recent:
            delete_bytes(f"{workspace_id}/{name}")
