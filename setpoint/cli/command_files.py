"""Gives a command agent its case's images and PDFs, as copies on this machine."""

import asyncio
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from orchestrator.text.file_references import KEY, file_ids_in, replace_references
from orchestrator.text.jsontext import JSONObject
from setpoint_sdk.connection import Connection


@asynccontextmanager
async def with_local_files(connection: Connection, turns: list[JSONObject]) -> AsyncIterator[list[JSONObject]]:
    """Yields the turns' inputs with each reference described, and with the `path` of a copy that is removed afterwards.

    Each attempt has copies of its own, so a command may move or change them.
    """
    file_ids = file_ids_in(turns)
    if not file_ids:
        yield turns
        return
    with tempfile.TemporaryDirectory(prefix="setpoint-", ignore_cleanup_errors=True) as folder:
        described = {}
        for file_id in file_ids:
            described[file_id] = await asyncio.to_thread(_download, connection, file_id, Path(folder))
        yield replace_references(turns, lambda file_id: described.get(file_id, {KEY: file_id}))


def _download(connection: Connection, file_id: str, folder: Path) -> JSONObject:
    file = connection.get(f"/files/{file_id}")
    path = folder / file_id / Path(file["name"]).name
    connection.download(f"/files/{file_id}/content", path)
    return {KEY: file_id, "name": file["name"], "mediaType": file["mediaType"], "size": file["size"], "path": str(path)}
