"""Work on thousands of rows at once. `bulk_create` builds a model for each row and compiles each value."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from itertools import pairwise
from typing import Any

from django.db import connections, models

ROWS_PER_STATEMENT = 500


def insert_rows(model: type[models.Model], rows: Sequence[Mapping[str, Any]], alias: str = "default") -> None:
    """Insert rows that all have the same keys. Field defaults are not applied."""
    if not rows:
        return
    database = connections[alias]
    fields = _fields(model, list(rows[0]))
    converters = [(name, field.get_db_prep_value) for name, field in fields.items()]
    placeholders = f"({', '.join(['%s'] * len(fields))})"
    with database.cursor() as cursor:
        for start in range(0, len(rows), ROWS_PER_STATEMENT):
            batch = rows[start : start + ROWS_PER_STATEMENT]
            values = [convert(row[name], database) for row in batch for name, convert in converters]
            cursor.execute(
                f"{_insert_into(model, list(fields))} VALUES {', '.join([placeholders] * len(batch))}", values
            )


def copy_rows(model: type[models.Model], source: models.QuerySet[Any], **columns: Any) -> int:
    """Insert one row for each of `source`'s, inside the database. Each column is a field name or an expression."""
    query, parameters = source.values_list(*columns.values()).query.sql_with_params()
    with connections["default"].cursor() as cursor:
        cursor.execute(f"{_insert_into(model, list(columns))} {query}", parameters)
        return int(cursor.rowcount)


def _fields(model: type[models.Model], names: list[str]) -> dict[str, Any]:
    return {name: model._meta.get_field(name) for name in names}


def _insert_into(model: type[models.Model], names: list[str]) -> str:
    quote = connections["default"].ops.quote_name
    columns = ", ".join(quote(field.column) for field in _fields(model, names).values())
    return f"INSERT INTO {quote(model._meta.db_table)} ({columns})"


def update_rows(model: type[models.Model], rows: Sequence[Mapping[str, Any]]) -> None:
    """Set each row's columns by its `id`. `bulk_update` builds a CASE over all rows for each column."""
    database = connections["default"]
    fields = _fields(model, [*(name for name in rows[0] if name != "id"), "id"])
    quote = database.ops.quote_name
    assignments = ", ".join(f"{quote(field.column)} = %s" for field in list(fields.values())[:-1])
    values = [[field.get_db_prep_value(row[name], database) for name, field in fields.items()] for row in rows]
    with database.cursor() as cursor:
        cursor.executemany(f"UPDATE {quote(model._meta.db_table)} SET {assignments} WHERE id = %s", values)


def aggregate_by_period(rows: models.QuerySet[Any], bounds: Sequence[datetime], **figures: Any) -> list[dict[str, Any]]:
    """The figures between each two bounds of `created_at`, as the database gives them.

    One statement reads each period as a range of an index. Grouping by a computed time would sort every row.
    """
    one = rows.filter(created_at__gte=bounds[0]).filter(created_at__lt=bounds[1]).annotate(period=models.Value(0))
    query, parameters = one.values("period").annotate(**figures).values_list("period", *figures).query.sql_with_params()
    times = list(map(connections["default"].ops.adapt_datetimefield_value, bounds))
    values = [value for at, pair in enumerate(pairwise(times)) for value in (at, *parameters[1:-2], *pair)]
    with connections["default"].cursor() as cursor:
        cursor.execute(f"{' UNION ALL '.join([query] * (len(bounds) - 1))} ORDER BY 1", values)
        return [dict(zip(figures, row[1:], strict=True)) for row in cursor.fetchall()]
