"""Reads a ZIP archive that holds one file of cases, and the images and PDFs that those name by their paths.

Nothing is unpacked to a disk: a member is read only when a case names it.
"""

import io
import posixpath
import unicodedata
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from typing import IO

from evals.datasets.files.tables import unreadable
from orchestrator.errors import Invalid, TooLarge
from orchestrator.files.accepted import refuse_too_large

MOST_ENTRIES = 20_000  # with its folders, and the second entry that macOS writes for each file
MOST_UNPACKED_BYTES = 512 * 2**20
MOST_BYTES_OF_CASES = 64 * 2**20
_SUFFIXES_OF_CASES = (".csv", ".tsv", ".xlsx", ".json", ".jsonl", ".ndjson", ".yaml", ".yml")
_PARTS_OF_A_WORKBOOK = {"[Content_Types].xml", "xl/workbook.xml", "mimetype"}  # the last is OpenDocument's
_HAS_A_PASSWORD = 0x1  # these two are flags of an entry
_NAME_IS_UTF_8 = 0x800
# Without that flag, macOS writes names in UTF-8, and Windows in the code page of its language.
_ENCODINGS_OF_NAMES = ("utf-8", "cp437", "cp850", "cp852", "cp857", "cp866", "cp932", "cp936", "cp949", "cp950")
_USE_SP = "Split it, or import it with `sp evals datasets import`, which sends the files one by one."


class Archive:
    def __init__(self, opened: zipfile.ZipFile) -> None:
        self._zip = opened
        self._members: dict[str, zipfile.ZipInfo] = {}  # by each way to read its name
        paths = []
        for member in opened.infolist():
            readings = list(_readings_of_name(member))
            if _is_a_users_file(readings[0]):
                paths.append(readings[0])
                for reading in readings[1:]:
                    self._members.setdefault(reading, member)
                self._members[readings[0]] = member
        self.path_of_cases = _path_of_cases(paths)
        self._folder = posixpath.dirname(self.path_of_cases)

    def read_cases(self) -> bytes:
        member = self._members[self.path_of_cases]
        if member.file_size > MOST_BYTES_OF_CASES:
            raise TooLarge(f"The file of cases in a ZIP may have up to {MOST_BYTES_OF_CASES // 2**20} MiB.")
        return self._unpack(member, self.path_of_cases)

    def has(self, path: str) -> bool:
        return self._whole_path(path) in self._members

    def paths(self) -> list[str]:
        """The paths by which the cases can name its files."""
        return [posixpath.relpath(f"/{path}", f"/{self._folder}") for path in self._members]

    def read(self, path: str) -> bytes:
        """Returns the file at a path that starts from the file of cases. Raises Invalid or TooLarge."""
        whole_path = self._whole_path(path)
        if _leaves_the_archive(whole_path):
            raise Invalid(f"{path} is outside the ZIP.")
        if whole_path not in self._members:
            raise Invalid(f"The ZIP has no file {whole_path}.")
        refuse_too_large(path, self._members[whole_path].file_size)
        return self._unpack(self._members[whole_path], path)

    def _whole_path(self, path: str) -> str:
        return _normal(posixpath.join(self._folder, path.replace("\\", "/")))

    def _unpack(self, member: zipfile.ZipInfo, path: str) -> bytes:
        if member.flag_bits & _HAS_A_PASSWORD:
            raise unreadable("The ZIP has a password. Make one without it.")
        # zipfile can unpack only these methods bit by bit, and so stop at the stated size.
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise unreadable("The ZIP has an unusual compression. Make one with the method Deflate.")
        try:
            with self._zip.open(member) as opened:
                return opened.read(member.file_size + 1)  # reading past the end makes it check the checksum
        except Exception:  # a damaged archive fails in whichever layer meets the damage first
            raise unreadable(f"{path} is damaged in the ZIP.") from None


def open_archive(source: IO[bytes]) -> Archive | None:
    """Returns None for a file that is no ZIP, or is a workbook."""
    opened = _open_zip(source)
    return Archive(opened) if opened else None


def open_uploaded_archive(name: str, data: bytes) -> Archive | None:
    """Like `open_archive`, within the limits that a server sets."""
    if name.lower().endswith(".xlsx"):
        return None  # the reader of workbooks has limits and messages of its own
    # Counting the mark with which each entry is listed is far quicker than reading the list.
    if data.startswith(b"PK") and data.count(b"PK\x01\x02") > MOST_ENTRIES:
        raise TooLarge(f"A ZIP may have up to {MOST_ENTRIES:,} entries. {_USE_SP}")
    opened = _open_zip(io.BytesIO(data))
    if opened is None:
        return None
    if sum(member.file_size for member in opened.infolist()) > MOST_UNPACKED_BYTES:
        raise TooLarge(f"A ZIP may unpack to {MOST_UNPACKED_BYTES // 2**20} MiB. {_USE_SP}")
    return Archive(opened)


def _open_zip(source: IO[bytes]) -> zipfile.ZipFile | None:
    if source.read(4) not in (b"PK\x03\x04", b"PK\x05\x06"):  # the second starts an empty one
        return None
    try:
        opened = zipfile.ZipFile(source)
    except Exception:  # as above
        raise unreadable("This is not a ZIP or an XLSX workbook that can be read. It may be cut short.") from None
    return None if _PARTS_OF_A_WORKBOOK & set(opened.namelist()) else opened


def _readings_of_name(member: zipfile.ZipInfo) -> Iterator[str]:
    """Yields the likeliest first. A folder's name keeps its final slash."""
    names = [member.filename]
    if not member.flag_bits & _NAME_IS_UTF_8 and not member.filename.isascii():
        names = []
        for encoding in _ENCODINGS_OF_NAMES:
            with suppress(UnicodeError):
                names.append(member.filename.encode("cp437").decode(encoding))  # zipfile has read it as cp437
    for name in names or [member.filename]:
        name = name.replace("\\", "/")  # as PowerShell writes them
        yield _normal(name) + ("/" if name.endswith("/") else "")


def _normal(path: str) -> str:
    return unicodedata.normalize("NFC", posixpath.normpath(path))  # macOS writes accents apart from their letters


def _leaves_the_archive(path: str) -> bool:
    return path.startswith(("/", "../")) or path == ".." or path[1:3] == ":/"


def _is_a_users_file(path: str) -> bool:
    """False for folders, and for what macOS and Excel leave beside a file."""
    if path.endswith("/") or _leaves_the_archive(path):
        return False
    return not any(part.startswith((".", "~$", "__MACOSX")) for part in path.split("/"))


def _path_of_cases(paths: list[str]) -> str:
    """Returns the one file of cases that is nearest to the archive's top."""
    candidates = [path for path in paths if path.lower().endswith(_SUFFIXES_OF_CASES)]
    if not candidates:
        raise unreadable("The ZIP has no file of cases. Add one as CSV, TSV, XLSX, JSON, JSONL or YAML.")
    least_depth = min(path.count("/") for path in candidates)
    nearest = [path for path in candidates if path.count("/") == least_depth]
    if len(nearest) > 1:
        raise unreadable(f"The ZIP has several files that could hold the cases: {', '.join(nearest)[:500]}. Keep one.")
    return nearest[0]
