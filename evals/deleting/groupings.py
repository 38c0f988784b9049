"""Deletes the groupings of the datasets in which something was erased, and with them all figures by slice and class.

They hold metadata, labels, and which cases have them. They are made again from what is left.
"""

from collections.abc import Iterator

from django.db import transaction

from evals.datasets.groupings.index import lock_dataset
from evals.datasets.models import DatasetVersion
from evals.deleting.scope import Scope
from evals.runs.results.models import AttemptResult, Result


def forget_groupings(scope: Scope) -> Iterator[None]:
    """Call it once the cases and answers are erased. It yields after each version."""
    dataset_ids = set(scope.case_names)
    for table in (Result, AttemptResult):
        dataset_ids.update(table.objects.filter(job__in=scope.answer_ids).values_list("run__dataset", flat=True))
    for version in DatasetVersion.objects.filter(dataset__in=dataset_ids).only("dataset"):
        with transaction.atomic():
            lock_dataset(version)
            version.groupings.only("id", "version").delete()
        yield
