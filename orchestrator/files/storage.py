"""Django's default storage, with its errors turned into one refusal."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from django.core.files.base import ContentFile
from django.core.files.storage import default_storage

from orchestrator.errors import Refusal

log = logging.getLogger(__name__)


class StorageUnavailable(Refusal):
    status = 503
    code = "unavailable"


def read_bytes(key: str) -> bytes | None:
    """Returns None if the storage has nothing under the key."""
    with _refusing_on_errors():
        try:
            with default_storage.open(key) as opened:
                return bytes(opened.read())
        except FileNotFoundError:
            return None


def write_bytes(key: str, data: bytes) -> None:
    with _refusing_on_errors():
        default_storage.save(key, ContentFile(data))


def delete_bytes(key: str) -> None:
    with _refusing_on_errors():
        default_storage.delete(key)


def names_in(folder: str) -> list[str]:
    with _refusing_on_errors():
        try:
            return default_storage.listdir(folder)[1]
        except FileNotFoundError:
            return []


@contextmanager
def _refusing_on_errors() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # each kind of storage has errors of its own
        log.error("The storage of files failed: %s", error)
        raise StorageUnavailable("The storage of files is not available. The server's log says why.") from None
