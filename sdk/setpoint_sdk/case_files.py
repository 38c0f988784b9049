"""Files in cases' inputs. The server has each as a reference, {"$file": id}, and a task gets it as a `Path`."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from setpoint_sdk.connection import Connection
from setpoint_sdk.errors import SetpointError, Unreachable
from setpoint_sdk.named_files import MOST_BYTES
from setpoint_sdk.values import Case

FILE_KEY = "$file"


class FileUploads:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._ids: dict[Path, str] = {}

    def with_references(self, value: Any) -> Any:
        """Uploads each `Path` in the value's dictionaries and lists. Raises ValueError for one that is refused."""
        if isinstance(value, dict):
            return {key: self.with_references(part) for key, part in value.items()}
        if type(value) in (list, tuple):
            return [self.with_references(part) for part in value]
        if isinstance(value, Path):
            if value not in self._ids:
                self._ids[value] = self._upload(value)
            return {FILE_KEY: self._ids[value]}
        return value

    def _upload(self, path: Path) -> str:
        try:
            with path.open("rb") as file:
                content = file.read(MOST_BYTES + 1)  # enough for the server to refuse it
            return str(self._connection.call("POST", "/files", files={"file": (path.name, content)})["id"])
        except Unreachable:
            raise
        except OSError as error:
            problem = f"{error.strerror}."
        except SetpointError as refusal:
            problem = refusal.message
        raise ValueError(f"{path} cannot be stored as a file. {problem} To store only its path, give it as a text")


@contextmanager
def with_downloaded_files(connection: Connection, cases: Sequence[Case]) -> Iterator[list[Case]]:
    """Yields the cases with a `Path` in place of each reference. The files are removed afterwards."""
    with ExitStack() as cleanup:

        @cache
        def download(file_id: str) -> Path:
            name = Path(connection.get(f"/files/{file_id}")["name"]).name[-100:].lstrip(".") or "file"
            folder = cleanup.enter_context(tempfile.TemporaryDirectory(prefix="setpoint-"))
            path = Path(folder, name)
            connection.download(f"/files/{file_id}/content", path)
            return path

        def with_paths(value: Any) -> Any:
            if type(value) is dict and list(value) == [FILE_KEY]:
                return download(value[FILE_KEY])
            if type(value) is dict:
                return {key: with_paths(part) for key, part in value.items()}
            if type(value) is list:
                return [with_paths(part) for part in value]
            return value

        yield [{**case, **{key: with_paths(case[key]) for key in ("input", "turns") if key in case}} for case in cases]
