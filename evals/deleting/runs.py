"""Deletes runs and datasets. Each function that yields does so after each of its transactions.

A deleted run leaves its row and its cases' outcomes behind, hidden from users. Gates and the choice of baselines still
read them, so they decide as they did before. These go only when their dataset does.
"""

from collections.abc import Iterator
from typing import Any
from uuid import UUID

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from evals.analysis.preferences.models import Preference
from evals.datasets.models import Dataset
from evals.deleting.finding import CASE_TABLES
from evals.deleting.jobs import delete_jobs, delete_review_items
from evals.deleting.names import replace_stems_in_audit_log
from evals.review.models import ReviewItem
from evals.runs.baselines import only_timed_out
from evals.runs.models import Run
from evals.runs.suites.models import Suite
from orchestrator.access.audit.models import AuditEvent
from orchestrator.jobs.models import Job
from orchestrator.storage.batches import ids_until_none_is_left, in_batches
from orchestrator.webhooks.models import Delivery

ROWS_AT_ONCE = 1000


def hide_runs(runs: QuerySet[Run]) -> None:
    """Takes the runs out of sight. Call it in a transaction, with the workspace locked."""
    visible = runs.filter(deleted_at=None)
    for run in visible.filter(spoiled__gt=0).defer("breakdown"):
        if only_timed_out(run):  # this is read from its jobs, which are about to go
            run.change(had_only_timeouts=True)
    visible.update(deleted_at=timezone.now(), breakdown={}, notices=[], error=None)


def hide_dataset(dataset: Dataset) -> None:
    """Takes the dataset and its runs out of sight. The workspace and the dataset must be locked."""
    dataset.change(is_deleted=True, archived=True)  # whoever waits for its lock then finds that it cannot be changed
    dataset.runs.update(deleted_at=timezone.now())
    Suite.objects.filter(dataset=dataset).delete()
    ReviewItem.objects.filter(dataset=dataset).update(dataset=None, case_name="")


def empty_run(run: Run, *, with_memory: bool) -> Iterator[None]:
    """Deletes all of a hidden run but its totals and each case's outcome and metrics."""
    for ids in ids_until_none_is_left(ReviewItem.objects.filter(workspace=run.workspace_id, result__run=run)):
        with transaction.atomic():
            delete_review_items(ReviewItem.objects.filter(id__in=ids))
        yield
    for preference in Preference.objects.filter(Q(baseline=run) | Q(candidate=run)):
        yield from _delete_rows(preference.cases.all())
        preference.delete()
    yield from _delete_rows(run.diagnoses.all())
    yield from _delete_rows(run.sampled_cases.all())
    yield from _delete_rows(run.grouped_figures.all())
    yield from _delete_rows(run.pending.all())
    yield from _delete_rows(run.attempts.all())
    for batch in in_batches(run.results.values_list("position"), "position", ROWS_AT_ONCE):
        results = run.results.filter(position__range=(batch[0][0], batch[-1][0]))
        results.update(job=None, verdicts=[], cause="", output_digest="", wrong_fields="")
        yield
    jobs = Job.objects.filter(workspace=run.workspace_id, source_id=run.id)
    yield from delete_jobs(run.workspace_id, jobs, with_memory=with_memory)


def delete_dataset(dataset_id: UUID) -> Iterator[None]:
    """Deletes a hidden dataset whose runs have been emptied."""
    dataset = Dataset.with_deleted.filter(id=dataset_id).first()
    if dataset is None:
        return  # an earlier try got this far
    _remove_from_audit_log(dataset)
    delete_deliveries(dataset.workspace_id, Q(body__contains=str(dataset.id)))
    runs = Run.with_deleted.filter(dataset=dataset)
    runs.update(baseline=None, retry_of=None, rescore_of=None)
    for run in runs.only("id"):
        yield from _delete_rows(run.metric_values.all())
        yield from _delete_rows(run.results.all())
        run.delete()
    for table, path in CASE_TABLES.items():
        yield from _delete_rows(table._default_manager.filter(**{path: dataset}))
    with transaction.atomic():
        Dataset.with_deleted.filter(id=dataset_id).update(newest=None)
        dataset.versions.all().delete()
        Dataset.with_deleted.filter(id=dataset_id).delete()


def delete_deliveries(workspace_id: UUID, which: Q) -> None:
    """Deletes stored webhook messages. One for a run that stopped has the run's error, which may quote a request."""
    deliveries = Delivery.objects.filter(which, webhook__workspace=workspace_id)
    for ids in ids_until_none_is_left(deliveries):
        Delivery.objects.filter(id__in=ids).delete()


def _remove_from_audit_log(dataset: Dataset) -> None:
    """The log keeps who did what. It loses the dataset's changed values, and the names that quote its cases."""

    def replacement_of(stem: str) -> str | None:
        for table, path in CASE_TABLES.items():
            if table._default_manager.filter(name__startswith=stem, **{path: dataset}).exists():
                return "a deleted case"
        return None

    replace_stems_in_audit_log(dataset.workspace_id, replacement_of)
    changes = AuditEvent.objects.filter(workspace=dataset.workspace_id, action="dataset.changed")
    if not Dataset.objects.filter(workspace=dataset.workspace_id, name=dataset.name).exists():
        changes.filter(subject=dataset.name).update(details="")


def _delete_rows(rows: QuerySet[Any]) -> Iterator[None]:
    for ids in ids_until_none_is_left(rows, ROWS_AT_ONCE):
        rows.model._base_manager.filter(pk__in=ids).only("pk").delete()
        yield
