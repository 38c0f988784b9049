"""What a column holds for a value that has pieces, and the SQL that reads it.

It holds a # and a JSON list of segments. A segment is either = and some of the value's JSON text, or # and the digest
of a piece. For example: #["={\\"document\\": ", "#Zm9v…", "#YmFy…", "=}"]. A value without pieces is plain JSON, which
never starts with #.
"""

from collections.abc import Iterable
from uuid import UUID

from orchestrator.storage.content.cutting import USUAL_PIECE_BYTES, Segment
from orchestrator.storage.content.models import Piece, digest_of
from orchestrator.text import jsontext

# This stands in for a piece that is missing. JSON cannot hold it, so the value fails to load and is not misread.
_INVALID_IN_JSON = "\x01"


def list_segments(segments: Iterable[Segment], workspace_id: UUID, pieces: dict[str, str]) -> str:
    """Returns the column's text, and adds the pieces that it lists to `pieces`, by their digests."""
    listed = []
    for segment in segments:
        if segment.is_piece:
            digest = digest_of(segment.text, workspace_id)
            pieces[digest] = segment.text
            listed.append(f"#{digest}")
        else:
            listed.append(f"={segment.text}")
    return f"#{jsontext.dumps(listed)}"


def whole_text_sql(column: str, vendor: str) -> str:
    """An expression for the JSON text of the column's value."""
    if vendor == "postgresql":
        whole = f"setpoint_whole_text({column})"
    else:
        # group_concat takes no order, and joins the rows as json_each yields them.
        whole = f"(SELECT group_concat({_text_of_segment(vendor)}, '') FROM {_segments_table(column, vendor)})"
    return f"CASE WHEN {_starts_with_hash(column)} THEN {whole} ELSE {column} END"


def postgresql_function_sql() -> str:
    """The statements that create the functions with which PostgreSQL joins the segments.

    With a subquery in their place, the planner would take every row for a large one, and spend 100 ms on compiling each
    query to machine code.

    A query that waits for a row's lock gets the row as the other transaction left it. It sees all other tables as they
    were when it began, and so without that row's new pieces. Only a VOLATILE function sees those.
    """
    joined = f"string_agg({_text_of_segment('postgresql')}, '' ORDER BY segment.place)"
    return f"""
        CREATE OR REPLACE FUNCTION setpoint_newer_piece(wanted text) RETURNS text
        LANGUAGE plpgsql VOLATILE
        AS $$ BEGIN RETURN (SELECT text FROM {Piece._meta.db_table} WHERE digest = wanted); END $$;

        CREATE OR REPLACE FUNCTION setpoint_whole_text(stored text) RETURNS text
        LANGUAGE plpgsql STABLE PARALLEL SAFE COST 1
        AS $$ BEGIN RETURN (SELECT {joined} FROM {_segments_table("stored", "postgresql")}); END $$
    """


def _text_of_segment(vendor: str) -> str:
    digest = "substr(segment.value, 2)"
    sources = [f"(SELECT text FROM {Piece._meta.db_table} WHERE digest = {digest})"]
    if vendor == "postgresql":
        sources.append(f"setpoint_newer_piece({digest})")
    piece = f"coalesce({', '.join(sources)}, '{_INVALID_IN_JSON}')"
    return f"CASE WHEN {_starts_with_hash('segment.value')} THEN {piece} ELSE substr(segment.value, 2) END"


def estimated_size_sql(column: str) -> str:
    """An expression that counts the pieces that the column lists, and takes each to be of the usual size."""
    pieces = f"length({column}) - length(replace({column}, '\"#', '\"'))"
    in_pieces = f"CASE WHEN {_starts_with_hash(column)} THEN CAST({pieces} AS bigint) * {USUAL_PIECE_BYTES} ELSE 0 END"
    return f"(coalesce(length({column}), 0) + {in_pieces})"


def listed_digests_sql(table: str, column: str, vendor: str) -> str:
    """A query for the digests that any row of the table lists in this column."""
    column = f"holder.{column}"
    segments = _segments_table(f"CASE WHEN {_starts_with_hash(column)} THEN {column} END", vendor)
    conditions = f"{_starts_with_hash(column)} AND {_starts_with_hash('segment.value')}"
    return f"SELECT substr(segment.value, 2) FROM {table} AS holder, {segments} WHERE {conditions}"


def _segments_table(column: str, vendor: str) -> str:
    if vendor == "postgresql":
        return f"json_array_elements_text(substr({column}, 2)::json) WITH ORDINALITY AS segment(value, place)"
    return f"json_each(substr({column}, 2)) AS segment"


def _starts_with_hash(text: str) -> str:
    return f"substr({text}, 1, 1) = '#'"
