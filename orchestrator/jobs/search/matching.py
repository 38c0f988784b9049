"""Looks terms up: in an FTS5 table on SQLite, and in a GIN index on PostgreSQL.

Terms hold only letters, digits, symbols and underscores, and reach the database as parameters.
"""

from dataclasses import dataclass
from typing import Any
from uuid import UUID

from django.db import connection
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.models import BooleanField, ExpressionWrapper, F, Lookup, OuterRef, Q, Subquery, Value
from django.db.models.expressions import RawSQL
from django.db.models.functions import StrIndex
from django.db.models.lookups import GreaterThan
from django.db.models.sql.compiler import SQLCompiler

from orchestrator.jobs.search.models import SearchEntry
from orchestrator.jobs.search.terms import workspace_term

MOST_LOOKED_UP = 5000  # terms that more jobs have are common

_SQLITE_ENTRY_IDS = "SELECT rowid FROM orchestrator_searchindex WHERE orchestrator_searchindex MATCH %s"
_SQLITE_JOB_IDS = f"SELECT job_id FROM orchestrator_searchentry WHERE id IN ({_SQLITE_ENTRY_IDS})"
_POSTGRESQL_JOB_IDS = (
    """SELECT job_id FROM orchestrator_searchentry WHERE setpoint_terms(terms) COLLATE "C" @> %s::text[]"""
)


@dataclass(frozen=True)
class Match:
    condition: Q  # on jobs
    is_common: bool  # so many jobs match that counting them all would be slow


def match(workspace_id: UUID, terms: list[str]) -> Match:
    """Selects the jobs that have all of the terms.

    The jobs with rare terms are taken from the index. With common terms it is quicker to test the newest jobs one by
    one, since a page is soon full. Neither database's planner knows which is the case.
    """
    in_workspace = [*terms, workspace_term(workspace_id)]
    if connection.vendor == "sqlite":
        wanted = " ".join(f'"{term}"' for term in in_workspace)
        if _are_many(_SQLITE_ENTRY_IDS, wanted):
            return Match(_has_terms(terms), is_common=True)
        return Match(Q(id__in=RawSQL(_SQLITE_JOB_IDS, [wanted])), is_common=False)
    if _are_many(_POSTGRESQL_JOB_IDS, in_workspace):
        return Match(_has_terms(terms), is_common=True)
    return Match(Q(_IsAnyOf(F("id"), RawSQL(_POSTGRESQL_JOB_IDS, [in_workspace]))), is_common=False)


def _are_many(query: str, parameter: str | list[str]) -> bool:
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT count(*) FROM ({query} LIMIT {MOST_LOOKED_UP + 1}) AS found", [parameter])
        return bool(cursor.fetchone()[0] > MOST_LOOKED_UP)


def _has_terms(terms: list[str]) -> Q:
    """It selects a value for each job. PostgreSQL would turn EXISTS into a join, which may read every entry."""
    has_all = Q(*(GreaterThan(StrIndex("terms", Value(f" {term} ")), 0) for term in terms))
    entry = SearchEntry.objects.filter(job=OuterRef("id"))
    return Q(Subquery(entry.values_list(ExpressionWrapper(has_all, BooleanField())), output_field=BooleanField()))


class _IsAnyOf(Lookup[bool]):
    """Like IN, but PostgreSQL runs the subquery first, whatever number of rows it expects."""

    def as_sql(self, compiler: SQLCompiler, connection: BaseDatabaseWrapper) -> tuple[str, Any]:
        column, _ = compiler.compile(self.lhs)
        subquery, parameters = compiler.compile(self.rhs)
        return f"{column} = ANY(ARRAY{subquery})", parameters
