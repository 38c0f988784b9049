"""Writes a dataset and its files as a ZIP that can be imported, piece by piece, so that a download can stream."""

import zipfile
from collections.abc import Iterable, Iterator, Mapping
from typing import IO, cast

from evals.datasets.files.writing import Content, write_dataset
from orchestrator.access.workspaces.models import Member
from orchestrator.files.models import StoredFile
from orchestrator.text.file_references import KEY, file_ids_in, replace_references
from orchestrator.text.jsontext import JSONObject

NAME_OF_CASES = "cases.dataset.json"


class _Output:
    """Collects what zipfile writes, until it is sent."""

    def __init__(self) -> None:
        self._pieces: list[bytes] = []

    def write(self, data: bytes) -> int:
        self._pieces.append(bytes(data))
        return len(data)

    def flush(self) -> None:
        pass

    def take(self) -> list[bytes]:
        pieces, self._pieces = self._pieces, []
        return [piece for piece in pieces if piece]


def write_zip(actor: Member, scoring: Mapping[str, object], cases: Iterable[Content]) -> Iterator[bytes]:
    files: dict[str, StoredFile] = {}
    output = _Output()
    with zipfile.ZipFile(cast(IO[bytes], output), "w", zipfile.ZIP_DEFLATED) as archive:
        with archive.open(NAME_OF_CASES, "w", force_zip64=True) as member:
            for text in write_dataset(scoring, (_with_paths(actor, case, files) for case in cases)):
                member.write(text.encode())
                yield from output.take()
        for file in files.values():
            # The files are compressed already. The method is still Deflate, since some programs need it for a stream.
            archive.writestr(_path_of(file), file.read(), compresslevel=0)
            yield from output.take()
    yield from output.take()


def _with_paths(actor: Member, case: Content, files: dict[str, StoredFile]) -> Content:
    """Returns the case with paths in the place of ids, and adds its files to `files`."""
    new_ids = [file_id for file_id in file_ids_in([case["inputs"], case["turns"]]) if file_id not in files]
    if new_ids:
        files.update({str(file.id): file for file in actor.rows(StoredFile).filter(id__in=new_ids)})

    def reference(file_id: str) -> JSONObject:
        return {KEY: _path_of(files[file_id]) if file_id in files else file_id}

    return {**case, **{part: replace_references(case[part], reference) for part in ("inputs", "turns")}}


def _path_of(file: StoredFile) -> str:
    """Each has a folder of its own, since two files may have one name."""
    return f"files/{file.digest[:16]}/{file.name_on_disk}"
