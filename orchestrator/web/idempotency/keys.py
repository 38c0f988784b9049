"""Derives the digests by which a request is recognised when it is sent again with the same idempotency key."""

import hashlib
import json
import re
from base64 import urlsafe_b64encode
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, Self
from uuid import UUID

from cryptography.fernet import Fernet
from django.core.files.uploadedfile import UploadedFile
from django.utils.crypto import salted_hmac
from django.utils.datastructures import MultiValueDict

_WORKSPACE_IN_PATH = re.compile(r"/(?:w|workspaces)/([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})/")


@dataclass(frozen=True)
class RequestKey:
    """The values that are derived from a request's idempotency key. The key itself is never stored."""

    id: str
    content_digest: str
    cipher: Fernet  # for the reply, which may hold a new token or link
    workspace_id: UUID | None  # the one that the request's path names

    @classmethod
    def derive(cls, key: object, content: object, path: str = "") -> Self:
        """`key` identifies the request, and `content` is what it asks for. Both are JSON values.

        The content may hold a secret, so the key salts its digest.
        """
        in_workspace = _WORKSPACE_IN_PATH.search(path)
        return cls(
            id=_digest("id", key).hex(),
            content_digest=_digest("content", [key, content]).hex(),
            cipher=Fernet(urlsafe_b64encode(_digest("reply", key))),
            workspace_id=UUID(in_workspace[1]) if in_workspace else None,
        )


def form_content(
    fields: MultiValueDict[str, str], files: "MultiValueDict[str, UploadedFile[Any]]", ignored: Collection[str] = ()
) -> object:
    """Returns a form's fields and files as JSON. The raw body will not do: its multipart boundary differs each time."""
    values = {name: fields.getlist(name) for name in sorted(fields) if name not in ignored}
    uploads = {name: [_describe(file) for file in files.getlist(name)] for name in sorted(files)}
    return [values, uploads]


def _describe(file: "UploadedFile[Any]") -> list[str | None]:
    digest = hashlib.sha256()
    for chunk in file.chunks():
        digest.update(chunk)
    file.seek(0)
    return [file.name, digest.hexdigest()]


def _digest(purpose: str, value: object) -> bytes:
    return salted_hmac(f"idempotency {purpose}", json.dumps(value), algorithm="sha256").digest()
