"""Removes deleted jobs' terms from SQLite's full-text index.

A deleted job is never found again. But FTS5 keeps its terms until the parts of the index are merged, even through a
VACUUM. PostgreSQL needs nothing here, since rewriting a table builds its indexes anew.
"""

from django.db import connections, transaction

PAGES_AT_ONCE = 500  # that a transaction writes, so that other writers get their turns


def purge_deleted_terms(alias: str = "default") -> None:
    if connections[alias].vendor != "sqlite":
        return
    has_merged = _merge(alias, -PAGES_AT_ONCE)  # a negative number starts a merge of all parts
    while has_merged:
        has_merged = _merge(alias, PAGES_AT_ONCE)


def _merge(alias: str, pages: int) -> bool:
    """Returns False if there was nothing left to merge, in which case SQLite counts fewer than two changes."""
    database = connections[alias]
    with transaction.atomic(alias), database.cursor() as cursor:
        changes_before = database.connection.total_changes
        cursor.execute(
            "INSERT INTO orchestrator_searchindex (orchestrator_searchindex, rank) VALUES ('merge', %s)", [pages]
        )
        return bool(database.connection.total_changes - changes_before >= 2)
