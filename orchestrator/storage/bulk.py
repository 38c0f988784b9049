"""Reads and writes thousands of rows at once, in plain SQL.

Django's `bulk_create` is too slow for that: it builds a model for each row and compiles each value.
"""

from collections.abc import Mapping, Sequence
from datetime import datetime
from itertools import chain, pairwise
from typing import Any

from django.db import connections, models
from django.db.backends.base.base import BaseDatabaseWrapper

from orchestrator.storage.content.fields import AsStored, ColumnText, content_fields, with_column_texts

ROWS_PER_STATEMENT = 500
FEWEST_ROWS_TO_STREAM = 20
# For a class of field, the type of value that needs no conversion.
_TAKEN_AS_IT_IS: dict[type, type] = {
    models.BigAutoField: int,
    models.BigIntegerField: int,
    models.PositiveIntegerField: int,
    models.BooleanField: bool,
    models.CharField: str,
    models.FloatField: float,
}


def insert_rows(
    model: type[models.Model], rows: Sequence[Mapping[str, Any]], alias: str = "default", *, skip_existing: bool = False
) -> None:
    """Insert rows that all have the same keys. Field defaults are not applied.

    With `skip_existing`, a row that would break a unique constraint is left out.
    """
    if not rows:
        return
    database = connections[alias]
    rows = _with_content_stored(model, rows, alias)
    fields = _fields(model, list(rows[0]))
    insert = _insert_into(model, list(fields))
    one_row = "(" + ", ".join(["%s"] * len(fields)) + ")"
    on_conflict = " ON CONFLICT DO NOTHING" if skip_existing else ""
    with database.cursor() as cursor:
        for start in range(0, len(rows), ROWS_PER_STATEMENT):
            batch = rows[start : start + ROWS_PER_STATEMENT]
            columns = [_prepared(field, [row[name] for row in batch], database) for name, field in fields.items()]
            values = list(chain.from_iterable(zip(*columns, strict=True)))
            placeholders = ", ".join([one_row] * len(batch))
            cursor.execute(f"{insert} VALUES {placeholders}{on_conflict}", values)


def _prepared(field: Any, values: list[Any], database: BaseDatabaseWrapper) -> list[Any]:
    """One column's values as the database takes them. Converting each would take most of an insert's time."""
    first = values[0]
    if all(value is first for value in values):
        return [field.get_db_prep_value(first, database)] * len(values)
    stored_as = field.target_field if field.is_relation else field
    types = set(map(type, values))
    if types <= {_TAKEN_AS_IT_IS.get(type(stored_as)), type(None)}:
        return values
    if types == {ColumnText}:
        return list(map(str, values))
    return [field.get_db_prep_value(value, database) for value in values]


def stream_rows(model: type[models.Model], rows: Sequence[Mapping[str, Any]]) -> None:
    """Insert rows as `insert_rows` does, but send many to PostgreSQL with COPY, which is quicker.

    It is not for a robot's batches: PostgreSQL does not end the transaction of a robot that freezes during a COPY.
    """
    database = connections["default"]
    if database.vendor != "postgresql" or len(rows) < FEWEST_ROWS_TO_STREAM:
        insert_rows(model, rows)
        return
    rows = _with_content_stored(model, rows, "default")
    fields = _fields(model, list(rows[0]))
    converters = [(name, field.get_db_prep_value) for name, field in fields.items()]
    statement = f"COPY {_table_and_columns(model, list(fields))} FROM STDIN"
    with database.cursor() as cursor, database.wrap_database_errors, cursor.copy(statement) as stream:
        for row in rows:
            stream.write_row([convert(row[name], database) for name, convert in converters])


def copy_rows(model: type[models.Model], source: models.QuerySet[Any], **columns: Any) -> int:
    """Insert one row for each of `source`'s, inside the database. Each column is a field name or an expression."""
    for field in content_fields(model):
        if field.name in columns:
            columns[field.name] = AsStored(columns[field.name])  # the copy lists the same pieces
    query, parameters = source.values_list(*columns.values()).query.sql_with_params()
    with connections["default"].cursor() as cursor:
        cursor.execute(f"{_insert_into(model, list(columns))} {query}", parameters)
        return int(cursor.rowcount)


def _with_content_stored(
    model: type[models.Model], rows: Sequence[Mapping[str, Any]], alias: str
) -> Sequence[Mapping[str, Any]]:
    fields = [field for field in content_fields(model) if field.name in rows[0]]
    return with_column_texts(fields, rows, alias) if fields else rows


def _fields(model: type[models.Model], names: list[str]) -> Mapping[str, Any]:
    return {name: model._meta.get_field(name) for name in names}


def _insert_into(model: type[models.Model], names: list[str]) -> str:
    return f"INSERT INTO {_table_and_columns(model, names)}"


def _table_and_columns(model: type[models.Model], names: list[str]) -> str:
    quote = connections["default"].ops.quote_name
    columns = ", ".join(quote(field.column) for field in _fields(model, names).values())
    return f"{quote(model._meta.db_table)} ({columns})"


def update_rows(model: type[models.Model], rows: Sequence[Mapping[str, Any]], alias: str = "default") -> None:
    """Set each row's columns by its `id`. Django's `bulk_update` is slower: it builds a CASE for each column."""
    database = connections[alias]
    rows = _with_content_stored(model, rows, alias)
    changed = [name for name in rows[0] if name != "id"]
    fields = _fields(model, [*changed, "id"])  # in the order of the statement's placeholders
    quote = database.ops.quote_name
    assignments = ", ".join(f"{quote(fields[name].column)} = %s" for name in changed)
    values = [[field.get_db_prep_value(row[name], database) for name, field in fields.items()] for row in rows]
    with database.cursor() as cursor:
        cursor.executemany(f"UPDATE {quote(model._meta.db_table)} SET {assignments} WHERE id = %s", values)


def aggregate_by_period(
    rows: models.QuerySet[Any], bounds: Sequence[datetime], **figures: Any
) -> list[Mapping[str, Any]]:
    """Returns the aggregates in `figures` for each period between two neighbouring `bounds` of `created_at`.

    The values are as the database gives them, without Django's conversions.

    The query for the first period is repeated for each period with other parameters, and joined by UNION ALL. So each
    period is read as a range of an index. Grouping by a computed time would sort every row.
    """
    database = connections["default"]
    first_period = rows.filter(created_at__gte=bounds[0]).filter(created_at__lt=bounds[1])
    aggregated = first_period.annotate(period=models.Value(0)).values("period").annotate(**figures)
    query, parameters = aggregated.values_list("period", *figures).query.sql_with_params()
    # The first parameter is the period's number, and the last two are its bounds.
    common_parameters = parameters[1:-2]
    times = [database.ops.adapt_datetimefield_value(bound) for bound in bounds]
    values: list[str | int | None] = []
    for number, (start, end) in enumerate(pairwise(times)):
        values += [number, *common_parameters, start, end]
    all_periods = " UNION ALL ".join([query] * (len(bounds) - 1))
    with database.cursor() as cursor:
        cursor.execute(f"{all_periods} ORDER BY 1", values)
        return [dict(zip(figures, row[1:], strict=True)) for row in cursor.fetchall()]
