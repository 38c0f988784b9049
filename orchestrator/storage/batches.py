"""Reads many rows a batch at a time, so that each batch can be changed or deleted in a short transaction."""

from collections.abc import Iterator
from typing import Any

from django.db.models import QuerySet


def in_batches(rows: "QuerySet[Any, Any]", key: str = "id", size: int = 200) -> Iterator[list[Any]]:
    """Pages through a `values_list` in the order of `key`, which must be its first column, and unique."""
    remaining = rows
    while True:
        batch = list(remaining.order_by(key)[:size])
        if not batch:
            return
        yield batch
        last_key = batch[-1][0]
        remaining = rows.filter(**{f"{key}__gt": last_key})


def ids_until_none_is_left(rows: QuerySet[Any], size: int = 200) -> Iterator[list[Any]]:
    """Yields batches of ids in any order, which needs no sorting. The caller must delete each batch."""
    while True:
        ids = list(rows.order_by().values_list("pk", flat=True)[:size])
        if not ids:
            return
        yield ids
