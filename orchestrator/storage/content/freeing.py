"""Deletes the pieces that no row lists, without stopping those who write meanwhile.

A sweep marks the unused pieces with its own id, looks for unused pieces again, and deletes those that still have its
mark. A writer that uses a piece before it is marked has committed by the second look. One that uses it later clears
the mark.
"""

from collections.abc import Iterator
from uuid import UUID

from django.apps import apps
from django.db import connection, transaction
from django.db.models import QuerySet

from orchestrator.storage.content.fields import content_fields
from orchestrator.storage.content.models import PIECES_PER_STATEMENT, Piece
from orchestrator.storage.content.segments import listed_digests_sql
from orchestrator.storage.records import new_id


def free_unused_content() -> int:
    """Returns how many pieces were deleted. It reads all tables with content, so call it outside a transaction."""
    sweep = new_id()
    if not mark_unused(sweep):
        return 0
    return delete_marked(sweep)


def mark_unused(sweep: UUID) -> int:
    marked = 0
    for pieces in _unused_pieces():
        with transaction.atomic():
            marked += _not_held_by_writers(pieces).update(sweep=sweep)
    return marked


def delete_marked(sweep: UUID) -> int:
    deleted = 0
    for pieces in _unused_pieces():
        with transaction.atomic():
            deleted += _not_held_by_writers(pieces.filter(sweep=sweep)).delete()[0]
    return deleted


def _not_held_by_writers(pieces: QuerySet[Piece]) -> QuerySet[Piece]:
    locked = list(pieces.select_for_update(skip_locked=True).values_list("digest", flat=True))
    return Piece.objects.filter(digest__in=locked)


def _unused_pieces() -> Iterator[QuerySet[Piece]]:
    """Yields them in batches. One statement finds them, so a row that is being copied is seen in one place at least."""
    if not Piece.objects.exists():
        return
    quote = connection.ops.quote_name
    queries = [f"SELECT digest FROM {Piece._meta.db_table}"]
    for model in apps.get_models():
        for field in content_fields(model):
            queries.append(listed_digests_sql(quote(model._meta.db_table), quote(field.attname), connection.vendor))
    with connection.cursor() as cursor:
        cursor.execute(" EXCEPT ".join(queries))
        digests = [digest for (digest,) in cursor.fetchall()]
    for start in range(0, len(digests), PIECES_PER_STATEMENT):
        yield Piece.objects.filter(digest__in=digests[start : start + PIECES_PER_STATEMENT])
