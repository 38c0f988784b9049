"""Lists the different values of a column without reading every row."""

from typing import Any

from django.db import connection
from django.db.models import QuerySet
from django.db.models.expressions import RawSQL

_PREVIOUS_VALUE = RawSQL("found.value", [])


def distinct_values(rows: QuerySet[Any], column: str) -> list[Any]:
    """Returns the values that the rows have in this column, except NULL, as the database's driver gives them.

    SELECT DISTINCT reads all rows. This jumps from each value to the next in an index that starts with the column.
    """
    values = rows.filter(**{f"{column}__isnull": False}).order_by(column).values(column)
    later_values = values.filter(**{f"{column}__gt": _PREVIOUS_VALUE})
    first, first_parameters = values[:1].query.sql_with_params()
    following, following_parameters = later_values[:1].query.sql_with_params()
    sql = f"""
        WITH RECURSIVE found(value) AS (
            SELECT ({first}) UNION ALL SELECT ({following}) FROM found WHERE value IS NOT NULL
        )
        SELECT value FROM found WHERE value IS NOT NULL
    """
    with connection.cursor() as cursor:
        cursor.execute(sql, [*first_parameters, *following_parameters])
        return [value for (value,) in cursor.fetchall()]
