"""Erases the content of cases in a dataset's draft, its versions and its replaced drafts. Names and tags stay."""

import secrets
from collections.abc import Iterator
from uuid import UUID

from django.db.models import F

from evals.datasets.cases import digest_of
from evals.datasets.models import Case, Dataset, DatasetVersion, ReplacedDraft
from evals.datasets.versions import draft_digest
from evals.deleting.finding import CASE_TABLES
from evals.deleting.names import ERASED_PREFIX, replace_stems, replace_stems_in_audit_log, stems_made_of_inputs
from evals.deleting.scope import Scope
from evals.review.models import ReviewItem
from evals.runs.results.models import Result
from orchestrator.jobs.erased import ERASED_INPUTS
from orchestrator.storage.bulk import update_rows


def erase_cases(scope: Scope) -> dict[str, str]:
    """Erases the cases, and gives the scope their new names. Call it in a transaction, with the workspace locked.

    Returns the replacement of each stem that was made of a case's inputs.
    """
    for dataset in Dataset.objects.filter(id__in=scope.case_names).order_by("id"):
        dataset.lock()
    new_stems: dict[str, str] = {}
    for dataset_id, names in list(scope.batches_of_names()):
        new_names = {name: name for name in names}
        for name, stem in stems_made_of_inputs(dataset_id, names).items():
            new_stem = new_stems.setdefault(stem, ERASED_PREFIX + secrets.token_hex(4))
            new_names[name] = new_stem + name.removeprefix(stem)
            _rename_elsewhere(dataset_id, name, new_names[name])
        _overwrite(dataset_id, new_names)
        scope.case_names[dataset_id].difference_update(names)
        scope.case_names[dataset_id].update(new_names.values())
    if new_stems:
        replace_stems_in_audit_log(scope.workspace_id, new_stems.get)
        _replace_stems_in_warnings(scope, new_stems)
    return new_stems


def _overwrite(dataset_id: UUID, new_names: dict[str, str]) -> None:
    Case.objects.filter(dataset=dataset_id, name__in=new_names).update(revision=F("revision") + 1)  # for open editors
    for table, path in CASE_TABLES.items():
        cases = table._default_manager.filter(name__in=new_names, **{path: dataset_id})
        rows = []
        for row_id, name, tags in cases.values_list("id", "name", "tags"):
            content = Case(name=new_names[name], inputs=ERASED_INPUTS, tags=tags).content()
            rows.append({"id": row_id, **content, "digest": digest_of(content)})
        if rows:
            update_rows(table, rows)


def _rename_elsewhere(dataset_id: UUID, name: str, new_name: str) -> None:
    Result.objects.filter(run__dataset=dataset_id, name=name).update(name=new_name)
    ReviewItem.objects.filter(dataset=dataset_id, case_name=name).update(case_name=new_name)


def _replace_stems_in_warnings(scope: Scope, new_stems: dict[str, str]) -> None:
    """A version's warnings name a case as an example."""
    for dataset in Dataset.objects.filter(id__in=scope.case_names):
        for version in dataset.versions.only("dataset", "warnings"):
            warnings = [replace_stems(warning, new_stems.get) for warning in version.warnings]
            if warnings != version.warnings:
                version.change(warnings=warnings)


def renew_digests(scope: Scope) -> Iterator[None]:
    """Hashes each version and replaced draft again, so that a draft which equals one is still recognised."""
    for dataset in Dataset.objects.filter(id__in=scope.case_names):
        snapshots: list[DatasetVersion | ReplacedDraft] = [*dataset.versions.all(), *dataset.replaced_drafts.all()]
        for snapshot in snapshots:
            type(snapshot).objects.filter(id=snapshot.id).update(digest=draft_digest(snapshot))
            yield
