"""The pieces of large content. They never change, and `freeing.py` deletes those that no row lists any more."""

from base64 import urlsafe_b64encode
from collections.abc import Mapping, Sequence
from hashlib import sha256
from uuid import UUID

from django.db import connections, models

PIECES_PER_STATEMENT = 500


class Piece(models.Model):
    digest = models.CharField(primary_key=True, max_length=22)
    sweep = models.UUIDField(null=True, help_text="The sweep that found it unused, unless it was used since.")
    text = models.TextField()

    def __str__(self) -> str:
        return self.digest


def digest_of(text: str, workspace_id: UUID) -> str:
    """The digest covers the workspace, so that two workspaces never share a piece."""
    first_bytes = sha256(workspace_id.bytes + text.encode()).digest()[:16]
    return urlsafe_b64encode(first_bytes).decode().rstrip("=")


def store_pieces(texts_by_digest: Mapping[str, str], alias: str) -> None:
    """Stores the pieces that are new. Call it in the transaction that writes the rows which list them."""
    digests = sorted(texts_by_digest)  # so that two writers of the same pieces take them in the same order
    for start in range(0, len(digests), PIECES_PER_STATEMENT):
        missing = _hold(digests[start : start + PIECES_PER_STATEMENT], alias)
        while missing:
            inserted = _insert({digest: texts_by_digest[digest] for digest in missing}, alias)
            if inserted == len(missing):
                break
            missing = _hold(missing, alias)  # another transaction was first with some of them


def _hold(digests: Sequence[str], alias: str) -> list[str]:
    """Keeps those of the pieces that exist from being freed, and returns the digests of the others."""
    database = connections[alias]
    listed = ", ".join(["%s"] * len(digests))
    # Writers share this lock, and a sweep skips the pieces that have it. SQLite has only one writer at a time.
    lock = "FOR KEY SHARE" if database.vendor == "postgresql" else ""
    with database.cursor() as cursor:
        cursor.execute(f"SELECT digest FROM {Piece._meta.db_table} WHERE digest IN ({listed}) {lock}", digests)
        existing = {digest for (digest,) in cursor.fetchall()}
        if existing:
            marked = f"digest IN ({listed}) AND sweep IS NOT NULL"
            cursor.execute(f"UPDATE {Piece._meta.db_table} SET sweep = NULL WHERE {marked}", digests)
    return [digest for digest in digests if digest not in existing]


def _insert(texts_by_digest: Mapping[str, str], alias: str) -> int:
    rows = ", ".join(["(%s, %s)"] * len(texts_by_digest))
    values = [value for row in texts_by_digest.items() for value in row]
    statement = f"INSERT INTO {Piece._meta.db_table} (digest, text) VALUES {rows} ON CONFLICT DO NOTHING"
    with connections[alias].cursor() as cursor:
        cursor.execute(statement, values)
        return int(cursor.rowcount)
