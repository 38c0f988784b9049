"""Reads many rows in chunks of a bounded size, since one row may hold a few bytes or many megabytes."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, TypeVar

from django.db import models
from django.db.models import QuerySet, Value

from orchestrator.errors import Conflict
from orchestrator.storage.content.fields import EstimatedSize, content_fields

Row = TypeVar("Row", bound=models.Model)

MOST_ROWS = 1000  # in a chunk
MOST_CHARACTERS = 4 * 2**20  # in a chunk, unless one row alone has more


def plan_chunks(rows: QuerySet[Any]) -> list[list[object]]:
    """Returns the rows' ids in order, divided into chunks. It reads none of their large content."""
    size: Any = Value(0)
    for path in _content_paths(rows):
        size += EstimatedSize(path)
    return list(divide(rows.values_list("pk", size)))


def divide(ids_and_sizes: Iterable[tuple[object, int]]) -> Iterator[list[object]]:
    ids: list[object] = []
    characters = 0
    for row_id, size in ids_and_sizes:
        is_full = len(ids) == MOST_ROWS or characters + size > MOST_CHARACTERS
        if ids and is_full:
            yield ids
            ids = []
            characters = 0
        ids.append(row_id)
        characters += size
    if ids:
        yield ids


def read_chunk(rows: QuerySet[Row], ids: list[object]) -> list[Row]:
    """Returns those of the rows that have these ids and still exist, in the order of the ids."""
    by_id_alone = rows.all()
    by_id_alone.query.clear_limits()
    by_id_alone.query.clear_where()  # with its filters, a database may go through all of the rows for each chunk
    found = {row.pk: row for row in by_id_alone.order_by().filter(pk__in=ids)}
    return [found[row_id] for row_id in ids if row_id in found]


def read_in_chunks(rows: QuerySet[Row]) -> Iterator[list[Row]]:
    """Yields all of the rows. Raises Conflict if one is deleted meanwhile, so that a part never passes for all."""
    for ids in plan_chunks(rows):
        chunk = read_chunk(rows, ids)
        if len(chunk) < len(ids):
            raise Conflict("Some of this was deleted while it was being read. Try again.")
        yield chunk


def read_each(rows: QuerySet[Row]) -> Iterator[Row]:
    for chunk in read_in_chunks(rows):
        yield from chunk


def read_values(rows: QuerySet[Any], *columns: str) -> Iterator[tuple[Any, ...]]:
    """Yields these columns of the rows, which is much quicker than making a model of each."""
    related = [column.rpartition("__")[0] for column in columns if "__" in column]
    with_content = rows.select_related(*related) if related else rows
    for ids in plan_chunks(with_content.only(*columns)):
        chunk = rows.model._base_manager.filter(pk__in=ids).values_list("pk", *columns)
        found = {row[0]: row[1:] for row in chunk}
        yield from (found[row_id] for row_id in ids if row_id in found)


def loads_content(rows: QuerySet[Any]) -> bool:
    return bool(_content_paths(rows))


def _content_paths(rows: QuerySet[Any]) -> list[str]:
    """The lookups of the `ContentField`s that reading the rows loads, also through `select_related`."""
    related = rows.query.select_related
    paths = _paths_below(rows.model, related if isinstance(related, dict) else {}, prefix="")
    names, are_deferred = rows.query.deferred_loading  # otherwise they are the only ones to load
    if are_deferred:
        return [path for path in paths if path not in names]
    return [path for path in paths if path in names]


def _paths_below(model: Any, related: Mapping[str, Any], prefix: str) -> Iterator[str]:
    for field in content_fields(model):
        yield f"{prefix}{field.name}"
    for name, further in related.items():
        yield from _paths_below(model._meta.get_field(name).related_model, further, f"{prefix}{name}__")
