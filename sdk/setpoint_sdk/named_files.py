"""Uploads the images and PDFs that cases name by their paths, as in {"$file": "scans/17.pdf"}.

The server reads a file of cases, and says which paths it found there. Only files that it lacks are sent.
"""

import unicodedata
from collections.abc import Callable, Iterable
from hashlib import sha256
from itertools import islice
from pathlib import Path, PureWindowsPath
from typing import Any

from setpoint_sdk.connection import Connection
from setpoint_sdk.errors import SetpointError, Unreachable
from setpoint_sdk.values import JSONObject

MOST_BYTES = 20 * 2**20  # the server's limit
DIGESTS_PER_REQUEST = 50

ReadFile = Callable[[str], bytes]  # takes a path


def in_folder(folder: Path, start: Path | None = None) -> ReadFile:
    """Reads paths that lead from `start`, by default the folder, to a file in the folder that is not hidden."""
    root = folder.resolve()

    def read(path: str) -> bytes:
        if PureWindowsPath(path).anchor or "\x00" in path:  # as a Windows path, "/etc" has an anchor too
            raise SetpointError(f"{path} must be a relative path, to a file in {root}.")
        # A name that was made on macOS may have its accents apart from their letters.
        spellings = [path, unicodedata.normalize("NFC", path), unicodedata.normalize("NFD", path)]
        places = [((start or folder) / spelling.replace("\\", "/")).resolve() for spelling in spellings]
        place = next((place for place in places if place.is_file()), places[0])
        if not place.is_relative_to(root):
            raise SetpointError(f"{path} is outside {root}. Move the file into that folder.")
        if any(part.startswith(".") for part in place.relative_to(root).parts):
            raise SetpointError(f"{path} is hidden, or in a hidden folder, so it is not uploaded.")
        if not place.is_file():
            raise SetpointError(f"A case names the file {path}, but there is no {place}.")
        with place.open("rb") as file:
            return file.read(MOST_BYTES + 1)  # enough for the server to refuse it

    return read


def upload_paths(connection: Connection, paths: Iterable[str], read: ReadFile) -> dict[str, str]:
    """Returns the id of each file, by its path. All are read first, so that a wrong path is refused at once."""
    digests = {path: sha256(read(path)).hexdigest() for path in paths}
    ids_by_digest: dict[str, str] = {}
    to_look_up = iter(set(digests.values()))
    while batch := list(islice(to_look_up, DIGESTS_PER_REQUEST)):
        stored = connection.get("/files", sha256=",".join(batch))["items"]
        ids_by_digest.update({file["sha256"]: file["id"] for file in stored})
    for path, digest in digests.items():
        if digest not in ids_by_digest:
            ids_by_digest[digest] = _upload(connection, path, read(path))
    return {path: ids_by_digest[digest] for path, digest in digests.items()}


def _upload(connection: Connection, path: str, content: bytes) -> str:
    try:
        return str(connection.call("POST", "/files", files={"file": (PureWindowsPath(path).name, content)})["id"])
    except Unreachable:
        raise
    except SetpointError as refusal:
        raise SetpointError(f"{path}: {refusal.message}", code=refusal.code, status=refusal.status) from None


def send_with_files(connection: Connection, send: Callable[[dict[str, str]], Any], read: ReadFile) -> Any:
    """Calls `send` with no files. If the reply has `filesNeeded`, uploads those, and calls it again with their ids."""
    try:
        reply = send({})
        needed = reply.get("filesNeeded")  # a preview says so without refusing
    except SetpointError as refusal:
        needed = refusal.extra.get("filesNeeded")
        if not needed:
            raise
    return send(upload_paths(connection, needed, read)) if needed else reply


def sync_with_cases_file(connection: Connection, suite: JSONObject, read: ReadFile) -> JSONObject:
    """Syncs a suite whose `cases` are a file, with the files that those name."""
    cases = suite["cases"]

    def send(uploaded: dict[str, str]) -> Any:
        if not uploaded:
            return connection.post("/evaluations/suites", suite)
        mapping = cases.get("mapping", {}) | {"uploaded": uploaded}
        return connection.post("/evaluations/suites", suite | {"cases": cases | {"mapping": mapping}})

    return dict(send_with_files(connection, send, read))
