"""Removes what playgrounds hold of deleted or erased content, and the playgrounds that nobody uses any more.

Each function that yields does so after each of its transactions.
"""

from collections.abc import Iterator
from uuid import UUID

from django.db.models import QuerySet
from django.utils import timezone

from evals.deleting.scope import Scope
from evals.playground.models import KEPT_FOR, Playground, VariantAnswer
from orchestrator.storage.batches import ids_until_none_is_left


def delete_playgrounds_of_dataset(dataset_id: UUID) -> Iterator[None]:
    yield from _delete_playgrounds(Playground.objects.filter(dataset_version__dataset=dataset_id))


def delete_playground_answers(scope: Scope, *, is_requested: bool) -> Iterator[None]:
    """Call it after the scope's jobs and cases are gone, so that no answer is made of them again."""
    answers = VariantAnswer.objects.filter(playground__workspace=scope.workspace_id)
    yield from _delete_answers(answers.filter(run_id__in=scope.run_ids))
    yield from _delete_answers(answers.filter(job_id__in=scope.answer_ids))
    for cases in scope.published_cases():
        yield from _delete_answers(answers.filter(case__in=cases))
    if is_requested:
        # A job's inputs bring its session's earlier turns with them. So whichever job went, these few answers all go.
        yield from _delete_answers(answers.filter(case=None))


def delete_old_playgrounds() -> None:
    for _ in _delete_playgrounds(Playground.objects.filter(used_at__lt=timezone.now() - KEPT_FOR)):
        pass


def _delete_playgrounds(playgrounds: QuerySet[Playground]) -> Iterator[None]:
    for playground_id in list(playgrounds.values_list("id", flat=True)):
        yield from _delete_answers(VariantAnswer.objects.filter(playground=playground_id))
        playgrounds.filter(id=playground_id).delete()
        yield


def _delete_answers(answers: QuerySet[VariantAnswer]) -> Iterator[None]:
    for ids in ids_until_none_is_left(answers):
        VariantAnswer.objects.filter(id__in=ids).delete()
        yield
