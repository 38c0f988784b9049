"""Deletes the generations of a dataset that is deleted or has a case erased, since they can quote its cases."""

from collections.abc import Iterator

from django.db.models import QuerySet

from evals.deleting.scope import Scope
from evals.generating.models import Generation


def generations_in(scope: Scope) -> QuerySet[Generation]:
    dataset_ids = [*scope.case_names, scope.dataset_id] if scope.dataset_id else [*scope.case_names]
    return Generation.objects.filter(dataset__in=dataset_ids)


def delete_generations(scope: Scope) -> Iterator[None]:
    for generation in generations_in(scope).only("id"):
        generation.delete()
        yield
